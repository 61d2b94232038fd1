"""Wiberg inverse-compositional fitting of one scale of an appearance model.

Dense, sparse and patch models differ only in where they sample the photograph, and in all of them those
places are linear in the shape parameters. So one algorithm fits all three.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dgesv

from meshcorr._support.kernel import njit
from meshcorr.outline.features import sample_features

# RMS movements in pixels: one that ends the descent, and the longest over which the linearisation holds.
_SETTLED, _LONGEST_STEP = 0.05, 1.5
# Iterations without a new least residual before the descent gives up.
_PATIENCE = 3
# Iterations that share one Jacobian.
_RENEWAL = 4
# Neighbouring residuals are far from independent, so the prior weighs more than their variance implies.
_PRIOR = 10.0


@dataclass(frozen=True, eq=False, repr=False)
class Level:
    """One scale of a model: s samples of C channels, k shape parameters and m appearance modes."""

    scale: float
    """Pixels of this level to one of the model's frame."""
    stride: int
    """Pixels of this level between samples."""
    lattice: np.ndarray
    """(s, 2): each sample's column and row in a picture of the appearance."""
    places: np.ndarray
    """(s, 2): where the mean shape is sampled, in this level's pixels."""
    basis: np.ndarray
    """(k, s, 2): how each shape parameter moves those places."""
    appearance: np.ndarray
    """(1 + m, s · C): the mean appearance, then its orthonormal modes."""
    variances: np.ndarray
    """(m,): the variance of each appearance mode."""
    composition: np.ndarray
    """(k, k, k): a small warp Δ, applied before the warp p, changes p by (I + Σ pᵢ composition[i]) Δ."""
    overlap: np.ndarray
    """(1 + m, m, k): the modes' inner products with the steepest-descent images of each row of appearance."""

    @cached_property
    def neighbours(self) -> np.ndarray:
        return lattice_neighbours(self.lattice)

    @cached_property
    def metric(self) -> np.ndarray:
        """(k, k): the quadratic form for the mean squared movement of the samples."""
        return np.tensordot(self.basis, self.basis, ((1, 2), (1, 2))).astype(np.float64) / len(self.places)

    def places_at(self, parameters: np.ndarray) -> np.ndarray:
        flat = parameters[: len(self.basis)].astype(np.float32) @ self.basis.reshape(len(self.basis), -1)
        return self.places + flat.reshape(-1, 2)


