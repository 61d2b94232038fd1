"""Rigid alignment of corresponding points."""

import numpy as np


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    """The rotation (..., d, d) closest to each matrix; never a reflection."""
    u, _, vt = np.linalg.svd(matrix)
    u[..., -1] *= np.sign(np.linalg.det(u @ vt))[..., None]
    return u @ vt


def best_rotation(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The rotation R (..., d, d) with x @ R closest to y, both (..., n, d), once both are centred."""
    weights = np.ones(x.shape[-2], x.dtype) if weights is None else weights
    shares = (weights / weights.sum(axis=-1, keepdims=True))[..., None, :]
    return nearest_rotation((x.mT * shares) @ y - (shares @ x).mT @ (shares @ y))
