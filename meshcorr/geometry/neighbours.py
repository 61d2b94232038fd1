"""Exact nearest neighbours in any dimension.

Trees stop paying after a handful of dimensions. Beyond that, squared distances come from one matrix
product, in tiles that stay in the processor's cache and are reduced to their minima at once.
"""

import numpy as np
from scipy.spatial import KDTree

from meshcorr._support.kernel import njit
from meshcorr._support.threads import in_threads, thread_count
from meshcorr.errors import InputError

_TILE_ROWS, _TILE_COLUMNS = 384, 512
_UNSEEN = np.iinfo(np.int32).max
_TREE_DIMENSIONS, _TREE_POINTS = 3, 4000


def nearest(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each row of `queries` (m, d), the index of the nearest row of `points` (n, d).

    Distances are Euclidean and computed in float32 about the points' mean: two points whose squared
    distances differ by less than about 1e-6 of the squared extent of the data count as tied.
    Memory is O((m + n) d).

    Args:
        queries: The rows whose neighbours are wanted.
        points: The rows to search among.
    """
    queries, points = _checked(queries, points)
    if _suits_tree(queries, points):
        return KDTree(points).query(queries)[1]
    return _search(queries, points, both_ways=False)[0]


def nearest_both_ways(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`(nearest(x, y), nearest(y, x))`, for little more than the cost of one.

    Args:
        x: Points (m, d).
        y: Points (n, d) in the same space.
    """
    x, y = _checked(x, y)
    if len(x) == 0:
        raise InputError("there are no points to search among")
    if _suits_tree(x, y):
        return KDTree(y).query(x)[1], KDTree(x).query(y)[1]
    return _search(x, y, both_ways=True)


def _checked(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.asarray(x), np.asarray(y)
    if x.ndim != 2 or y.ndim != 2 or x.shape[1] != y.shape[1]:
        raise InputError(f"nearest neighbours need arrays (m, d) and (n, d), not {x.shape} and {y.shape}")
    if len(y) == 0:
        raise InputError("there are no points to search among")
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise InputError("nearest neighbours need finite coordinates")
    return x, y


def _suits_tree(x: np.ndarray, y: np.ndarray) -> bool:
    return x.shape[1] <= _TREE_DIMENSIONS and min(len(x), len(y)) >= _TREE_POINTS


def _search(x: np.ndarray, y: np.ndarray, both_ways: bool) -> tuple[np.ndarray, np.ndarray]:
    # |x - y|² = [x, |x|², 1] · [-2y, 1, |y|²]; centring keeps the cancellation small.
    centre = y.mean(axis=0)
    left, right = (np.ones((len(rows), rows.shape[1] + 2), np.float32) for rows in (x, y))
    for rows, padded, slot in ((x, left, -2), (y, right, -1)):
        centred = np.subtract(rows, centre, out=padded[:, :-2])
        padded[:, slot] = np.einsum("ij,ij->i", centred, centred)
    right[:, :-2] *= -2

    forward, least_x = np.zeros(len(x), np.int32), np.full(len(x), _UNSEEN, np.int32)
    # An even number of equal tiles suits two threads, and rounding does not depend on how many there are.
    height = max(-(-len(x) // (2 + len(x) // (2 * _TILE_ROWS) * 2)), _TILE_ROWS // 3)
    starts = range(0, len(x), height)

    def search_rows(share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        backward, least_y = np.zeros(len(y), np.int32), np.full(len(y), _UNSEEN, np.int32)
        buffer = np.empty(height * _TILE_COLUMNS, np.float32)
        for i in share:
            rows = left[i : i + height]
            for j in range(0, len(y), _TILE_COLUMNS):
                columns = right[j : j + _TILE_COLUMNS]
                tile = buffer[: len(rows) * len(columns)].reshape(len(rows), -1)
                np.matmul(rows, columns.T, out=tile)
                # Non-negative floats sort as their bits do, and integer minima vectorise. A square that
                # rounding made negative sorts first, as the zero that it stands for should.
                _keep_row_minima(tile.view(np.int32), j, least_x[i:], forward[i:])
                if both_ways:
                    _keep_column_minima(tile.view(np.int32), i, least_y[j:], backward[j:])
        return backward, least_y

    shares = np.array_split(starts, max(min(thread_count(), len(starts)), 1))
    (backward, least), *others = in_threads(search_rows, [(share,) for share in shares])
    for index, gaps in others:
        backward, least = np.where(gaps < least, index, backward), np.minimum(gaps, least)
    return forward.astype(np.int64), backward.astype(np.int64)


@njit(cache=True, nogil=True)
def _keep_row_minima(tile: np.ndarray, offset: int, least: np.ndarray, index: np.ndarray) -> None:
    width = np.int32(tile.shape[1])
    for i in range(tile.shape[0]):
        row, smallest = tile[i], least[i]
        for j in range(width):
            smallest = min(smallest, row[j])
        if smallest < least[i]:
            first = width
            for j in range(width):
                first = min(first, np.int32(j) if row[j] == smallest else width)
            least[i], index[i] = smallest, offset + first


@njit(cache=True, nogil=True)
def _keep_column_minima(tile: np.ndarray, offset: int, least: np.ndarray, index: np.ndarray) -> None:
    for i in range(tile.shape[0]):
        row, number = tile[i], np.int32(offset + i)
        for j in range(tile.shape[1]):
            # Numbers only rise. A plain choice would compile to a masked store, which is slow on AMD.
            index[j] = max(index[j], number if row[j] < least[j] else np.int32(0))
            least[j] = min(least[j], row[j])
