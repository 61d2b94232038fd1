"""Skeletons of tapered capsules: their implicit surface, their poses, and skinning.

Every creature faces +x with +y up, so its right side is +z.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numba
import numpy as np
from scipy.spatial.transform import Rotation

Vector = tuple[float, float, float]
Pose = Mapping[str, Sequence[float | Vector]]
"""For a limb, the turn in degrees at each joint from its root: about (x, y, z), or one number about z."""


@dataclass(frozen=True)
class Limb:
    """A chain of tapered capsules through `joints`, each (x, y, z, radius)."""

    name: str
    parent: tuple[str, int] | None
    """The limb, and the bone of it, that this one hangs from."""
    joints: tuple[tuple[float, float, float, float], ...]
    flatten: Vector = (0, 0, 0)
    """Along this vector the limb is thinner by a factor of one plus the vector's length."""
    blend: float = 0.05
    """Width of the fillet where it meets the limbs listed before it."""
    floor: float = -10.0
    """The height at which it is cut off flat, for a sole."""

    def both_sides(self) -> tuple["Limb", "Limb"]:
        """This limb on the right, and its mirror image on the left."""
        x, y, z = self.flatten
        mirrored = tuple((x, y, -z, radius) for x, y, z, radius in self.joints)
        left = replace(self, name=f"left_{self.name}", joints=mirrored, flatten=(x, y, -z))
        return left, replace(self, name=f"right_{self.name}")


@dataclass(frozen=True)
class Keypoint:
    """Where a ray from a limb's axis, `along` joints from its root, leaves the skin."""

    name: str
    limb: str
    along: float = -1
    direction: Vector | None = None
    """None continues the limb's last bone, to its tip."""

    def both_sides(self) -> tuple["Keypoint", "Keypoint"]:
        """This point on the right, and its mirror image on the left."""
        mirrored = self.direction and (self.direction[0], self.direction[1], -self.direction[2])
        left = Keypoint(f"left_{self.name}", f"left_{self.limb}", self.along, mirrored)
        return left, replace(self, name=f"right_{self.name}", limb=f"right_{self.limb}")


@dataclass(frozen=True)
class Species:
    """Limbs at rest, parents first, and the named points on them."""

    name: str
    limbs: tuple[Limb, ...]
    keypoints: tuple[Keypoint, ...]

    def without(self, limb: str) -> "Species":
        """The same creature, less one limb and the keypoints on it."""
        limbs = tuple(other for other in self.limbs if other.name != limb)
        return Species(self.name, limbs, tuple(point for point in self.keypoints if point.limb != limb))

    def lengthened(self, limb: str, factor: float, first_joint: int = 0) -> "Species":
        """The same creature with one limb stretched beyond a joint; what hangs from it moves along."""
        shifts: dict[str, np.ndarray] = {}
        limbs = []
        for other in self.limbs:
            joints = np.array(other.joints, dtype=float)
            shift = np.zeros((len(joints), 3))
            if other.parent:
                shift += shifts[other.parent[0]][other.parent[1] + 1]
            if other.name == limb:
                shift[first_joint:] += (factor - 1) * (joints[first_joint:, :3] - joints[first_joint, :3])
            shifts[other.name] = shift
            joints[:, :3] += shift
            limbs.append(replace(other, joints=tuple(map(tuple, joints.tolist()))))
        return replace(self, limbs=tuple(limbs))


class Body:
    """The implicit surface of a species in one pose, and the motion that carries it there from rest."""

    def __init__(self, species: Species, pose: Pose | None = None) -> None:
        pose = pose or {}
        if unknown := {name for name in pose if pose[name]} - {limb.name for limb in species.limbs}:
            raise ValueError(f"the {species.name} has no limb called {min(unknown)}")
        motions: dict[tuple[str, int] | None, np.ndarray] = {None: np.eye(4)}
        bones = []
        for limb in species.limbs:
            joints, turns = np.array(limb.joints, dtype=float), pose.get(limb.name, ())
            flatten = np.array(limb.flatten, dtype=float)
            squash = np.eye(3) + np.outer(flatten, flatten) / (np.linalg.norm(flatten) or 1)
            motion = motions[limb.parent]
            for index in range(len(joints) - 1):
                start, end = joints[index], joints[index + 1]
                if index < len(turns):
                    motion = motion @ turn_about(start[:3], turns[index])
                motions[limb.name, index] = motion
                to_bone = (squash @ np.c_[np.eye(3), -start[:3]]) @ np.linalg.inv(motion)
                blend = limb.blend if index == len(joints) - 2 else 0.0
                sole = np.array([0, -1, 0, limb.floor]) @ np.linalg.inv(motion)
                bones.append([*to_bone.ravel(), *squash @ (end - start)[:3], start[3], end[3], blend, *sole])
        self.bones = np.array(bones)
        """A row per bone: the 3 x 4 map into its frame, axis, two radii, blend (last of a limb), sole."""
        self.motions = np.array(list(motions.values())[1:])
        joints = np.array(
            [limb.joints[i : i + 2] for limb in species.limbs for i in range(len(limb.joints) - 1)]
        )
        ends = joints[..., :3] @ self.motions[:, :3, :3].transpose(0, 2, 1) + self.motions[:, None, :3, 3]
        self.bounds = (ends - joints[..., 3:]).min((0, 1)), (ends + joints[..., 3:]).max((0, 1))

    def distance(self, points: np.ndarray) -> np.ndarray:
        """Roughly the signed distance (n,) to the skin, negative inside."""
        return _field(points, self.bones)[0]

    def thickness(self, points: np.ndarray) -> np.ndarray:
        """The radius (n,) of the nearest capsule, across its thinnest direction."""
        return _field(points, self.bones)[1]

    def project(self, points: np.ndarray) -> np.ndarray:
        """The points after one Newton step towards the skin."""
        step = 1e-5
        distance = self.distance(points)
        gradient = np.stack([self.distance(points + step * axis) - distance for axis in np.eye(3)], 1) / step
        return points - gradient * (distance / np.maximum((gradient**2).sum(1), 0.25))[:, None]

    def weights(self, points: np.ndarray) -> np.ndarray:
        """How much (n, bones) each bone moves each of these points of the surface; rows sum to 1."""
        distances, radii = _capsules(points, self.bones)
        excess = distances - distances.min(1, keepdims=True)
        closeness = np.exp(-4 * excess / radii)
        reach = 0.8 * (closeness * radii).sum(1, keepdims=True) / closeness.sum(1, keepdims=True)
        weights = np.maximum(1 - excess / reach, 0) ** 3
        return weights / weights.sum(1, keepdims=True)

    def skin(self, points: np.ndarray, motions: np.ndarray) -> np.ndarray:
        """Points on this surface, moved by a blend of the motions (bones, 4, 4) of the bones near them."""
        return blend_motions(points, self.weights(points), motions)


