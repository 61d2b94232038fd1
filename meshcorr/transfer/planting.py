"""Keeping a body of other proportions on the floor, with its feet where the original's are.

A pose is the matrices (j, t, 4, 4) of the nodes in the scene, at t moments.
"""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp
from scipy.spatial.transform import Rotation

from meshcorr.geometry.procrustes import turned
from meshcorr.mesh.rig import Rig, inverted
from meshcorr.mesh.topology import lengths, unit
from meshcorr.transfer.floor import Stance

PROBES = 600  # vertices that stand for a limb's end, or for the trunk
LIFT = 0.05, 0.35  # of the height: a foot is placed up to the first, and swings freely above the second
GIVE = 0.05  # how readily a bone changes its length, where 1 is as readily as it turns
STEPS = 8


class Part:
    """The skin that some bones bear: vertices (n, 3) with weights (n, j), of which `held` (n,) is theirs."""

    def __init__(
        self, rig: Rig, vertices: np.ndarray, weights: sp.csr_array, held: np.ndarray, up: np.ndarray
    ) -> None:
        own = np.flatnonzero(held >= 0.2 * held.max())
        own = own[np.argsort(vertices[own] @ up)][:: 1 + len(own) // PROBES]
        homogeneous = np.column_stack([vertices[own], np.ones(len(own))])
        local = np.einsum("jab,pb->pja", inverted(rig.world()), homogeneous)
        self._probes, self._up = (weights[own].toarray()[..., None] * local).reshape(len(own), -1), up
        self._middle = np.average(self._probes, axis=0, weights=held[own] + 1e-30).reshape(-1, 4)

    def place(self, pose: np.ndarray) -> np.ndarray:
        """(t, 3): the point under its middle, as low as its lowest."""
        lowest = (self._probes @ (self._up @ pose[:, :, :3]).mT.reshape(-1, pose.shape[1])).min(axis=0)
        middle = np.einsum("jtab,jb->ta", pose[:, :, :3], self._middle)
        return middle + np.outer(lowest - middle @ self._up, self._up)


class Planter:
    """Corrects the poses of a rig `new` that has the rotations of `old`, on the same floor.

    Each skin is (vertices, weights). `neutral` (j, 1, 4, 4) is the new rig in the old one's pose at rest.
    With `keep_pose`, a foot that is off the floor in that pose stays as far off.
    """

    def __init__(
        self,
        stance: Stance,
        rigs: tuple[Rig, Rig],
        skins: tuple[tuple[np.ndarray, sp.csr_array], ...],
        neutral: np.ndarray,
        keep_pose: bool,
    ) -> None:
        self.stance, self.below, up = stance, stance.below, stance.up
        self.body = self.below[skins[1][1].sum(axis=0) > 0].any(axis=0)
        self.legs = [k for k, limb in enumerate(stance.limbs) if limb.is_leg]
        self.hips = [stance.limbs[k].chain[0] for k in self.legs]
        # A body that lies down rests on its shoulders and thighs too.
        outer = [chain[len(chain) // 2 if is_leg else 0] for chain, is_leg in stance.limbs]
        bones = [*(self.below[limb.chain[-1]] for limb in stance.limbs), ~self.below[outer].any(axis=0)]
        self.old, self.new = (
            [Part(rig, vertices, weights, weights @ own, up) for own in bones]
            for rig, (vertices, weights) in zip(rigs, skins, strict=True)
        )
        self.rest = rigs[0].world()[:, None]
        hips = [pose[self.hips, 0, :3, 3].mean(axis=0) for pose in (self.rest, neutral)]
        old, new = (
            np.array([parts[k].place(pose)[0] for k in self.legs])
            for parts, pose in ((self.old, self.rest), (self.new, neutral))
        )
        # Strides, leaps and crouches go by the length of the legs.
        legs = [
            max((hip - feet.mean(axis=0)) @ up, LIFT[0] * stance.height)
            for hip, feet in zip(hips, (old, new), strict=True)
        ]
        self.stride, self.hips_at_rest = legs[1] / legs[0], hips
        self.rise = min(self.stride, np.ptp(skins[1][0] @ up) / stance.height)
        # How far off the floor each foot would be if it were left alone.
        self.hovering = np.zeros(len(old)) if keep_pose else new @ up - self._height(old)
        self.standing = hips[1] @ up - self.hovering.mean()  # the height of the hips
        if not keep_pose:  # each foot stands under its hip as the old one does
            placed = neutral[self.hips, 0, :3, 3] + self.stride * (old - self.rest[self.hips, 0, :3, 3])
            new = placed + np.outer(self._height(old) - placed @ up, up)
        self.feet_at_rest = old, new

    def __call__(self, was: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """The new rig's pose, corrected, given the old one's."""
        pose = pose.copy()
        travel = self.stride * (was[self.hips, :, :3, 3].mean(axis=0) - self.hips_at_rest[0])
        pose[self.body, :, :3, 3] += self.hips_at_rest[1] + travel - pose[self.hips, :, :3, 3].mean(axis=0)
        # No part goes deeper into the floor than the original's does.
        floors = [np.minimum(self._height(part.place(was)), self.stance.level) for part in self.old]
        goals, up = {k: self._foothold(leg, was, pose) for leg, k in enumerate(self.legs)}, self.stance.up
        goals = {k: goal + np.outer((floors[k] - goal @ up).clip(0), up) for k, goal in goals.items()}
        self._settle(pose, np.array([goal - self.new[k].place(pose) for k, goal in goals.items()]))
        # The trunk is lifted no higher than it stands: what hangs from it must not stretch the legs.
        crouch = (self.standing - pose[self.hips, :, :3, 3].mean(axis=0) @ up).clip(0)
        pose[self.body, :, :3, 3] += np.outer(np.minimum(self._depth(-1, pose, floors), crouch), up)
        for k, (chain, is_leg) in enumerate(self.stance.limbs):
            end = pose[chain[-1], :, :3, 3]  # a view, which moves with the pose
            goal = goals[k] if is_leg else end + np.outer(self._depth(k, pose, floors), up)
            for _ in range(STEPS):
                self._reach(pose, chain, goal - (self.new[k].place(pose) if is_leg else end))
        return pose

    def _depth(self, part: int, pose: np.ndarray, floors: list[np.ndarray]) -> np.ndarray:
        """How far (t,) a part is under its floor."""
        return (floors[part] - self.new[part].place(pose) @ self.stance.up).clip(0)

    def _height(self, points: np.ndarray) -> np.ndarray:
        """How high the new body has what the old one has at these points (..., 3)."""
        return self.stance.level + self.rise * (points @ self.stance.up - self.stance.level)

    def _foothold(self, leg: int, was: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """Where (t, 3) a foot belongs. Near the floor it follows the old foot, so it rests when that does."""
        k, (up, level, height, limbs, _) = self.legs[leg], self.stance
        old, (old_rest, new_rest) = self.old[k].place(was), (feet[leg] for feet in self.feet_at_rest)
        foot = limbs[k].chain[-1]
        turn = was[foot, :, :3, :3] @ np.linalg.pinv(self.rest[foot, 0, :3, :3])
        sine, cosine = np.cross(np.eye(3), turn.mT).sum(axis=1) @ up, turn.trace(0, 1, 2) - up @ turn @ up
        heading = Rotation.from_rotvec(np.outer(np.arctan2(sine, cosine), up))
        # The two stances differ by a step that turns as the foot does about the vertical.
        old_hip, new_hip = self.hips_at_rest
        step = new_rest - new_hip - self.stride * (old_rest - old_hip)
        goal = new_hip + self.stride * (old - old_hip) + heading.apply(step)
        goal += np.outer(new_rest @ up + self._height(old) - self._height(old_rest) - goal @ up, up)
        free = (((old @ up - level) / height - LIFT[0]) / (LIFT[1] - LIFT[0])).clip(0, 1)[:, None]
        return goal + free**2 * (3 - 2 * free) * (self.new[k].place(pose) - self.hovering[leg] * up - goal)

    def _settle(self, pose: np.ndarray, gaps: np.ndarray) -> None:
        """Move and tilt the body so as to leave the legs the least of their feet's gaps (legs, t, 3)."""
        up, hips = self.stance.up, pose[self.hips, :, :3, 3]
        centre, shift = hips.mean(axis=0), gaps.mean(axis=0)
        levers = np.cross(hips - centre, up)
        # Hips that are close together, as a biped's are, would tilt it far for little gain.
        steadying = (0.2 * self.stride * self.stance.height) ** 2 * np.eye(3)
        inertia = np.einsum("lta,ltb->tab", levers, levers) + steadying
        moment = np.einsum("lta,lt->ta", levers, (gaps - shift) @ up)
        tilt = Rotation.from_rotvec(np.linalg.solve(inertia, moment[..., None])[..., 0]).as_matrix()
        _turn(pose, self.body & ~self.below[self.hips].any(axis=0), tilt, centre)
        for node, hip in zip(self.hips, hips, strict=True):
            pose[self.below[node], :, :3, 3] += centre + turned(tilt, hip - centre) - hip
        pose[self.body, :, :3, 3] += shift

    def _reach(self, pose: np.ndarray, chain: list[int], gap: np.ndarray) -> None:
        """One step of inverse kinematics, which moves a chain's end by `gap` (t, 3) and does not turn it."""
        bones = np.diff(pose[chain, :, :3, 3], axis=0)
        if not bones.any():  # a limb of one bone can only be moved whole
            pose[self.below[chain[-1]], :, :3, 3] += gap
            return
        along = unit(bones)[..., None]
        yields = lengths(bones)[..., None, None] * (np.eye(3) - (1 - GIVE) * along * along.mT)
        force = turned(np.linalg.pinv(yields.sum(axis=0)), gap)
        for (node, child), bone, own in zip(pairwise(chain), bones, yields, strict=True):
            step = turned(own, force)
            axis, cosine = np.cross(bone, bone + step), (bone * (bone + step)).sum(axis=1)
            turn = Rotation.from_rotvec(unit(axis) * np.arctan2(lengths(axis), cosine)[:, None]).as_matrix()
            _turn(pose, self.below[node] & ~self.below[child], turn, pose[node, :, :3, 3].copy())
            pose[self.below[child], :, :3, 3] += step


def _turn(pose: np.ndarray, nodes: np.ndarray, rotations: np.ndarray, centres: np.ndarray) -> None:
    pose[nodes, :, :3, 3] -= centres
    pose[nodes, :, :3] = rotations @ pose[nodes, :, :3]
    pose[nodes, :, :3, 3] += centres
