"""Elastic registration: each of two shells is pressed onto the other.

A vertex is matched where both pressed shapes agree, so the two directions stay each other's inverse.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numba import njit

from meshcorr.geometry.cholesky import cholesky, solve
from meshcorr.geometry.projection import walk_to_closest
from meshcorr.geometry.shell import ElasticShell, Springs, moved_normals
from meshcorr.geometry.surface import SurfacePoints

NORMAL_WEIGHT = 0.06
RELIEF_WEIGHT = 0.06
MOMENTUM = 0.85
# Many vertices may land on one; it is drawn at most this many times as hard as usual.
MOST_PULL = 1.6
# The weight of one landmark, where the whole surface has weight 1.
LANDMARK_WEIGHT = 0.3


class Deformed(NamedTuple):
    """One direction of a registration."""

    points: SurfacePoints  # for each vertex, its match on the other shape
    moved: np.ndarray  # (n, 3) the shell as pressed onto the other


def has_counterpart(b: ElasticShell, points: SurfacePoints) -> np.ndarray:
    """1 for each match inside b, 0 for one on its boundary, where all that b lacks is sent."""
    if not b.shape.on_boundary.any():
        return np.ones(len(points.faces))
    return (b.shape.sample(b.shape.on_boundary.astype(float), points) < 0.999).astype(float)


def relax(
    a: ElasticShell,
    b: ElasticShell,
    maps: tuple[SurfacePoints, SurfacePoints],
    schedule: Mapping[float, int],
    landmarks: np.ndarray,
    detail: float = 1.0,
) -> tuple[Deformed, Deformed]:
    """Refine the maps (a into b, b into a), keeping the vertex pairs `landmarks` (L, 2) together.

    `schedule` gives the number of steps at each reach, the length over which the shells stay stiff.
    `detail` scales the weight of normals and relief in the matching: more is sharper, less is smoother.
    """
    sides = _Side(a, b, maps[0], landmarks, detail, 0), _Side(b, a, maps[1], landmarks[:, ::-1], detail, 1)
    steps = [reach for reach, count in schedule.items() for _ in range(count)]
    for step, reach in enumerate(steps):
        # Closest points hold a surface back from sliding; momentum carries it on.
        momentum = MOMENTUM if 0 < step < len(steps) - 2 else 0
        trusted = [side.own.weights * has_counterpart(side.other, side.points) for side in sides]
        sides[0].press(sides[1].points, trusted[0], trusted[1], reach, momentum)
        sides[1].press(sides[0].points, trusted[1], trusted[0], reach, momentum)
        sides[0].rematch(sides[1].features)
        sides[1].rematch(sides[0].features)
    return Deformed(sides[0].points, sides[0].moved), Deformed(sides[1].points, sides[1].moved)


class _Side:
    """One shell during a registration.

    Its features are position and normal as seen on a, the same as seen on b, and relief. On its own shape
    they are those at rest, and on the other those of the pressed shell.
    """

    def __init__(
        self,
        own: ElasticShell,
        other: ElasticShell,
        points: SurfacePoints,
        landmarks: np.ndarray,
        detail: float,
        slot: int,
    ) -> None:
        self.own, self.other, self.points, self.landmarks = own, other, points, landmarks
        self.moved = self.solved = own.smooth(other.shape.sample(other.shape.vertices, points), 0.02)
        self.normal_weight = detail * NORMAL_WEIGHT
        at_rest = np.hstack([own.shape.vertices, self.normal_weight * own.shape.normals])
        self.features = np.hstack([at_rest, at_rest, detail * RELIEF_WEIGHT * own.relief])
        self.as_pressed = self.features[:, 6 - 6 * slot : 12 - 6 * slot]
        self.pins = LANDMARK_WEIGHT * np.bincount(landmarks[:, 0], minlength=len(at_rest))
        self.reach = 0.0

    def press(
        self, back: SurfacePoints, trust: np.ndarray, trust_back: np.ndarray, reach: float, momentum: float
    ) -> None:
        own, other = self.own, self.other
        targets = _attraction(
            own.springs, other.springs, self.moved, self.points, back, trust, trust_back, MOST_PULL
        )
        np.add.at(targets, self.landmarks[:, 0], LANDMARK_WEIGHT * other.shape.vertices[self.landmarks[:, 1]])
        if reach != self.reach:
            weights = (own.weights + self.pins) / reach**2
            self.factor = cholesky(own.laplacian, weights) if len(self.landmarks) else own.factor(reach)
            self.reach = reach
        solved = solve(self.factor, own.forces(self.moved) + targets / reach**2)
        self.moved, self.solved = solved + momentum * (solved - self.solved), solved
        self.as_pressed[:, :3] = self.moved
        self.as_pressed[:, 3:] = self.normal_weight * moved_normals(self.moved, own.shape.faces)

    def rematch(self, features: np.ndarray) -> None:
        shape = self.other.shape
        seeds = shape.vertex_near(self.points)
        seeds[self.landmarks[:, 0]] = self.landmarks[:, 1]
        self.points = SurfacePoints(
            *walk_to_closest(features, shape.faces, shape.rings, self.features, seeds, 1)
        )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _attraction(
    a: Springs,
    b: Springs,
    moved: np.ndarray,
    forward: SurfacePoints,
    backward: SurfacePoints,
    trust_a: np.ndarray,
    trust_b: np.ndarray,
    most: float,
) -> np.ndarray:
    """Where the matches in both directions draw each vertex of a, times the vertex's weight."""
    total, pull = trust_a.copy(), np.zeros(moved.shape)
    for i in range(len(moved)):
        for corner in range(3):
            j, share = b.faces[forward.faces[i], corner], trust_a[i] * forward.barycentric[i, corner]
            for x in range(3):
                pull[i, x] += share * (b.vertices[j, x] - moved[i, x])
    for j in range(len(b.vertices)):
        face = backward.faces[j]
        for x in range(3):
            gap = b.vertices[j, x]
            for corner in range(3):
                gap -= backward.barycentric[j, corner] * moved[a.faces[face, corner], x]
            for corner in range(3):
                i, share = a.faces[face, corner], trust_b[j] * backward.barycentric[j, corner]
                pull[i, x] += share * gap
                total[i] += share / 3
    for i in range(len(moved)):
        gain = min(0.5, most * a.weights[i] / (total[i] + 1e-30))
        for x in range(3):
            pull[i, x] = a.weights[i] * moved[i, x] + gain * pull[i, x]
    return pull
