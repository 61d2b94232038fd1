"""Linear blend skinning."""

from typing import Any

import numpy as np


def skinned(points: np.ndarray, weights: Any, motions: np.ndarray) -> np.ndarray:
    """Points (n, 3) under a blend of affine motions (j, 4, 4), by dense or sparse weights (n, j)."""
    blended = (weights @ motions[:, :3].reshape(-1, 12)).reshape(-1, 3, 4)
    return np.einsum("nij,nj->ni", blended[..., :3], points) + blended[..., 3]
