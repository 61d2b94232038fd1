"""Rigid motions and similarities, and fitting them to corresponding points."""

import numpy as np

from meshcorr.geometry.rotations import nearest_rotation

MOST_TILT = np.radians(25)


def best_rotation(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The rotation R (..., d, d) with x @ R closest to y, both (..., n, d), once both are centred."""
    weights = np.ones(x.shape[-2], x.dtype) if weights is None else weights
    shares = (weights / weights.sum(axis=-1, keepdims=True))[..., None, :]
    return nearest_rotation((x.mT * shares) @ y - (shares @ x).mT @ (shares @ y))


def best_similarity(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The rotation, scale and shift (4, 4) that lay the points x (n, 3) on y, with the same spread."""
    shares = weights / weights.sum()
    spread_x, spread_y = (shares @ np.square(points - shares @ points).sum(axis=1) for points in (x, y))
    motion = np.eye(4)
    motion[:3, :3] = best_rotation(x - shares @ x, y - shares @ y, weights).T * np.sqrt(spread_y / spread_x)
    motion[:3, 3] = shares @ y - motion[:3, :3] @ (shares @ x)
    return motion


def level_similarity(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, core: np.ndarray | None = None
) -> np.ndarray:
    """`best_similarity`, with the y and z axes taken onto axes where the fit leaves room for that.

    Files mostly have one of them pointing up, and a long neck must not tilt the floor. With weights `core`
    the fit is to those, and the room is still that which it leaves over `weights`.
    """
    from scipy.spatial.transform import Rotation

    motion, shares = best_similarity(x, y, weights if core is None else core), weights / weights.sum()
    misfit, spread = (shares @ np.square(y - z).sum(axis=1) for z in (transformed(motion, x), shares @ y))
    room = min(1.5 * np.sqrt(misfit / spread), MOST_TILT)
    for column in 1, 2:
        image = motion[:3, column] / np.linalg.norm(motion[:3, column])
        if (axis := np.sign(image) * (np.abs(image) > np.cos(room))).any():
            motion[:3, :3] = Rotation.align_vectors(axis, image)[0].as_matrix() @ motion[:3, :3]
    motion[:3, 3] = shares @ y - motion[:3, :3] @ (shares @ x)
    return motion


def transformed(motion: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points (..., 3) moved by one (4, 4) matrix, which acts on columns."""
    return points @ motion[:3, :3].T + motion[:3, 3]


def turned(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each vector (n, 3) times its own matrix (n, 3, 3)."""
    return np.einsum("nij,nj->ni", matrices, vectors)