def lattice_picture(lattice: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Samples (s, ...) laid out as an image (rows, columns, ...), with NaN where there is none."""
    picture = np.full((*lattice.max(axis=0)[::-1] + 1, *values.shape[1:]), np.nan)
    picture[lattice[:, 1], lattice[:, 0]] = values
    return picture


def lattice_neighbours(lattice: np.ndarray) -> np.ndarray:
    """The samples left, right, above and below each one, (s, 4); its own index where there is none."""
    x, y = lattice.T + 1
    own, index = np.arange(len(lattice)), np.full((y.max() + 2, x.max() + 2), -1)
    index[y, x] = own
    found = np.stack([index[y, x - 1], index[y, x + 1], index[y - 1, x], index[y + 1, x]], axis=1)
    return np.where(found < 0, own[:, None], found).astype(np.uint32)


def precompute(
    lattice: np.ndarray, stride: int, basis: np.ndarray, appearance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A level's `composition` and `overlap`, which spare each iteration its largest matrix products."""
    neighbours, (k, s, _) = lattice_neighbours(lattice), basis.shape
    flat, modes = basis.reshape(k, -1), appearance[1:]
    project = np.linalg.pinv(flat.astype(np.float64), rtol=1e-5).T

    def steepest_descent(values: np.ndarray) -> np.ndarray:
        slopes = _gradient(values.reshape(s, -1), neighbours, stride)
        return (slopes.transpose(0, 2, 1) @ basis.transpose(1, 2, 0)).reshape(-1, k)

    composition = np.array([project @ steepest_descent(mode) for mode in basis])
    return composition, np.array([modes @ steepest_descent(row) for row in appearance])


def descend(
    level: Level,
    window: np.ndarray,
    corner: np.ndarray,
    parameters: np.ndarray,
    precisions: np.ndarray,
    iterations: int,
) -> tuple[np.ndarray, float]:
    """Shape parameters (k,) that fit the features in `window` better, and their mean squared residual.

    Each iteration solves for the appearance exactly, and takes a Gauss-Newton step in the complement of
    the appearance modes, under a Gaussian prior with these `precisions`. The appearance changes slowly,
    so the Jacobian at it is renewed only every few iterations.
    """
    k, s, _ = level.basis.shape
    flat, mean, modes = level.basis.reshape(k, -1), level.appearance[0], level.appearance[1:]
    overlap, composition = level.overlap.reshape(len(level.overlap), -1), level.composition.reshape(k, -1)
    origin, identity = (level.places - corner).astype(np.float32).ravel(), np.eye(k)
    best, least, improved, settled = parameters, np.inf, 0, False
    for iteration in range(iterations + 1):
        places = origin + parameters.astype(np.float32) @ flat
        difference = sample_features(window, places.reshape(s, 2)) - mean
        weights = modes @ difference
        cost = max(float(difference @ difference - weights @ weights), 0) / len(difference)
        if cost < least:
            best, least, improved = parameters, cost, iteration
        if settled or iteration == min(iterations, improved + _PATIENCE):
            break
        if iteration % _RENEWAL == 0:
            slopes = _gradient((mean + weights @ modes).reshape(s, -1), level.neighbours, level.stride)
            projected = (overlap[0] + weights @ overlap[1:]).reshape(-1, k)
            hessian = (_weighted_basis(slopes, flat) @ flat.T - projected.T @ projected).astype(np.float64)
            hessian += (1e-5 * hessian.trace() / k + 1e-9) * identity
        gradient = flat @ _forces(slopes, difference.reshape(s, -1)) - weights @ projected
        compose = identity + (parameters @ composition).reshape(k, k)
        prior = compose.T * (_PRIOR * (cost + 1e-9) * window.shape[2] * precisions)
        step = compose @ dgesv(hessian + prior @ compose, gradient + prior @ parameters)[2]
        moved = (step @ level.metric @ step) ** 0.5
        parameters, settled = parameters - _LONGEST_STEP / max(moved, _LONGEST_STEP) * step, moved < _SETTLED
    return best, least


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _gradient(values: np.ndarray, neighbours: np.ndarray, stride: int) -> np.ndarray:
    """Finite differences (s, 2, C) of samples (s, C): central, or one-sided at the lattice's edge."""
    slopes = np.empty((len(values), 2, values.shape[1]), np.float32)
    for n in range(len(values)):
        for axis in range(2):
            before, after = neighbours[n, 2 * axis], neighbours[n, 2 * axis + 1]
            factor = np.float32((1.0 if before == n or after == n else 0.5) / stride)
            for c in range(values.shape[1]):
                slopes[n, axis, c] = factor * (values[after, c] - values[before, c])
    return slopes


@njit(cache=True, nogil=True, fastmath=True)
def _forces(slopes: np.ndarray, difference: np.ndarray) -> np.ndarray:
    """For the Jacobian J = slopes · Bᵀ, the f (2s,) with Jᵀ difference = B f."""
    forces = np.empty(2 * len(slopes), np.float32)
    if slopes.shape[2] == 1:
        # A loop over one channel would cost several times its work.
        flat, values = slopes.ravel(), difference.ravel()
        for n in range(len(values)):
            forces[2 * n], forces[2 * n + 1] = flat[2 * n] * values[n], flat[2 * n + 1] * values[n]
        return forces
    for n in range(len(slopes)):
        x = y = np.float32(0)
        for c in range(slopes.shape[2]):
            x, y = x + slopes[n, 0, c] * difference[n, c], y + slopes[n, 1, c] * difference[n, c]
        forces[2 * n], forces[2 * n + 1] = x, y
    return forces


@njit(cache=True, nogil=True, fastmath=True)
def _weighted_basis(slopes: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The W (k, 2s) with JᵀJ = W Bᵀ. Channels are summed into 2 × 2 tensors, so that J is never formed."""
    tensors, weighted = np.empty((3, len(slopes)), np.float32), np.empty_like(basis)
    for n in range(len(slopes)):
        xx = xy = yy = np.float32(0)
        for c in range(slopes.shape[2]):
            gx, gy = slopes[n, 0, c], slopes[n, 1, c]
            xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
        tensors[0, n], tensors[1, n], tensors[2, n] = xx, xy, yy
    for k in range(len(basis)):
        mode, out = basis[k], weighted[k]
        for n in range(len(slopes)):
            out[2 * n] = tensors[0, n] * mode[2 * n] + tensors[1, n] * mode[2 * n + 1]
            out[2 * n + 1] = tensors[1, n] * mode[2 * n] + tensors[2, n] * mode[2 * n + 1]
    return weighted
