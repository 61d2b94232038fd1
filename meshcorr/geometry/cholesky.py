"""Cholesky factors of small mesh systems, stored by rows within their envelope.

For a few thousand vertices in reverse Cuthill-McKee order this is several times quicker than a general
sparse solver, which matters where the diagonal changes at every iteration.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numba import njit
from scipy.sparse.csgraph import reverse_cuthill_mckee


class Envelope(NamedTuple):
    """A reordered symmetric matrix: row i, up to and with its diagonal, is entries[end[i]:end[i + 1]]."""

    order: np.ndarray
    end: np.ndarray
    entries: np.ndarray


def envelope(matrix: sp.csr_array) -> Envelope:
    order = reverse_cuthill_mckee(sp.csr_matrix(matrix), symmetric_mode=True).astype(np.int64)
    lower = sp.tril(matrix[order][:, order], format="coo")
    first = np.arange(len(order))
    np.minimum.at(first, lower.row, lower.col)
    end = np.concatenate([[0], np.cumsum(np.arange(len(order)) - first + 1)])
    entries = np.zeros(end[-1], np.float32)
    entries[end[lower.row + 1] - 1 - (lower.row - lower.col)] = lower.data
    return Envelope(order, end, entries)


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _dot(x: np.ndarray, i: int, y: np.ndarray, j: int, count: int) -> np.float32:
    total, left, right = np.float32(0), np.uint64(i), np.uint64(j)  # unsigned indices let it vectorise
    for k in range(np.uint64(count)):
        total += x[left + k] * y[right + k]
    return total


@njit(cache=True, nogil=True, fastmath=True)
def cholesky(matrix: Envelope, diagonal: np.ndarray) -> Envelope:
    """The factor of matrix + diag(diagonal), with the reciprocals of its pivots on the diagonal."""
    order, end, factor = matrix.order, matrix.end, matrix.entries.copy()
    for i in range(len(order)):
        row, width = end[i], end[i + 1] - end[i] - 1
        for offset in range(width):
            j = i - width + offset
            pivot = end[j + 1] - 1
            overlap = min(offset, pivot - end[j])
            entry = factor[row + offset] - _dot(
                factor, row + offset - overlap, factor, pivot - overlap, overlap
            )
            # Entries decay along a row, and denormal numbers are slow.
            factor[row + offset] = entry * factor[pivot] if abs(entry) > 1e-15 else 0
        square = factor[row + width] + diagonal[order[i]] - _dot(factor, row, factor, row, width)
        factor[row + width] = 1 / np.sqrt(max(square, 1e-12))
    return Envelope(order, end, factor)


@njit(cache=True, nogil=True, fastmath=True)
def solve(factor: Envelope, right: np.ndarray) -> np.ndarray:
    """The solution (n, d) of the factored system."""
    order, end, entries = factor
    solution, x = np.empty(right.shape), np.empty(len(order), np.float32)
    for axis in range(right.shape[1]):
        for i in range(len(order)):
            width = end[i + 1] - end[i] - 1
            x[i] = (right[order[i], axis] - _dot(entries, end[i], x, i - width, width)) * entries[
                end[i] + width
            ]
        for i in range(len(order) - 1, -1, -1):
            width = end[i + 1] - end[i] - 1
            value, row, first = x[i] * entries[end[i] + width], np.uint64(end[i]), np.uint64(i - width)
            solution[order[i], axis] = value
            for k in range(np.uint64(width)):
                x[first + k] -= value * entries[row + k]
    return solution
