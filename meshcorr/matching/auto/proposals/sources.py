"""Starting maps between two sketches. Most are wrong; one has to be roughly right."""

import itertools
from collections.abc import Callable

import numpy as np
import scipy.linalg
from scipy.spatial.transform import Rotation

from meshcorr.geometry.batch_neighbours import nearest_in_batch
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.limbs import posed_assignments
from meshcorr.matching.auto.proposals.registration import RIGID_LEVELS, join, register
from meshcorr.matching.auto.proposals.sample_maps import SampleMaps, unpinned

_AXIS_MAPS = np.array(
    [
        np.eye(3)[list(order)] * signs
        for order in itertools.permutations(range(3))
        for signs in itertools.product([1, -1], repeat=3)
    ],
    np.float32,
)
_AXIS_TURNS = _AXIS_MAPS[np.linalg.det(_AXIS_MAPS) > 0]
# Turns about the shortest axis, in steps of 30 degrees, that the above lack.
_SPINS = np.concatenate(
    [
        _AXIS_TURNS[_AXIS_TURNS[:, 2, 2] != 0] @ Rotation.from_rotvec([0, 0, np.pi / k]).as_matrix()
        for k in (6, 3)
    ],
    dtype=np.float32,
)
_UNBENT_TURNS = np.array(
    [scipy.linalg.block_diag(m, sign) for m in _AXIS_MAPS if m[0, 0] for sign in (1, -1)]
)


def intrinsic_starts(pair: Pair) -> SampleMaps:
    """The 32 ways to lay the unbent shapes on one another with their long axes together."""
    a, b = pair.a.sketch, pair.b.sketch
    maps = nearest_in_batch(a.unbent @ _UNBENT_TURNS, b.unbent)
    on_a, on_b = a.distances / a.mean_distance - 1, b.distances / b.mean_distance - 1
    for _ in range(2):  # rematch by the distances to 32 well spread samples of each, and to their matches
        forward, backward = maps[0][:, :32], maps[1][:, :32]
        maps = nearest_in_batch(join(on_a[:, :32], on_a[backward].mT), join(on_b[forward].mT, on_b[:, :32]))
    return unpinned(*maps)


def limb_starts(pair: Pair) -> SampleMaps:
    """For assignments of limbs that point alike, the maps that keep the distances to their pinned tips."""
    a, b, own, other, settings = pair.a.sketch, pair.b.sketch, pair.a.limbs, pair.b.limbs, pair.settings
    penalty = 0.1 * np.square(own.girth[:, None] - other.girth) + 2 * pair.known.gaps[own.tips][:, other.tips]
    assignments = posed_assignments(own, other, penalty, settings.survivors)
    paired, partners = assignments >= 0, other.tips[assignments]
    turns = best_rotation(a.positions[own.tips], b.positions[partners], paired + 1e-6)
    x = join(own.profiles * paired[:, None], settings.sample_radian * a.normals @ turns)
    y = join(other.profiles.T[assignments].mT * paired[:, None], settings.sample_radian * b.normals)
    maps = unpinned(*nearest_in_batch(x, y))
    maps.pins[:, own.tips] = np.where(paired, partners, -1)
    return maps


def rigid_starts(pair: Pair) -> SampleMaps:
    """The closest four of the 24 rotations that take principal axes to principal axes.

    Two open patches may each be about round, and then have no such axes: they get eight, of more rotations.
    """
    a, b, radian = pair.a.sketch, pair.b.sketch, pair.settings.sample_radian
    turns, count = (np.concatenate([_AXIS_TURNS, _SPINS]), 8) if pair.b.is_open else (_AXIS_TURNS, 4)
    x, y = join(a.positions @ turns, radian * a.normals @ turns), join(b.positions, radian * b.normals)
    maps = unpinned(*nearest_in_batch(x, y))
    closest = np.argsort(np.linalg.norm(x - y[maps.forward], axis=2).mean(axis=1))[:count]
    return register(a, b, maps.take(closest), RIGID_LEVELS, pair.settings)


SOURCES: dict[str, Callable[[Pair], SampleMaps]] = {
    "intrinsic": intrinsic_starts,
    "limbs": limb_starts,
    "rigid": rigid_starts,
}
