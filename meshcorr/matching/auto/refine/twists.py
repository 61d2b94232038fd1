"""Heads, hands and feet that are turned about their limbs.

A twist hardly changes any distance along the surface, so a smooth map takes no notice of it. But the end of
a limb is nearly rigid, and its relief fits the other's at only one angle.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from meshcorr.geometry.batch_neighbours import nearest_in_batch
from meshcorr.geometry.neighbours import nearest_both_ways
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.geometry.surface import SurfacePoints
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.refine.elastic import Maps, OneWay
from meshcorr.matching.auto.search.registration import join
from meshcorr.matching.auto.settings import Settings
from meshcorr.mesh.topology import lengths, unit

_ANGLES = np.arange(12)[:, None] * np.pi / 6
_STEPS = 4, 8  # from every angle, and then from the best
_FEWEST_POINTS, _MOST_POINTS = 24, 128
# Columns of a vertex's features.
_PLACE, _NORMAL, _RELIEF = slice(0, 3), slice(3, 6), slice(6, 8)


def untwisted(pair: Pair, maps: Maps) -> Maps:
    """Maps between the fine meshes, with the end of each limb turned to where it plainly fits best."""
    a, b, settings = pair.a, pair.b, pair.settings
    forward, backward = (SurfacePoints(*(each.copy() for each in way.points)) for way in maps)
    on_a, on_b = _features(a, settings), _features(b, settings)
    images, returns = b.surface.sample(on_b, forward), a.surface.vertex_near(backward)
    for share in _limb_ends(a, settings):
        own, other = np.flatnonzero(share), np.flatnonzero(share[returns])
        is_whole = maps[0].shared[own].all() and maps[1].shared[other].all()
        is_pinned = share[pair.known.on_surfaces[:, 0]].any()
        rigid = [(each == 1).sum() for each in (share, share[returns])]
        if not is_whole or is_pinned or min(rigid) < _FEWEST_POINTS:
            continue
        # The normals of a cap add up to the direction in which it is open.
        axes = [
            unit((shape.fine.mass * (each == 1)) @ shape.surface.normals)
            for shape, each in ((a, share), (b, share[returns]))
        ]
        turned = _turned(on_a[own], images[own], share[own], on_b[other], axes, settings)
        if turned is not None:
            there, back = nearest_both_ways(turned, on_b[other, :6])
            forward.faces[own], forward.barycentric[own] = b.surface.at_vertices(other[there])
            backward.faces[other], backward.barycentric[other] = a.surface.at_vertices(own[back])
            images[own], returns[other] = on_b[other[there]], own[back]
    return OneWay(forward, maps[0].shared), OneWay(backward, maps[1].shared)


def _features(shape: Pyramid, settings: Settings) -> np.ndarray:
    normals, relief = settings.end_radian * shape.surface.normals, settings.end_relief * shape.fine.relief()
    return np.hstack([shape.surface.vertices, normals, relief])


def _limb_ends(shape: Pyramid, settings: Settings) -> np.ndarray:
    """For each long limb, (l, n): 1 on the fine vertices of its end, falling to 0 over a collar."""
    tips: list[int] = []
    reach = settings.limb_end + settings.collar
    for tip in shape.limbs.tips[shape.limbs.weight**4 > settings.end_limb]:
        if (shape.sketch.distances[tip, tips] > reach).all():  # an ear goes with its head
            tips.append(tip)
    distances = shape.coarsened.sample(shape.sketch.to_vertices[tips].T, shape.coarsened.feet).T
    return ((reach - distances) / settings.collar).clip(0, 1)


def _turned(
    own: np.ndarray,
    images: np.ndarray,
    share: np.ndarray,
    other: np.ndarray,
    axes: list[np.ndarray],
    settings: Settings,
) -> np.ndarray | None:
    """Places and normals (p, 6) for one end and its collar, if any are better than its `images` (p, 8)."""
    rigid = np.flatnonzero(share == 1)
    rigid = rigid[:: len(rigid) // _MOST_POINTS + 1]
    centre = np.append(images[rigid, _PLACE].mean(axis=0), np.zeros(5))
    own, images, other = own.copy(), images - centre, other - centre
    own[:, _PLACE] -= own[rigid, _PLACE].mean(axis=0)
    own[:, _PLACE] *= lengths(images[rigid, _PLACE]).mean() / lengths(own[rigid, _PLACE]).mean()
    present = best_rotation(own[rigid, _PLACE], images[rigid, _PLACE])
    upright = Rotation.align_vectors(axes[1], axes[0] @ present)[0]
    starts = present @ (Rotation.from_rotvec(_ANGLES * axes[1]) * upright).as_matrix().mT
    turn, shift, _ = _best_seat(own[rigid], other, starts, np.zeros((1, 1, 3)), _STEPS[0])
    # The trace of a rotation is 1 + 2 cos(angle).
    if np.vdot(turn, present) > 1 + 2 * np.cos(settings.least_twist):
        return None
    turn, shift, found = _best_seat(own[rigid], other, turn[None], shift[None], _STEPS[1])
    old, new = (lengths((each - own[rigid])[:, _RELIEF]).mean() for each in (images[rigid], found))
    if new >= settings.twist_gain * old:
        return None
    # The collar takes up the twist by degrees, so that the limb keeps its girth.
    share, twist = share[:, None], Rotation.from_matrix(turn.T @ present)
    turns, seated = Rotation.from_rotvec(share * twist.as_rotvec()), own[:, :6].reshape(-1, 2, 3) @ present
    blended = share * seated.reshape(-1, 6) + (1 - share) * images[:, :6]
    places = turns.apply(blended[:, _PLACE]) + centre[_PLACE] + share * shift
    return np.hstack([places, turns.apply(blended[:, _NORMAL])])


def _best_seat(
    own: np.ndarray, other: np.ndarray, turns: np.ndarray, shifts: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rotation, shift and matches (p, 8) that best lay centred features on others, from c motions."""
    for step in range(steps + 1):
        laid = join(own[:, _PLACE] @ turns + shifts, own[:, _NORMAL] @ turns, own[:, _RELIEF])
        found = other.take(nearest_in_batch(laid, other)[0], axis=0)
        if step < steps:
            products = own[:, :6].T @ found[..., :6]
            turns = nearest_rotation(products[:, _PLACE, _PLACE] + products[:, _NORMAL, _NORMAL])
            shifts = found[..., _PLACE].mean(axis=1, keepdims=True)
    best = lengths(laid - found).mean(axis=1).argmin()
    return turns[best], shifts[best], found[best]
