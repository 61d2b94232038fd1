"""Which way is up for a shape that stands on legs."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from meshcorr.mesh.topology import components

MOST_POINTS = 3000
LOWEST_BUILD = 0.14
"""Variance in height over variance in length; a shape that is lower than this is lying down."""


class Stance(NamedTuple):
    """One way of setting a shape down."""

    up: np.ndarray
    score: float
    legs: int
    """How many it then stands on; none if it is lying down."""


def best_stance(vertices: np.ndarray, mass: np.ndarray) -> Stance:
    """A guess at how a quadruped stands: its `up` is the unit vector (3,) from the feet towards the back."""
    return max(stances(vertices, mass), key=lambda stance: (stance.legs >= 3, stance.score))


def stances(vertices: np.ndarray, mass: np.ndarray) -> list[Stance]:
    """The shape set down on each large face of its convex hull; `mass` (n,) is the vertices' areas.

    A stance scores well if it holds the shape high over the middle of a wide support, on four separate
    legs, with little surface near the ground. Without the legs, a dog would rest on its ears and tail.
    """
    shares = (np.arange(MOST_POINTS) + 0.5) / MOST_POINTS
    chosen, mass = np.unique(np.searchsorted(np.cumsum(mass), shares * mass.sum()), return_counts=True)
    mass = mass / MOST_POINTS
    points = vertices[chosen] - mass @ vertices[chosen]
    _, breadth, length = np.linalg.eigvalsh((points.T * mass) @ points)
    if len(points) < 8:
        return [Stance(np.array([0.0, 1.0, 0.0]), 0.0, 0)]
    neighbours = KDTree(points).query(points, 7)[1]
    links = np.c_[neighbours[:, 0].repeat(6), neighbours[:, 1:].ravel()]

    hull = ConvexHull(points, qhull_options="QJ")
    a, b, c = points[hull.simplices].transpose(1, 0, 2)
    found = []
    for *normal, offset in hull.equations[np.argsort(-np.linalg.norm(np.cross(b - a, c - a), axis=1))[:30]]:
        up = -np.array(normal)
        height = points @ up - offset
        contact = points[height <= max(0.08 * height.max(), np.partition(height, 2)[2])]
        spread, axes = np.linalg.eigh(np.cov(contact.T) + 1e-4 * length * np.eye(3))
        overhang = ((contact.mean(0) @ axes[:, 1:]) ** 2 / spread[1:]).sum()
        low = mass[height < 0.3 * height.max()].sum()
        legs = max(_count_legs(height, mass, links, -offset * level) for level in (0.3, 0.45, 0.6))
        score = min(legs, 4) ** 2 * spread[1:].prod() ** 0.25 * -offset / ((low + 0.05) * (1 + overhang))
        is_lying = min(breadth, mass @ (points @ up) ** 2) < LOWEST_BUILD * length
        found.append(Stance(up, score, 0 if is_lying else legs))
    return found


def upright_rotation(up: np.ndarray) -> np.ndarray:
    """A rotation R (3, 3) such that in `vertices @ R` the direction `up` is +y."""
    y = up / np.linalg.norm(up)
    x = np.cross(y, np.eye(3)[abs(y).argmin()])
    x /= np.linalg.norm(x)
    return np.stack([x, y, np.cross(x, y)], axis=1)


def _count_legs(height: np.ndarray, mass: np.ndarray, links: np.ndarray, level: float) -> int:
    """The separate, sizeable parts below a level that reach well down from it."""
    part = components(links[(height[links] < level).all(1)], len(height))
    return int(((np.bincount(part, mass) > 0.006) & (np.bincount(part, height < 0.6 * level) > 0)).sum())
