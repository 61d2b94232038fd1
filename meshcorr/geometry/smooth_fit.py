"""Smooth functions through noisy or scattered values on a surface."""

import numpy as np


def smooth_fit(
    basis: np.ndarray, penalties: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Coefficients (..., k, d) in a `basis` (n, k) that best give the `values` (..., n, d).

    They minimise the mean squared error under `weights` (..., n), plus each coefficient's square times its
    entry of `penalties` (k,). With a multiple of the Laplacian's eigenvalues, that is the Dirichlet energy.
    """
    weighted = basis.T * (weights / weights.sum(axis=-1, keepdims=True))[..., None, :]
    return np.linalg.solve(weighted @ basis + np.diag(penalties), weighted @ values)
