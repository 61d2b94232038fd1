"""From another tool's vertex map to both directions, with confidence, overlap and a judgement."""

from typing import Any

import numpy as np

from meshcorr.correspondence.point_maps import (
    PointMap,
    checked_vertex_map,
    corner_points,
    nearest_among,
    round_trip_confidence,
    usable_vertex,
)
from meshcorr.geometry.cells import Cells, cells
from meshcorr.geometry.plausibility import Judgement, judge
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import sides

WIDEST_GAP = 0.08
"""At unit area. Matches bunch, so only what lies farther than this from all of them is taken to have none."""


def from_vertex_maps(a: Mesh, b: Mesh, there: Any, back: Any = None) -> tuple[PointMap, PointMap, Judgement]:
    """Both directions of the map that takes vertex i of a to vertex there[i] of b, or to none if that is -1.

    `back` is the same from b into a. Without it, each vertex of b goes to the one that lands nearest.
    """
    there = checked_vertex_map(there, a, b)
    back = None if back is None else checked_vertex_map(back, b, a)
    on_a, on_b = cells(a), cells(b)
    judgement = judge(on_a, on_b, there, back)
    if back is None:
        back = _inverted(b, there, judgement.scale * _spacing(a, on_a), judgement.scale * on_a.size)
    inside_a, inside_b = there >= 0, back >= 0
    there, back = there[nearest_among(a.vertices, inside_a)[0]], back[nearest_among(b.vertices, inside_b)[0]]
    forward = PointMap(there, *corner_points(b, there), inside_a * _returns(on_a, back[there]))
    backward = PointMap(back, *corner_points(a, back), inside_b * _returns(on_b, there[back]))
    return forward, backward, judgement


def _returns(shape: Cells, landing: np.ndarray) -> np.ndarray:
    return round_trip_confidence(
        np.linalg.norm(shape.vertices[landing] - shape.vertices, axis=1) / shape.size
    )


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
