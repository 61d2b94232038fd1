"""The area that each vertex of a user's mesh or point cloud stands for."""

import numpy as np
from scipy.spatial import KDTree

from meshcorr.mesh.topology import vertex_areas

MOST_CLOUD_POINTS, CLOUD_NEIGHBOURS = 20_000, 8


def area_of_vertices(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(n,), and 0 where a vertex is not finite. In a large cloud, a sample of the points stands for all."""
    finite = np.isfinite(vertices).all(axis=1)
    if len(faces):
        return vertex_areas(vertices, faces[finite[faces].all(axis=1)])
    sample = np.random.default_rng(0).choice(
        np.flatnonzero(finite), min(finite.sum(), MOST_CLOUD_POINTS), replace=False
    )
    sample = sample[np.unique(vertices[sample], axis=0, return_index=True)[1]]
    areas, count = np.zeros(len(vertices)), min(CLOUD_NEIGHBOURS, len(sample) - 1)
    if count > 1:
        reach = KDTree(vertices[sample]).query(vertices[sample], [count + 1])[0][:, 0]
        # An outlier would otherwise claim all the space around it.
        areas[sample] = (reach <= 4 * np.median(reach)) * np.pi * reach**2 / count
    return areas
