"""From the winner on the coarse meshes to a smooth map between the surfaces."""

from dataclasses import replace

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.refine.correction import corrected
from meshcorr.matching.auto.refine.elastic import Maps, OneWay, relax, shell_scale, sizes
from meshcorr.matching.lifting import to_finer

# A few gentle steps smooth out the folds that sharp cues leave.
FINISH = 0, 0, 2, 2


def refine(pair: Pair, maps: Maps) -> Maps:
    """Maps between the coarse meshes, carried to the surfaces and relaxed there."""
    return polish(pair, on_surfaces(pair, maps), has_detail(pair))


def has_detail(pair: Pair) -> bool:
    """Whether both of the user's meshes hold much that their working copies do not."""
    return all(
        each.curvature and each.curvature.density > pair.settings.least_detail for each in (pair.a, pair.b)
    )


def on_surfaces(pair: Pair, maps: Maps) -> Maps:
    """Maps between the coarse meshes, as maps between the fine ones."""
    forward, backward = in_threads(_on_surfaces, [(pair.a, pair.b, maps[0]), (pair.b, pair.a, maps[1])])
    return forward, backward


def polish(pair: Pair, maps: Maps, slide: bool = False) -> Maps:
    """Maps between the surfaces, with small features brought together, corrected, and then smoothed."""
    pair, maps = pressed(pair, maps, slide)
    maps = corrected(pair, maps) if "correcting" in pair.settings.moves else maps
    return relax(pair, maps, FINISH, fine=True, detail=pair.settings.finish_detail)


def pressed(pair: Pair, maps: Maps, slide: bool) -> tuple[Pair, Maps]:
    """The maps relaxed on the fine shells, and the problem, which ignores the grains if they are unlike."""
    a, b, settings, (points, shared, _) = pair.a, pair.b, pair.settings, maps[0]
    size_a, size_b = sizes(shell_scale(pair, a.fine, b.fine, maps))
    own, other = in_threads(Pyramid.grain, [(a, size_a), (b, size_b)])
    own, other = own[shared], b.surface.sample(other, points)[shared]
    if np.vdot(own, other) <= settings.like_grain * np.linalg.norm(own) * np.linalg.norm(other):
        pair, slide = pair._replace(settings=replace(settings, grain_weight=0)), False
    return pair, relax(pair, maps, settings.slide if slide else settings.polish, fine=True)


def _on_surfaces(a: Pyramid, b: Pyramid, coarse: OneWay) -> OneWay:
    return OneWay(to_finer(a.coarsened, b.coarsened, coarse.points), coarse.shared[a.coarse_vertex])
