"""A point cloud as something that a renderer of triangles can draw."""

import numpy as np
from scipy.spatial import KDTree

NEIGHBOURS = 10


def tiles(points: np.ndarray, most: int = 100_000) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Squares along the surface around at most `most` of the points, about large enough to cover it.

    Returns their vertices (4k, 3) and faces (2k, 3), and the point (4k,) that each vertex belongs to.
    """
    finite = np.flatnonzero(np.isfinite(points).all(axis=1))
    chosen = np.random.default_rng(0).choice(finite, min(most, len(finite)), replace=False)
    centres, distinct = np.unique(points[chosen], axis=0, return_index=True)
    count = min(NEIGHBOURS, len(centres))
    gaps, near = KDTree(centres).query(centres, range(1, count + 1))
    offsets = centres[near] - centres[near].mean(axis=1, keepdims=True)
    _, across, along = np.linalg.eigh(offsets.mT @ offsets)[1].transpose(2, 0, 1)
    # An outlier's neighbours are far away, and its tile must not hide the shape.
    radius = 0.7 * np.minimum(gaps[:, -1], 1.5 * np.median(gaps[:, -1]))
    corners = centres[:, None] + radius[:, None, None] * np.stack([along, across, -along, -across], axis=1)
    faces = 4 * np.arange(len(centres))[:, None] + [0, 1, 2, 0, 2, 3]
    return corners.reshape(-1, 3), faces.reshape(-1, 3), chosen[distinct].repeat(4)
