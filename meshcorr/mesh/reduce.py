"""Remeshing to a chosen resolution: splitting long edges and collapsing cheap ones.

The decimator is our own because cotangent weights and the elastic shell need even triangles. Taking a smooth
animal from 56,000 vertices to 3,500, it leaves 0.1% of the faces thinner than 1 in 5, where
fast-simplification 0.2 leaves 19% and libigl's qslim 18%, and it is faster than either.
"""

from functools import reduce
from typing import Any

import numpy as np

from meshcorr._support.kernel import kernel
from meshcorr.errors import InputError
from meshcorr.mesh.topology import (
    ON_RIM,
    area_vectors,
    compact,
    edge_table,
    proper_faces,
    side_lengths,
    side_partners,
    unit,
    vertex_rings,
)

# Weight of distance along the surface against distance from it. It keeps triangles even on flat
# parts, while thin parts still get more vertices than their area would earn them.
EVENNESS = 0.03
MOST_SPLITS = 200_000
# Until a mesh is down to this multiple of its goal, cheap edges collapse in the order of memory, for speed.
SORTED_BELOW = 8
# Testing an edge visits every face around its ends, so a hub's spokes wait until its rim has thinned.
MOST_FACES_AROUND = 500
# What a round of collapses keeps. The next is tried when one removes under a fiftieth of the vertices.
KEEP_TOPOLOGY, KEEP_PIECES, KEEP_NOTHING = range(3)
_ROWS, _COLUMNS = (0, 0, 0, 1, 1, 2), (0, 1, 2, 1, 2, 2)  # of the upper triangle of a form


def longest_affordable(length: np.ndarray, longest: float) -> float:
    """`longest`, raised if splitting sides (m, 3) down to it would make many times MOST_SPLITS faces."""
    return max(longest, np.sqrt(np.vdot(length, length) / MOST_SPLITS))


