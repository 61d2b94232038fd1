"""Heads, hands and feet that are turned about their limbs.

A twist hardly changes any distance along the surface, so a smooth map takes no notice of it. But the end of
a limb is nearly rigid, and its relief fits the other's at only one angle.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from meshcorr._support.threads import in_threads
from meshcorr.geometry.neighbours import nearest_both_ways
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.geometry.surface import SurfacePoints
from meshcorr.matching.auto.hypothesis import Hypothesis, hypotheses
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.refine.elastic import Maps, OneWay
from meshcorr.matching.auto.settings import Settings
from meshcorr.mesh.topology import lengths, unit

_ANGLES = np.arange(12)[:, None] * np.pi / 6
_STEPS, _FEWEST_POINTS = 5, 8
# Columns of a vertex's features.
_PLACE, _NORMAL, _RELIEF = slice(0, 3), slice(3, 6), slice(6, 8)


def untwisted(best: Hypothesis) -> Hypothesis:
    """The map with its ends turned, the most promising first, for as long as that lowers the energy."""
    for end in _turned_ends(best):
        # Relaxing again lowers the energy by itself, so the map as it is gets the same.
        best, turned = hypotheses(best.pair, [best.maps, _spliced(best, *end)])
        if turned.energy >= best.energy:
            break
        best = turned
    return best


def _turned_ends(found: Hypothesis) -> list[tuple[np.ndarray, ...]]:
    """For each end that fits better at another angle: its vertices on a and on b, and their new matches."""
    (a, b), (there, back), settings = found.pair[:2], found.maps, found.pair.settings
    on_a, on_b = _features(a, settings), _features(b, settings)
    images, returns = b.coarsened.sample(on_b, there.points), a.coarsened.vertex_near(back.points)

    def turned_end(share: np.ndarray) -> tuple[float, tuple[np.ndarray, ...]]:
        own, other = np.flatnonzero(share), np.flatnonzero(share[returns])
        rigid = (share == 1) & there.shared, (share[returns] == 1) & back.shared
        if min(map(np.sum, rigid)) < _FEWEST_POINTS:
            return 0, ()
        # The normals of a cap add up to the direction in which it is open.
        axes = [unit((x.coarse.mass * on) @ x.coarsened.normals) for x, on in zip((a, b), rigid, strict=True)]
        gain, turned = _turned(on_a[own], images[own], share[own], on_b[other], axes, settings.like_end)
        return gain, (own, other, *nearest_both_ways(turned, on_b[other, :6])) if gain > 0 else ()

    ends = in_threads(turned_end, [(share,) for share in _limb_ends(a, settings.limb_end)])
    return [end for _, end in sorted(ends, key=lambda each: -each[0]) if end]


def _spliced(
    found: Hypothesis, own: np.ndarray, other: np.ndarray, there: np.ndarray, back: np.ndarray
) -> Maps:
    forward, backward = (SurfacePoints(*(each.copy() for each in way.points)) for way in found.maps)
    forward.faces[own], forward.barycentric[own] = found.pair.b.coarsened.at_vertices(other[there])
    backward.faces[other], backward.barycentric[other] = found.pair.a.coarsened.at_vertices(own[back])
    return OneWay(forward, found.maps[0].shared), OneWay(backward, found.maps[1].shared)


def _features(shape: Pyramid, settings: Settings) -> np.ndarray:
    normals, relief = settings.shell_radian * shape.coarsened.normals, shape.coarse.relief()
    return np.hstack([shape.coarsened.vertices, normals / 2, settings.relief_weight * relief])


def _limb_ends(shape: Pyramid, length: float) -> np.ndarray:
    """For each long limb, (l, n): 1 on the coarse vertices of its end, falling to 0 over a collar."""
    tips: list[int] = []
    collar = 0.4 * length
    for tip in shape.limbs.tips[shape.limbs.weight**4 > length - collar]:
        if (shape.sketch.distances[tip, tips] > length + collar).all():  # an ear goes with its head
            tips.append(tip)
    return (1 + (length - shape.sketch.to_vertices[tips]) / collar).clip(0, 1)


def _turned(
    own: np.ndarray,
    images: np.ndarray,
    share: np.ndarray,
    other: np.ndarray,
    axes: list[np.ndarray],
    least: float,
) -> tuple[float, np.ndarray]:
    """How much better an end fits at its best angle than at its `images` (p, 8), and where (p, 6)."""
    rigid = np.flatnonzero(share == 1)
    centre = np.append(images[rigid, _PLACE].mean(axis=0), np.zeros(5))
    own, images, other = own.copy(), images - centre, other - centre
    own[:, _PLACE] -= own[rigid, _PLACE].mean(axis=0)
    own[:, _PLACE] *= lengths(images[rigid, _PLACE]).mean() / lengths(own[rigid, _PLACE]).mean()
    present = best_rotation(own[rigid, _PLACE], images[rigid, _PLACE])
    upright = nearest_rotation(present + 1e6 * np.outer(*axes))  # the nearest that lays axis on axis
    turn, shift, found = _best_seat(
        own[rigid], other, upright @ Rotation.from_rotvec(_ANGLES * axes[1]).as_matrix().mT
    )
    old, new = (lengths((each - own[rigid])[:, _RELIEF]).sum() for each in (images[rigid], found))
    x, y = (each[:, 6] - each[:, 6].mean() for each in (own[rigid], found))
    # The shells take out less than one of the angles by themselves.
    is_small = np.vdot(turn, present) > 1 + 2 * np.cos(_ANGLES[1, 0])
    if old <= new or is_small or np.vdot(x, y) <= least * np.linalg.norm(x) * np.linalg.norm(y):
        return 0, own
    # The collar takes up the twist by degrees, so that the limb keeps its girth.
    share, twist = share[:, None], Rotation.from_matrix(turn.T @ present)
    turns, seated = Rotation.from_rotvec(share * twist.as_rotvec()), own[:, :6].reshape(-1, 2, 3) @ present
    blended = share * seated.reshape(-1, 6) + (1 - share) * images[:, :6]
    places = turns.apply(blended[:, _PLACE]) + centre[_PLACE] + share * shift
    return old - new, np.hstack([places, turns.apply(blended[:, _NORMAL])])


def _best_seat(own: np.ndarray, other: np.ndarray, turns: np.ndarray) -> tuple[np.ndarray, ...]:
    """The rotation, shift and matches (p, 8) that best lay centred features on others, from c rotations."""
    laid = np.tile(np.c_[own, np.ones(len(own))].astype(np.float32), (len(turns), 1, 1))
    targets = np.c_[other, -np.vecdot(other, other) / 2].T.astype(np.float32)  # nearer, a larger product
    arms, shifts = own[:, :6].reshape(-1, 3), np.zeros((1, 1, 3))
    for step in range(_STEPS + 1):
        laid[..., :6] = (arms @ turns).reshape(len(turns), -1, 6)
        laid[..., _PLACE] += shifts
        found = other.take((laid @ targets).argmax(axis=2), axis=0)
        if step < _STEPS:
            turns = nearest_rotation(arms.T @ found[..., :6].reshape(len(turns), -1, 3))
            shifts = np.full((1, len(own)), 1 / len(own)) @ found[..., _PLACE]
    best = lengths(laid[..., :8] - found).mean(axis=1).argmin()
    return turns[best], shifts[best], found[best]
