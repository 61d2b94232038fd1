"""Elastic registration: each of two shells is pressed onto the other.

A vertex is matched where both pressed shapes agree, so the two directions stay each other's inverse.
"""

from typing import NamedTuple

import numpy as np

from meshcorr._support.kernel import kernel
from meshcorr._support.threads import in_threads, in_turn
from meshcorr.geometry.cholesky import cholesky, solve
from meshcorr.geometry.location import blend
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.projection import walk_to_closest
from meshcorr.geometry.shell import SCALE_REACH, ElasticShell, Springs, moved_normals
from meshcorr.geometry.surface import SurfacePoints
from meshcorr.geometry.vectors import ZERO, plus, read, write
from meshcorr.matching.auto.guidance import NO_LANDMARKS
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.settings import REACHES, Schedule, Settings
from meshcorr.mesh.topology import lengths

# Sizes are rounded to powers of this, so that shells can keep their factors.
SIZE_STEP = 1.08
SCALE_LIMITS = 0.25, 4.0
# Many vertices may land on one; it is drawn at most this many times as hard as usual.
MOST_PULL = 1.6


class OneWay(NamedTuple):
    """One direction of a map between two shells."""

    points: SurfacePoints  # for each vertex, its match on the other shape
    shared: np.ndarray  # (n,) whether the match is a counterpart, or only the nearest place on the rim
    moved: np.ndarray = np.zeros((0, 3))  # (n, 3) the shell as pressed onto the other, once it has been


Maps = tuple[OneWay, OneWay]
Cues = tuple[float, np.ndarray]
"""The length that a radian between normals counts as, and marks (n, 2) on the skin: its relief or grain."""


def overlap_scale(pair: Pair, a: ElasticShell, b: ElasticShell, maps: Maps) -> float:
    """Length on b for a unit of length on a, from the areas that they share."""
    if not pair.is_open:
        return 1.0
    on_a, on_b = a.mass @ maps[0].shared, b.mass @ maps[1].shared
    return float(np.sqrt((on_b + 1e-3) / (on_a + 1e-3)).clip(*SCALE_LIMITS))


def shell_scale(pair: Pair, a: ElasticShell, b: ElasticShell, maps: Maps) -> float:
    """The same as the shells take it: between parts, the caller's if that is known."""
    return pair.scale if pair.scale and pair.is_open else overlap_scale(pair, a, b, maps)


def sizes(scale: float) -> tuple[float, float]:
    """The lengths on a and on b of a unit that lies half way between theirs."""
    steps = round(np.log(scale) / 2 / np.log(SIZE_STEP))
    return SIZE_STEP**-steps, SIZE_STEP**steps


def relax(
    pair: Pair,
    maps: Maps,
    schedule: Schedule,
    *,
    fine: bool = False,
    pinned: bool = True,
    detail: float = 1.0,
) -> Maps:
    """Refine maps (a into b, b into a) between the coarse shells, or the fine ones.

    If `pinned`, they keep to the landmarks. `detail` scales the weight of all but position in the
    matching: more is sharper, and less is smoother.
    """
    a, b = (pair.a.fine, pair.b.fine) if fine else (pair.a.coarse, pair.b.coarse)
    landmarks = (pair.known.on_surfaces if fine else pair.known.on_coarse_meshes) if pinned else NO_LANDMARKS
    scale = shell_scale(pair, a, b, maps)
    # A step on the coarse shells takes little longer than waking a thread.
    on_both = in_threads if fine else in_turn
    units = zip((pair.a, pair.b), sizes(scale), strict=True)
    on_a, on_b = on_both(_cues, [(shape, size, fine, detail, pair.settings) for shape, size in units])
    sides = on_both(
        _Side,
        [
            (pair, a, b, maps[0], landmarks, scale, on_a, 0),
            (pair, b, a, maps[1], landmarks[:, ::-1], 1 / scale, on_b, 1),
        ],
    )
    ways = [(sides[0], sides[1]), (sides[1], sides[0])]
    steps = np.repeat(REACHES[: len(schedule)], schedule).tolist()
    for step, reach in enumerate(steps):
        momentum = pair.settings.momentum if 0 < step < len(steps) - 2 else 0
        on_both(_Side.press, [(*way, reach, momentum) for way in ways])
        on_both(_Side.rematch, ways)
    forward, backward = (OneWay(side.points, side.shared, side.moved) for side in sides)
    return forward, backward


def _cues(shape: Pyramid, size: float, fine: bool, detail: float, settings: Settings) -> Cues:
    if fine and shape.curvature and settings.grain_weight:
        # Normals hold the skin where the pose has put it, so beside the grain they count for half.
        radian, marks = settings.shell_radian / 2, settings.grain_weight * shape.grain(size)
    else:
        shell = shape.fine if fine else shape.coarse
        radian, marks = settings.shell_radian, settings.relief_weight * shell.relief(size)
    return detail * radian, detail * marks


