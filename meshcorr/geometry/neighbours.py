"""Exact nearest neighbours in any dimension.

Trees stop paying after a handful of dimensions. Beyond that, squared distances come from one matrix
product, in tiles that stay in the processor's cache and are reduced to their minima at once.
"""

from typing import Any

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from meshcorr.errors import InputError

_TILE_ROWS, _TILE_COLUMNS = 384, 512
_TREE_DIMENSIONS, _TREE_POINTS = 3, 4000


def nearest(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each row of `queries` (m, d), the index of the nearest row of `points` (n, d).

    Distances are Euclidean and computed in float32 about the points' mean: two points whose squared
    distances differ by less than about 1e-6 of the squared extent of the data count as tied.
    Memory is O((m + n) d).
    """
    queries, points = _checked(queries, points)
    if _suits_tree(queries, points):
        return KDTree(points).query(queries)[1]
    return _search(queries, points, both_ways=False)[0]


def nearest_both_ways(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`(nearest(x, y), nearest(y, x))`, for little more than the cost of one."""
    x, y = _checked(x, y)
    if len(x) == 0:
        raise InputError("there are no points to search among")
    if _suits_tree(x, y):
        return KDTree(y).query(x)[1], KDTree(x).query(y)[1]
    return _search(x, y, both_ways=True)


def nearest_in_batch(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`nearest_both_ways` for each of many small, centred sets: x (c, m, d) and y (c, n, d).

    One of the two may lack the first axis. The indices (c, m) and (c, n) are int32.
    """
    count = max(len(rows) if rows.ndim == 3 else 1 for rows in (x, y))
    left, right = (np.ones((count, rows.shape[-2], rows.shape[-1] + 2), np.float32) for rows in (x, y))
    left[..., :-2], left[..., -2] = x, np.einsum("...d,...d->...", x, x)
    right[..., :-2], right[..., -1] = -2 * y, np.einsum("...d,...d->...", y, y)
    forward, backward = (np.zeros(rows.shape[:2], np.int32) for rows in (left, right))
    least_x, least_y = (np.full(rows.shape[:2], np.iinfo(np.int32).max, np.int32) for rows in (left, right))
    tile = np.empty((left.shape[1], right.shape[1]), np.float32)
    _least_products(left, right, tile, tile.view(np.int32), least_x, forward, least_y, backward)
    return forward, backward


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

    forward, backward = np.zeros(len(x), np.int32), np.zeros(len(y), np.int32)
    least_x, least_y = (np.full(len(rows), np.iinfo(np.int32).max, np.int32) for rows in (x, y))
    buffer = np.empty(_TILE_ROWS * _TILE_COLUMNS, np.float32)
    for i in range(0, len(x), _TILE_ROWS):
        rows = left[i : i + _TILE_ROWS]
        for j in range(0, len(y), _TILE_COLUMNS):
            columns = right[j : j + _TILE_COLUMNS]
            tile = buffer[: len(rows) * len(columns)].reshape(len(rows), -1)
            np.matmul(rows, columns.T, out=tile)
            # Non-negative floats sort as their bits do, and integer minima vectorise. A square that
            # rounding made negative sorts first, as the zero that it stands for should.
            _keep_row_minima(tile.view(np.int32), j, least_x[i:], forward[i:])
            if both_ways:
                _keep_column_minima(tile.view(np.int32), i, least_y[j:], backward[j:])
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
            index[j] = number if row[j] < least[j] else index[j]
            least[j] = min(least[j], row[j])


@njit(cache=True, nogil=True)
def _least_products(
    left: np.ndarray,
    right: np.ndarray,
    tile: np.ndarray,
    bits: np.ndarray,
    least_x: np.ndarray,
    forward: np.ndarray,
    least_y: np.ndarray,
    backward: np.ndarray,
) -> None:
    offset: Any = np.int64(0)  # a literal 0 would compile the two kernels a second time
    for c in range(len(left)):
        np.dot(left[c], right[c].T, tile)
        _keep_row_minima(bits, offset, least_x[c], forward[c])
        _keep_column_minima(bits, offset, least_y[c], backward[c])
