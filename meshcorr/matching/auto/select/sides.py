"""Left or right: whether a map should go onto a shape, or onto its mirror image.

The lower defect cannot decide that alone, since a body's mirrored pose can be the nearer pose. But such a
body is its own mirror image, pose aside, and a tooth or a hand is not.
"""

import itertools
from functools import cache

import numpy as np

from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.search.proposals import unbent_maps
from meshcorr.matching.auto.search.race import ranked
from meshcorr.matching.auto.search.registration import distinct, register
from meshcorr.matching.auto.select.finalists import Finalist, finalist
from meshcorr.matching.auto.settings import Settings

# Reversals of one or two axes of the unbent shape. Its mirror symmetry, if it has one, is among them.
_FLIPS = np.array(
    [signs for signs in itertools.product([1, -1], repeat=4) if 0 < signs.count(-1) < 3], np.float32
)
_MEASURE = "fine mismatch"
# More would have too many exchanges to list.
_MOST_LIMBS = 7


def asymmetry(shape: Pyramid, settings: Settings) -> float:
    """0 if the limbs are paired; otherwise the mismatch of fine relief with the reflection, up to 2."""
    if shape.asymmetry is None:
        is_paired = _has_paired_limbs(shape, settings)
        shape.asymmetry = 0.0 if is_paired else _mismatch_with_reflection(shape, settings)
    return shape.asymmetry


def may_be_mirrored(direct: Finalist) -> bool:
    """Whether the other side is worth a search, given the best map that keeps the side."""
    pair, settings = direct.pair, direct.pair.settings
    shapes = pair.b, pair.a
    if direct.terms[_MEASURE] < settings.symmetric or any(
        _has_paired_limbs(each, settings) for each in shapes
    ):
        return False
    return all(asymmetry(shape, settings) > settings.symmetric for shape in shapes)


def mirror_lead(direct: Finalist, mirrored: Finalist) -> float:
    """By how much the mirrored map beats the direct one, beyond what it must; negative if it does not."""
    pair, settings = direct.pair, direct.pair.settings
    # Two halves of a symmetric body have no symmetry of their own, and cover each other best when mirrored.
    # Nor can a piece tell the sides of a whole apart, unless that is plainly lopsided.
    is_unclear = pair.b.is_open or asymmetry(pair.b, settings) < 2 * settings.symmetric
    if is_unclear and mirrored.terms["lacking"] > settings.mirrored_lacking:
        return -np.inf
    # A body in the nearer pose strains less, but its relief fits about as well on either side.
    is_limbed = len(_long_limbs(pair.a, settings)) or len(_long_limbs(pair.b, settings))
    if is_limbed and mirrored.terms[_MEASURE] > settings.limbed_gain * direct.terms[_MEASURE]:
        return -np.inf
    # Two sound maps that differ by an exchange of legs are a symmetry. A hand's two keep each finger.
    tips = pair.a.limbs.tips[_long_limbs(pair.a, settings)]
    gaps = pair.b.sketch.distances[direct.relaxed.forward[0, tips], mirrored.relaxed.forward[0, tips]]
    if (gaps > settings.long_limb).sum() >= 4 and direct.terms[_MEASURE] < settings.chiral:
        return -np.inf
    least = min(asymmetry(shape, settings) for shape in (pair.a, pair.b))
    # The side shows as far as a shape differs more from its own reflection than from its mirrored partner.
    unclear = max(1 - least / np.clip(mirrored.terms[_MEASURE], 1e-6, settings.chiral), 0)
    return direct.total - mirrored.total - settings.mirror_handicap * unclear


def _long_limbs(shape: Pyramid, settings: Settings) -> np.ndarray:
    """The numbers of a shape's long limbs; none unless it has four, not counting the corners of its rim."""
    long = np.flatnonzero(shape.limbs.weight**4 > settings.long_limb)[:_MOST_LIMBS]
    return long if (~shape.sketch.on_rim[shape.limbs.tips[long]]).sum() >= 4 else long[:0]


def _has_paired_limbs(shape: Pyramid, settings: Settings) -> bool:
    """Whether one pair of long limbs, or several, can be exchanged and leave the spans between tips the same.

    Those do not change with pose, as relief does. No two fingers of a hand are as alike.
    """
    if not len(long := _long_limbs(shape, settings)):
        return False
    spans, exchanges = shape.limbs.spans[np.ix_(long, long)], _exchanges(len(long))
    changes = np.abs(spans[exchanges[:, :, None], exchanges[:, None]] - spans).max(axis=(1, 2))
    is_several = (exchanges != np.arange(len(long))).sum(axis=1) > 2
    return bool((changes < np.where(is_several, *settings.paired_limbs[::-1])).any())


@cache
def _exchanges(count: int) -> np.ndarray:
    """The permutations (c, count) that are their own inverse, but for the identity."""
    orders = np.array(list(itertools.permutations(range(count)))[1:])
    return orders[(np.take_along_axis(orders, orders, axis=1) == np.arange(count)).all(axis=1)]


def _mismatch_with_reflection(shape: Pyramid, settings: Settings) -> float:
    own, image = shape.sketch, shape.mirror_image
    pair = Pair.of(shape, shape, settings, scale=1.0).reflected()
    starts = unbent_maps(own, image.sketch, shape.unbent * _FLIPS[:, None], shape.unbent)
    starts = starts.take(np.argsort(ranked(pair, starts).defects)[:5])
    maps, defects = ranked(pair, register(own, image.sketch, starts, (12, 20, 30, 40), settings))
    least, tips = np.inf, shape.limbs.tips[_long_limbs(shape, settings)]
    for row in distinct(own, image.sketch, maps, defects, 3, settings.other_map):
        if least > settings.symmetric:
            found = finalist(pair, maps.take([row]), patches=False)
            # A body's reflection exchanges its legs, whose poses spoil the match.
            moved = own.distances[tips, found.relaxed.forward[0, tips]] > settings.long_limb
            is_body = moved.sum() >= 4 and (shape.limbs.weight**4 > settings.leg).sum() >= 4
            least = min(least, found.terms[_MEASURE] * (settings.posed_mismatch if is_body else 1))
    return least
