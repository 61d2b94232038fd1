"""Smooth functions through noisy or scattered values on a surface."""

import numpy as np

from meshcorr._support.kernel import kernel
from meshcorr._support.lanes import WIDTH, load, padded, repeat, store, tile_product
from meshcorr.geometry.cholesky import factorise, panels, substitute


def smooth_fit(
    basis: np.ndarray, penalties: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Coefficients (..., k, d), in float32, in a `basis` (n, k) that best give the `values` (..., n, d).

    They minimise the mean squared error under `weights` (..., n), plus each coefficient's square times its
    entry of `penalties` (k,). With a multiple of the Laplacian's eigenvalues, that is the Dirichlet energy.
    """
    count, columns, wide = len(basis), values.shape[-1], padded(basis)
    shares = np.ascontiguousarray(weights / weights.sum(axis=-1, keepdims=True), np.float32).reshape(
        -1, count
    )
    rows = np.ascontiguousarray(values.mT, np.float32).reshape(len(shares), columns, count)
    first = np.zeros(wide.shape[1] // WIDTH, np.int64)
    coefficients = np.empty((len(shares), columns, basis.shape[1]), np.float32)
    scratch = np.empty_like(wide), np.zeros_like(wide), np.empty(wide.shape[1] * WIDTH, np.float32)
    _fit(wide, padded(penalties, 1), shares, rows, first, *panels(first), *scratch, coefficients)
    return coefficients.reshape(*values.shape[:-2], columns, basis.shape[1]).mT


@kernel()
def _fit(
    basis: np.ndarray,
    penalties: np.ndarray,
    shares: np.ndarray,
    values: np.ndarray,
    first: np.ndarray,
    origin: np.ndarray,
    gram: np.ndarray,
    weighted: np.ndarray,
    group: np.ndarray,
    x: np.ndarray,
    coefficients: np.ndarray,
) -> None:
    """Solve the normal equations for each set of values (c, d, n), WIDTH functions at a time."""
    count, modes = basis.shape
    for c in range(len(shares)):
        for block in range(0, modes, WIDTH):
            for i in range(count):
                at = i * modes + block
                store(weighted, at, load(basis, at) * repeat(shares, c * count + i))
            for other in range(0, block + 1, WIDTH):
                tile = tile_product(weighted, block, basis, other, modes, count)
                for r in range(WIDTH):
                    store(gram, origin[block // WIDTH] + WIDTH * (other + r), tile[r])
        for k in range(modes):
            gram[origin[k // WIDTH] + WIDTH * k + k % WIDTH] += penalties[k]
        factorise(first, origin, gram)
        for start in range(0, values.shape[1], WIDTH):
            columns = range(min(WIDTH, values.shape[1] - start))
            for column in columns:
                for i in range(count):
                    group[i, column] = values[c, start + column, i]
            for block in range(0, modes, WIDTH):
                tile = tile_product(group, 0, weighted, block, modes, count)
                for r in range(WIDTH):
                    store(x, WIDTH * (block + r), tile[r])
            substitute(first, origin, gram, x)
            for column in columns:
                for k in range(coefficients.shape[2]):
                    coefficients[c, start + column, k] = x[WIDTH * k + column]
