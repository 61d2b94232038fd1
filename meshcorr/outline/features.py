"""What an appearance model sees: a photograph brought to the model's pose and size, as grey or dense SIFT."""

import numpy as np

from meshcorr._support.kernel import njit
from meshcorr.outline.curves import apply_similarity

# Name: orientations, cell size in pixels, cells along each side.
_SIFT = {"sift8": (8, 5, 1), "sift36": (9, 6, 2)}
FEATURES = ("grey", *_SIFT)
# Gradients this much weaker than the window's mean are not amplified to full strength.
_CONTRAST_FLOOR = 0.3
# How far, in pixels, a shape may move before it leaves its window.
_ROOM = 10


class Pyramid:
    """A grey photograph (h, w), halved as often as its windows need."""

    def __init__(self, photograph: np.ndarray) -> None:
        self._levels = [np.ascontiguousarray(photograph, np.float32)]

    def window(self, similarity: np.ndarray, width: int, height: int) -> np.ndarray:
        """The image (height, width) whose pixel z shows the photograph at az + b, without aliasing."""
        level = int(np.clip(np.log2(abs(similarity[0])) + 0.25, 0, np.log2(min(self._levels[0].shape))))
        while len(self._levels) <= level:
            self._levels.append(_halve(self._levels[-1]))
        half = 0.5 + 0.5j
        a, b = similarity[0] / 2**level, (similarity[1] + half) / 2**level - half
        return _resample(self._levels[level], a, b, width, height)


def feature_window(
    pyramid: Pyramid, similarity: np.ndarray, places: np.ndarray, features: str
) -> tuple[np.ndarray, np.ndarray]:
    """Features (h, w, C) around `places` (n, 2), in a frame that `similarity` takes into the photograph.

    Also returns the window's top-left corner in that frame.
    """
    _, cell, cells = _SIFT.get(features, (0, 0, 0))
    margin = _ROOM + cell * cells
    x, y = places.T
    corner = np.floor([x.min(), y.min()]) - margin
    width, height = (np.ceil([x.max(), y.max()]) + margin + 1 - corner).astype(int)
    window = pyramid.window(
        np.array([similarity[0], complex(*apply_similarity(similarity, corner))]), width, height
    )
    return (dense_sift(window, *_SIFT[features]) if features in _SIFT else window[..., None]), corner


def dense_sift(image: np.ndarray, orientations: int, cell: int, cells: int) -> np.ndarray:
    """A SIFT descriptor at every pixel of a grey image, float32 (h, w, orientations · cells²).

    Gradients are shared linearly between neighbouring orientations and cells. The descriptors are
    square roots of the normalised histograms (Arandjelović and Zisserman 2012), so at most of length 1.
    """
    dy, dx = np.gradient(image)
    magnitudes, angles = np.sqrt(dx * dx + dy * dy), np.arctan2(dy, dx)
    floor = _CONTRAST_FLOOR * cells**2 * magnitudes.mean() + 1e-6
    return _describe(_pool(magnitudes, angles, orientations, cell), cell, cells, floor)


@njit(cache=True, nogil=True, fastmath=True)
def _pool(magnitudes: np.ndarray, angles: np.ndarray, orientations: int, cell: int) -> np.ndarray:
    height, width = magnitudes.shape
    length = width * orientations
    weights = ((cell - np.abs(np.arange(1 - cell, cell))) / cell**2).astype(np.float32)
    across, pooled = np.zeros((height, length), np.float32), np.zeros((height, length), np.float32)
    votes = np.empty(length + 2 * cell * orientations, np.float32)
    for y in range(height):
        votes[:] = 0
        for x in range(width):
            position = (angles[y, x] / (2 * np.pi) + 1) * orientations
            lower, start = int(position), (x + cell - 1) * orientations
            upper, share = lower + 1, (position - lower) * magnitudes[y, x]
            votes[start + (lower - orientations if lower >= orientations else lower)] += (
                magnitudes[y, x] - share
            )
            votes[start + (upper - orientations if upper >= orientations else upper)] += share
        for k in range(len(weights)):
            _add_scaled(across[y], votes[k * orientations :], weights[k])
    for y in range(height):
        for k in range(max(cell - 1 - y, 0), min(len(weights), height + cell - 1 - y)):
            _add_scaled(pooled[y], across[y + k + 1 - cell], weights[k])
    return pooled.reshape(height, width, orientations)


