"""Putting one shape into the poses of another, without a skeleton.

The target is first bent into the source's own pose. Its parts then turn as the source's do, about the axes of
the whole body, so that what the source moves in one piece moves in one piece on the target too.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.deformation_transfer import Coupling, Smoother
from meshcorr.geometry.procrustes import level_similarity
from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import lengths, side_lengths

TURN_REACH = 0.02  # over which a difference of pose is averaged, at unit area
BUILD = 4.0  # the turn, in radians, that a difference of build explains for each unit of log stretch
IN_PLACE = 0.01  # how near to each other two fine meshings of one surface lie, at unit area
ROUNDS = 10


class PoseTransfer:
    """A function from the source's vertices (n, 3) in any pose to the target's (m, 3) in that pose.

    They are in the target's own frame: where the source travels or turns as a whole, the target does so in
    its own axes, and `scale` times as far. With `keep_pose` the movement is added to the target's own pose.
    """

    def __init__(self, coupling: Coupling, scale: float, keep_pose: bool = False) -> None:
        self._coupling, self._scale = coupling, scale / coupling.net.size
        smooth = coupling.net.smoother(TURN_REACH, coupling.matched)
        self._turns, scales = coupling.frames(smooth)
        self._room, trunk = coupling.room(scales), _trunk(self._turns, coupling.share)
        body = level_similarity(coupling.matches, coupling.net.points, coupling.share, core=trunk)
        self._axes = nearest_rotation(body[:3, :3])
        self._start = np.zeros(coupling.matches.shape)
        # A target that lies on the source is in its pose already, however the map twists or slides.
        if not keep_pose and not self._lies_on_source(trunk, smooth):
            # Another build turns the surface too, by about as much as it stretches it, and that must stay.
            stretch = np.log(scales.clip(1e-300))
            slack = BUILD * _median(np.abs(stretch - _median(stretch, coupling.share)), coupling.share)
            bends = coupling.continued(_beyond(self._axes @ self._turns.mT, slack))
            self._turns, moves = bends @ self._turns, self._bent(bends, slack, smooth)
            self._start = moves - trunk @ moves
        self._spans = coupling.spans + coupling.net.spans(self._start)

    def __call__(self, posed: np.ndarray) -> np.ndarray:
        coupling, axes = self._coupling, self._axes
        step = coupling.step(posed)
        gradients, pulled = coupling.gradients(step), coupling.pull @ step
        # A stretch acts in the axes of the skin, and a rotation in those of the body.
        rotations = nearest_rotation(gradients)
        posed_turns = axes @ rotations @ axes.T @ self._turns @ rotations.mT
        changes = coupling.continued(posed_turns @ gradients @ self._turns.mT) - np.eye(3)
        detail = self._room * coupling.along(posed_turns, coupling.detail(pulled, gradients))
        moves = coupling.joined(coupling.along(changes, self._spans) + detail)
        return coupling.moved(self._start + moves + coupling.share @ (self._scale * pulled @ axes.T - moves))

    def _lies_on_source(self, trunk: np.ndarray, smooth: Smoother) -> bool:
        """Whether all that is matched is on the source's surface, once the trunks are laid on each other."""
        coupling, points = self._coupling, self._coupling.net.points
        laid = (points - trunk @ points) @ self._axes / self._scale + trunk @ coupling.matches
        source = Mesh(coupling.rest, coupling.faces)
        gap = smooth(ClosestPoints(source).distances(laid)[:, None])[coupling.matched].max()
        edge = np.median(side_lengths(source.vertices, source.faces[source.finite_faces]))
        return gap <= max(IN_PLACE / self._scale, edge / 2)

    def _bent(self, bends: np.ndarray, slack: float, smooth: Smoother) -> np.ndarray:
        """The moves (k, 3) that turn the target's parts by the rotations (k, 3, 3).

        Skin that a bent joint has stretched would hold its limb back, so there it takes the source's form.
        """
        coupling, net = self._coupling, self._coupling.net
        moves = coupling.joined(coupling.along(bends - np.eye(3), coupling.spans))
        entries = bends.reshape(-1, 9)
        # For small angles, these are squared radians: around a node, and across an edge.
        around = (3 - np.square(smooth(smooth(entries))).sum(axis=1)).clip(0) / 2
        bending = net.on_springs(around) + np.square(net.spans(entries)).sum(axis=1) / 2
        at_joint = coupling.on_map * bending / (bending + slack**2 + 1e-6)
        gaps = self._scale * coupling.matches @ self._axes.T - net.points - moves
        gaps = smooth(gaps - coupling.share @ gaps)
        return moves + coupling.joined(at_joint[:, None] * net.spans(gaps))


def _trunk(turns: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Weights (k,), of sum 1, on the largest part whose rotations (k, 3, 3) agree."""
    weights = share
    for _ in range(ROUNDS):
        gaps = np.square(turns - nearest_rotation(np.tensordot(weights, turns, 1))).sum(axis=(1, 2))
        weights = share / np.square(1 + gaps / (_median(gaps, share) + 1e-12))
    return weights / weights.sum()


def _beyond(rotations: np.ndarray, slack: float) -> np.ndarray:
    """The rotations (k, 3, 3), reduced to none within the angle `slack`, and nearly whole far beyond it."""
    vectors = Rotation.from_matrix(rotations).as_rotvec()
    kept = 1 - np.square(slack / lengths(vectors).clip(slack + 1e-300))
    return Rotation.from_rotvec(kept[:, None] * vectors).as_matrix()


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
