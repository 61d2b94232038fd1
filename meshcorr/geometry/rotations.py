"""The rotation nearest to a matrix, at a tenth of the cost of a singular value decomposition."""

import numpy as np

from meshcorr._support.kernel import kernel

# Each squaring doubles the lead of the best rotation over the next; this many resolve one of 1e-13.
_MOST_SQUARINGS = 50


def _rotation_of_square() -> np.ndarray:
    """The linear map (16, 9) from a unit quaternion's outer product with itself to its rotation."""
    form, axes = np.zeros((4, 4, 3, 3)), np.eye(3)
    form[0, 0] = axes
    form[0, 1:] = form[1:, 0] = np.cross(axes, axes[:, None])
    dyads = np.einsum("ai,bj->abij", axes, axes)
    form[1:, 1:] = dyads + dyads.mT - np.multiply.outer(axes, axes)
    return form.reshape(16, 9)


_ROTATION_OF_SQUARE = _rotation_of_square()


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    """The rotation (..., d, d) closest to each matrix, in the plane or in space; never a reflection.

    Its quaternion is the leading eigenvector of a symmetric matrix (4, 4) (Horn 1987).
    """
    size = matrix.shape[-1]
    spatial = np.zeros((*matrix.shape[:-2], 3, 3))
    spatial[..., :size, :size] = matrix
    if size < 3:  # a pull that keeps the plane from being turned over
        spatial[..., 2, 2] = 2 * np.abs(matrix).sum(axis=(-2, -1))
    squares = (spatial.reshape(-1, 9) @ _ROTATION_OF_SQUARE.T).reshape(-1, 4, 4)
    _leading_squares(squares, np.empty((4, 4)))
    rotations = (squares.reshape(-1, 16) @ _ROTATION_OF_SQUARE).reshape(spatial.shape)
    return np.ascontiguousarray(rotations[..., :size, :size], np.result_type(matrix, np.float32))


@kernel()
def _leading_squares(matrices: np.ndarray, x: np.ndarray) -> None:
    """Replace each symmetric matrix (c, 4, 4) with the outer product of its leading unit eigenvector."""
    for m in matrices:
        largest = 1e-300
        for k in range(16):
            largest = max(largest, abs(m[k // 4, k % 4]))
        for k in range(4):  # no eigenvalue is then negative
            m[k, k] += 4 * largest
        purity = 0.0
        for _ in range(_MOST_SQUARINGS):
            factor = 1 / (m[0, 0] + m[1, 1] + m[2, 2] + m[3, 3])
            for i in range(4):
                for j in range(4):
                    x[i, j] = factor * m[i, j]
            if purity > 1 - 1e-9:
                break
            for i in range(4):
                for j in range(4):
                    m[i, j] = x[i, 0] * x[0, j] + x[i, 1] * x[1, j] + x[i, 2] * x[2, j] + x[i, 3] * x[3, j]
            purity = m[0, 0] + m[1, 1] + m[2, 2] + m[3, 3]
        # Where several rotations are equally near, any column is one of them.
        best = 0
        for k in range(1, 4):
            best = k if x[k, k] > x[best, best] else best
        square = x[best, 0] ** 2 + x[best, 1] ** 2 + x[best, 2] ** 2 + x[best, 3] ** 2
        for k in range(16):
            m[k // 4, k % 4] = x[best, k // 4] * x[best, k % 4] / square
