"""Shapes between two placings of one mesh, as rigid as possible (after Alexa, Cohen-Or and Levin 2000)."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.spatial.transform import Rotation

from meshcorr.errors import InputError
from meshcorr.geometry.cage import Cage
from meshcorr.geometry.procrustes import level_similarity, transformed, turned
from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.mesh import Mesh

TURN_REACH = 0.01  # over which rotations are smoothed, at unit area


class Morph:
    """The way from a mesh to the positions `end` (n, 3) of its vertices.

    Each edge turns and changes its length at an even rate, so a limb swings round where a straight blend
    would shrink it. No rigid way leads to a mirror image, so with `mirrored` the start is reflected first.
    """

    def __init__(self, mesh: Mesh, end: np.ndarray, mirrored: bool = False) -> None:
        self._cage = cage = Cage(mesh, mirrored)
        # The similarity that stands for the whole, about the mesh's centre; and the end without it.
        frame = cage.frame
        start, end = frame.size * cage.rest @ frame.rotation.T, end - frame.centre
        self._whole = level_similarity(start, end[cage.origin], cage.mass)
        self._end = transformed(np.linalg.inv(self._whole), end) @ frame.rotation / frame.size
        goal, trust = self._end[cage.origin], cage.mass / TURN_REACH**2
        smooth = cage.solver(trust)(trust[:, None] * cage.similarities(goal)[0].reshape(-1, 9))
        rotations = nearest_rotation(smooth.reshape(-1, 3, 3))
        self._turns = _continuous_turns(rotations, cage.edges, cage.mass)
        # The end's springs and detail, turned back to where they start.
        self._spans = turned(_inverse(cage.on_springs(rotations)), cage.spans(goal))
        self._detail = turned(_inverse(cage.carry(rotations)), self._end - cage.carry(goal))
        self._grip = 1e-3 * cage.mass
        self._solve = cage.solver(self._grip)

    def __call__(self, t: float, travel: bool = True) -> np.ndarray:
        """The vertices (n, 3) at `t` in [0, 1]. Without `travel` they keep the start's place and size."""
        if not 0 <= t <= 1:
            raise InputError(f"a morph runs from 0 to 1, so it has no shape at {t}")
        cage, frame = self._cage, self._cage.frame
        rotations = Rotation.from_rotvec(t * self._turns).as_matrix()
        spans = turned(cage.on_springs(rotations), (1 - t) * cage.spans(cage.rest) + t * self._spans)
        blend = (1 - t) * cage.rest + t * self._end[cage.origin]
        moved = self._solve(cage.forces(spans) + self._grip[:, None] * blend)
        detail = (1 - t) * (cage.points - cage.carry(cage.rest)) + t * self._detail
        points = self._end if t == 1 else cage.follow(moved, rotations, detail)

        share, size = t * travel, np.cbrt(np.linalg.det(self._whole[:3, :3]))
        turn = Rotation.from_matrix(self._whole[:3, :3] / size) ** share
        points = size**share * frame.size * points @ (turn.as_matrix() @ frame.rotation).T
        return points + share * self._whole[:3, 3] + frame.centre


def _inverse(matrices: np.ndarray) -> np.ndarray:
    """Of blended rotations (k, 3, 3), which are singular only between two that differ by half a turn."""
    regular = np.abs(np.linalg.det(matrices)) > 1e-9
    return np.linalg.inv(np.where(regular[:, None, None], matrices, np.eye(3)))


def _continuous_turns(rotations: np.ndarray, edges: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Rotation vectors (n, 3) that go the same way round as their neighbours', even past half a turn."""
    quaternions = Rotation.from_matrix(rotations).as_quat()
    unlike = 2 - np.abs((quaternions[edges[:, 0]] * quaternions[edges[:, 1]]).sum(axis=1))
    tree = minimum_spanning_tree(sp.csr_array((unlike, tuple(edges.T.astype(np.int32))), (len(mass),) * 2))
    order, parent = breadth_first_order(tree, 0, directed=False)
    signs, agrees = (
        np.ones(len(mass)),
        np.sign((quaternions * quaternions[np.maximum(parent, 0)]).sum(axis=1)),
    )
    for vertex in order[1:]:
        signs[vertex] = signs[parent[vertex]] * (agrees[vertex] or 1)
    quaternions *= (signs * np.copysign(1, mass @ (signs * quaternions[:, 3])))[:, None]
    # Nothing needs three quarters of a turn: a crushed place has passed on the wrong sign.
    quaternions[quaternions[:, 3] < -np.sqrt(0.5)] *= -1
    axis, sine = quaternions[:, :3], np.linalg.norm(quaternions[:, :3], axis=1, keepdims=True)
    return 2 * np.arctan2(sine, quaternions[:, 3:]) * axis / np.maximum(sine, 1e-30)
