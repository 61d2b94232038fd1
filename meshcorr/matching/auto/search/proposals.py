"""Starting maps between two sketches. Most are wrong; one has to be roughly right."""

import itertools

import numpy as np
import scipy.linalg

from meshcorr.geometry.neighbours import nearest, nearest_in_batch
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.matching.auto.prepare.limbs import ROTATIONS, Limbs
from meshcorr.matching.auto.prepare.sketch import Sketch
from meshcorr.matching.auto.search.registration import NORMAL_WEIGHT, Candidates, join, register, unpinned

_AXIS_MAPS = np.array(
    [
        np.eye(3)[list(order)] * signs
        for order in itertools.permutations(range(3))
        for signs in itertools.product([1, -1], repeat=3)
    ],
    np.float32,
)
_AXIS_TURNS = _AXIS_MAPS[np.linalg.det(_AXIS_MAPS) > 0]
_UNBENT_TURNS = np.array(
    [scipy.linalg.block_diag(m, sign) for m in _AXIS_MAPS if m[0, 0] for sign in (1, -1)]
)
PART_SCALES = np.array([1.0, 0.8, 0.62], np.float32)
PART_STARTS = 48
# An anchor on the part is tried on this many samples of the whole.
PARTNERS = 96


def rigid_starts(a: Sketch, b: Sketch) -> Candidates:
    """The closest four of the 24 rotations that take principal axes to principal axes."""
    x = join(a.positions @ _AXIS_TURNS, NORMAL_WEIGHT * a.normals @ _AXIS_TURNS)
    y = join(b.positions, NORMAL_WEIGHT * b.normals)
    maps = unpinned(*nearest_in_batch(x, y))
    closest = np.argsort(np.linalg.norm(x - y[maps.forward], axis=2).mean(axis=1))[:4]
    return register(a, b, maps.take(closest), (1, 1, 2, 4))


def part_starts(a: Sketch, b: Sketch, limbs: Limbs) -> Candidates:
    """The best placements of a as a part of b, over rotations, scales and pairs of points laid together."""
    middle = np.argsort(np.square(a.positions).sum(axis=1) + a.on_rim)[:1]
    anchors = np.concatenate([limbs.tips[~a.on_rim[limbs.tips]][:2], middle])
    turns = np.concatenate([_AXIS_TURNS, ROTATIONS], dtype=np.float32)
    facing = a.normals[anchors] @ turns @ b.normals[:PARTNERS].T
    turn, anchor, partner = np.nonzero(facing > 0.8)
    # Centroid on centroid comes first, for a part that lacks little.
    turn = np.concatenate([np.arange(len(turns)), turn])
    start = np.concatenate([np.zeros((len(turns), 3), np.float32), a.positions[anchors[anchor]]])
    end = np.concatenate([np.zeros((len(turns), 3), np.float32), b.positions[partner]])
    scale = np.repeat(PART_SCALES, len(turn))[:, None, None]
    turns, start, end = (np.concatenate([x] * len(PART_SCALES)) for x in (turns[turn], start, end))

    target = join(b.positions, NORMAL_WEIGHT * b.normals)
    kept = np.arange(len(scale))
    for samples, count in ((slice(-16, None), 600), (slice(-96, None), PART_STARTS)):
        moved = scale[kept] * (a.positions[samples] - start[kept, None]) @ turns[kept] + end[kept, None]
        placed = join(moved, NORMAL_WEIGHT * a.normals[samples] @ turns[kept])
        offset = placed - target[nearest(placed.reshape(-1, 6), target)].reshape(placed.shape)
        offset[..., :3] /= scale[kept]  # or the smallest would always fit best
        kept = kept[np.argsort(np.linalg.norm(offset, axis=2).mean(axis=1))[:count]]
    moved = scale[kept] * (a.positions - start[kept, None]) @ turns[kept] + end[kept, None]
    maps = unpinned(*nearest_in_batch(join(moved, NORMAL_WEIGHT * a.normals @ turns[kept]), target))
    return register(a, b, maps, (1, 2, 4, 6), in_turns=False)


def unbent(shape: Sketch) -> np.ndarray:
    """Classical scaling (s, 4) of the geodesic distances: the shape with its pose taken out."""
    gram = -np.square(shape.distances / shape.distances.mean())
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    values, vectors = scipy.linalg.eigh(gram, subset_by_index=(len(gram) - 4, len(gram) - 1))
    return (vectors * np.sqrt(values.clip(0)))[:, ::-1]


def intrinsic_starts(a: Sketch, b: Sketch, unbent_a: np.ndarray, unbent_b: np.ndarray) -> Candidates:
    """The 32 ways to lay the unbent shapes on one another with their long axes together."""
    maps = nearest_in_batch(unbent_a @ _UNBENT_TURNS, unbent_b)
    on_a, on_b = a.distances / a.distances.mean() - 1, b.distances / b.distances.mean() - 1
    for _ in range(2):  # rematch by the distances to 32 well spread samples of each, and to their matches
        forward, backward = maps[0][:, :32], maps[1][:, :32]
        maps = nearest_in_batch(join(on_a[:, :32], on_a[backward].mT), join(on_b[forward].mT, on_b[:, :32]))
    return unpinned(*maps)


def limb_starts(a: Sketch, b: Sketch, limbs: tuple[Limbs, Limbs], assignments: np.ndarray) -> Candidates:
    """For each assignment, the map that keeps the distances to the paired tips, which stay pinned."""
    paired, partners = assignments >= 0, limbs[1].tips[assignments]
    turns = best_rotation(a.positions[limbs[0].tips], b.positions[partners], paired + 1e-6)
    x = join(limbs[0].profiles * paired[:, None], 0.2 * a.normals @ turns)
    y = join(limbs[1].profiles.T[assignments].mT * paired[:, None], 0.2 * b.normals)
    maps = unpinned(*nearest_in_batch(x, y))
    maps.pins[:, limbs[0].tips] = np.where(paired, partners, -1)
    return maps


def hinted_starts(a: Sketch, b: Sketch, hints: tuple[np.ndarray, np.ndarray]) -> Candidates:
    """Nearest descriptors, alone and together with the shape under each turn of the principal axes."""
    weights = np.array([0, *[0.7] * len(_AXIS_TURNS)], np.float32)[:, None, None]
    turns = np.concatenate([_AXIS_TURNS[:1], _AXIS_TURNS])
    x = join(hints[0], weights * a.positions @ turns, weights * NORMAL_WEIGHT * a.normals @ turns)
    y = join(hints[1], weights * b.positions, weights * NORMAL_WEIGHT * b.normals)
    return unpinned(*nearest_in_batch(x, y))
