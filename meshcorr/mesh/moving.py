"""A mesh with its vertices somewhere else."""

from dataclasses import replace

import numpy as np

from meshcorr.mesh.mesh import Mesh, Polygons


def moved(mesh: Mesh, vertices: np.ndarray, mirrored: bool = False) -> Mesh:
    """The mesh on new vertices (n, 3). Those of a mirror image need every face reversed to face outwards."""
    if not mirrored:
        return replace(mesh, vertices=vertices, normals=None)
    turn, polygons = [0, 2, 1], mesh.polygons
    if polygons is not None:
        order = reversed_corners(polygons.sizes)
        polygons = Polygons(polygons.indices[order], polygons.sizes, order[polygons.corners[:, turn]])
    uv = None if mesh.uv is None else mesh.uv[:, turn]
    return replace(mesh, vertices=vertices, faces=mesh.faces[:, turn], uv=uv, polygons=polygons, normals=None)


def reversed_corners(sizes: np.ndarray) -> np.ndarray:
    """The order that reverses each of the polygons laid end to end, keeping its first corner first."""
    start, size = (np.cumsum(sizes) - sizes).repeat(sizes), sizes.repeat(sizes)
    return start + (start - np.arange(len(start))) % size
