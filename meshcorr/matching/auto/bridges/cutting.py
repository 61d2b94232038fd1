"""Cut the bridges of a fused scan, so that it is matched as a shape with holes.

No valley says by itself whether it is a seam or a fold of the skin. So the scan is cut along all of them, to
several depths, only to find rough maps. The clean shape is draped from each, and the scan is then cut just
where the best drape puts distant skin side by side.
"""

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.bridges.draping import drape, misfit, over_scan, under_drape
from meshcorr.matching.auto.bridges.valleys import in_valleys, left_after, valley_depth
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.prior.terms import informed
from meshcorr.matching.auto.refine.elastic import OneWay
from meshcorr.matching.auto.select.finalists import Finalist, finalist
from meshcorr.matching.auto.select.rounds import rounds
from meshcorr.matching.auto.select.terms import relaxed_views, tears
from meshcorr.matching.lifting import torn_faces
from meshcorr.mesh.topology import lengths


def unfuse(finalists: list[Finalist]) -> Finalist | None:
    """A better map than the first, if that tears one shape and cutting it accounts for this."""
    winner, settings = finalists[0], finalists[0].pair.settings
    side = _torn_side(winner)
    if side is None or not settings.valley_depths:
        return None
    way = winner.pair.swapped() if side else winner.pair
    scan, clean, depth = way.a, way.b, valley_depth(way.a.fine)
    if _depth_where_stretched(scan, clean, winner.maps[side], depth) < settings.stretched_depth:
        return None

    def draped(starts: list[np.ndarray]) -> list[tuple[float, np.ndarray]]:
        drapes = [drape(clean.coarse, scan.coarse, start, settings) for start in starts]
        return [(misfit(clean.coarse, scan.coarse, moved, settings), moved) for moved in drapes]

    def from_depth(least: float | None) -> list[tuple[float, np.ndarray]]:
        if least is None:
            return draped([each.maps[1 - side].moved for each in finalists[: settings.drapes]])
        if (pair := _cut(way, in_valleys(scan.surface, depth, least, settings), depth)) is None:
            return []
        return draped(
            [each.maps[1].moved for each in next(rounds(informed(pair))).finalists[: settings.drapes]]
        )

    batches = in_threads(from_depth, [(least,) for least in (*settings.valley_depths, None)])
    moved = min((each for batch in batches for each in batch), key=lambda each: each[0])[1]
    images = under_drape(clean, scan, moved, settings)
    is_torn = torn_faces(scan.surface, clean.surface.vertices[images], 1.0)
    if (cut := _cut(way, is_torn, depth)) is None:
        return None
    forward = clean.coarse_vertex[images[cut.cuts[-1].members[cut.a.coarsened.fine_vertex]]]
    backward, is_seen = over_scan(clean.coarse, cut.a.coarse, moved, settings)
    start = (
        OneWay(clean.coarsened.at_vertices(forward), np.ones(len(forward), bool)),
        OneWay(cut.a.coarsened.at_vertices(backward), is_seen),
    )
    chosen = finalist(informed(cut), start)
    chosen = chosen.swapped() if side else chosen
    return chosen if chosen.total < winner.total else None


def _torn_side(winner: Finalist) -> int | None:
    """The shape that a map tears apart, by more than a change of proportions explains."""
    pair, terms, settings = winner.pair, winner.terms, winner.pair.settings
    limit = settings.least_tears + settings.tears_of_scale * terms["spread of scale"]
    is_alike = terms["spread of scale"] < settings.fused_spread and terms["lacking"] < settings.fused_lacking
    # Features are known only on the samples of the uncut shapes.
    if terms["tears"] < limit or not is_alike or pair.known.descriptors[0].size:
        return None
    torn = [tears(view) for view in relaxed_views(pair, winner.maps)]
    return int(np.argmax(torn)) if max(torn) - 2 * min(torn) > limit else None


def _depth_where_stretched(scan: Pyramid, clean: Pyramid, there: OneWay, depth: np.ndarray) -> float:
    """The mean depth of valley at the edges that a map pulls apart. A neck that is merely longer has none."""
    deepest, edges = np.full(len(there.shared), -1.0), scan.coarse.springs.edges
    np.maximum.at(deepest, scan.coarse_vertex, depth)
    images = clean.coarsened.sample(clean.coarsened.vertices, there.points)
    before, after = (lengths(x[edges[:, 0]] - x[edges[:, 1]]) for x in (scan.coarsened.vertices, images))
    excess = np.maximum(after - 1.5 * before - 0.02, 1e-12)
    return float(np.average(deepest[edges].max(axis=1), weights=excess))


def _cut(pair: Pair, is_cut: np.ndarray, depth: np.ndarray) -> Pair | None:
    """None if nothing is cut, or most of the shape, as where noise makes valleys everywhere."""
    rows = left_after(pair.a.surface, is_cut, depth, pair.settings)
    return pair.cut(rows, is_skin=True) if is_cut.any() and 2 * len(rows) >= len(is_cut) else None
