"""Which way is up for a shape that stands on four legs. A biped is laid down flat."""

import numpy as np
from scipy.spatial import ConvexHull


def standing_direction(vertices: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """A guess at the unit vector (3,) from the feet towards the back.

    The shape is set down on each face of its convex hull. Standing is the attitude that holds it
    highest over the middle of the widest support, with the least surface near the ground.
    """
    centred = vertices - np.average(vertices, axis=0, weights=mass)
    hull = ConvexHull(centred, qhull_options="QJ")
    a, b, c = centred[hull.simplices].transpose(1, 0, 2)
    largest = np.argsort(-np.linalg.norm(np.cross(b - a, c - a), axis=1))[:100]
    best, best_score = np.array([0.0, 1.0, 0.0]), -1.0
    for *normal, offset in hull.equations[largest]:
        up = -np.array(normal)
        height = centred @ up - offset
        contact = centred[height <= max(0.08 * height.max(), np.partition(height, 2)[2])]
        spread, axes = np.linalg.eigh(np.cov(contact.T) + 1e-4 * offset**2 * np.eye(3))
        overhang = ((contact.mean(0) @ axes[:, 1:]) ** 2 / spread[1:]).sum()
        low = mass[height < 0.3 * height.max()].sum() / mass.sum()
        score = spread[1:].prod() ** 0.25 * -offset / ((low + 0.05) * (1 + overhang))
        if score > best_score:
            best, best_score = up, score
    return best


def upright_rotation(up: np.ndarray) -> np.ndarray:
    """A rotation R (3, 3) such that in `vertices @ R` the direction `up` is +y."""
    y = up / np.linalg.norm(up)
    x = np.cross(y, np.eye(3)[abs(y).argmin()])
    x /= np.linalg.norm(x)
    return np.stack([x, y, np.cross(x, y)], axis=1)
