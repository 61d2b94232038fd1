"""Left or right: whether a map should go onto a shape, or onto its mirror image.

The lower defect cannot decide that alone, since a body's mirrored pose can be the nearer pose. But such a body
is its own mirror image, pose aside, and a tooth or a hand is not.
"""

import itertools

import numpy as np

from meshcorr.matching.auto.guidance import NO_LANDMARKS, guidance
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Prepared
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


def asymmetry(shape: Prepared, settings: Settings) -> float:
    """The mismatch of fine relief under the best map onto the shape's own reflection: 0 to about 2."""
    if shape.asymmetry is None:
        image = shape.mirror_image
        pair = Pair(shape, image, guidance(shape, image, NO_LANDMARKS), settings, 1.0, True)
        starts = unbent_maps(shape.sketch, image.sketch, shape.unbent * _FLIPS[:, None], shape.unbent)
        starts = starts.take(np.argsort(ranked(pair, starts).defects)[:5])
        maps, defects = ranked(pair, register(shape.sketch, image.sketch, starts, (12, 20, 30, 40), settings))
        least = np.inf
        for row in distinct(shape.sketch, image.sketch, maps, defects, 3, settings.other_map):
            if least > settings.symmetric:
                least = min(least, finalist(pair, maps.take([row]), patches=False).terms[_MEASURE])
        shape.asymmetry = least
    return shape.asymmetry


def may_be_mirrored(direct: Finalist) -> bool:
    """Whether the other side is worth a search, given the best map that keeps the side."""
    pair, settings = direct.pair, direct.pair.settings
    if direct.terms[_MEASURE] < settings.symmetric:
        return False
    return all(asymmetry(shape, settings) > settings.symmetric for shape in (pair.b, pair.a))


def mirror_lead(direct: Finalist, mirrored: Finalist) -> float:
    """By how much the mirrored map beats the direct one, beyond what it must; negative if it does not."""
    pair, settings = direct.pair, direct.pair.settings
    # Two halves of a symmetric body have no symmetry of their own, and cover each other best when mirrored.
    if pair.b.is_open and mirrored.terms["lacking"] > settings.mirrored_lacking:
        return -np.inf
    least = min(asymmetry(shape, settings) for shape in (pair.a, pair.b))
    return (
        direct.total
        - mirrored.total
        - settings.mirror_handicap * max(1 - least / mirrored.terms[_MEASURE], 0)
    )
