"""Random poses for a mesh that has no skeleton: limbs bend at rings around its extremities."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from meshcorr.geometry.sampling import farthest_points, path_graph


def distances_from_extremities(vertices: np.ndarray, faces: np.ndarray, count: int = 8) -> np.ndarray:
    """Distances (count, n) from mutually farthest vertices, such as feet, snout and tail."""
    # In single precision, a tie between left and right falls the same way on every CPU.
    radii = np.linalg.norm(vertices - vertices.mean(0), axis=1).astype(np.float32)
    return farthest_points(path_graph(vertices, faces), count, int(radii.argmax()))[1]


class Joint(NamedTuple):
    """A ring of vertices about a `centre`, and the `weight` (n,) with which each vertex follows it."""

    centre: np.ndarray
    weight: np.ndarray
    blend: float
    """Half the length over which the weight rises from 0 to 1: a thick ring bends over a long stretch."""

    @classmethod
    def at(
        cls, vertices: np.ndarray, mass: np.ndarray, distance: np.ndarray, reach: float, diameter: float
    ) -> "Joint | None":
        """The joint where the `distance` (n,) from an extremity equals `reach`, if there are vertices."""
        ring = abs(distance - reach) < 0.02 * diameter
        if ring.sum() < 3:
            return None
        centre = np.average(vertices[ring], axis=0, weights=mass[ring])
        girth = np.sqrt(np.average(((vertices[ring] - centre) ** 2).sum(1), weights=mass[ring]))
        blend = max(girth, 0.03 * diameter)
        ramp = ((reach + blend - distance) / (2 * blend)).clip(0, 1)
        return cls(centre, ramp**2 * (3 - 2 * ramp), blend)

    def bend(self, vertices: np.ndarray, turn: ArrayLike, growth: float = 0.0) -> None:
        """Turn what lies beyond the joint by a rotation vector, and scale it by exp(growth), in place."""
        moved = self.weight > 0
        weight, arms = self.weight[moved, None], vertices[moved] - self.centre
        if angle := np.linalg.norm(turn):
            # Rodrigues' formula, as all turn about one axis: a matrix for each vertex is far slower.
            across = np.cross(np.divide(turn, angle), np.eye(3))
            sideways = arms @ across
            arms += np.sin(weight * angle) * sideways + (1 - np.cos(weight * angle)) * (sideways @ across)
        vertices[moved] = self.centre + arms * np.exp(weight * growth)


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
            joint = Joint.at(posed, mass, distance, reach, diameter)
            if joint is not None:
                freedom = min(1, (0.45 * reach / joint.blend) ** 2)
                joint.bend(posed, freedom * rng.normal(0, 0.22, 3), freedom * rng.normal(0, 0.08))
    axes = np.linalg.eigh((vertices.T * mass) @ vertices)[1]
    return posed @ (axes * np.exp(rng.normal(0, 0.1, 3))) @ axes.T
