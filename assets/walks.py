"""Sequences in which every frame is a new mesh, with the true place of each vertex of a template."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from assets.creature import GRID_STEP, Creature, creature
from assets.meshing import contour, remesh
from assets.skeleton import Body, Pose, Species, blend_motions, turn_about
from meshcorr import Mesh

STRIDE = 0.7  # the length of one cycle of the legs
PATH_RADIUS = 4.0
_LEGS = {"left_hind_leg": 0.0, "left_front_leg": 0.25, "right_hind_leg": 0.5, "right_front_leg": 0.75}


class Frame(NamedTuple):
    mesh: Mesh
    truth: np.ndarray  # (n, 3) where the template's vertices are


def gait(cycles: float, inwards: float = 0.0) -> Pose:
    """A quadruped's pose after so many strides. Its legs lean `inwards` by that many degrees.

    The back, head and tail keep rhythms of their own, so no pose comes twice.
    """
    sway, nod, wag = np.sin(2 * np.pi * cycles * np.array([0.23, 0.37, 0.81]))
    pose: dict = {
        "body": (0, (0, 7 * sway, 0), (0, 7 * sway, 0)),
        "neck": ((0, 14 * sway, 10 * nod), (0, 10 * sway, 6 * nod)),
        "head": ((8 * nod, 0, -8 * nod),),
        "tail": ((0, 20 * wag, -10), (0, 18 * wag, -6)),
    }
    for leg, lag in _LEGS.items():
        phase, lean = 2 * np.pi * (cycles - lag), inwards * (1 if "right" in leg else -1)
        swing, lift = np.sin(phase), (1 + np.cos(phase)) ** 2 / 4
        thigh, knee = (14, -55) if "front" in leg else (-14, 30)
        pose[leg] = (20 * swing, (lean, 0, thigh * lift), (-lean, 0, knee * lift), -20 * lift)
    return pose


def walk(
    species: Species, count: int, vertices: int = 3000, period: float = 24.0, inwards: float = 0.0
) -> tuple[Creature, Iterator[Frame]]:
    """A standing template, and `count` frames of it walking round a circle at `period` frames a stride.

    With its legs `inwards` by 20 degrees or more, they touch whenever they pass each other.
    """
    template, resting = creature(species, None, vertices), Body(species)
    weights = resting.weights(template.rest)
    dense = remesh(resting, *contour(resting, GRID_STEP), 3 * vertices, 0, 0)

    def frame(number: int) -> Frame:
        posed = Body(species, gait(number / period, inwards))
        points, faces = remesh(resting, *dense, vertices, 0, number + 1)
        heading = np.degrees(number / period * STRIDE / PATH_RADIUS)
        travel = turn_about(np.array([0, 0, -PATH_RADIUS]), (0, heading, 0))
        motions = travel @ posed.motions
        points, truth = resting.skin(points, motions), blend_motions(template.rest, weights, motions)
        order = np.random.default_rng(number).permutation(len(points))
        return Frame(Mesh(points[order], np.argsort(order)[faces], f"{species.name} {number}"), truth)

    return template, map(frame, range(count))
