"""Rigid alignment of corresponding points."""

import numpy as np


def best_rotation(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The rotation R (..., d, d) with x @ R closest to y, both (..., n, d), once both are centred."""
    weights = np.ones(x.shape[-2], x.dtype) if weights is None else weights
    weights = (weights / weights.sum(axis=-1, keepdims=True))[..., None]
    centred = x - (weights * x).sum(axis=-2, keepdims=True)
    u, _, vt = np.linalg.svd((weights * centred).mT @ y)
    u[..., -1] *= np.sign(np.linalg.det(u @ vt))[..., None]
    return u @ vt
