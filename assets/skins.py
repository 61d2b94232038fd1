"""Shapes without parts: smooth or folded organs over the sphere, and leaves and other sheets over the disc.

Each function draws a kind from `kind` and an individual from `random`, and returns its vertices, its faces,
and the place (n, 3) of each vertex, which the whole kind shares. A symmetric kind is so in z.
"""

from functools import cache

import numpy as np
from scipy.spatial import ConvexHull, Delaunay
from scipy.spatial.transform import Rotation

from assets.variation import Random, between, waves
from meshcorr.mesh.topology import unit

GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def organ(kind: Random, random: Random, symmetric: bool, variety: float) -> tuple[np.ndarray, ...]:
    """An egg with lobes and clefts, perhaps flat on one side. Its faint bumps and its folds are its own."""
    is_folded = kind.random() < 0.45
    points, faces = _sphere(6000 if is_folded else 3400)
    place = Rotation.random(random_state=random).apply(points)
    folded = np.c_[place[:, :2], np.abs(place[:, 2])] if symmetric else place
    count = int(kind.integers(3, 10))
    centres = unit(unit(kind.normal(size=(count, 3))) + 0.3 * variety * random.normal(size=(count, 3)))
    centres[:, 2] = np.abs(centres[:, 2]) * (kind.random(count) < 0.6) if symmetric else centres[:, 2]
    heights = kind.uniform(-0.3, 0.6, count) * np.exp(variety * random.normal(size=count))
    widths = np.exp(kind.uniform(-3.6, -1.4, count))
    log_radius = np.exp((folded @ unit(centres).T - 1) / widths) @ heights
    log_radius += kind.uniform(0, 0.06) * waves(place, random, 1.6)[:, 0]
    if is_folded:
        depth, wavelength = kind.uniform(0.05, 0.22), kind.uniform(0.4, 0.8)
        log_radius -= depth * np.exp(-4 * waves(place, random, wavelength)[:, 0] ** 2)
    sizes = np.exp(kind.normal(0, 0.3, (2, 3)).cumsum(axis=0) + 0.3 * variety * random.normal(size=3))
    # The two halves along an axis may differ in extent.
    is_lopsided = kind.random(3) < [0.4, 0.4, 0.7 * (not symmetric)]
    vertices = place * np.exp(log_radius)[:, None] * np.where((place < 0) & is_lopsided, sizes[1], sizes[0])
    return vertices, faces, place


def sheet(kind: Random, random: Random, symmetric: bool, variety: float) -> tuple[np.ndarray, ...]:
    """An open patch with a lobed outline, a dome or a saddle, a midrib and some relief."""
    points, faces = _disc(3400)
    place = Rotation.from_rotvec([0, random.uniform(0, 7), 0]).apply(points)
    x, z = place[:, 0], np.abs(place[:, 2]) if symmetric else place[:, 2]
    angle, orders = np.arctan2(z, x)[:, None], np.arange(1, 8)
    lobes = (
        kind.normal(0, 0.25, 7)
        / orders**0.8
        * (kind.random(7) < 0.6)
        * np.exp(variety * random.normal(size=7))
    )
    reach = np.exp(np.cos(angle * orders + kind.uniform(0, 7, 7) * (not symmetric)) @ lobes * np.hypot(x, z))
    length = between(kind, 1, 3) * np.exp(0.4 * variety * random.normal())
    bends = kind.normal(0, 0.4, 3) * np.exp(variety * random.normal(size=3))
    height = bends @ [x * x, z * z, 0.4 * np.hypot(place[:, 2], 0.05)]
    height += kind.uniform(0, 0.1) * waves(np.c_[x, z], kind, kind.uniform(0.7, 2))[:, 0]
    return np.c_[length * reach * x, height, reach * place[:, 2]], faces, place


@cache
def _sphere(count: int) -> tuple[np.ndarray, np.ndarray]:
    height, turn = np.linspace(-1, 1, count + 2)[1:-1], GOLDEN_ANGLE * np.arange(count)
    points = np.c_[np.sqrt(1 - height**2)[:, None] * np.c_[np.cos(turn), np.sin(turn)], height]
    faces = ConvexHull(points).simplices.astype(np.int64)
    return points, np.where(np.linalg.det(points[faces])[:, None] > 0, faces, faces[:, ::-1])


@cache
def _disc(count: int) -> tuple[np.ndarray, np.ndarray]:
    """In the plane y = 0, with an even rim."""
    rim = int(3.3 * np.sqrt(count))
    radius = np.r_[np.sqrt(np.arange(count) / count) * (1 - 4 / rim), np.ones(rim)]
    turn = np.r_[GOLDEN_ANGLE * np.arange(count), 2 * np.pi * np.arange(rim) / rim]
    points = radius[:, None] * np.c_[np.cos(turn), 0 * turn, np.sin(turn)]
    return points, Delaunay(points[:, ::2]).simplices.astype(np.int64)
