"""Coarse-to-fine registration of two sketches, for a batch of candidate maps at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from meshcorr.geometry.neighbours import nearest_in_batch
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.matching.auto.prepare.sketch import Sketch
from meshcorr.mesh.topology import unit

NORMAL_WEIGHT = 0.12
SPECTRAL_WEIGHT = 0.14
TRAIT_WEIGHTS = np.array([0.1, 0.2, 0.2, 0.1], np.float32)
SMOOTHNESS = 2e-4
# A pinned sample counts as this many others.
PIN_WEIGHT = 10.0
RIM_GAP = 0.08


class Candidates(NamedTuple):
    """c maps between the s samples of a and the t samples of b."""

    forward: np.ndarray  # (c, s) a sample of b
    backward: np.ndarray  # (c, t) a sample of a
    pins: np.ndarray  # (c, s) the sample of b that each is held to, or -1

    def take(self, rows: np.ndarray | Sequence[int] | slice) -> "Candidates":
        return Candidates(*(field[rows] for field in self))

    def reversed(self) -> "Candidates":
        pins = np.full(self.backward.shape, -1, np.int32)
        rows, pinned = np.nonzero(self.pins >= 0)
        pins[rows, self.pins[rows, pinned]] = pinned
        return Candidates(self.backward, self.forward, pins)


def unpinned(forward: np.ndarray, backward: np.ndarray) -> Candidates:
    return Candidates(
        forward.astype(np.int32), backward.astype(np.int32), np.full(forward.shape, -1, np.int32)
    )


def concatenate(batches: Sequence[Candidates]) -> Candidates:
    return Candidates(*map(np.concatenate, zip(*batches, strict=True)))


def join(*blocks: np.ndarray) -> np.ndarray:
    """Feature blocks side by side, broadcast over the batch."""
    lead = np.broadcast_shapes(*(block.shape[:-1] for block in blocks))
    joined = np.empty((*lead, sum(block.shape[-1] for block in blocks)), np.float32)
    return np.concatenate([np.broadcast_to(x, (*lead, x.shape[-1])) for x in blocks], axis=-1, out=joined)


def shared_part(a: Sketch, b: Sketch, forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
    """Weights (c, s): about 0 for samples of a that b lacks, which land on its rim and do not come back."""
    if not b.on_rim.any():
        return np.ones(forward.shape, np.float32)
    trip = a.distances[np.arange(forward.shape[1]), np.take_along_axis(backward, forward, axis=1)]
    return np.where(b.on_rim[forward] & (trip > RIM_GAP), np.float32(1e-3), np.float32(1))


def matched_values(
    a: Sketch, b: Sketch, maps: Candidates, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight (c, s) of each sample's matches, both ways, and the mean (c, s, d) of b's values there."""
    forward, backward, pins = maps
    on_a, on_b = shared_part(a, b, forward, backward), shared_part(b, a, backward, forward)
    on_a[pins >= 0] = PIN_WEIGHT
    return _gather(np.ascontiguousarray(values), np.where(pins >= 0, pins, forward), backward, on_a, on_b)


def smooth_fit(a: Sketch, weights: np.ndarray, values: np.ndarray, modes: int) -> np.ndarray:
    """Coefficients (c, k, d) of the smooth functions on a that best take the values (c, s, d)."""
    weighted = a.basis[:, :modes].T * (weights / weights.sum(axis=1, keepdims=True))[:, None]
    gram = weighted @ a.basis[:, :modes] + np.diag(1e-6 + SMOOTHNESS * a.eigenvalues[:modes])
    return np.linalg.solve(gram, weighted @ values)


def deformation(
    a: Sketch, b: Sketch, maps: Candidates, signal: np.ndarray, modes: int
) -> tuple[np.ndarray, np.ndarray]:
    """A similarity (c, 3, 3), and coefficients (c, k, 3 + d) of what remains and of b's signal (t, d)."""
    weights, targets = matched_values(a, b, maps, join(b.positions, signal))
    turn = best_rotation(a.positions, targets[..., :3], weights)
    if a.on_rim.any() or b.on_rim.any():  # equal areas no longer mean equal sizes
        turn *= (_spread(targets[..., :3], weights) / _spread(a.positions, weights))[:, None, None]
    targets[..., :3] -= a.positions @ turn
    return turn, smooth_fit(a, weights, targets, modes)


def register(
    a: Sketch, b: Sketch, maps: Candidates, levels: Sequence[int], in_turns: bool = True
) -> Candidates:
    """Deform a onto b with each of `levels` eigenfunctions, and rematch after every step.

    With `in_turns`, every other step deforms b onto a.
    """
    for number, level in enumerate(levels):
        if in_turns and number % 2:
            maps = Candidates(*_step(b, a, maps.reversed(), level)[::-1], maps.pins)
        else:
            maps = Candidates(*_step(a, b, maps, level), maps.pins)
    return maps


def _step(a: Sketch, b: Sketch, maps: Candidates, modes: int) -> tuple[np.ndarray, np.ndarray]:
    # A nearly rigid step has too few modes to carry b's spectrum.
    spectrum = SPECTRAL_WEIGHT / modes**0.5 * b.basis[:, : modes * (modes >= 8)]
    turn, coefficients = deformation(a, b, maps, spectrum, modes)
    moved = a.basis[:, :modes] @ coefficients
    moved[..., :3] += a.positions @ turn
    tangents = a.tangents[:, None] @ turn + a.slopes[:, None, :, :modes] @ coefficients[..., :3]
    normals = unit(np.cross(*tangents))
    return nearest_in_batch(
        join(moved, NORMAL_WEIGHT * normals, TRAIT_WEIGHTS * a.traits),
        join(b.positions, spectrum, NORMAL_WEIGHT * b.normals, TRAIT_WEIGHTS * b.traits),
    )


def _spread(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares = (weights / weights.sum(axis=1, keepdims=True))[:, None]
    return np.sqrt(np.maximum(shares @ np.square(points) - np.square(shares @ points), 1e-9).sum(axis=(1, 2)))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _gather(
    values: np.ndarray, forward: np.ndarray, backward: np.ndarray, on_a: np.ndarray, on_b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    weights, means = on_a.copy(), np.empty((*forward.shape, values.shape[1]), np.float32)
    for c in range(len(forward)):
        for i in range(forward.shape[1]):
            for d in range(values.shape[1]):
                means[c, i, d] = on_a[c, i] * values[forward[c, i], d]
        for j in range(backward.shape[1]):
            weights[c, backward[c, j]] += on_b[c, j]
            for d in range(values.shape[1]):
                means[c, backward[c, j], d] += on_b[c, j] * values[j, d]
        for i in range(forward.shape[1]):
            for d in range(values.shape[1]):
                means[c, i, d] /= weights[c, i]
    return weights, means
