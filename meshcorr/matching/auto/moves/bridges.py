"""Cut the bridges of a fused scan, so that it is matched as a shape with holes.

No valley says by itself whether it is a seam or a fold of the skin. So the scan is cut along all of them, to
several depths, only to find rough maps. The clean shape is draped from each, and the scan is then cut just
where the drape puts distant skin side by side.
"""

from itertools import chain

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.changes import Cut
from meshcorr.matching.auto.energy.shell_terms import Relaxed
from meshcorr.matching.auto.hypothesis import Hypothesis, hypotheses, hypothesis, ranked
from meshcorr.matching.auto.moves.draping import drape, misfit, over_scan, under_drape
from meshcorr.matching.auto.moves.proposing import expected, proposed
from meshcorr.matching.auto.moves.valleys import in_valleys, left_after, valley_depth
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.refine.elastic import OneWay
from meshcorr.matching.lifting import torn_faces
from meshcorr.mesh.topology import lengths


def unfused(best: Hypothesis, score: float) -> list[Hypothesis]:
    """Maps of whichever shape the given one tears along valleys, if either, with the tears cut open."""
    settings, views = best.pair.settings, best.views
    seams = [_seam(shape, view) for shape, view in zip(best.pair[:2], views, strict=True)]
    if max(seams) < settings.least_seam * (1 + 3 * score) / 4:
        return []
    way = best.pair.swapped() if seams[1] > seams[0] else best.pair
    depth = valley_depth(way.a.fine)

    def draped(rough: Hypothesis) -> tuple[float, np.ndarray]:
        moved = drape(way.b.coarse, way.a.coarse, rough.maps[1].moved, settings)
        return misfit(way.b.coarse, way.a.coarse, moved, settings), moved

    def from_depth(least: float) -> list[tuple[float, np.ndarray]]:
        if (cut := _cut(way, in_valleys(way.a.surface, depth, least, settings), depth)) is None:
            return []
        pair = way.cut(cut).informed()
        pool = [hypothesis(pair, expected(pair))]
        return [draped(each) for each in ranked(pool + hypotheses(pair, proposed(pool)))[:3]]

    drapes = list(chain(*in_threads(from_depth, [(settings.valley_depth * 0.75**k,) for k in range(3)])))
    if not (first := drapes and _opened(way, min(drapes, key=lambda each: each[0])[1], depth)):
        return []
    # Once the bridges are cut, the shells slide to where a second drape finds them more exactly.
    return [first, *filter(None, [_opened(way, draped(first)[1], depth)])]


def _opened(way: Pair, moved: np.ndarray, depth: np.ndarray) -> Hypothesis | None:
    """The map that a drape makes, of the scan without the faces that it tears."""
    scan, clean, settings = way.a, way.b, way.settings
    images = under_drape(clean, scan, moved, settings)
    if (cut := _cut(way, torn_faces(scan.surface, clean.surface.vertices[images], 1.0), depth)) is None:
        return None
    forward = clean.coarse_vertex[images[cut.members[cut.rest.coarsened.fine_vertex]]]
    backward, is_seen = over_scan(clean.coarse, cut.rest.coarse, moved, settings)
    there = OneWay(clean.coarsened.at_vertices(forward), np.ones(len(forward), bool))
    maps = there, OneWay(cut.rest.coarsened.at_vertices(backward), is_seen)
    return hypothesis(way.cut(cut).informed(), maps, is_moved=True)


def _seam(scan: Pyramid, view: Relaxed) -> float:
    """The length by which a map pulls edges apart, beyond its local scale, times their depth of valley."""
    deepest, edges = np.zeros(len(view.images)), scan.coarse.springs.edges
    np.maximum.at(deepest, scan.coarse_vertex, valley_depth(scan.fine))
    before, after = (lengths(x[edges[:, 0]] - x[edges[:, 1]]) for x in (scan.coarsened.vertices, view.images))
    excess = after / np.exp(view.log_scale[edges].mean(axis=1)) - 1.5 * before - 0.02
    return float(excess.clip(0) @ (deepest * view.there.shared)[edges].max(axis=1))


def _cut(pair: Pair, is_cut: np.ndarray, depth: np.ndarray) -> Cut | None:
    """None if nothing is cut, or most of the shape, as where noise makes valleys everywhere."""
    rows = left_after(pair.a.surface, is_cut, depth, pair.settings)
    return Cut.of(pair.a, rows, is_skin=True) if is_cut.any() and 2 * len(rows) >= len(is_cut) else None
