"""The nonlinear steps of small networks, in float32 and along the last axis.

NumPy would pass over each array up to seven times, which takes as long as the networks' matrix products.
"""

import numpy as np

from meshcorr._support.kernel import kernel

_F = np.float32


def softmax(x: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(x, _F).reshape(-1, x.shape[-1])
    shares = np.empty_like(rows)
    _softmax(rows, shares)
    return shares.reshape(x.shape)


def gelu(x: np.ndarray) -> np.ndarray:
    """The Gaussian error linear unit, in its usual approximation by a hyperbolic tangent."""
    values = np.empty(x.shape, _F)
    _gelu(np.ascontiguousarray(x, _F).ravel(), values.ravel())
    return values


def standardised(x: np.ndarray) -> np.ndarray:
    """With a mean of 0 and a variance of 1."""
    x = x - x.mean(axis=-1, keepdims=True)
    return x / np.sqrt(np.vecdot(x, x)[..., None] / x.shape[-1] + 1e-5)


@kernel(fastmath=True, forceinline=True)
def _exp(x: np.float32) -> np.float32:
    """A power of a short series, since the library's function does not vectorise.

    It has five digits within ±16, and stops at ±40: smaller numbers would be denormal in products, and slow.
    """
    x, y = min(max(x, _F(-40)), _F(40)) / _F(32), _F(0)
    for factor in (1 / 5040, 1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        y = y * x + _F(factor)
    for _ in range(5):
        y *= y
    return y


@kernel(fastmath=True)
def _softmax(rows: np.ndarray, shares: np.ndarray) -> None:
    for i in range(len(rows)):
        most, total = rows[i, 0], _F(0)
        for j in range(rows.shape[1]):
            most = max(most, rows[i, j])
        for j in range(rows.shape[1]):
            shares[i, j] = _exp(rows[i, j] - most)
            total += shares[i, j]
        for j in range(rows.shape[1]):
            shares[i, j] /= total


@kernel(fastmath=True)
def _gelu(x: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(x)):
        values[i] = x[i] / (_F(1) + _exp(x[i] * (_F(-1.5957692) - _F(0.0713548) * x[i] * x[i])))
