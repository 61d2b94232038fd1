"""Points that slide on a surface, and the straightest curves that they trace.

Each vertex stands for the osculating patch around it, so a foot and its normal cost one short walk between
vertices and no triangle.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from meshcorr._support.kernel import kernel, njit
from meshcorr._support.lanes import WIDTH, least, load
from meshcorr.geometry.surface import Triangulation
from meshcorr.geometry.vectors import Vector, cross, dot, normalised, plus, read, write
from meshcorr.mesh.topology import area_vectors, edge_table, sides, unit

# Columns of `Osculating.table`.
POSITION, NORMAL, CURVATURE, OUTWARD, SPACING = 0, 3, 6, 15, 18
_MOST_NEIGHBOURS = 12


class Osculating(NamedTuple):
    table: np.ndarray  # (n, 19) position, normal, its derivative, the way out over a boundary, edge length
    neighbours: np.ndarray  # (n, 16) the vertex itself, its neighbours, and itself again to fill the row
    around: np.ndarray  # (2, n, 6, 8) the positions and normals of each half of those


def osculating(shape: Triangulation) -> Osculating:
    vertices, faces, count = shape.vertices, shape.faces, len(shape.vertices)
    edges, edge_of_side, uses = edge_table(faces)
    tail, head = np.concatenate([edges, edges[:, ::-1]]).T
    order = np.argsort(tail, kind="stable")
    tail, head = tail[order], head[order]
    degree = np.bincount(tail, minlength=count)
    first = np.cumsum(degree) - degree
    slot = np.arange(len(tail)) - first[tail]
    neighbours, kept = np.arange(count, dtype=np.int32)[:, None].repeat(2 * WIDTH, 1), slot < _MOST_NEIGHBOURS
    neighbours[tail[kept], 1 + slot[kept]] = head[kept]

    averaging = sp.csr_array((1 / degree[tail], np.arange(len(tail)), np.append(first, len(tail))))

    def mean(values: np.ndarray) -> np.ndarray:
        return (averaging @ values.reshape(len(tail), -1)).reshape(count, *values.shape[1:])

    normals = unit(shape.normals + 1.5 * mean(shape.normals[head]))
    steps, turns = vertices[head] - vertices[tail], normals[head] - normals[tail]
    spacing = mean(np.linalg.norm(steps, axis=1)) + 1e-9
    steps -= normals[tail] * (steps * normals[tail]).sum(axis=1, keepdims=True)
    spread = mean(steps[:, :, None] * steps[:, None]) + 0.03 * spacing[:, None, None] ** 2 * np.eye(3)
    curvature = np.linalg.solve(spread, mean(steps[:, :, None] * turns[:, None])).mT

    rim = np.flatnonzero(uses[edge_of_side.ravel()] == 1)
    ends, outward = sides(faces)[rim], np.zeros((count, 3))
    across = np.cross(vertices[ends[:, 1]] - vertices[ends[:, 0]], area_vectors(vertices, faces[rim // 3]))
    np.add.at(outward, ends, unit(across)[:, None])
    table = np.column_stack([vertices, normals, curvature.reshape(count, 9), unit(outward), spacing])
    table = table.astype(np.float32)
    around = table[:, :CURVATURE].take(neighbours, axis=0).reshape(count, 2, WIDTH, -1).transpose(1, 0, 3, 2)
    return Osculating(table, neighbours, np.ascontiguousarray(around))


# Passing the surface's arrays costs as much as the walk, so this is inlined.
@kernel(fastmath=True, forceinline=True)
def land(
    surface: Osculating, vertex: int, point: Vector, normal: Vector, radian: float
) -> tuple[int, Vector, Vector, bool]:
    """The vertex, foot and normal locally nearest to an oriented point, and whether it is beyond the rim.

    The walk starts at `vertex`. A radian between normals counts as a distance of `radian`. A point beyond
    the rim is returned as it is.
    """
    table, neighbours, around = surface
    closest, centre, turned = 1e30, -1, plus((0.0, 0.0, 0.0), 2 * radian * radian, normal)
    while vertex != centre:
        centre = vertex
        for half in range(1 + (neighbours[np.uint64(centre), WIDTH] != centre)):
            at = (half * len(table) + centre) * 6 * WIDTH
            x, y = load(around, at) - point[0], load(around, at + WIDTH) - point[1]
            z, facing = load(around, at + 2 * WIDTH) - point[2], load(around, at + 3 * WIDTH) * turned[0]
            facing += load(around, at + 4 * WIDTH) * turned[1] + load(around, at + 5 * WIDTH) * turned[2]
            gap, slot = least(x * x + y * y + z * z - facing)
            if gap < closest:
                closest, vertex = gap, neighbours[np.uint64(centre), np.uint64(WIDTH * half + slot)]
    origin, up, spacing = read(table, vertex, POSITION), read(table, vertex, NORMAL), table[vertex, SPACING]
    offset = plus(point, -1.0, origin)
    if dot(offset, read(table, vertex, OUTWARD)) > 0.005:
        return vertex, point, normal, True
    along = plus(offset, -dot(offset, up), up)
    along = plus((0.0, 0.0, 0.0), min(1.0, 0.8 * spacing / np.sqrt(dot(along, along) + 1e-30)), along)
    turn = (
        dot(read(table, vertex, CURVATURE), along),
        dot(read(table, vertex, CURVATURE + 3), along),
        dot(read(table, vertex, CURVATURE + 6), along),
    )
    foot = plus(plus(origin, 1.0, along), -dot(along, turn) / 2, up)
    return vertex, foot, normalised(plus(up, 1.0, turn)), False


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def trace_rays(
    surface: Osculating, vertices: np.ndarray, directions: np.ndarray, radii: np.ndarray, step: float
) -> np.ndarray:
    """Follow the straightest curve from each vertex (p,) in each of its tangent directions (p, a, 3).

    Returns (p, a, r, 7): at each of the ascending arc lengths `radii`, the offset from the vertex over that
    length, the normal, and 1; all 0 once the ray has left the surface. Vectors are in the ray's first frame:
    ahead, to the left, and up.
    """
    stars = np.zeros((*directions.shape[:2], len(radii), 7), np.float32)
    for p in range(len(vertices)):
        origin, up = read(surface.table, vertices[p], POSITION), read(surface.table, vertices[p], NORMAL)
        for ray in range(directions.shape[1]):
            ahead = read(directions[p], ray, 0)
            left, out = cross(up, ahead), stars[p, ray]
            vertex: Any = np.int64(vertices[p])
            point, normal, heading, length, beyond = origin, up, ahead, 0.0, False
            for ring, radius in enumerate(radii):
                steps = int((radius - length) / step) + 1
                for _ in range(steps):
                    moved = plus(point, (radius - length) / steps, heading)
                    vertex, point, normal, beyond = land(surface, vertex, moved, normal, 0.005)
                    heading = normalised(plus(heading, -dot(heading, normal), normal))
                if beyond:
                    break
                length, offset = radius, plus((0.0, 0.0, 0.0), 1 / radius, plus(point, -1.0, origin))
                write(out, ring, 0, (dot(offset, ahead), dot(offset, left), dot(offset, up)))
                write(out, ring, 3, (dot(normal, ahead), dot(normal, left), dot(normal, up)))
                out[ring, 6] = 1
    return stars
