"""From another tool's vertex map to both directions, with overlap, side and scale."""

from typing import Any

import numpy as np

from meshcorr.correspondence.given_maps import given_map
from meshcorr.correspondence.point_maps import (
    PointMap,
    closest_from,
    corner_points,
    jointly,
    nearest_among,
    point_map,
    positions_of,
    round_trip_confidence,
    usable_vertex,
)
from meshcorr.errors import InputError
from meshcorr.geometry.areas import area_of_vertices
from meshcorr.geometry.similarity import Similarity, local_similarity
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import lengths, sides

WIDEST_GAP = 0.08
"""At unit area. Matches bunch, so only what lies farther than this from all of them is taken to have none."""


def from_vertex_maps(a: Mesh, b: Mesh, there: Any, back: Any = None) -> tuple[PointMap, PointMap, Similarity]:
    """Both directions of the map `there` from a into b, which is in any form that `given_map` takes.

    `back` is the same from b into a. Without it, each vertex of b goes to what lands nearest.
    """
    forward, backward = given_map(there, a, b), None if back is None else given_map(back, b, a)
    found, size = similarity_of(a, b, _indices(forward)), _size(a)
    if backward is None:
        spacing = found.scale * _spacing(a, size)
        backward = _between_vertices(
            a, b, forward, _inverted(b, _indices(forward), spacing, found.scale * size)
        )
    forward, backward = _extended(a, forward), _extended(b, backward)
    return _tested(a, b, size, forward, backward), _tested(b, a, _size(b), backward, forward), found


def similarity_of(a: Mesh, b: Mesh, indices: np.ndarray) -> Similarity:
    """The side and scale of a vertex map with -1 for none. One that collapses gets the ratio of the sizes."""
    has, areas = indices >= 0, _areas(a)
    points, images = a.vertices[has], b.vertices[usable_vertex(b)[indices[has]]]
    found = local_similarity(points, images, areas[has] + 1e-12 * areas.mean())
    return found._replace(scale=found.scale or _size(b) / _size(a))


def _areas(mesh: Mesh) -> np.ndarray:
    areas = area_of_vertices(mesh.vertices, mesh.faces)
    if not 0 < areas.sum() < np.inf:
        raise InputError(f"{mesh.name}: has no area: its points coincide, lie in a line or are not finite")
    # One stray vertex would otherwise outweigh the whole shape.
    return areas * (areas <= 1000 * np.quantile(areas[areas > 0], 0.95))


def _size(mesh: Mesh) -> float:
    return float(np.sqrt(_areas(mesh).sum()))


def _indices(way: PointMap) -> np.ndarray:
    return np.where(way.confidence > 0, way.vertex_map, -1)


def _extended(source: Mesh, way: PointMap) -> PointMap:
    """What has no counterpart takes the match of the nearest vertex that has one."""
    nearest = nearest_among(source.vertices, way.confidence > 0)[0]
    return PointMap(way.vertex_map[nearest], way.faces[nearest], way.barycentric[nearest], way.confidence)


def _tested(source: Mesh, target: Mesh, size: float, there: PointMap, back: PointMap) -> PointMap:
    """The map, less confident of the vertices that do not come back to themselves."""
    landing = positions_of(there, target, positions_of(back, source))
    returns = round_trip_confidence(
        lengths(landing - np.nan_to_num(source.vertices, posinf=0, neginf=0)) / size
    )
    return there._replace(confidence=jointly(there.confidence, returns))


def _between_vertices(a: Mesh, b: Mesh, forward: PointMap, back: np.ndarray) -> PointMap:
    """The inverse `back` (m,), moved off the vertices of a if the map itself is finer than vertices."""
    inside, confidence = forward.confidence > 0, 1.0 * (back >= 0)
    if (forward.barycentric[inside].max(axis=1) == 1).all():
        return PointMap(back, *corner_points(a, back), confidence)
    images = np.where(inside[:, None], positions_of(forward, b), np.nan)
    return point_map(a, *closest_from(a, back, b.vertices, images), confidence)


def _spacing(mesh: Mesh, size: float) -> np.ndarray:
    """How far (n,) the surface that each vertex stands for reaches."""
    if mesh.is_cloud:
        return np.full(len(mesh.vertices), 1.5 * size / np.sqrt(len(mesh.vertices)))
    tail, head = sides(mesh.faces[mesh.finite_faces]).T
    longest = np.zeros(len(mesh.vertices))
    np.maximum.at(longest, tail, np.linalg.norm(mesh.vertices[tail] - mesh.vertices[head], axis=1))
    return 0.6 * longest


def _inverted(b: Mesh, there: np.ndarray, spacing: np.ndarray, size: float) -> np.ndarray:
    """For each vertex of b, the vertex of a that lands nearest, or -1 in a wide region where none lands."""
    usable, matched = usable_vertex(b), np.flatnonzero(there >= 0)[::-1]
    arrival = np.full(len(b.vertices), -1)
    arrival[usable[there[matched]]] = matched
    nearest, gap = (found[usable] for found in nearest_among(b.vertices, arrival >= 0))
    back = arrival[nearest]
    beyond = gap - spacing[back]
    if (is_far := beyond > WIDEST_GAP * size).any():
        # The margin of such a region has no counterpart either, though it is near the matches.
        back[(beyond > 0) & (nearest_among(b.vertices, is_far)[1] < 1.5 * WIDEST_GAP * size)] = -1
    return np.where(np.isfinite(b.vertices).all(axis=1), back, -1)
