"""Cholesky factors of small mesh systems, stored within their envelope.

A shell's system is factored for every reach and solved at every step. At 1,000 and 3,500 vertices this
factors 11 and 4.4 times as fast as SciPy's SuperLU and solves 2.6 and 1.7 times as fast; against LAPACK's
banded solver, 3.0 and 2.8 times, and 3.5 and 2.4 times (CPU time in float32, by `benchmarks/cholesky.py`).
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from meshcorr._support.kernel import kernel
from meshcorr._support.lanes import WIDTH, if_less, lane, load, load_tile, repeat, store, tile_product


class Envelope(NamedTuple):
    """The lower triangle of a reordered symmetric matrix, in panels of WIDTH rows.

    Panel p has the columns from first[p] up to its diagonal block. Column j of it is the WIDTH entries from
    origin[p] + WIDTH j on. Rows of the identity fill up the last panel.
    """

    order: np.ndarray
    first: np.ndarray
    origin: np.ndarray
    entries: np.ndarray


def panels(first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The origins and blank entries of panels that start at the given columns."""
    stop = WIDTH * np.arange(1, len(first) + 1)
    end = WIDTH * np.cumsum(stop - first)
    return end - WIDTH * stop, np.zeros(end[-1], np.float32)


def envelope(matrix: sp.csr_array) -> Envelope:
    order = reverse_cuthill_mckee(matrix, symmetric_mode=True).astype(np.int64)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    rows, columns = rank.repeat(np.diff(matrix.indptr)), rank.take(matrix.indices)
    lower = np.flatnonzero(rows >= columns)
    rows, columns = rows[lower], columns[lower]
    first = np.arange(0, len(order), WIDTH)
    np.minimum.at(first, rows // WIDTH, columns // WIDTH * WIDTH)
    origin, entries = panels(first)
    filling = np.arange(len(order), WIDTH * len(first))
    entries[_places(origin, filling, filling)] = 1
    entries[_places(origin, rows, columns)] = matrix.data[lower]
    return Envelope(order, first, origin, entries)


def cholesky(matrix: Envelope, diagonal: np.ndarray) -> Envelope:
    """The factor of matrix + diag(diagonal), with the reciprocals of its pivots on the diagonal."""
    rows, entries = np.arange(len(diagonal)), matrix.entries.copy()
    entries[_places(matrix.origin, rows, rows)] += diagonal[matrix.order]
    factorise(matrix.first, matrix.origin, entries)
    return matrix._replace(entries=entries)


def solve(factor: Envelope, right: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The solution (n, d) for a right side, times any weights (n,). WIDTH columns cost as much as one."""
    solution, x = np.array(right, float, order="C"), np.zeros(WIDTH * WIDTH * len(factor.first), np.float32)
    _solve(*factor, np.ones(len(right)) if weights is None else weights, solution, x)
    return solution


def _places(origin: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    panel = rows // WIDTH
    return origin[panel] + WIDTH * (columns - panel) + rows


@kernel()
def _eliminate(first: np.ndarray, origin: np.ndarray, entries: np.ndarray, x: np.ndarray, own: Any) -> None:
    """Forward substitution: of the factor's `own` panel, where x is `entries`, or if that is -1 of x."""
    start, begin, stop = (first[own], origin[own], own + 1) if own >= 0 else (0, 0, len(first))
    for p in range(start // WIDTH, stop):
        block, since = WIDTH * p, max(start, first[p])
        known = tile_product(
            x, begin + WIDTH * since, entries, origin[p] + WIDTH * since, WIDTH, block - since
        )
        here, corner = begin + WIDTH * block, origin[p] + WIDTH * block
        for r in range(WIDTH):
            column = load(x, here + WIDTH * r) - known[r]
            for k in range(r):
                column -= load(x, here + WIDTH * k) * repeat(entries, corner + WIDTH * k + r)
            pivot = corner + WIDTH * r + r
            reciprocal = entries[pivot] if p != own else np.float32(1 / np.sqrt(max(lane(column, r), 1e-12)))
            # Entries decay along a row, and denormal numbers are slow.
            store(x, here + WIDTH * r, if_less(column * column, 1e-36, 0, column * reciprocal))
            if p == own:
                entries[pivot] = reciprocal


@kernel()
def factorise(first: np.ndarray, origin: np.ndarray, entries: np.ndarray) -> None:
    """Replace the entries of an `Envelope` with those of its factor."""
    for p in range(len(first)):
        _eliminate(first, origin, entries, entries, p)


@kernel()
def substitute(first: np.ndarray, origin: np.ndarray, entries: np.ndarray, x: np.ndarray) -> None:
    """Replace WIDTH right-hand sides, flattened from (rows, WIDTH), with a factored system's solutions."""
    _eliminate(first, origin, entries, x, np.int64(-1))  # a literal would compile it again
    for p in range(len(first) - 1, -1, -1):
        here, panel = WIDTH * WIDTH * p, origin[p]
        corner = panel + here
        for r in range(WIDTH - 1, -1, -1):
            row = load(x, here + WIDTH * r)
            for k in range(WIDTH - 1, r, -1):
                row -= load(x, here + WIDTH * k) * repeat(entries, corner + WIDTH * r + k)
            store(x, here + WIDTH * r, row * repeat(entries, corner + WIDTH * r + r))
        solved = load_tile(x, here)
        for j in range(WIDTH * p - 1, first[p] - 1, -1):
            row = load(x, WIDTH * j)
            for k in range(WIDTH):
                row -= solved[k] * repeat(entries, panel + WIDTH * j + k)
            store(x, WIDTH * j, row)


@kernel()
def _solve(
    order: np.ndarray,
    first: np.ndarray,
    origin: np.ndarray,
    entries: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
) -> None:
    for group in range(0, values.shape[1], WIDTH):
        columns = range(min(WIDTH, values.shape[1] - group))
        for column in columns:
            for i in range(len(order)):
                row = np.uint64(order[i])
                x[np.uint64(WIDTH * i + column)] = weights[row] * values[row, np.uint64(group + column)]
        substitute(first, origin, entries, x)
        for column in columns:
            for i in range(len(order)):
                values[np.uint64(order[i]), np.uint64(group + column)] = x[np.uint64(WIDTH * i + column)]
