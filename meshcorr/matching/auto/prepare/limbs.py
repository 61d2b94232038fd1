"""The limbs of a shape, and plausible ways to assign them to another's.

An assignment (l,) gives each limb of a one of b, or -1: an ear or a tail may have no counterpart.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial.transform import Rotation

from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.matching.auto.prepare.sketch import Sketch
from meshcorr.mesh.topology import unit

MOST_LIMBS = 9
# A pair of limbs is major if it has this share of the greatest weight that a pair can have.
MAJOR = 0.78
SHORTEST_LIMB, LONG_LIMB = 0.05, 0.35

_ICOSAHEDRAL = Rotation.create_group("I")
ROTATIONS = np.concatenate([(_ICOSAHEDRAL * Rotation.from_rotvec([0, 0, t])).as_matrix() for t in (0, 0.6)])
"""120 rotations, spread evenly."""


class Limbs(NamedTuple):
    tips: np.ndarray  # (l,) samples
    attitude: np.ndarray  # (l, 2, 3) the direction from the centroid to the tip, and the way the limb points
    weight: np.ndarray  # (l,) the fourth root of its length
    girth: np.ndarray  # (l,) log scale
    spans: np.ndarray  # (l, l) between tips, over the shape's mean distance
    profiles: np.ndarray  # (s, l) see `distance_profiles`


def distance_profiles(shape: Sketch, sources: np.ndarray) -> np.ndarray:
    """Distance (s, l) from each source sample, blended with the share of the area that is nearer still.

    The share hardly changes when a neck or a tail is longer.
    """
    distances = shape.distances[sources]
    order = np.argsort(distances, axis=1)
    nearer = np.empty_like(distances)
    np.put_along_axis(nearer, order, np.cumsum(shape.area[order], axis=1), axis=1)
    return (np.sqrt(nearer) / 2 + distances / (distances @ shape.area)[:, None] / 3).T


def find_limbs(shape: Sketch) -> Limbs:
    """Tips are peaks of mean distance, in order of how far they lie off the paths between the others."""
    distances = shape.distances
    eccentricity = distances @ shape.area
    is_peak = eccentricity >= np.where(distances < 0.1, eccentricity, 0).max(axis=1)
    tips, lengths = [int(eccentricity.argmax())], [LONG_LIMB]
    while (
        len(tips) < MOST_LIMBS and (branch := _branch_length(distances, tips) * is_peak).max() > SHORTEST_LIMB
    ):
        tips.append(int(branch.argmax()))
        lengths.append(branch.max())
    if len(tips) > 3:  # the first two had no paths to be measured against
        lengths[:2] = [_branch_length(distances, [tips[1 - k], *tips[2:6]])[tips[k]] for k in (0, 1)]
    collar = np.exp(-np.square(np.minimum(distances[tips] / 0.06 - 2, 8))) * shape.area
    pointing = unit(shape.positions[tips] - collar @ shape.positions / collar.sum(axis=1, keepdims=True))
    return Limbs(
        np.array(tips),
        np.stack([unit(shape.positions[tips]), 0.8 * pointing], axis=1),
        np.clip(lengths, SHORTEST_LIMB, LONG_LIMB) ** 0.25,
        shape.traits[tips, 0] - np.median(shape.traits[tips, 0]),
        distances[np.ix_(tips, tips)] / distances.mean(),
        distance_profiles(shape, np.array(tips)),
    )


def unlikeness(a: Limbs, b: Limbs) -> np.ndarray:
    """What it costs (l, m) to pair two limbs, wherever they are."""
    return 0.1 * np.square(a.girth[:, None] - b.girth)


def posed_assignments(a: Limbs, b: Limbs, penalty: np.ndarray, count: int) -> np.ndarray:
    """The best assignments (c, l) of limbs that point the same way under some rotation."""
    gain = np.outer(a.weight, b.weight)
    products = np.einsum("ikx,jky->ijxy", a.attitude, b.attitude)
    norms = np.square(a.attitude).sum(axis=(1, 2))[:, None] + np.square(b.attitude).sum(axis=(1, 2))
    rotations, rows = ROTATIONS, np.arange(len(ROTATIONS))
    for _ in range(3):
        free = gain * np.exp(2 * np.tensordot(rotations, products, ((1, 2), (2, 3))) - norms - penalty)
        taken = np.zeros_like(free)
        for _ in range(min(gain.shape)):
            i, j = np.divmod(free.reshape(len(rows), -1).argmax(axis=1), gain.shape[1])
            taken[rows, i, j] += free[rows, i, j]
            free[rows, i], free[rows, :, j] = 0, 0
        rotations = nearest_rotation(np.tensordot(taken, products))
    taken *= taken > 0.55 * gain
    assignments = np.where(taken.any(axis=2), taken.argmax(axis=2), -1)
    ranked = assignments[np.argsort(-taken.sum(axis=(1, 2)), kind="stable")]
    return ranked[np.sort(np.unique(ranked, axis=0, return_index=True)[1])][:count]


def implied_assignment(gaps: np.ndarray) -> np.ndarray:
    """The assignment that a map makes, given the distances (l, m) that it leaves between tips, both ways."""
    rows, columns = min_weight_full_bipartite_matching(csr_array(np.minimum(gaps, 0.3, dtype=float) + 1))
    assignment = np.full(len(gaps), -1)
    assignment[rows] = np.where(gaps[rows, columns] < 0.3, columns, -1)
    return assignment


def nearby_assignments(a: Limbs, b: Limbs, penalty: np.ndarray, assignment: np.ndarray) -> np.ndarray:
    """Assignments (c, l) up to two changes away, most plausible first.

    Those that differ from a better one only in small limbs, such as ears, are put back.
    """
    nearby = assignment[None]
    for _ in range(2):
        nearby = _one_change(nearby[:6], len(b.tips))
        nearby = nearby[np.argsort(_cost(a, b, penalty, nearby), kind="stable")]
    nearby = nearby[(nearby >= 0).sum(axis=1) >= 3]
    gain = a.weight * b.weight[nearby] * (nearby >= 0)
    major = np.where(gain >= MAJOR * a.weight.max() * b.weight.max(), nearby, -1)
    is_first = np.zeros(len(nearby), bool)
    is_first[np.unique(_keys(major, len(b.tips)), return_index=True)[1]] = True
    return nearby[np.argsort(np.arange(len(nearby)) * np.where(is_first, 1, 20), kind="stable")]


def _keys(assignments: np.ndarray, choices: int) -> np.ndarray:
    return (assignments + 1) @ (choices + 1) ** np.arange(assignments.shape[1])


def _branch_length(distances: np.ndarray, tips: list[int]) -> np.ndarray:
    """How far each sample lies off the tree of shortest paths between the tips."""
    detours = distances[tips][:, None] + distances[tips] - distances[np.ix_(tips, tips)][..., None]
    return detours.min(axis=(0, 1)) / 2


def _one_change(assignments: np.ndarray, choices: int) -> np.ndarray:
    """Every way to give one limb another partner, whose present limb is dropped or takes the old one."""
    limb, partner = np.indices((assignments.shape[1], choices + 1)).reshape(2, -1) - [[0], [1]]
    copies = assignments[:, None].repeat(len(limb), axis=1)
    clash = (copies == partner[:, None]) & (copies >= 0)
    changed = np.stack([np.where(clash, -1, copies), np.where(clash, assignments[:, limb, None], copies)])
    changed[..., np.arange(len(limb)), limb] = partner
    changed = changed.reshape(-1, assignments.shape[1])
    return changed[np.unique(_keys(changed, choices), return_index=True)[1]]


def _cost(a: Limbs, b: Limbs, penalty: np.ndarray, assignments: np.ndarray) -> np.ndarray:
    """Each paired limb earns its weight, less for a change of attitude and of its distances to the rest."""
    gain, attitude = a.weight * b.weight[assignments] * (assignments >= 0), b.attitude[assignments]
    rotations = nearest_rotation(
        a.attitude.reshape(-1, 3).T @ (gain[..., None, None] * attitude).reshape(len(gain), -1, 3)
    )
    turned = np.square(a.attitude @ rotations[:, None] - attitude).sum(axis=(2, 3))
    spans = b.spans[assignments[:, :, None], assignments[:, None]]
    strain = (np.abs(a.spans - spans) / (a.spans + spans + 1e-6) * gain[:, None]).sum(axis=2)
    strain /= gain.sum(axis=1, keepdims=True) + 1e-9
    loss = np.minimum(turned, 3) / 4 + 3 * strain + penalty[np.arange(len(a.tips)), assignments]
    return (gain * (loss - 1)).sum(axis=1)
