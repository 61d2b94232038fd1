"""Turning back the faces of a mesh that lie upside down on a surface."""

import numpy as np

from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.surface import Triangulation
from meshcorr.io.formats.polygons import ranges
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import area_vectors, edge_table, sum_at_vertices, unit, vertex_rings

ROUNDS, MOST_MOVING = 120, 600
PATIENCE = 20  # rounds in which the folds must shrink
ENOUGH = 2e-4  # the share of the area that may be left folding
STRIDES = (0.1, 1.0, 0.4, 2.0, 0.15)  # of the tries in one round, in edge lengths
TILT = 0.2  # the cosine between a face's normal and the surface's, under which it counts as folding
EVENNESS = 0.008  # the cost of a squared log stretch, against that of a fold


def unfold(
    vertices: np.ndarray, faces: np.ndarray, surface: Triangulation, movable: np.ndarray, relaxed: np.ndarray
) -> np.ndarray:
    """The vertices (n, 3), with the `movable` corners of folded faces slid along the surface.

    Edges keep near their lengths in `relaxed` (n, 3). Folds gather in mouths, ears and places where the
    surface passes through itself, and there smoothing makes as many as it removes. So this tries random
    steps, and keeps only those that help.
    """
    closest = ClosestPoints(Mesh(surface.vertices, surface.faces))
    outward = unit(area_vectors(surface.vertices, surface.faces))
    natural, judged = _sides(relaxed[faces]), movable[faces].all(axis=1)
    natural_area = np.sqrt(3) / 4 * np.square(natural).mean(axis=1)

    def costs(which: np.ndarray, corners: np.ndarray) -> np.ndarray:
        """The cost of folding and that of stretching (f, 2), for these faces with these corners (f, 3, 3)."""
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
        cosine = (unit(normals) * outward[closest.points(corners.mean(axis=1))[0]]).sum(axis=1)
        # A face pays for some of the area that it should have, so that collapsing is no way out.
        area = (np.linalg.norm(normals, axis=1) + 0.1 * natural_area[which]) * judged[which]
        fold = area * (np.clip(1 - cosine / TILT, 0, 1) + 0.3 * np.maximum(-cosine, 0))
        stretch = np.square(np.log(_sides(corners) / natural[which])).mean(axis=1)
        return np.column_stack([fold, EVENNESS * natural_area[which] * stretch])

    vertices, random = vertices.copy(), np.random.default_rng(0)
    cost, edges = costs(np.arange(len(faces)), vertices[faces]), edge_table(faces)[0]
    whole = natural_area.sum()
    start, ring = vertex_rings(faces, len(vertices))
    totals = [np.inf] * PATIENCE
    for _ in range(ROUNDS):
        folded = cost[:, 0] > 0
        totals.append(cost[folded, 0].sum())
        if totals[-1] < ENOUGH * whole or totals[-1] > 0.99 * totals[-1 - PATIENCE]:
            break
        urge = sum_at_vertices(cost[folded, 0], faces[folded], len(vertices)) * random.random(len(vertices))
        # No two that move are neighbours, so each step can be judged alone.
        moving = urge > max(1e-3 * urge.max(), np.sort(urge[urge > 0])[-MOST_MOVING:][0] * 0.999)
        i, j = edges[moving[edges[:, 0]] & moving[edges[:, 1]]].T
        moving[np.where(urge[i] < urge[j], i, j)] = False
        chosen = np.flatnonzero(moving)
        counts = start[chosen + 1] - start[chosen]
        around, owner = ring[ranges(start[chosen], counts)], np.arange(len(chosen)).repeat(counts)
        firsts, is_owner = np.cumsum(counts) - counts, (faces[around] == chosen[owner, None])[..., None]
        corners = vertices[faces[around]]
        reach = np.add.reduceat(_sides(corners).mean(axis=1), firsts) / counts
        middle = np.add.reduceat((corners * ~is_owner).sum(axis=1), firsts) / (2 * counts[:, None])
        for attempt, stride in enumerate(STRIDES):
            step = stride * reach[:, None] * random.normal(size=(len(chosen), 3))
            places = closest.points((vertices[chosen] if attempt else middle) + step)[1]
            tried = costs(around, np.where(is_owner, places[owner, None], corners))
            better = np.add.reduceat((tried - cost[around]).sum(axis=1), firsts) < 0
            vertices[chosen[better]], cost[around[better[owner]]] = places[better], tried[better[owner]]
    return vertices


def _sides(corners: np.ndarray) -> np.ndarray:
    return np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2) + 1e-9
