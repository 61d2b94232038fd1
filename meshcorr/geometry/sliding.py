"""Points that slide on a surface, and the straightest curves that they trace.

Each vertex stands for the osculating patch around it, so a foot and its normal cost one short walk between
vertices and no triangle. Vectors inside the kernels are tuples, which stay in registers.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from meshcorr.geometry.surface import Triangulation
from meshcorr.mesh.topology import area_vectors, edge_table, sides, unit

Vector = tuple[float, float, float]
# Columns of `Osculating.table`.
POSITION, NORMAL, CURVATURE, OUTWARD, SPACING = 0, 3, 6, 15, 18
_MOST_NEIGHBOURS = 12


class Osculating(NamedTuple):
    table: np.ndarray  # (n, 19) position, normal, its derivative, the way out over a boundary, edge length
    neighbours: np.ndarray  # (n, 13) ended by -1


def osculating(shape: Triangulation) -> Osculating:
    vertices, faces, count = shape.vertices, shape.faces, len(shape.vertices)
    edges, edge_of_side, uses = edge_table(faces)
    tail, head = np.concatenate([edges, edges[:, ::-1]]).T
    order = np.argsort(tail, kind="stable")
    tail, head = tail[order], head[order]
    degree = np.bincount(tail, minlength=count)
    first = np.cumsum(degree) - degree
    slot = np.arange(len(tail)) - first[tail]
    neighbours = np.full((count, _MOST_NEIGHBOURS + 1), -1, np.int32)
    neighbours[tail[slot < _MOST_NEIGHBOURS], slot[slot < _MOST_NEIGHBOURS]] = head[slot < _MOST_NEIGHBOURS]

    def mean(values: np.ndarray) -> np.ndarray:
        return (np.add.reduceat(values, first).T / degree).T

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
    return Osculating(table.astype(np.float32), neighbours)


@njit(cache=True, nogil=True, fastmath=True)
def dot(x: Vector, y: Vector) -> float:
    return x[0] * y[0] + x[1] * y[1] + x[2] * y[2]


@njit(cache=True, nogil=True, fastmath=True)
def cross(x: Vector, y: Vector) -> Vector:
    return x[1] * y[2] - x[2] * y[1], x[2] * y[0] - x[0] * y[2], x[0] * y[1] - x[1] * y[0]


@njit(cache=True, nogil=True, fastmath=True)
def plus(x: Vector, factor: float, y: Vector) -> Vector:
    """x + factor y."""
    return x[0] + factor * y[0], x[1] + factor * y[1], x[2] + factor * y[2]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def normalised(x: Vector) -> Vector:
    return plus((0.0, 0.0, 0.0), 1 / np.sqrt(dot(x, x) + 1e-30), x)


@njit(cache=True, nogil=True, fastmath=True, _nrt=False)
def read(rows: np.ndarray, row: int, column: int) -> Vector:
    i, j = np.uint64(row), np.uint64(column)
    return (
        np.float64(rows[i, j]),
        np.float64(rows[i, j + np.uint64(1)]),
        np.float64(rows[i, j + np.uint64(2)]),
    )


@njit(cache=True, nogil=True, fastmath=True, _nrt=False)
def write(rows: np.ndarray, row: int, column: int, x: Vector) -> None:
    i, j = np.uint64(row), np.uint64(column)
    rows[i, j], rows[i, j + np.uint64(1)], rows[i, j + np.uint64(2)] = x


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy", _nrt=False)
def land(
    surface: Osculating, vertex: int, point: Vector, normal: Vector, radian: float
) -> tuple[int, Vector, Vector, bool]:
    """The vertex, foot and normal locally nearest to an oriented point, and whether it is beyond the rim.

    The walk starts at `vertex`. A radian between normals counts as a distance of `radian`. A point beyond
    the rim is returned as it is.
    """
    table, neighbours = surface
    least, centre, other = 1e30, -1, vertex
    while vertex != centre:
        centre, slot = vertex, np.uint64(0)
        while other >= 0:
            offset = plus(point, -1.0, read(table, other, POSITION))
            gap = dot(offset, offset) - 2 * radian * radian * dot(normal, read(table, other, NORMAL))
            if gap < least:
                least, vertex = gap, other
            other, slot = neighbours[np.uint64(centre), slot], slot + np.uint64(1)
        other = neighbours[np.uint64(vertex), 0]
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
            vertex, point, normal, heading, length, beyond = (
                np.int64(vertices[p]),
                origin,
                up,
                ahead,
                0.0,
                False,
            )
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
