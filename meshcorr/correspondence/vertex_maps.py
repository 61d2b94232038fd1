"""From another tool's vertex map to both directions, with confidence, overlap and a judgement."""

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
from meshcorr.geometry.cells import Cells, cells
from meshcorr.geometry.plausibility import Judgement, judge
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import lengths, sides

WIDEST_GAP = 0.08
"""At unit area. Matches bunch, so only what lies farther than this from all of them is taken to have none."""


def from_vertex_maps(a: Mesh, b: Mesh, there: Any, back: Any = None) -> tuple[PointMap, PointMap, Judgement]:
    """Both directions of the map `there` from a into b, which is in any form that `given_map` takes.

    `back` is the same from b into a. Without it, each vertex of b goes to what lands nearest.
    """
    forward, backward = given_map(there, a, b), None if back is None else given_map(back, b, a)
    on_a, on_b = cells(a), cells(b)
    judgement = judge(on_a, on_b, _indices(forward), backward and _indices(backward))
    if backward is None:
        spacing, size = judgement.scale * _spacing(a, on_a), judgement.scale * on_a.size
        backward = _between_vertices(a, b, forward, _inverted(b, _indices(forward), spacing, size))
    forward, backward = _extended(a, forward), _extended(b, backward)
    return _tested(a, b, on_a.size, forward, backward), _tested(b, a, on_b.size, backward, forward), judgement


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


def _spacing(mesh: Mesh, shape: Cells) -> np.ndarray:
    """How far (n,) the surface that each vertex stands for reaches."""
    if mesh.is_cloud:
        return np.full(len(mesh.vertices), 1.5 * shape.size / np.sqrt(len(mesh.vertices)))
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
