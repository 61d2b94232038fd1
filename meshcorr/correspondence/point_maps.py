"""One direction of a map, and how it is made from whole vertices."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from meshcorr.errors import InputError
from meshcorr.geometry.projection import heaviest_corner
from meshcorr.mesh import Mesh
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


def round_trip_confidence(gap: np.ndarray) -> np.ndarray:
    """Confidence in (0, 1] from how far a point lands from itself, there and back, at unit area."""
    return np.maximum(np.exp(-np.square(gap / RETURNED)), LEAST_CONFIDENCE)


def point_map(target: Mesh, faces: np.ndarray, barycentric: np.ndarray, confidence: np.ndarray) -> PointMap:
    """The map to the given points on the target's faces."""
    return PointMap(heaviest_corner(target.corners[faces], barycentric), faces, barycentric, confidence)


def corner_points(mesh: Mesh, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vertices as faces (p,) and weights (p, 3). One that is on no face becomes the nearest that is."""
    indices = usable_vertex(mesh)[indices]
    start, ring = vertex_rings(mesh.corners, len(mesh.vertices))
    faces = ring[start[indices]]
    return faces, np.eye(3)[(mesh.corners[faces] == indices[:, None]).argmax(axis=1)]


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


def checked_vertex_map(indices: Any, a: Mesh, b: Mesh) -> np.ndarray:
    """The indices (n,) as int64, given that each is a vertex of b or -1, and that some are not -1."""
    indices = np.asarray(indices)
    if indices.shape != (len(a.vertices),) or indices.dtype.kind not in "iu":
        raise InputError(
            f"a vertex map needs one integer for each of the {len(a.vertices)} vertices of {a.name}, "
            f"not {indices.dtype} of shape {indices.shape}"
        )
    if len(bad := np.flatnonzero((indices < -1) | (indices >= len(b.vertices)))):
        raise InputError(
            f"vertex {bad[0]} maps to {indices[bad[0]]}, but {b.name} has vertices 0 to "
            f"{len(b.vertices) - 1}, and -1 stands for none"
        )
    indices = np.where(np.isfinite(a.vertices).all(axis=1), indices.astype(np.int64), -1)
    if indices.max() < 0:
        raise InputError(f"none of the {len(a.vertices)} vertices of {a.name} has a match")
    return indices
