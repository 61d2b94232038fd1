"""Nearest neighbours among the vertices of a surface, in an embedding that varies smoothly over it.

The distance from a query then has few valleys on the surface. Walking downhill along edges, from the
nearest of some spread-out seeds, all but always ends at the nearest vertex or beside it. That is not
exact, but costs a small fraction of `neighbours.nearest`, and grows more slowly with the vertices.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from meshcorr._support.kernel import kernel
from meshcorr._support.threads import in_shares
from meshcorr.geometry.downhill import Ground, descend_from, lowest_around, measure
from meshcorr.geometry.neighbours import nearest
from meshcorr.mesh.topology import sides

SEEDS = 160
_MODES, _LLOYD_STEPS = 32, 3
_LANES = 32  # rows are padded to a multiple of this, which the processor sums without a remainder
_BATCH = 512


class Terrain(NamedTuple):
    """What the walks need of a surface, whatever the embedding."""

    start: np.ndarray  # the neighbours of vertex v are neighbour[start[v]:start[v + 1]]
    neighbour: np.ndarray
    seeds: np.ndarray
    home: np.ndarray  # for each vertex, the seed that is nearest on the surface


def terrain(faces: np.ndarray, values: np.ndarray, vectors: np.ndarray) -> Terrain:
    """The edges of a connected surface, and seeds that are spread over it by its lowest eigenpairs.

    They are k-means centres in the commute-time embedding, where limbs that touch are still far apart.
    """
    embedding = (vectors[:, 1:_MODES] / np.sqrt(values[1:_MODES])).astype(np.float32)
    count = len(embedding)
    sample = embedding[np.random.default_rng(0).permutation(count)[: 12 * SEEDS]]
    centres = sample[:SEEDS]
    for _ in range(_LLOYD_STEPS):
        _, cell, sizes = np.unique(nearest(sample, centres), return_inverse=True, return_counts=True)
        centres = csr_array((1 / sizes[cell], (cell, np.arange(len(sample)))), dtype=np.float32) @ sample
    tail, head = sides(faces).T
    graph = csr_array((np.ones(2 * len(tail), bool), (np.r_[tail, head], np.r_[head, tail])), (count, count))
    seeds = nearest(centres, embedding)
    home = seeds[nearest(embedding, embedding[seeds])]
    return Terrain(*(indices.astype(np.uint32) for indices in (graph.indptr, graph.indices, seeds, home)))


def descend(
    queries: np.ndarray,
    vectors: np.ndarray,
    matrix: np.ndarray,
    surface: Terrain,
    walks: int,
    guesses: np.ndarray | None = None,
) -> np.ndarray:
    """For each row of `queries` (m, d), the nearest row of `vectors @ matrix` (n, d) that some walks find.

    They start from the nearest `walks` seeds, and from any `guesses` (m,), such as an earlier result.
    """
    count, width = queries.shape
    padding = (0, 0), (0, -width % _LANES)
    matrix = np.pad(matrix, padding).astype(np.float32)
    points, found = np.empty((len(vectors), matrix.shape[1]), np.float32), np.empty(count, np.int64)

    def embed(first: int, last: int) -> None:
        np.matmul(vectors[first:last], matrix, out=points[first:last])

    in_shares(embed, len(points))
    # |q - s|² / 2 is |s|² / 2 - q·s, the seed's height less a product, plus a constant.
    seeds = points[surface.seeds, :width]
    heights = np.einsum("ij,ij->i", seeds, seeds) / 2
    no_faces = np.empty((0, 3), np.int64)

    def search(first: int, last: int) -> None:
        ground = Ground(points, surface.start, surface.neighbour, no_faces, np.full(len(points), -1))
        batch = np.zeros((_BATCH, points.shape[1]), np.float32)
        for row in range(first, last, _BATCH):
            rows = slice(row, min(row + _BATCH, last))
            batch[: rows.stop - row, :width] = queries[rows]
            scores = queries[rows] @ -seeds.T
            scores += heights
            starts = np.empty((len(scores), walks + (guesses is not None)), np.uint32)
            if guesses is not None:
                starts[:, 0] = guesses[rows]
            for walk in range(-walks, 0):
                best = scores.argmin(axis=1)
                starts[:, walk], scores[np.arange(len(best)), best] = surface.seeds[best], np.inf
            _walk_from_starts(batch, ground, surface.home, starts, row, found[rows])

    in_shares(search, count)
    return found


@kernel(fastmath=True)
def _walk_from_starts(
    queries: np.ndarray,
    ground: Ground,
    home: np.ndarray,
    starts: np.ndarray,
    first: int,
    found: np.ndarray,
) -> None:
    """`first` is the number of the first query, which no earlier query on this ground may have had."""
    width = queries.shape[1]
    for i in range(len(found)):
        query, mark, best = queries[i], first + i, np.int64(starts[i, 0])
        least: Any = np.float32(3e38)
        for walk in range(starts.shape[1]):
            here: Any = np.int64(starts[i, walk])
            if ground.visitor[here] == mark or (walk and here == home[best]):
                continue  # it would end where another did
            origin, height = -1, measure(ground, query, width, mark, here)
            while here != origin:
                origin, height = descend_from(ground, query, width, 1, mark, here, height)
                here = origin
                # Thin faces make false hollows, so the best walk looks two edges out before it ends.
                if height <= least:
                    for slot in range(ground.start[origin], ground.start[origin + 1]):
                        hub = ground.ring[slot]
                        here, height = lowest_around(ground, query, width, 1, mark, hub, here, height)
            if height < least:
                best, least = here, height
        found[i] = best