def blend_motions(points: np.ndarray, weights: np.ndarray, motions: np.ndarray) -> np.ndarray:
    """Linear blend skinning of points (n, 3), by weights (n, bones) and motions (bones, 4, 4)."""
    blended = (weights @ motions[:, :3].reshape(-1, 12)).reshape(-1, 3, 4)
    return np.einsum("nij,nj->ni", blended[..., :3], points) + blended[..., 3]


def keypoint_positions(species: Species) -> np.ndarray:
    """Where the keypoints lie (k, 3) on the skin at rest."""
    body, limbs = Body(species), {limb.name: np.array(limb.joints)[:, :3] for limb in species.limbs}
    positions = []
    for point in species.keypoints:
        joints = limbs[point.limb]
        origin = [np.interp(point.along % len(joints), np.arange(len(joints)), axis) for axis in joints.T]
        direction = np.array(point.direction or joints[-1] - joints[-2])
        ray = origin + np.linspace(0, 0.6, 300)[:, None] * direction / np.linalg.norm(direction)
        positions.append(ray[np.argmax(body.distance(ray) > 0)])
    return body.project(np.array(positions))


def turn_about(pivot: np.ndarray, degrees: float | Vector) -> np.ndarray:
    motion = np.eye(4)
    turn = degrees if np.ndim(degrees) else (0, 0, degrees)
    motion[:3, :3] = Rotation.from_rotvec(turn, degrees=True).as_matrix()
    motion[:3, 3] = pivot - motion[:3, :3] @ pivot
    return motion


@numba.njit(cache=True, fastmath=True, inline="always")
def _capsule(x: float, y: float, z: float, bone: np.ndarray) -> tuple[float, float]:
    u = bone[0] * x + bone[1] * y + bone[2] * z + bone[3]
    v = bone[4] * x + bone[5] * y + bone[6] * z + bone[7]
    w = bone[8] * x + bone[9] * y + bone[10] * z + bone[11]
    t = (u * bone[12] + v * bone[13] + w * bone[14]) / (bone[12] ** 2 + bone[13] ** 2 + bone[14] ** 2)
    t = min(max(t, 0.0), 1.0)
    radius = bone[15] + t * (bone[16] - bone[15])
    distance = np.sqrt((u - t * bone[12]) ** 2 + (v - t * bone[13]) ** 2 + (w - t * bone[14]) ** 2) - radius
    below = bone[18] * x + bone[19] * y + bone[20] * z + bone[21]
    return max(distance, below) + max(0.02 - abs(distance - below), 0.0) ** 2 / 0.08, radius


@numba.njit(cache=True, fastmath=True)
def _capsules(points: np.ndarray, bones: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distances, radii = np.empty((len(points), len(bones))), np.empty((len(points), len(bones)))
    for i in range(len(points)):
        for j in range(len(bones)):
            distances[i, j], radii[i, j] = _capsule(points[i, 0], points[i, 1], points[i, 2], bones[j])
    return distances, radii


@numba.njit(cache=True, fastmath=True)
def _field(points: np.ndarray, bones: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A plain union within each limb, so that joints do not bulge, and a smooth one between limbs."""
    distances, thickness = np.empty(len(points)), np.empty(len(points))
    for i in range(len(points)):
        union = limb = least = radius = 1e9
        nearest = 0
        for j in range(len(bones)):
            distance, bone_radius = _capsule(points[i, 0], points[i, 1], points[i, 2], bones[j])
            limb = min(limb, distance)
            if distance < least:
                least, radius, nearest = distance, bone_radius, j
            blend = bones[j, 17]
            if blend > 0:
                union = min(union, limb) - max(blend - abs(union - limb), 0.0) ** 2 / (4 * blend)
                limb = 1e9
        squares = 0.0
        for k in (0, 1, 2, 4, 5, 6, 8, 9, 10):
            squares += bones[nearest, k] ** 2
        # The bone's frame has singular values 1, 1 and its flattening.
        distances[i], thickness[i] = union, radius / np.sqrt(squares - 2)
    return distances, thickness
