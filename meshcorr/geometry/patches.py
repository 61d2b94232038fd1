"""Nearest neighbours among the vertices of a surface, in an embedding that varies smoothly over it.

A small patch of the surface stays small in such an embedding, so a query's nearest vertex all but
always lies in one of the few patches whose centres are nearest. Searching only those is not exact, but
costs a small fraction of `neighbours.nearest`. The same patches serve every embedding of the surface.
"""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from meshcorr._support.threads import in_threads
from meshcorr.geometry.neighbours import nearest

_PATCH_SIZE, _PATCHES_SEARCHED = 32, 8
_MODES, _LLOYD_STEPS = 40, 8
_BATCH = 4096


def split_into_patches(values: np.ndarray, vectors: np.ndarray) -> csr_array:
    """Patches of about 32 vertices, as a matrix (p, n) whose rows average over one patch each.

    They are k-means clusters in the commute-time embedding of a connected surface's lowest eigenpairs,
    where limbs that touch are still far apart.
    """
    embedding = (vectors[:, 1:_MODES] / np.sqrt(values[1:_MODES])).astype(np.float32)
    count = len(embedding)
    centres = embedding[np.random.default_rng(0).permutation(count)[::_PATCH_SIZE]]
    for _ in range(_LLOYD_STEPS):
        _, patch, sizes = np.unique(nearest(embedding, centres), return_inverse=True, return_counts=True)
        patches = csr_array((1 / sizes[patch], (patch, np.arange(count))), dtype=np.float32)
        centres = patches @ embedding
    return patches


def nearest_in_patches(queries: np.ndarray, points: np.ndarray, patches: csr_array) -> np.ndarray:
    """For each row of `queries` (m, d), the nearest row of `points` (n, d) in its eight nearest patches."""
    if patches.shape[0] <= 6 * _PATCHES_SEARCHED:
        return nearest(queries, points)
    queries, points = (np.ascontiguousarray(rows, dtype=np.float32) for rows in (queries, points))
    members, centres, starts = points[patches.indices], patches @ points, patches.indptr.astype(np.int64)
    # |q - p|² / 2 is |p|² / 2 - q·p, the point's height less a product, plus a constant.
    heights, centre_heights = (np.einsum("ij,ij->i", rows, rows) / 2 for rows in (members, centres))

    def search(batch: np.ndarray) -> np.ndarray:
        visits, ends = _choose_patches(batch @ centres.T, centre_heights)
        return _visit_patches(batch, members, heights, starts, visits, ends)

    batches = np.array_split(queries, 2 * (len(queries) // (2 * _BATCH) + 1))
    found = np.concatenate(in_threads(search, [(batch,) for batch in batches]))
    return patches.indices[found].astype(np.int64)


@njit(cache=True, nogil=True)
def _choose_patches(products: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The queries that visit each patch, one patch after another, and where each patch's list ends."""
    chosen = np.zeros((len(products), _PATCHES_SEARCHED), np.int64)
    lowest, ends = np.empty(_PATCHES_SEARCHED, np.float32), np.zeros(len(heights) + 1, np.int64)
    for i in range(len(products)):
        lowest[:] = np.inf
        for patch in range(len(heights)):
            score, slot = heights[patch] - products[i, patch], _PATCHES_SEARCHED - 1
            if score < lowest[slot]:
                while slot > 0 and score < lowest[slot - 1]:
                    lowest[slot], chosen[i, slot] = lowest[slot - 1], chosen[i, slot - 1]
                    slot -= 1
                lowest[slot], chosen[i, slot] = score, patch
        for patch in chosen[i]:
            ends[patch + 1] += 1
    ends, visits = np.cumsum(ends)[:-1], np.empty(chosen.size, np.int64)
    for i in range(len(products)):
        for patch in chosen[i]:
            visits[ends[patch]] = i
            ends[patch] += 1
    return visits, ends


@njit(cache=True, nogil=True)
def _visit_patches(
    queries: np.ndarray,
    members: np.ndarray,
    heights: np.ndarray,
    starts: np.ndarray,
    visits: np.ndarray,
    ends: np.ndarray,
) -> np.ndarray:
    """The nearest member for each query. A patch meets all its visitors in one matrix product."""
    best, found = np.full(len(queries), np.inf, np.float32), np.zeros(len(queries), np.int64)
    for patch in range(len(ends)):
        visitors = visits[ends[patch - 1] if patch else 0 : ends[patch]]
        gathered = np.empty((len(visitors), queries.shape[1]), np.float32)
        for i in range(len(visitors)):
            query, row = queries[visitors[i]], gathered[i]
            for d in range(len(query)):
                row[d] = query[d]
        first, last = starts[patch], starts[patch + 1]
        products, own_heights = np.dot(gathered, members[first:last].T), heights[first:last]
        for i, visitor in enumerate(visitors):
            score, index = best[visitor], found[visitor]
            for j in range(len(own_heights)):
                if own_heights[j] - products[i, j] < score:
                    score, index = own_heights[j] - products[i, j], first + j
            best[visitor], found[visitor] = score, index
    return found