def split_long_edges(
    vertices: np.ndarray, faces: np.ndarray, longest: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Halve edges until none is over `longest`: vertices (old ones first), faces, and each face's parent.

    Among many needles it stops at `longest_affordable`.
    """
    parent = changed = np.arange(len(faces))
    length = side_lengths(vertices, faces)
    longest = longest_affordable(length, longest)
    while (is_long := (length[:, 0] > longest) | (length[:, 1] > longest) | (length[:, 2] > longest)).any():
        long, length, count = changed[is_long], length[is_long], len(faces)
        edges, edge_of_side, _ = edge_table(faces[long])
        is_split = np.zeros(len(edges), bool)
        is_split[edge_of_side[np.arange(len(long)), length.argmax(axis=1)]] = True
        is_split[edge_of_side[length <= longest]] = False
        midpoint = np.where(is_split, len(vertices) + np.cumsum(is_split) - 1, -1)[edge_of_side]
        vertices = np.concatenate([vertices, vertices[edges[is_split]].mean(axis=1)])
        pending = long
        while len(pending):  # a face may have several marked sides; the longest goes first
            turn = (np.where(midpoint >= 0, length, -1).argmax(axis=1) + np.arange(3)[:, None]) % 3
            turn += np.arange(0, midpoint.size, 3)
            apex, left, right = faces[pending].take(turn)
            (middle, on_right, on_left), (_, right_length, left_length) = (
                midpoint.take(turn),
                length.take(turn),
            )
            faces = np.concatenate([faces, np.column_stack([middle, right, apex])])
            faces[pending] = np.column_stack([middle, apex, left])
            parent = np.concatenate([parent, parent[pending]])
            halves = np.concatenate([pending, np.arange(len(faces) - len(pending), len(faces))])
            outer = np.concatenate([on_left, on_right])
            pending = halves[outer >= 0]
            midpoint = np.where([True, False, False], outer[outer >= 0, None], -1)
            length = np.concatenate([left_length, right_length])[outer >= 0, None].repeat(3, axis=1)
        changed = np.concatenate([long, np.arange(count, len(faces))])
        length = side_lengths(vertices, faces[changed])
    return vertices, faces, parent


def decimate(
    vertices: np.ndarray, faces: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At most `count` vertices, their faces, and the vertex that each old one was merged into.

    Edges collapse in order of quadric error (Garland and Heckbert 1997), a batch of independent ones at
    a time. Topology and orientation are kept for as long as that allows progress.
    """
    if len(vertices) <= count:
        return vertices, faces, np.arange(len(vertices))
    vertices, quadrics, care, steps = vertices.copy(), _quadrics(vertices, faces), KEEP_TOPOLOGY, []
    while (size := len(vertices)) > count:
        if care > KEEP_NOTHING:
            raise InputError("its faces are too tangled to form a surface")
        rings = vertex_rings(faces, size)
        edges, cost = np.empty((faces.size, 2), np.int32), np.empty(faces.size, np.float32)
        cost = cost[: _edge_costs(vertices, faces, *rings, quadrics, np.full(size, -1), edges, cost)]
        cheap = (
            _cheapest(cost, 1 if care == KEEP_NOTHING else 1 / 3)
            if size < SORTED_BELOW * count or care
            else _cheaper(cost)
        )
        merged, seen, touched = np.arange(size), np.full(size, -1), np.zeros(size, bool)
        _collapse(
            vertices,
            faces,
            *rings,
            quadrics,
            edges.take(cheap, axis=0),
            size - count,
            care,
            merged,
            seen,
            touched,
        )
        survives = merged == np.arange(size)
        care = KEEP_TOPOLOGY if survives.sum() < 0.98 * size else care + 1
        steps.append((np.cumsum(survives) - 1)[merged])
        a, b, c = (faces := steps[-1].take(faces)).T
        faces = faces.compress((a != b) & (b != c) & (c != a), axis=0)
        vertices, quadrics = vertices.compress(survives, axis=0), quadrics.compress(survives, axis=0)
    if not len(faces):
        raise InputError("its faces are too tangled to form a surface")
    cluster = reduce(lambda later, step: later[step], reversed(steps))
    used, faces, renumber = compact(faces[proper_faces(faces)], len(vertices))
    return vertices[used], faces, renumber[cluster]


def _cheapest(cost: np.ndarray, share: float) -> np.ndarray:
    """Indices of this share of the costs, from the least up."""
    # Costs are not negative, so they sort as their bits do; with the index below them the sort is stable.
    ranks = cost.view(np.int32).astype(np.int64) << 32 | np.arange(len(cost))
    return np.sort(ranks)[: max(int(share * len(cost)), 1)] & 0xFFFFFFFF


def _cheaper(cost: np.ndarray) -> np.ndarray:
    """Indices of the lesser costs, about two in three, in their own order."""
    few = np.sort(np.append(cost[:: max(len(cost) // 5000, 1)], 0))
    return np.flatnonzero(cost <= few[2 * len(few) // 3])


def _quadrics(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each vertex's error x'Ax - 2b'x as (n, 9): the upper triangle of A, then b."""
    normals, quadrics = area_vectors(vertices, faces), np.zeros((len(vertices), 9))
    # Planes that stand on the boundary keep it from receding.
    face, corner = np.divmod(np.flatnonzero(side_partners(faces) == ON_RIM), 3)
    ends = faces[face[:, None], (corner[:, None] + [1, 2]) % 3]
    outward = np.cross(vertices[ends[:, 1]] - vertices[ends[:, 0]], unit(normals[face]))
    np.add.at(quadrics[:, :6], ends, (outward[:, _ROWS] * outward[:, _COLUMNS])[:, None])
    _add_planes(vertices, faces, normals, quadrics)
    return quadrics


@kernel()
def _add_planes(vertices: np.ndarray, faces: np.ndarray, normals: np.ndarray, quadrics: np.ndarray) -> None:
    """Add each face's plane to the forms A at its corners, and then fill in b."""
    for face in range(len(faces)):
        normal = normals[face]
        area = np.sqrt(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2]) + 1e-14
        for entry in range(6):
            row, column = _ROWS[entry], _COLUMNS[entry]
            value = normal[row] * normal[column] / area + EVENNESS * area * (row == column)
            for corner in range(3):
                quadrics[np.uint64(faces[face, corner]), entry] += value
    for vertex in range(len(vertices)):
        for entry in range(6):
            row, column = _ROWS[entry], _COLUMNS[entry]
            quadrics[vertex, 6 + row] += quadrics[vertex, entry] * vertices[vertex, column]
            quadrics[vertex, 6 + column] += quadrics[vertex, entry] * vertices[vertex, row] * (row != column)


@kernel(forceinline=True)
def _minimiser(q: np.ndarray, u: int, v: int) -> tuple[float, float, float]:
    a, b, c = q[u, 0] + q[v, 0], q[u, 1] + q[v, 1], q[u, 2] + q[v, 2]
    d, e, f = q[u, 3] + q[v, 3], q[u, 4] + q[v, 4], q[u, 5] + q[v, 5]
    r, s, t = q[u, 6] + q[v, 6], q[u, 7] + q[v, 7], q[u, 8] + q[v, 8]
    xx, xy, xz, yy, yz, zz = (
        d * f - e * e,
        c * e - b * f,
        b * e - c * d,
        a * f - c * c,
        b * c - a * e,
        a * d - b * b,
    )
    det = a * xx + b * xy + c * xz
    return (
        (xx * r + xy * s + xz * t) / det,
        (xy * r + yy * s + yz * t) / det,
        (xz * r + yz * s + zz * t) / det,
    )


@kernel()
def _edge_costs(
    vertices: np.ndarray,
    faces: np.ndarray,
    start: np.ndarray,
    ring: np.ndarray,
    quadrics: np.ndarray,
    seen: np.ndarray,
    edges: np.ndarray,
    cost: np.ndarray,
) -> int:
    """Fill in each edge and the rise in error if it collapses, and return their number."""
    count = 0
    for u in range(len(vertices)):
        for slot in range(start[u], start[u + 1]):
            for corner in range(3):
                v = faces[ring[slot], corner]
                if v <= u or seen[v] == u:
                    continue
                seen[v] = u
                point, rise = _minimiser(quadrics, u, v), 0.0
                for end in (u, v):
                    x, y, z = (
                        point[0] - vertices[end, 0],
                        point[1] - vertices[end, 1],
                        point[2] - vertices[end, 2],
                    )
                    q = quadrics[end]
                    rise += q[0] * x * x + q[3] * y * y + q[5] * z * z
                    rise += 2 * (q[1] * x * y + q[2] * x * z + q[4] * y * z)
                edges[count, 0], edges[count, 1], cost[count] = u, v, rise
                count += 1
    return count


@kernel(forceinline=True)
def _turns_over(vertices: np.ndarray, end: int, i: int, j: int, point: tuple[float, float, float]) -> bool:
    """Whether triangle (end, i, j) tilts sharply, or becomes a sliver, when `end` moves to `point`."""
    ee = eo = en = oo = nn = on = 0.0
    for axis in range(3):
        e = vertices[j, axis] - vertices[i, axis]
        old, new = vertices[end, axis] - vertices[i, axis], point[axis] - vertices[i, axis]
        ee, eo, en = ee + e * e, eo + e * old, en + e * new
        oo, nn, on = oo + old * old, nn + new * new, on + old * new
    before, after = ee * oo - eo * eo, ee * nn - en * en  # squared areas, by Lagrange's identity
    if before < 1e-3 * (ee + oo) ** 2:
        return False
    return after < 1e-3 * (ee + nn) ** 2 or ee * on - eo * en < 0.2 * np.sqrt(before * after)


@kernel()
def _collapse(
    vertices: np.ndarray,
    faces: np.ndarray,
    start: np.ndarray,
    ring: np.ndarray,
    quadrics: np.ndarray,
    edges: np.ndarray,
    most: int,
    care: int,
    merged: np.ndarray,
    seen: np.ndarray,
    touched: np.ndarray,
) -> None:
    """Collapse up to `most` of the edges, no two at one vertex, in place. `merged` records them."""
    for edge in range(len(edges)):
        ends: Any = np.int64(edges[edge, 0]), np.int64(edges[edge, 1])  # or `_minimiser` would compile twice
        u, v = ends
        if touched[u] or touched[v] or start[u + 1] - start[u] + start[v + 1] - start[v] > MOST_FACES_AROUND:
            continue
        point = _minimiser(quadrics, u, v)
        shared_faces = shared_neighbours = other_faces = 0
        turns_over = False
        for end in (u, v):
            for slot in range(start[end], start[end + 1]):
                face = ring[slot]
                i, j, k = merged[faces[face, 0]], merged[faces[face, 1]], merged[faces[face, 2]]
                if (i == j) | (j == k) | (k == i):
                    continue
                i, j = (j, k) if i == end else (k, i) if j == end else (i, j)
                if i == u + v - end or j == u + v - end:
                    shared_faces += end == u
                else:
                    other_faces += 1
                    turns_over = turns_over or _turns_over(vertices, end, i, j, point)
                for neighbour in (i, j):
                    if end == u:
                        seen[neighbour] = edge
                    elif seen[neighbour] == edge and neighbour != u:
                        seen[neighbour] = -1
                        shared_neighbours += 1
        if care == KEEP_TOPOLOGY and (turns_over or shared_neighbours > shared_faces):
            continue
        if care != KEEP_NOTHING and other_faces < 3:
            continue
        merged[v], touched[u], touched[v] = u, True, True
        for entry in range(9):
            quadrics[u, entry] += quadrics[v, entry]
        vertices[u, 0], vertices[u, 1], vertices[u, 2] = point
        most -= 1
        if most == 0:
            break
