"""A mesh with its vertices somewhere else, and what goes with them."""

from dataclasses import replace

import numpy as np

from meshcorr.mesh.clean import are_finite, distinct_points
from meshcorr.mesh.mesh import Mesh, Polygons
from meshcorr.mesh.topology import area_vectors, distinct_rows, sum_at_vertices, unit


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


def moved_normals(
    old: np.ndarray, new: np.ndarray, faces: np.ndarray, normals: np.ndarray, mirrored: bool = False
) -> np.ndarray:
    """Unit normals (n, 3) for vertices that move from `old` to `new`. Hard edges stay hard.

    Vertices with one position and one normal stay alike. Those without a face keep the normal they have.
    """
    faces, normals = _finite_faces(old, new, faces), unit(normals)
    rows = np.nan_to_num(np.hstack([old, normals.round(4)]))
    first, group = distinct_rows(rows, rows @ np.sqrt([2, 3, 5, 7, 11, 13]))
    before, after = (
        sum_at_vertices(area_vectors(x, faces), group[faces], len(first))[group] for x in (old, new)
    )
    side = np.where(((before * normals).sum(axis=1, keepdims=True) < 0) != mirrored, -1, 1)
    return np.where(after.any(axis=1, keepdims=True), side * unit(after), normals)


def deformation_gradients(
    old: np.ndarray, new: np.ndarray, faces: np.ndarray, mirrored: bool = False
) -> np.ndarray:
    """The linear map (n, 3, 3) that takes the surroundings of each vertex from `old` to `new`."""
    faces, frames = _finite_faces(old, new, faces), []
    for points, side in (old, 1), (new, -1 if mirrored else 1):
        normals = area_vectors(points, faces)
        across = side * normals / np.sqrt(np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300)
        frames.append(np.concatenate([points[faces] - points[faces[:, [1, 2, 0]]], across[:, None]], axis=1))
    first, position = distinct_points(old)
    moments, spread = (
        sum_at_vertices((frame.mT @ frames[0]).reshape(-1, 9), position[faces], len(first)).reshape(-1, 3, 3)
        for frame in frames[::-1]
    )
    slack = (1e-9 * np.trace(spread, axis1=1, axis2=2)[:, None, None] + 1e-300) * np.eye(3)
    return np.linalg.solve(spread + slack, (moments + slack).mT).mT[position]


def _finite_faces(old: np.ndarray, new: np.ndarray, faces: np.ndarray) -> np.ndarray:
    return faces[(are_finite(old) & are_finite(new))[faces].all(axis=1)]