class _Side:
    """One shell during a registration.

    Its features are position and normal as seen on a, the same as seen on b, and marks. On its own shape
    they are those at rest, and on the other those of the pressed shell. Positions are in the common unit.
    """

    def __init__(
        self,
        pair: Pair,
        own: ElasticShell,
        other: ElasticShell,
        start: OneWay,
        landmarks: np.ndarray,
        scale: float,
        cues: Cues,
        slot: int,
    ) -> None:
        self.own, self.other, self.landmarks, self.settings = own, other, landmarks, pair.settings
        self.points, self.shared, self.is_open = start.points, start.shared, pair.is_open
        self.size, self.other_size = sizes(scale)
        self.moved = self.solved = self._first_pressing(scale)
        self.normals = moved_normals(self.moved, own.shape.faces)
        self.radian, marks = cues
        at_rest = np.hstack([own.shape.vertices / self.size, self.radian * own.shape.normals])
        # Sixteen columns fill the processor's vectors.
        self.features = np.hstack([at_rest, at_rest, marks, np.zeros_like(marks)], dtype=np.float32)
        self.as_pressed = self.features[:, 6 - 6 * slot : 12 - 6 * slot]
        self.pins = pair.settings.landmark_weight * np.bincount(landmarks[:, 0], minlength=len(at_rest))
        self.reach = 0.0

    def _first_pressing(self, scale: float) -> np.ndarray:
        own, reach = self.own, 0.02 * self.size
        images = self.other.shape.sample(self.other.shape.vertices, self.points)
        if self.shared.all():
            return own.smooth(images, reach)
        # What the other shape lacks keeps its form, where its matches would crush it onto the rim.
        weights = own.weights * (self.shared + 1e-4) / reach**2
        rigid = scale * own.shape.vertices @ best_rotation(own.shape.vertices, images, weights)
        return rigid + solve(cholesky(own.laplacian, weights), weights[:, None] * (images - rigid))

    def press(self, back: "_Side", reach: float, momentum: float) -> None:
        own, other, settings, reach = self.own, self.other, self.settings, reach * self.size
        trust = own.weights * self.shared, other.weights * back.shared * (self.size / self.other_size) ** 2
        ways, targets = (self.points, back.points), np.zeros(self.moved.shape)
        _attraction(own.springs, other.springs, self.moved, *ways, *trust, targets)
        if len(self.landmarks):
            pulls = settings.landmark_weight * other.shape.vertices[self.landmarks[:, 1]]
            np.add.at(targets, self.landmarks[:, 0], pulls)
        if reach != self.reach:
            weights = (own.weights + self.pins) / reach**2
            self.factor = cholesky(own.laplacian, weights) if len(self.landmarks) else own.factor(reach)
            self.reach = reach
        rotations, log_scale = own.local_similarities(self.moved, self.normals)
        if self.is_open:
            log_scale = own.local_mean(log_scale, self.shared, SCALE_REACH * self.size)
        else:
            log_scale = own.smooth(log_scale[:, None], SCALE_REACH)[:, 0]
        forces = own.forces(self.moved, rotations, log_scale, settings.yield_strain)
        solved = solve(self.factor, forces + targets / reach**2)
        self.moved, self.solved = solved + momentum * (solved - self.solved), solved
        self.normals = moved_normals(self.moved, own.shape.faces)
        np.divide(self.moved.T, self.other_size, out=self.as_pressed.T[:3], order="C")  # the long axis last
        np.multiply(self.normals.T, self.radian, out=self.as_pressed.T[3:], order="C")

    def rematch(self, back: "_Side") -> None:
        shape = self.other.shape
        seeds = shape.vertex_near(self.points)
        seeds[self.landmarks[:, 0]] = self.landmarks[:, 1]
        found = walk_to_closest(back.features, shape.faces, shape.rings, self.features, seeds, 1)
        self.points = SurfacePoints(*found)
        if shape.on_boundary.any():
            rim = shape.sample(self.other.rim, self.points)
            gap = lengths(shape.sample(back.moved, self.points) - self.own.shape.vertices)
            reach = self.settings.rim_gap * self.size
            self.shared = (self.shared & (rim < 0.01)) | (rim + gap / reach < 0.999)
        else:
            self.shared = np.ones(len(seeds), bool)


@kernel(fastmath=True)
def _attraction(
    a: Springs,
    b: Springs,
    moved: np.ndarray,
    forward: SurfacePoints,
    backward: SurfacePoints,
    total: np.ndarray,
    trust_b: np.ndarray,
    pull: np.ndarray,
) -> None:
    """Where the matches both ways draw each vertex of a, times its weight. `total` starts as a's trust."""
    for i in range(len(moved)):
        image = blend(b.vertices, b.faces, forward.faces[i], read(forward.barycentric, i, 0))
        write(pull, i, 0, plus(ZERO, total[i], plus(image, -1.0, read(moved, i, 0))))
    for j in range(len(b.vertices)):
        face, shares = np.uint64(backward.faces[j]), read(backward.barycentric, j, 0)
        gap = plus(read(b.vertices, j, 0), -1.0, blend(moved, a.faces, backward.faces[j], shares))
        for corner in range(3):
            k, share = a.faces[face, corner], trust_b[j] * backward.barycentric[j, corner]
            write(pull, k, 0, plus(read(pull, k, 0), share, gap))
            total[np.uint64(k)] += share
    for i in range(len(moved)):
        gain = min(0.5, MOST_PULL * a.weights[i] / (total[i] + 1e-30))
        write(pull, i, 0, plus(plus(ZERO, a.weights[i], read(moved, i, 0)), gain, read(pull, i, 0)))