@njit(cache=True, nogil=True, fastmath=True)
def _add_scaled(total: np.ndarray, values: np.ndarray, weight: float) -> None:
    for i in range(len(total)):
        total[i] += weight * values[i]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _describe(histograms: np.ndarray, cell: int, cells: int, floor: float) -> np.ndarray:
    height, width, orientations = histograms.shape
    roots = np.sqrt(histograms)
    sums: np.ndarray = np.zeros((height, width), np.float32)
    for y, x, o in np.ndindex(histograms.shape):
        sums[y, x] += histograms[y, x, o]
    descriptors = np.empty((height, width, cells * cells * orientations), np.float32)
    offsets = np.arange(cells) * cell - (cells - 1) * cell // 2
    for y in range(height):
        for x in range(width):
            total = floor
            for dy in offsets:
                for dx in offsets:
                    total += sums[min(max(y + dy, 0), height - 1), min(max(x + dx, 0), width - 1)]
            gain, channel = np.float32(1 / np.sqrt(total)), 0
            for dy in offsets:
                for dx in offsets:
                    i, j = min(max(y + dy, 0), height - 1), min(max(x + dx, 0), width - 1)
                    for o in range(orientations):
                        descriptors[y, x, channel + o] = gain * roots[i, j, o]
                    channel += orientations
    return descriptors


def sample_features(window: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Features (h, w, C) at `places` (n, 2), flattened. Grey values get zero mean and unit variance."""
    return (
        _standardised(window[..., 0], places) if window.shape[2] == 1 else _bilinear(window, places).ravel()
    )


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _grey_at(image: np.ndarray, x: float, y: float) -> float:
    """Bilinear interpolation, with the border repeated outwards. Unsigned indices need no wrapping."""
    rows, columns = image.shape
    x, y = min(max(x, 0.0), columns - 1.0), min(max(y, 0.0), rows - 1.0)
    j, i = np.uint32(x), np.uint32(y)
    right, below = np.uint32(min(j + 1, columns - 1)), np.uint32(min(i + 1, rows - 1))
    top = image[i, j] + (x - j) * (image[i, right] - image[i, j])
    bottom = image[below, j] + (x - j) * (image[below, right] - image[below, j])
    return top + (y - i) * (bottom - top)


@njit(cache=True, nogil=True, fastmath=True)
def _standardised(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    values = np.empty(len(places), np.float32)
    for n in range(len(places)):
        values[n] = _grey_at(image, places[n, 0], places[n, 1])
    total = squares = 0.0
    for n in range(len(values)):
        total, squares = total + values[n], squares + np.float64(values[n]) ** 2
    mean = total / len(values)
    gain = 1 / np.sqrt(max(squares / len(values) - mean**2, 1e-10))
    for n in range(len(values)):
        values[n] = gain * (values[n] - mean)
    return values


@njit(cache=True, nogil=True, fastmath=True)
def _bilinear(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    height, width, channels = image.shape
    values = np.empty((len(places), channels), np.float32)
    for n in range(len(places)):
        x, y = min(max(places[n, 0], 0.0), width - 1.001), min(max(places[n, 1], 0.0), height - 1.001)
        j, i = np.uint32(x), np.uint32(y)
        s, t = np.float32(x - j), np.float32(y - i)
        for c in range(channels):
            top = image[i, j, c] + s * (image[i, j + 1, c] - image[i, j, c])
            bottom = image[i + 1, j, c] + s * (image[i + 1, j + 1, c] - image[i + 1, j, c])
            values[n, c] = top + t * (bottom - top)
    return values


@njit(cache=True, nogil=True, fastmath=True)
def _resample(image: np.ndarray, a: complex, b: complex, width: int, height: int) -> np.ndarray:
    window = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            window[y, x] = _grey_at(image, a.real * x - a.imag * y + b.real, a.imag * x + a.real * y + b.imag)
    return window


@njit(cache=True, nogil=True, fastmath=True)
def _halve(image: np.ndarray) -> np.ndarray:
    half = np.empty((image.shape[0] // 2, image.shape[1] // 2), np.float32)
    for y in range(len(half)):
        top, bottom = image[2 * y], image[2 * y + 1]
        for x in range(half.shape[1]):
            half[y, x] = np.float32(0.25) * (top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1])
    return half
