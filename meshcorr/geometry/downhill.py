"""Walks from vertex to vertex, for as long as each step comes nearer to a query, in any dimension.

A vertex's height is its squared distance from the query, in `width` dimensions. `size` is 1 for rings of
vertices and 3 for rings of faces. The steps are inlined, so their loops unroll where those are constants.
"""

from typing import Any, NamedTuple

import numpy as np

from meshcorr._support.kernel import kernel


class Ground(NamedTuple):
    """Where to walk. `ring[start[v]:start[v + 1]]` has the neighbours of vertex v, or else its faces."""

    points: np.ndarray  # (n, width)
    start: np.ndarray
    ring: np.ndarray
    faces: np.ndarray  # (m, 3), or empty
    visitor: np.ndarray  # (n,) the mark of the last query that measured each vertex: none does so twice


@kernel(fastmath=True, forceinline=True)
def measure(ground: Ground, query: np.ndarray, width: int, mark: int, vertex: int) -> float:
    """The height of a vertex."""
    ground.visitor[np.uint64(vertex)], height = mark, ground.points.dtype.type(0)
    for axis in range(width):
        gap = ground.points[np.uint64(vertex), np.uint64(axis)] - query[np.uint64(axis)]
        height += gap * gap
    return height


@kernel(fastmath=True, forceinline=True)
def lowest_around(
    ground: Ground, query: np.ndarray, width: int, size: int, mark: int, centre: int, here: int, height: float
) -> tuple[int, float]:
    """The lowest of `here` and the neighbours of `centre`, with its height."""
    for slot in range(ground.start[centre], ground.start[centre + 1]):
        entry = np.uint64(ground.ring[np.uint64(slot)])
        for corner in range(size):
            vertex: Any = np.int64(entry) if size == 1 else ground.faces[entry, corner]
            if ground.visitor[np.uint64(vertex)] != mark:
                there = measure(ground, query, width, mark, vertex)
                here, height = vertex if there < height else here, min(there, height)
    return here, height


@kernel(fastmath=True, forceinline=True)
def descend_from(
    ground: Ground, query: np.ndarray, width: int, size: int, mark: int, here: int, height: float
) -> tuple[int, float]:
    """The hollow that the steepest steps lead to, with its height."""
    centre = -1
    while here != centre:
        centre = here
        here, height = lowest_around(ground, query, width, size, mark, centre, here, height)
    return here, height


def walking_order(vertices: np.ndarray, points: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """An order of the points (p, 3) by seed vertex, in which each is mostly near the one before."""
    offsets, keys = points - vertices.take(seeds, axis=0), seeds.astype(np.int64)
    offsets *= 2 / (np.abs(offsets).mean() + 1e-30) if len(points) else 0
    for column in offsets.T:
        keys = 16 * keys + (column + 8).clip(0, 15).astype(np.int64)
    return np.argsort(keys, kind="stable")


def walk_to_nearest(
    vertices: np.ndarray,
    faces: np.ndarray,
    rings: tuple[np.ndarray, np.ndarray],
    points: np.ndarray,
    seeds: np.ndarray,
) -> np.ndarray:
    """The vertex (p,) locally nearest to each of the points (p, 3), walking from its seed vertex (p,).

    A walk goes on from where the one before it ended, if that had the same seed and is nearer.
    """
    found = seeds.astype(np.int64)
    _walk_on_faces(Ground(vertices, *rings, faces, np.full(len(vertices), -1, np.int32)), points, found)
    return found


@kernel(fastmath=True)
def _walk_on_faces(ground: Ground, points: np.ndarray, seeds: np.ndarray) -> None:
    last_seed = np.int64(-1)
    for p in range(len(points)):
        seed = seeds[p]
        end = seeds[p - 1] if seed == last_seed else seed
        own, there = measure(ground, points[p], 3, p, seed), measure(ground, points[p], 3, p, end)
        seeds[p] = descend_from(ground, points[p], 3, 3, p, end if there < own else seed, min(own, there))[0]
        last_seed = seed
