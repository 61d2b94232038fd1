"""From the winner on the coarse meshes to a smooth map between the surfaces."""

from dataclasses import replace

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.grain import Curvature
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.refine.elastic import Maps, OneWay, relax, shell_scale, sizes
from meshcorr.matching.lifting import to_finer

# Two steps at the shortest reach smooth out the folds that sharp cues leave.
FINISH = 0, 0, 0, 2


def refine(pair: Pair, maps: Maps) -> Maps:
    """Maps between the coarse meshes, relaxed to the end and carried to the surfaces."""
    if pair.is_open or len(pair.known.on_surfaces):
        maps = relax(pair, maps, pair.settings.settle)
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
    """Maps between the surfaces, with small features brought together and then folds smoothed out."""
    settings = pair.settings
    if grain_likeness(pair, maps) < settings.like_grain:
        pair, slide = pair._replace(settings=replace(settings, grain_weight=0)), False
    maps = relax(pair, maps, settings.slide if slide else settings.polish, fine=True)
    return relax(pair, maps, FINISH, fine=True, detail=settings.finish_detail)


def grain_likeness(pair: Pair, maps: Maps) -> float:
    """The correlation of a's grain with b's, where a map between the surfaces lays them on each other."""
    a, b, (points, shared, _) = pair.a, pair.b, maps[0]
    if not (a.curvature and b.curvature):
        return 0.0
    size_a, size_b = sizes(shell_scale(pair, a.fine, b.fine, maps))
    own, other = in_threads(Curvature.grain, [(a.curvature, a.fine, size_a), (b.curvature, b.fine, size_b)])
    own, other = own[shared], b.surface.sample(other, points)[shared]
    return float(np.vdot(own, other) / (np.linalg.norm(own) * np.linalg.norm(other) + 1e-12))


def _on_surfaces(a: Pyramid, b: Pyramid, coarse: OneWay) -> OneWay:
    return OneWay(to_finer(a.coarsened, b.coarsened, coarse.points), coarse.shared[a.coarse_vertex])
