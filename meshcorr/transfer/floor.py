"""The floor that a rigged mesh stands on, and the one under the shape that it is wrapped onto."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.spatial.transform import Rotation

from meshcorr.geometry.procrustes import MOST_TILT, level_similarity
from meshcorr.mesh.rig import Rig, inverted
from meshcorr.mesh.topology import unit
from meshcorr.transfer.limbs import Limb, find_limbs, subtrees

TOUCHING = 0.025  # of the height: what is so near the floor stands on it
OVERHANG = 0.1  # of the height: how far outside its support the middle of a standing shape may be
MOST_LEAN = np.radians(75)  # of a body that rears or sits
MOST_SLANT = np.radians(30)  # of a leg that is stood on
MOMENTS = 12  # of each animation, in which soles are looked for


class Stance(NamedTuple):
    """How a rig stands: on a floor at `level` along the unit vector `up` (3,), with two or more legs."""

    up: np.ndarray
    level: float
    height: float
    limbs: list[Limb]
    below: np.ndarray  # (j, j) the `subtrees` of the bones as the skin joins them

    @property
    def legs(self) -> list[Limb]:
        return [limb for limb in self.limbs if limb.is_leg]

    def leg_shares(self, weights: np.ndarray) -> np.ndarray:
        """(legs, p): how far each point of a skin with these weights (p, j) belongs to each leg."""
        return self.below[[leg.chain[0] for leg in self.legs]] @ weights.T

    def feet(self, weights: np.ndarray) -> np.ndarray:
        """(legs, p): which points of a skin with these weights (p, j) are on each foot."""
        held = self.below[[leg.chain[-1] for leg in self.legs]] @ weights.T
        return held >= 0.5 * held.max(axis=1, keepdims=True)


def find_stance(
    rig: Rig, parents: np.ndarray, points: np.ndarray, weights: np.ndarray, covered: np.ndarray
) -> Stance | None:
    """From points (p, 3) spread over the skin and their weights (p, j), with the bones under `parents`.

    Up is y, as glTF has it, or else z. A sole is on the floor at rest, or at some time in most animations.
    Limbs are left out unless most of their ends are `covered` (p,) by the other shape.
    """
    unbind, clips = inverted(rig.world())[:, None], [clip for clip in rig.animations if clip.tracks]
    homogeneous = np.column_stack([points, np.ones(len(points))])
    lifted = (weights[:, :, None] * homogeneous[:, None]).reshape(len(points), -1)
    below = subtrees(parents)
    for axis in 1, 2:
        up, level, height = np.eye(3)[axis], points[:, axis].min(), np.ptp(points[:, axis])
        touches = np.zeros(len(points))
        for clip in clips:
            times = np.linspace(0, max(track.times[-1] for track in clip.tracks.values()), MOMENTS)
            rows = (rig.world(clip, times) @ unbind)[:, :, axis].mT.reshape(-1, MOMENTS)
            touches += (np.abs(lifted @ rows - level) < TOUCHING * height).any(axis=1)
        limbs = find_limbs(parents, weights, _touching(points, up) | (2 * touches > max(len(clips), 2)))
        limbs = [limb for limb in limbs if below[limb.chain[-1]] @ (weights.T @ (covered - 0.5)) > 0]
        if sum(limb.is_leg for limb in limbs) > 1 and _is_balanced(points, up, 3 * OVERHANG):
            return Stance(up, level, height, limbs, below)
    return None


def flat_feet(stance: Stance, old: np.ndarray, new: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The bones (j,) of the feet that are stood on, and not just laid on the floor, in both shapes (p, 3)."""
    lifts = [max((x[foot] @ stance.up).min() for x in (old, new)) for foot in stance.feet(weights)]
    is_down = np.array(lifts) - stance.level < 2 * TOUCHING * stance.height
    ends = np.array([leg.chain[-1] for leg in stance.legs])
    return stance.below[ends[is_down & _legs_agree(stance, old, new, weights)]].any(axis=0)


