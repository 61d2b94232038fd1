"""Coarse-to-fine registration of two sketches, for a batch of candidate maps at once.

Arrays (c, s, d) are mostly transposed views of arrays (c, d, s), as NumPy is slow along short last axes.
"""

from collections.abc import Sequence

import numpy as np

from meshcorr._support.kernel import kernel
from meshcorr.geometry.batch_neighbours import nearest_in_batch
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.smooth_fit import smooth_fit
from meshcorr.matching.auto.prepare.sketch import Sketch
from meshcorr.matching.auto.proposals.sample_maps import SampleMaps, shared_part
from meshcorr.matching.auto.settings import Settings

# The numbers of modes with which every proposal is deformed, and then only the best: each a fifth more.
EARLY_LEVELS, LATE_LEVELS = (8, 10, 12, 15), (18, 22, 27, 33, 40)
RIGID_LEVELS = 1, 1, 2, 4


def join(*blocks: np.ndarray) -> np.ndarray:
    """Feature blocks side by side, broadcast over the batch."""
    lead, start = max((block.shape[:-1] for block in blocks), key=len), 0
    joined = np.empty((*lead[:-1], sum(block.shape[-1] for block in blocks), lead[-1]), np.float32)
    for block in blocks:
        joined[..., start : start + block.shape[-1], :] = block.mT
        start += block.shape[-1]
    return joined.mT


def matched_values(
    a: Sketch, b: Sketch, maps: SampleMaps, values: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """The weight (c, s) of each sample's matches, both ways, and the mean (c, s, d) of b's values there."""
    forward, backward, pins = maps
    on_a = shared_part(a, b, forward, backward, settings)
    on_b = shared_part(b, a, backward, forward, settings)
    on_a[pins >= 0] = settings.pin_weight
    there, back = (np.ascontiguousarray(x, np.uint32) for x in (np.where(pins >= 0, pins, forward), backward))
    weights, means = on_a.copy(), np.empty((len(there), values.shape[1], there.shape[1]), np.float32)
    _gather(np.ascontiguousarray(values.T), there, back, on_a, on_b, weights, means)
    return weights, means.mT


def in_modes(
    a: Sketch, weights: np.ndarray, values: np.ndarray, modes: int, settings: Settings
) -> np.ndarray:
    """Coefficients (c, k, d) of the smooth functions on a that best take the values (c, s, d)."""
    return smooth_fit(a.basis[:, :modes], 1e-6 + settings.smoothness * a.eigenvalues[:modes], weights, values)


def deformation(
    a: Sketch, b: Sketch, maps: SampleMaps, signal: np.ndarray, modes: int, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """A similarity (c, 3, 3), and coefficients (c, k, 3 + d) of what remains and of b's signal (t, d)."""
    weights, targets = matched_values(a, b, maps, join(b.positions, signal), settings)
    own, places = np.asfortranarray(a.positions), targets[..., :3]
    turn = best_rotation(own, places, weights)
    if a.on_rim.any() or b.on_rim.any():  # equal areas no longer mean equal sizes
        turn *= (_spread(places, weights) / _spread(own, weights))[:, None, None]
    np.subtract(places.mT, applied(own, turn), out=places.mT)
    return turn, in_modes(a, weights, targets, modes, settings)


def applied(functions: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """(functions @ coefficients).mT, (c, d, s), of functions (s, k) and coefficients (c, k, d)."""
    count, modes, columns = coefficients.shape
    return (coefficients.mT.reshape(-1, modes) @ functions.T).reshape(count, columns, -1)


def spanned_normals(tangents: np.ndarray) -> np.ndarray:
    """Unit normals (c, 3, s), from all the first tangents and then all the second ones (c, 3, 2 s)."""
    half = tangents.shape[2] // 2
    twice = np.concatenate([tangents, tangents[:, :2]], axis=1)
    normals = twice[:, 1:4, :half] * twice[:, 2:, half:] - twice[:, 2:, :half] * twice[:, 1:4, half:]
    return normals / np.maximum(np.sqrt(np.einsum("cxs,cxs->cs", normals, normals)), 1e-30)[:, None]


def register(
    a: Sketch, b: Sketch, maps: SampleMaps, levels: Sequence[int], settings: Settings, in_turns: bool = True
) -> SampleMaps:
    """Deform a onto b with each of `levels` eigenfunctions, and rematch after every step.

    With `in_turns`, every other step deforms b onto a.
    """
    for number, level in enumerate(levels):
        if in_turns and number % 2:
            maps = SampleMaps(*_step(b, a, maps.reversed(), level, settings)[::-1], maps.pins)
        else:
            maps = SampleMaps(*_step(a, b, maps, level, settings), maps.pins)
    return maps


def _step(
    a: Sketch, b: Sketch, maps: SampleMaps, modes: int, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    # A nearly rigid step has too few modes to carry b's spectrum.
    spectrum = settings.spectral_weight / modes**0.5 * b.basis[:, : modes * (modes >= 8)]
    turn, coefficients = deformation(a, b, maps, spectrum, modes, settings)
    moved = applied(a.basis[:, :modes], coefficients)
    moved[:, :3] += applied(a.positions, turn)
    tangents = applied(a.slopes[..., :modes].reshape(-1, modes), coefficients[..., :3])
    normals = spanned_normals(tangents + applied(a.tangents.reshape(-1, 3), turn))
    weights = settings.trait_weight * np.array([0.5, 1, 1, 0.5], np.float32)
    return nearest_in_batch(
        join(moved.mT, settings.sample_radian * normals.mT, weights * a.traits),
        join(b.positions, spectrum, settings.sample_radian * b.normals, weights * b.traits),
    )


def _spread(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares = (weights / weights.sum(axis=1, keepdims=True))[:, None]
    return np.sqrt(np.maximum(shares @ np.square(points) - np.square(shares @ points), 1e-9).sum(axis=(1, 2)))


@kernel(fastmath=True)
def _gather(
    values: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    on_a: np.ndarray,
    on_b: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
) -> None:
    """Add the matches from b to `weights` (c, s), and fill in the means (c, d, s) of the values (d, t)."""
    for c in range(len(forward)):
        for j in range(backward.shape[1]):
            weights[c, backward[c, j]] += on_b[c, j]
        for d in range(len(values)):
            for i in range(forward.shape[1]):
                means[c, d, i] = on_a[c, i] * values[d, forward[c, i]]
            for j in range(backward.shape[1]):
                means[c, d, backward[c, j]] += on_b[c, j] * values[d, j]
            for i in range(forward.shape[1]):
                means[c, d, i] /= weights[c, i]
