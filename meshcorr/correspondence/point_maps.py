"""One direction of a map, and how it is made from whole vertices or from positions."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from meshcorr.errors import InputError
from meshcorr.geometry.projection import heaviest_corner, interpolate, walk_to_closest
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import are_finite, weld
from meshcorr.mesh.topology import vertex_rings

LEAST_CONFIDENCE = 1e-6
"""Of a vertex that has a counterpart, since 0 says that it has none."""
RETURNED = 0.05
"""How near to itself a point must come back, at unit area, for a confidence of 1 / e."""


class PointMap(NamedTuple):
    """One direction of a map: for each vertex of one mesh, a point on the other."""

    vertex_map: np.ndarray
    faces: np.ndarray
    barycentric: np.ndarray
    confidence: np.ndarray


def positions_of(way: PointMap, target: Mesh, positions: np.ndarray | None = None) -> np.ndarray:
    """Where (n, 3) the matches lie, or would lie if the target's vertices were at `positions` (m, 3)."""
    finite = np.nan_to_num(target.vertices if positions is None else positions, posinf=0, neginf=0)
    return interpolate(finite, target.corners[way.faces], way.barycentric)


def round_trip_confidence(gap: np.ndarray) -> np.ndarray:
    """Confidence in (0, 1] from how far a point lands from itself, there and back, at unit area."""
    return np.maximum(np.exp(-np.square(gap / RETURNED)), LEAST_CONFIDENCE)


def jointly(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The product of two confidences, which is 0 only where one of them is."""
    return np.maximum(first * second, LEAST_CONFIDENCE) * ((first > 0) & (second > 0))


def point_map(target: Mesh, faces: np.ndarray, barycentric: np.ndarray, confidence: np.ndarray) -> PointMap:
    """The map to the given points on the target's faces."""
    corners = target.corners.take(faces, axis=0)
    return PointMap(heaviest_corner(corners, barycentric), faces, barycentric, confidence)


def corner_points(mesh: Mesh, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vertices as faces (p,) and weights (p, 3). One that is on no face becomes the nearest that is."""
    indices = usable_vertex(mesh)[indices]
    start, ring = vertex_rings(mesh.corners, len(mesh.vertices))
    faces = ring[start[indices]]
    return faces, np.eye(3)[(mesh.corners[faces] == indices[:, None]).argmax(axis=1)]


def closest_from(
    mesh: Mesh, seeds: np.ndarray, points: np.ndarray, positions: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The faces (p,) and weights (p, 3) closest to points (p, 3), walking along the mesh from vertices (p,).

    With `positions` (n, 3) the vertices lie there, and faces are left out where those are not finite.
    What has no face to start on, as in a cloud, stays at its seed.
    """
    faces, weights = corner_points(mesh, seeds)
    if mesh.is_cloud:
        return faces, weights
    welded = weld(mesh.vertices, mesh.faces)
    vertices = welded.vertices if positions is None else positions[welded.origin]
    kept = np.flatnonzero(are_finite(vertices)[welded.faces].all(axis=1))
    rings, starts = vertex_rings(welded.faces[kept], len(vertices)), welded.index[seeds]
    walks = (starts >= 0) & (rings[0][starts + 1] > rings[0][starts]) & are_finite(points)
    found, weights[walks] = walk_to_closest(
        np.nan_to_num(vertices), welded.faces[kept], rings, points[walks], starts[walks], 3
    )
    faces[walks] = welded.face_origin[kept[found]]
    return faces, weights


def usable_vertex(mesh: Mesh) -> np.ndarray:
    """Each vertex itself if it is finite and on a face, or in a cloud; otherwise the nearest such."""
    usable = np.isfinite(mesh.vertices).all(axis=1)
    usable &= np.bincount(mesh.corners.ravel(), minlength=len(usable)) > 0
    if not usable.any():
        raise InputError(f"{mesh.name}: has no vertex with finite coordinates")
    return nearest_among(mesh.vertices, usable)[0]


def nearest_among(vertices: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each vertex, the nearest of those in the mask `chosen` (n,), and the distance to it.

    From far off, a great many are almost equally near, so on a large mesh the answer is one of those.
    """
    index, gap = np.arange(len(chosen)), np.zeros(len(chosen))
    if chosen.all():
        return index, gap
    vertices = np.nan_to_num(vertices, posinf=0, neginf=0)
    among, asking = index[chosen], index[~chosen]
    for _ in range(10):  # enough to thin out any mesh
        spacing = np.ptp(vertices[among], axis=0).max() / np.sqrt(len(among))
        reach = np.inf if len(among) <= 5000 else 8 * spacing
        gaps, nearest = KDTree(vertices[among]).query(vertices[asking], distance_upper_bound=reach)
        found = nearest < len(among)
        index[asking[found]], gap[asking[found]] = among[nearest[found]], gaps[found]
        among, asking = among[::8], asking[~found]
        if not len(asking):
            break
    return index, gap