def standing_similarity(stance: Stance, old: np.ndarray, new: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The similarity (4, 4) from points (p, 3) of the skin to where they went, turned to the new floor.

    That floor is the one that all its feet are on, or across an axis where it stands on some legs, as it
    does if it rears or walks. A shape that is not standing has the best fit of the whole.
    """
    motion, feet = level_similarity(old, new, np.ones(len(old))), stance.feet(weights)
    guess, scale = unit(motion[:3, :3] @ stance.up), np.linalg.norm(motion[:3, 0])
    under_feet = _plane_under(
        new, feet, guess, scale * np.array([(old[foot] @ stance.up).min() for foot in feet])
    )

    def standing(parts: np.ndarray, up: np.ndarray) -> int:
        return (parts & _touching(new, up)).any(axis=1).sum()

    def towards(up: np.ndarray) -> np.ndarray:
        return Rotation.align_vectors(up, guess)[0].as_matrix() @ motion[:3, :3]

    is_on_all = standing(feet, under_feet) == len(feet) and _is_balanced(new, under_feet, OVERHANG / 10)
    # Any two feet lie in a plane, and so do four in any symmetric pose. Legs under the body show more.
    is_square = (
        is_on_all and len(feet) > 2 and _legs_agree(stance, old, new @ towards(under_feet), weights).all()
    )
    up, legs = under_feet if is_on_all else guess, stance.leg_shares(weights) > 0.5
    for axis in sorted([*np.eye(3), *-np.eye(3)], key=lambda axis: -axis @ guess):
        # Turned at random, a shape often rests on a leg or two by chance. Files mostly have y or z up.
        least = np.cos(MOST_LEAN if axis[1:].sum() > 0 else MOST_TILT)
        if is_square and standing(feet, axis) < len(feet):
            least = under_feet @ guess
        if axis @ guess > least and standing(legs, axis) >= 2 - _is_balanced(new, axis, OVERHANG):
            up = axis
            break
    motion[:3, :3] = towards(up)
    motion[:3, 3] = new.mean(axis=0) - motion[:3, :3] @ old.mean(axis=0)
    return motion


def _plane_under(points: np.ndarray, feet: np.ndarray, up: np.ndarray, raised: np.ndarray) -> np.ndarray:
    """The normal, near `up`, of the plane over which the feet's lowest points are most nearly so `raised`."""
    for _ in range(4):
        soles = np.array([points[foot][(points[foot] @ up).argmin()] for foot in feet])
        soles -= soles.mean(axis=0)
        across, excess = soles - np.outer(soles @ up, up), soles @ up - raised + raised.mean()
        # Two feet, or any in a row, say nothing of the tilt about their line.
        up = unit(up - np.linalg.lstsq(across, excess, rcond=0.1)[0])
    return up


def _legs_agree(stance: Stance, old: np.ndarray, new: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Whether each leg rises from its foot in about the same direction in both shapes (p, 3)."""
    legs, feet = (
        part / part.sum(axis=1, keepdims=True) for part in (stance.leg_shares(weights), stance.feet(weights))
    )
    return (unit((legs - feet) @ old) * unit((legs - feet) @ new)).sum(axis=1) > np.cos(MOST_SLANT)


def _touching(points: np.ndarray, up: np.ndarray) -> np.ndarray:
    heights = points @ up
    return heights <= heights.min() + TOUCHING * np.ptp(heights)


def _is_balanced(points: np.ndarray, up: np.ndarray, overhang: float) -> bool:
    """Whether the middle of the points (p, 3) is nearly over the convex hull of those on the floor."""
    support = (points[_touching(points, up)] - points.mean(axis=0)) / (np.ptp(points @ up) + 1e-300)
    support -= np.outer(support @ up, up)
    return nnls(np.vstack([support.T, np.full(len(support), 100)]), np.array([0, 0, 0, 100.0]))[1] < overhang
