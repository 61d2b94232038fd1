"""Starting maps between two sketches. Most are wrong; one has to be roughly right."""

import itertools

import numpy as np
import scipy.linalg

from meshcorr.matching.registration import Maps, join, register, rematch
from meshcorr.matching.sketch import Sketch

_AXIS_MAPS = np.array(
    [
        np.eye(3)[list(order)] * signs
        for order in itertools.permutations(range(3))
        for signs in itertools.product([1, -1], repeat=3)
    ],
    np.float32,
)
_ROTATIONS = _AXIS_MAPS[np.linalg.det(_AXIS_MAPS) > 0]
TIPS, KEEP, RANK = 7, 64, 0.5


def rigid_starts(a: Sketch, b: Sketch) -> Maps:
    """The 24 rotations that take principal axes to principal axes."""
    x, y = (s.positions / s.positions.std(axis=0).clip(1e-3) ** 0.5 * 0.3 for s in (a, b))
    maps = rematch(join(x @ _ROTATIONS, 0.08 * a.normals @ _ROTATIONS), join(y, 0.08 * b.normals))
    return register(a, b, maps, [1, 1, 2, 3, 4, 6], spectral=0.3)


def unbent(shape: Sketch) -> np.ndarray:
    """Classical scaling (s, 4) of the geodesic distances: the shape with its pose taken out."""
    gram = -np.square(shape.distances / shape.distances.mean())
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    values, vectors = scipy.linalg.eigh(gram, subset_by_index=(len(gram) - 4, len(gram) - 1))
    return (vectors * np.sqrt(values.clip(0)))[:, ::-1]


def intrinsic_starts(a: Sketch, b: Sketch) -> Maps:
    """The 32 ways to lay the unbent shapes on one another with their long axes together."""
    turns = [scipy.linalg.block_diag(m, sign) for m in _AXIS_MAPS if m[0, 0] for sign in (1, -1)]
    return by_anchors(a, b, rematch(unbent(a) @ np.array(turns, np.float32), unbent(b)))


def by_anchors(a: Sketch, b: Sketch, maps: Maps, anchors: int = 32) -> Maps:
    """Rematch by the distances to well spread samples and to their present matches."""
    on_a, on_b = a.distances / a.distances.mean(), b.distances / b.distances.mean()
    for _ in range(2):
        forward, backward = (m[:, :anchors] for m in maps)
        maps = rematch(join(on_a[:, :anchors], on_a[backward].mT), join(on_b[forward].mT, on_b[:, :anchors]))
    return maps


def tips(shape: Sketch) -> tuple[np.ndarray, np.ndarray]:
    """The samples at the ends of limbs, longest limb first, and the limbs' lengths.

    A limb's length is how far its tip lies from the tree of shortest paths between the earlier tips.
    """
    d = shape.distances
    eccentricity = d @ shape.area
    is_peak = eccentricity >= np.where(d < 0.1, eccentricity, 0).max(axis=1)
    found, lengths = [int(eccentricity.argmax())], [float(eccentricity.max())]
    while len(found) < TIPS:
        branch = ((d[found][:, None] + d[found][None] - d[np.ix_(found, found)][..., None]) / 2).min(
            axis=(0, 1)
        )
        branch = np.where(is_peak, branch, 0)
        if branch.max() < 0.05:
            break
        found.append(int(branch.argmax()))
        lengths.append(float(branch.max()))
    return np.array(found), np.array(lengths)


def limb_profile(shape: Sketch, sources: np.ndarray) -> np.ndarray:
    """Distance from each source (t, s), blended with the share of the area that is nearer still.

    The share hardly changes when a neck or a tail is longer.
    """
    d = shape.distances[sources]
    order = np.argsort(d, axis=1)
    nearer = np.empty_like(d)
    np.put_along_axis(nearer, order, np.cumsum(shape.area[order], axis=1), axis=1)
    return RANK * np.sqrt(nearer) + (1 - RANK) * d / (d @ shape.area)[:, None] * 0.66


def limb_starts(a: Sketch, b: Sketch) -> tuple[Maps, np.ndarray]:
    """Maps that take limbs to limbs, for the assignments that best keep the distances between their tips."""
    (tips_a, length_a), (tips_b, length_b) = tips(a), tips(b)
    on_a, on_b = limb_profile(a, tips_a), limb_profile(b, tips_b)
    between_a, between_b = (
        a.distances[np.ix_(tips_a, tips_a)] / a.distances.mean(),
        b.distances[np.ix_(tips_b, tips_b)] / b.distances.mean(),
    )
    # Beam search over a's tips in turn; -1 leaves one unmatched.
    assigned, cost = np.zeros((1, 0), int), np.zeros(1)
    for tip in range(len(tips_a)):
        choice = np.tile(np.arange(-1, len(tips_b)), len(assigned))
        assigned, cost = assigned.repeat(len(tips_b) + 1, axis=0), cost.repeat(len(tips_b) + 1)
        x, y = between_a[tip, :tip], between_b[choice[:, None], assigned]
        strain = (np.abs(x - y) / (x + y + 1e-6) * (assigned >= 0)).sum(axis=1) / np.maximum(
            (assigned >= 0).sum(axis=1), 1
        )
        gain = np.sqrt(np.minimum(length_a[tip], 0.3) * np.minimum(length_b[choice], 0.3))
        cost = cost + np.where(choice >= 0, STRAIN * strain - gain, 0)
        free = np.flatnonzero((choice < 0) | (assigned != choice[:, None]).all(axis=1))
        best = free[np.argsort(cost[free], kind="stable")[:3000]]
        assigned, cost = np.column_stack([assigned, choice])[best], cost[best]
    assigned = assigned[:KEEP]
    used = (assigned >= 0)[:, None]
    pins = np.full((len(assigned), len(a.samples)), -1)
    pins[:, tips_a] = np.where(assigned >= 0, tips_b[assigned], -1)
    return rematch(on_a.T * used, on_b[assigned].mT * used), pins


STRAIN = 1.0
