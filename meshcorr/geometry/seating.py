"""Points slid along a surface as one body, until they lie on it."""

import numpy as np
from scipy.spatial.transform import Rotation

from meshcorr.geometry.procrustes import transformed
from meshcorr.geometry.surface import Triangulation

STEPS = 20
DAMPING = 1e-3  # keeps still what the surface leaves free, such as the turn of a ball


def seated(
    motion: np.ndarray, points: np.ndarray, weights: np.ndarray, surface: Triangulation, seeds: np.ndarray
) -> np.ndarray:
    """The similarity (4, 4) near `motion` that lays points (p, 3) on a surface, near its vertices `seeds`.

    Only gaps along the normal count (Chen and Medioni 1992), so a piece of a shaft travels far in one step,
    where closest points would hold it back. Points beyond the rim or far off the surface have little say.
    """
    shares = weights / weights.sum()
    table = np.column_stack([surface.vertices, surface.normals, surface.on_boundary])
    for _ in range(STEPS):
        laid = transformed(motion, points)
        seeds = surface.vertex_near(closest := surface.closest(laid, seeds))
        feet, normals, rim = np.hsplit(surface.sample(table, closest), [3, 6])
        centre, gaps = shares @ laid, np.vecdot(feet - laid, normals)
        size = np.sqrt(shares @ np.square(laid - centre).sum(axis=1))
        say = shares * (rim[:, 0] < 0.99) / (1 + np.square(gaps / (2 * shares @ np.abs(gaps) + 1e-9)))
        # The gaps are measured in the points' own unit, or shrinking would close them all.
        arms = (feet - centre) / size
        slopes = np.column_stack([np.cross(arms, normals), np.vecdot(arms, normals), normals])
        change = np.linalg.solve(slopes.T * say @ slopes + DAMPING * np.eye(7), say * gaps @ slopes)
        step = np.eye(4)
        step[:3, :3] = np.exp(change[3] / size) * Rotation.from_rotvec(change[:3] / size).as_matrix()
        step[:3, 3] = centre + change[4:] - step[:3, :3] @ centre
        motion = step @ motion
    return motion
