"""From the winner on the coarse meshes to a smooth map between the surfaces."""

from dataclasses import replace

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.refine.correction import corrected
from meshcorr.matching.auto.refine.elastic import Maps, OneWay, overlap_scale, relax, shell_scale, sizes
from meshcorr.matching.auto.settings import REACHES
from meshcorr.matching.lifting import to_finer
from meshcorr.mesh.topology import lengths

# A few gentle steps smooth out the folds that sharp cues leave.
FINISH = 0, 0, 2, 2
# A part slides slowly along a smooth shaft, so it settles until its scale changes by less than this share.
SETTLED, MOST_SETTLINGS = 0.01, 6


def refine(pair: Pair, maps: Maps) -> Maps:
    """Maps between the coarse meshes, relaxed to the end and carried to the surfaces."""
    return polish(pair, on_surfaces(pair, settled(pair, maps)), has_detail(pair))


def settled(pair: Pair, maps: Maps) -> Maps:
    """Relaxed further if they have yet to slide to the scale of a part, or farther than polishing can go."""
    (on_a, on_b), coarse = pair.known.on_coarse_meshes.T, pair.b.coarsened
    gaps = lengths(coarse.sample(coarse.vertices, maps[0].points)[on_a] - coarse.vertices[on_b])
    for _ in range(MOST_SETTLINGS if pair.is_open or (gaps > REACHES[0]).any() else 0):
        before, maps = maps, relax(pair, maps, pair.settings.settle)
        old, new = (overlap_scale(pair, pair.a.coarse, pair.b.coarse, each) for each in (before, maps))
        if abs(new / old - 1) < SETTLED:
            break
    return maps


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
    own, other = in_threads(
        Pyramid.grain, list(zip((a, b), sizes(shell_scale(pair, a.fine, b.fine, maps)), strict=True))
    )
    own, other = own[shared], b.surface.sample(other, points)[shared]
    if np.vdot(own, other) <= settings.like_grain * np.linalg.norm(own) * np.linalg.norm(other):
        pair, slide = pair._replace(settings=replace(settings, grain_weight=0)), False
    return pair, relax(pair, maps, settings.slide if slide else settings.polish, fine=True)


def _on_surfaces(a: Pyramid, b: Pyramid, coarse: OneWay) -> OneWay:
    return OneWay(to_finer(a.coarsened, b.coarsened, coarse.points), coarse.shared[a.coarse_vertex])
