"""The limbs of a shape, and plausible ways to assign them to another's.

An assignment (l,) gives each limb of a one of b, or -1: an ear or a tail may have no counterpart.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.matching.auto.prepare.sketch import Sketch
from meshcorr.mesh.topology import unit

MOST_LIMBS = 9
SHORTEST_LIMB, LONG_LIMB = 0.05, 0.35

_ICOSAHEDRAL = Rotation.create_group("I")
ROTATIONS = np.concatenate([(_ICOSAHEDRAL * Rotation.from_rotvec([0, 0, t])).as_matrix() for t in (0, 0.6)])
"""120 rotations, spread evenly."""


class Limbs(NamedTuple):
    tips: np.ndarray  # (l,) samples
    attitude: np.ndarray  # (l, 2, 3) the direction from the centroid to the tip, and the way the limb points
    weight: np.ndarray  # (l,) the fourth root of its length
    girth: np.ndarray  # (l,) log scale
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
        distance_profiles(shape, np.array(tips)),
    )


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


def _branch_length(distances: np.ndarray, tips: list[int]) -> np.ndarray:
    """How far each sample lies off the tree of shortest paths between the tips."""
    detours = distances[tips][:, None] + distances[tips] - distances[np.ix_(tips, tips)][..., None]
    return detours.min(axis=(0, 1)) / 2
