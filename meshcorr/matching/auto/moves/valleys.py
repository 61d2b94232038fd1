"""Where two parts of a scan may have fused: they meet at the bottom of a valley."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from meshcorr.geometry.shell import ElasticShell
from meshcorr.geometry.surface import Triangulation
from meshcorr.matching.auto.settings import Settings
from meshcorr.mesh.topology import components, face_areas, lengths, twin_sides, unit


def valley_depth(shell: ElasticShell) -> np.ndarray:
    """How steeply (n,) the surface rises around each vertex: about the sine of the slope, or 0 on a plane."""
    shape, ends = shell.shape, shell.springs.edges.T
    along, steepest = unit(np.subtract(*shape.vertices.take(ends, axis=0))), np.full(len(shape.mass), -1.0)
    rises = np.einsum("kex,ex->ke", shape.normals.take(ends, axis=0), along) * [[-1], [1]]
    np.maximum.at(steepest, ends.ravel(), rises.ravel())
    # Relief steadies that where the triangles are small or noisy.
    return (2 * steepest - shell.relief()[:, 0]) / 3


def in_valleys(shape: Triangulation, depth: np.ndarray, least: float, settings: Settings) -> np.ndarray:
    """Which faces (m,) lie in a valley of at least that depth, and large enough to part two limbs."""
    is_deep = (depth > least)[shape.faces].any(axis=1)
    valley = components(shape.faces[is_deep], len(depth))[shape.faces[:, 0]]
    areas = np.bincount(valley, face_areas(shape.vertices, shape.faces) * is_deep)
    return is_deep & (areas[valley] > settings.least_piece)


def left_after(shape: Triangulation, is_cut: np.ndarray, depth: np.ndarray, settings: Settings) -> np.ndarray:
    """The rows of the faces that a cut leaves. What it severs is joined again by the shallowest way."""
    count, is_cut = len(is_cut), is_cut.copy()
    first, second = (sides // 3 for sides in twin_sides(shape.faces))
    areas, centres = face_areas(shape.vertices, shape.faces), shape.vertices[shape.faces].mean(axis=1)
    steps, effort = lengths(centres[first] - centres[second]), np.exp(4 * depth[shape.faces].mean(axis=1))
    walking, climbing = (
        sp.csr_array((each, (first, second)), (count, count))
        for each in (steps, steps * effort[first] * effort[second])
    )
    while True:
        piece = components(np.c_[first, second][~is_cut[first] & ~is_cut[second]], count)
        sizes = np.bincount(piece, areas * ~is_cut)
        is_body = piece == sizes.argmax()
        costs, previous, _ = dijkstra(climbing, False, np.flatnonzero(is_body), True, min_only=True)
        costs[is_body | (sizes[piece] < settings.least_piece)] = np.inf
        if np.isinf(costs[path := [costs.argmin()]]).all():
            return np.flatnonzero(is_body)
        while previous[path[-1]] >= 0:
            path.append(previous[path[-1]])
        is_cut[np.isfinite(dijkstra(walking, False, path, min_only=True, limit=settings.hidden_gap))] = False
