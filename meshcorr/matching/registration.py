"""Coarse-to-fine registration of two sketches, for a batch of candidate maps at once.

A batch is `forward` (c, s), a sample of b for each sample of a, with `backward` for the reverse.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit

from meshcorr.geometry.neighbours import _keep_column_minima, _keep_row_minima
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.matching.sketch import Sketch
from meshcorr.mesh.topology import unit

Maps = tuple[np.ndarray, np.ndarray]
NORMAL, SPECTRAL, SMOOTH = 0.08, 0.09, 2e-4


def join(*blocks: np.ndarray) -> np.ndarray:
    """Feature blocks side by side, broadcast over the batch."""
    lead = np.broadcast_shapes(*(block.shape[:-1] for block in blocks))
    joined = np.empty((*lead, sum(block.shape[-1] for block in blocks)), np.float32)
    return np.concatenate([np.broadcast_to(x, (*lead, x.shape[-1])) for x in blocks], axis=-1, out=joined)


def rematch(x: np.ndarray, y: np.ndarray) -> Maps:
    """Nearest neighbours both ways between features x (c, s, d) and y (c, t, d); either may lack the c."""
    ones = np.ones((max(len(f) if f.ndim == 3 else 1 for f in (x, y)), 1, 1), np.float32)
    left = join(x, np.einsum("...d,...d->...", x, x)[..., None], ones)
    right = join(-2 * y, ones, np.einsum("...d,...d->...", y, y)[..., None])
    return _least_products(left, right)


@njit(cache=True, nogil=True)
def _least_products(left: np.ndarray, right: np.ndarray) -> Maps:
    forward, backward = np.zeros(left.shape[:2], np.int32), np.zeros(right.shape[:2], np.int32)
    tile = np.empty((left.shape[1], right.shape[1]), np.float32)
    for c in range(len(left)):
        np.dot(left[c], right[c].T, tile)
        _keep_row_minima(tile.view(np.int32), 0, np.full(len(tile), 2**31 - 1, np.int32), forward[c])
        _keep_column_minima(tile.view(np.int32), 0, np.full(tile.shape[1], 2**31 - 1, np.int32), backward[c])
    return forward, backward


@njit(cache=True, nogil=True, fastmath=True)
def _gather(
    values: np.ndarray, forward: np.ndarray, backward: np.ndarray, weight_a: np.ndarray, weight_b: np.ndarray
) -> Maps:
    """For each sample of a, the weight of its matches in both directions, and their mean value on b."""
    weights = weight_a.copy()
    means = np.empty((*forward.shape, values.shape[1]), np.float32)
    for c in range(len(forward)):
        for i in range(forward.shape[1]):
            for d in range(values.shape[1]):
                means[c, i, d] = weight_a[c, i] * values[forward[c, i], d]
        for j in range(backward.shape[1]):
            weights[c, backward[c, j]] += weight_b[c, j]
            for d in range(values.shape[1]):
                means[c, backward[c, j], d] += weight_b[c, j] * values[j, d]
        for i in range(forward.shape[1]):
            for d in range(values.shape[1]):
                means[c, i, d] /= weights[c, i]
    return weights, means


def smooth_fit(a: Sketch, weights: np.ndarray, values: np.ndarray, modes: int) -> np.ndarray:
    """Coefficients (c, k, d) of the smooth functions on a that best take the values (c, s, d)."""
    weighted = a.basis[:, :modes].T * (weights / weights.sum(axis=1, keepdims=True))[:, None]
    gram = weighted @ a.basis[:, :modes] + np.diag(1e-6 + SMOOTH * a.eigenvalues[:modes])
    return np.linalg.solve(gram, weighted @ values)


def matched_values(values: np.ndarray, maps: Maps, pins: np.ndarray | None = None) -> Maps:
    forward, backward = maps
    weight_a, weight_b = np.ones(forward.shape, np.float32), np.ones(backward.shape, np.float32)
    if pins is not None:
        forward = np.where(pins >= 0, pins, forward).astype(np.int32)
        weight_a[pins >= 0] = PIN
    return _gather(np.ascontiguousarray(values), forward, backward, weight_a, weight_b)


PIN = 10


def register(
    a: Sketch,
    b: Sketch,
    maps: Maps,
    levels: Sequence[int],
    spectral: float = 1.0,
    pins: np.ndarray | None = None,
) -> Maps:
    """Deform a onto b with ever more eigenfunctions, rematching on position, normal and spectrum."""
    for level in levels:
        modes = min(level, len(a.eigenvalues), len(b.eigenvalues))
        spectrum = spectral * SPECTRAL / modes**0.5 * b.basis[:, :modes]
        weights, targets = matched_values(join(b.positions, spectrum), maps, pins)
        turn = best_rotation(a.positions, targets[..., :3], weights)
        turned = a.positions @ turn
        targets[..., :3] -= turned
        coefficients = smooth_fit(a, weights, targets, modes)
        moved = a.basis[:, :modes] @ coefficients
        moved[..., :3] += turned
        tangents = a.tangents[:, None] @ turn + a.slopes[:, None, :, :modes] @ coefficients[..., :3]
        normals = unit(np.cross(*tangents))
        maps = rematch(join(moved, NORMAL * normals), join(b.positions, spectrum, NORMAL * b.normals))
    return maps
