"""Vectors in space for compiled kernels. They are tuples, which stay in registers."""

import numpy as np
from numba.extending import register_jitable

from meshcorr._support.kernel import njit

Vector = tuple[float, float, float]
ZERO = (0.0, 0.0, 0.0)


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
    return plus(ZERO, 1 / np.sqrt(dot(x, x) + 1e-30), x)


# As `register_jitable`, these two are compiled once, and not again for every constant column.
@register_jitable(_nrt=False)
def read(rows: np.ndarray, row: int, column: int) -> Vector:
    i, j = np.uint64(row), np.uint64(column)
    return (
        np.float64(rows[i, j]),
        np.float64(rows[i, j + np.uint64(1)]),
        np.float64(rows[i, j + np.uint64(2)]),
    )


@register_jitable(_nrt=False)
def write(rows: np.ndarray, row: int, column: int, x: Vector) -> None:
    i, j = np.uint64(row), np.uint64(column)
    rows[i, j], rows[i, j + np.uint64(1)], rows[i, j + np.uint64(2)] = x
