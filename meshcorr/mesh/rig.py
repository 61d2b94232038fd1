"""Skeletons, blend shapes and their animations, apart from any file format."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial.transform import Rotation

from meshcorr.mesh.skinning import skinned
from meshcorr.mesh.topology import unit

PATHS = ("translation", "rotation", "scale")


@dataclass(frozen=True, eq=False)
class Track:
    """Keyframes at `times` (k,) in seconds, interpolated as glTF says: LINEAR, STEP or CUBICSPLINE.

    `keys` is (k, 1, width), or for a spline (k, 3, width): the slope before, the value, and the slope after.
    """

    times: np.ndarray
    keys: np.ndarray
    interpolation: str = "LINEAR"

    @property
    def values(self) -> np.ndarray:
        return self.keys[:, self.keys.shape[1] // 2]

    def shifted(self, step: np.ndarray) -> "Track":
        keys = self.keys.copy()
        keys[:, keys.shape[1] // 2] += step
        return replace(self, keys=keys)

    def at(self, times: np.ndarray, rotation: bool = False) -> np.ndarray:
        """The values (t, width). With `rotation` they are unit quaternions, x y z w."""
        before = np.clip(np.searchsorted(self.times, times, side="right") - 1, 0, len(self.times) - 1)
        after = np.minimum(before + 1, len(self.times) - 1)
        span = np.maximum(self.times[after] - self.times[before], 1e-30)[:, None]
        s = np.clip((times - self.times[before])[:, None] / span, 0, 1) * (after > before)[:, None]
        a, b = self.values[before], self.values[after]
        if self.interpolation == "CUBICSPLINE":
            slopes = (1 - s) * self.keys[before, 2] - s * self.keys[after, 0]
            a = a + (b - a) * s * s * (3 - 2 * s) + span * s * (1 - s) * slopes
        elif self.interpolation == "LINEAR" and rotation:
            start = Rotation.from_quat(a)
            a = (
                start * Rotation.from_rotvec(s * (start.inv() * Rotation.from_quat(b)).as_rotvec())
            ).as_quat()
        elif self.interpolation == "LINEAR":
            a = a + (b - a) * s
        return unit(a) if rotation else a


class Animation(NamedTuple):
    """Tracks by (node, one of PATHS), and one with a column for each blend shape."""

    name: str
    tracks: dict[tuple[int, str], Track]
    shapes: Track | None = None


@dataclass(frozen=True, eq=False)
class Rig:
    """What moves a mesh of n vertices, from the pose in which the mesh is given.

    Attributes:
        names: Of the j nodes of the skeleton, parents first.
        parents: (j,) each one's parent, or -1.
        rest: For each of PATHS, the nodes' values (j, 3 or 4) in that pose.
        joints: The nodes that are bones. The others hold or mark them.
        weights: (n, j), with rows that sum to 1.
        shapes: For each blend shape, how far it moves the vertices (n, 3).
    """

    names: list[str]
    parents: np.ndarray
    rest: dict[str, np.ndarray]
    joints: list[int]
    weights: sp.csr_array
    shapes: dict[str, np.ndarray] = field(default_factory=dict)
    animations: list[Animation] = field(default_factory=list)

    def world(self, animation: Animation | None = None, times: np.ndarray | None = None) -> np.ndarray:
        """The nodes' matrices into the scene: (j, 4, 4) at rest, or (j, t, 4, 4) at times of an animation."""
        moments = np.zeros(1) if times is None else times
        pose = {path: np.repeat(self.rest[path][:, None], len(moments), axis=1) for path in PATHS}
        for (node, path), track in animation.tracks.items() if animation else ():
            pose[path][node] = track.at(moments, path == "rotation")
        matrices = composed(**pose)
        for node, parent in enumerate(self.parents):
            if parent >= 0:
                matrices[node] = matrices[parent] @ matrices[node]
        return matrices[:, 0] if times is None else matrices

    def scaled(self, factors: np.ndarray | float) -> "Rig":
        """The rig of the mesh in other units, or for factors (3,) of 1 and -1 of its mirror image."""
        signs = np.sign(factors) * np.ones(3)
        times = {"translation": factors, "rotation": np.append(signs * signs.prod(), 1), "scale": 1}

        def scaled(animation: Animation) -> Animation:
            tracks = {key: replace(t, keys=t.keys * times[key[1]]) for key, t in animation.tracks.items()}
            return animation._replace(tracks=tracks)

        return replace(
            self,
            rest={path: values * times[path] for path, values in self.rest.items()},
            shapes={name: steps * factors for name, steps in self.shapes.items()},
            animations=[scaled(animation) for animation in self.animations],
        )

    def posed(self, vertices: np.ndarray, animation: Animation, time: float) -> np.ndarray:
        """The mesh's vertices (n, 3) at one moment of an animation."""
        if animation.shapes:
            amounts = animation.shapes.at(np.array([time]))[0]
            vertices = vertices + np.tensordot(amounts, list(self.shapes.values()), 1)
        if not self.joints:
            return vertices
        motions = self.world(animation, np.array([time]))[:, 0] @ inverted(self.world())
        return skinned(vertices, self.weights, motions)


def composed(translation: np.ndarray, rotation: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Matrices (..., 4, 4) that scale, then turn by quaternions (..., 4), then move."""
    matrices = np.tile(np.eye(4), (*scale.shape[:-1], 1, 1))
    turns = Rotation.from_quat(rotation.reshape(-1, 4)).as_matrix().reshape(*scale.shape, 3)
    matrices[..., :3, :3], matrices[..., :3, 3] = turns * scale[..., None, :], translation
    return matrices


def inverted(matrices: np.ndarray) -> np.ndarray:
    """The inverses of affine maps (..., 4, 4), however far they move. A collapsed axis stays collapsed."""
    inverses = np.tile(np.eye(4), (*matrices.shape[:-2], 1, 1))
    inverses[..., :3, :3] = np.linalg.pinv(matrices[..., :3, :3])
    inverses[..., :3, 3:] = -inverses[..., :3, :3] @ matrices[..., :3, 3:]
    return inverses


def decomposed(matrix: np.ndarray) -> dict[str, np.ndarray]:
    """The arguments of `composed` for one matrix (4, 4), less any shear."""
    linear = matrix[:3, :3]
    scale = np.linalg.norm(linear, axis=0) * [-1 if np.linalg.det(linear) < 0 else 1, 1, 1]
    turn = Rotation.from_matrix(linear / scale) if abs(np.linalg.det(linear)) > 0 else Rotation.identity()
    return {"translation": matrix[:3, 3], "rotation": turn.as_quat(), "scale": scale}
