"""Random poses for a mesh that has no skeleton: limbs bend at rings around its extremities."""

import numpy as np
from scipy.spatial.transform import Rotation

from meshcorr.geometry.sampling import farthest_points, path_graph


def distances_from_extremities(vertices: np.ndarray, faces: np.ndarray, count: int = 8) -> np.ndarray:
    """Distances (count, n) from mutually farthest vertices, such as feet, snout and tail."""
    # In single precision, a tie between left and right falls the same way on every CPU.
    radii = np.linalg.norm(vertices - vertices.mean(0), axis=1).astype(np.float32)
    return farthest_points(path_graph(vertices, faces), count, int(radii.argmax()))[1]


def random_pose(
    vertices: np.ndarray, mass: np.ndarray, from_extremities: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The vertices (n, 3) with each extremity bent and resized at two joints, and the whole stretched.

    A joint is the ring of vertices at some distance from the extremity. Thin rings bend the most, so
    legs, necks and tails swing while the trunk only flexes.
    """
    posed, diameter = vertices.copy(), from_extremities.max()
    for distance in from_extremities:
        for reach in diameter * rng.uniform([0.06, 0.18], [0.18, 0.36]):
            ring = abs(distance - reach) < 0.02 * diameter
            if ring.sum() < 3:
                continue
            centre = np.average(posed[ring], axis=0, weights=mass[ring])
            girth = np.sqrt(np.average(((posed[ring] - centre) ** 2).sum(1), weights=mass[ring]))
            blend = max(girth, 0.03 * diameter)
            moved = distance < reach + blend
            ramp = np.minimum((reach + blend - distance[moved, None]) / (2 * blend), 1)
            weight = ramp**2 * (3 - 2 * ramp) * min(1, (0.45 * reach / blend) ** 2)
            turn = Rotation.from_rotvec(weight * rng.normal(0, 0.22, 3))
            posed[moved] = centre + turn.apply(posed[moved] - centre) * np.exp(weight * rng.normal(0, 0.08))
    axes = np.linalg.eigh((vertices.T * mass) @ vertices)[1]
    return posed @ (axes * np.exp(rng.normal(0, 0.1, 3))) @ axes.T
