"""Support vector shapes (Nguyen and Porikli 2013): a curve as the decision function of a classifier.

The image does not depend on how many points were traced, where, or in which direction, and it is as
bright at corners, and where two stretches of the curve run close, as anywhere else.
"""

import numpy as np

from meshcorr._support.kernel import njit
from meshcorr.outline.curves import Outline, arc_lengths, resample

# In kernel widths: the radius of the kernel, and the ring around the curve that holds the negatives.
_SUPPORT, _NEAREST_NEGATIVE, _FURTHEST_NEGATIVE = 3.5, 2.5, 3.5
_SWEEPS, _PENALTY = 12, 10.0


def support_vector_shape(outline: Outline, names: list[str], size: int, width: float = 1.5) -> np.ndarray:
    """An outline in canvas pixels as an 8-bit image (size, size, len(names)), one channel to a curve.

    Each channel is a support vector machine with a Gaussian kernel of `width` pixels that separates
    the curve from the pixels around it. Its decision values from −1 to 1 are scaled to 0 to 255. The
    channel of a missing curve is zero.
    """
    image = np.zeros((size, size, len(names)), np.uint8)
    for channel, name in enumerate(names):
        if name in outline.curves:
            polyline = outline.polyline(name)
            positives = resample(polyline, int(arc_lengths(polyline)[-1]) + 2, False)
            image[..., channel] = _decision_image(positives, size, width)
    return image


@njit(cache=True, nogil=True)
def _decision_image(positives: np.ndarray, size: int, width: float) -> np.ndarray:
    """Train by dual coordinate ascent, with the offset fixed at −1 so that all that is far is negative.

    The kernel sum Σ aᵢyᵢk(x, xᵢ) is kept as an image, so each step reads one value and adds one Gaussian.
    """
    reach = int(max(_SUPPORT, _FURTHEST_NEGATIVE) * width) + 1
    border = 2 * reach + 2
    positives = positives + border
    inside = (positives > reach) & (positives < size + 2 * border - reach - 2)
    positives = positives[inside[:, 0] & inside[:, 1]]
    field = np.zeros((size + 2 * border, size + 2 * border), np.float32)
    samples = np.concatenate((positives, _negatives(positives, len(field), reach, width)))

    corners = samples.astype(np.int64)
    profiles = np.empty((len(samples), 2, 2 * reach + 1), np.float32)
    for i, axis, k in np.ndindex(profiles.shape):
        profiles[i, axis, k] = np.exp(-0.5 * ((corners[i, axis] + k - reach - samples[i, axis]) / width) ** 2)
    multipliers = np.zeros(len(samples))
    for sweep in range(_SWEEPS):
        # Short first steps share the weight evenly between neighbours, which are nearly the same sample.
        step = min(0.15 * (sweep + 1) / width, 1.0)
        for i in range(len(samples)):
            x, y = corners[i]
            s, t = samples[i, 0] - x, samples[i, 1] - y
            value = (1 - t) * ((1 - s) * field[y, x] + s * field[y, x + 1])
            value += t * ((1 - s) * field[y + 1, x] + s * field[y + 1, x + 1])
            label = 1 if i < len(positives) else -1
            updated = min(max(multipliers[i] + step * (1 - label * (value - 1)), 0), _PENALTY)
            change, multipliers[i] = label * (updated - multipliers[i]), updated
            for row in range(2 * reach + 1 if change else 0):
                line, height = field[y - reach + row, x - reach :], np.float32(change * profiles[i, 1, row])
                for k in range(2 * reach + 1):
                    line[k] += height * profiles[i, 0, k]
    image = np.empty((size, size), np.uint8)
    for y, x in np.ndindex(size, size):
        image[y, x] = min(max(field[y + border, x + border] / 2, 0), 1) * 255 + 0.5
    return image


@njit(cache=True, nogil=True)
def _negatives(positives: np.ndarray, size: int, reach: int, width: float) -> np.ndarray:
    """Every other pixel of the ring around the positives."""
    squared = np.full((size // 2, size // 2), np.inf)
    for x, y in positives:
        for row in range(int(y - reach + 1) // 2, int(y + reach) // 2 + 1):
            for column in range(int(x - reach + 1) // 2, int(x + reach) // 2 + 1):
                squared[row, column] = min(squared[row, column], (2 * column - x) ** 2 + (2 * row - y) ** 2)
    ring = []
    for row in range(reach, (size - reach) // 2 - 1):
        for column in range(reach, (size - reach) // 2 - 1):
            if (_NEAREST_NEGATIVE * width) ** 2 <= squared[row, column] <= (_FURTHEST_NEGATIVE * width) ** 2:
                ring.append((2.0 * column, 2.0 * row))
    return np.array(ring).reshape(-1, 2)
