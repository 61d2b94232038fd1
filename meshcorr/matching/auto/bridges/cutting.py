"""Cut the bridges of a fused scan, so that it is matched as a shape with holes.

No valley says by itself whether it is a seam or a fold of the skin. So the scan is cut along all of them, to
several depths, only to find rough maps. The clean shape is draped from each, and the scan is then cut just
where the best drape puts distant skin side by side.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra

from meshcorr._support.threads import in_threads
from meshcorr.geometry.sampling import path_graph
from meshcorr.geometry.surface import SurfacePoints, Triangulation
from meshcorr.matching.auto.bridges.draping import drape, misfit, over_scan, under_drape
from meshcorr.matching.auto.bridges.valleys import in_valleys, left_after, valley_depth
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.refine.elastic import OneWay, relax
from meshcorr.matching.auto.refine.starts import from_samples
from meshcorr.matching.auto.search.race import mend, propose, race
from meshcorr.matching.auto.select.finalists import Finalist, finalist
from meshcorr.matching.auto.select.terms import relaxed_views, tears
from meshcorr.matching.lifting import torn_faces
from meshcorr.matching.method import WorkingMap
from meshcorr.mesh.topology import compact, lengths


class Cut(NamedTuple):
    """A pair whose first shape has lost some faces."""

    pair: Pair
    rows: np.ndarray  # the faces of the uncut shape that are left
    members: np.ndarray  # and its vertices
    stand_in: np.ndarray  # for each of its vertices, the nearest of the cut shape


class Unfused(NamedTuple):
    """A map between the shapes once one of them has been cut."""

    chosen: Finalist
    cut: Cut
    side: int  # 0 if that is a, and 1 if it is b

    def restored(self, found: WorkingMap) -> WorkingMap:
        """The finished map, on the uncut shape."""
        found, (_, rows, _, stand_in) = found.reversed() if self.side else found, self.cut
        found = replace(
            found,
            forward=SurfacePoints(*(each[stand_in] for each in found.forward)),
            backward=found.backward._replace(faces=rows[found.backward.faces]),
            confidence=(found.confidence[0][stand_in], found.confidence[1]),
        )
        return found.reversed() if self.side else found


def unfuse(finalists: list[Finalist]) -> Unfused | None:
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
        if (cut := _cut(way, in_valleys(scan.surface, depth, least, settings), depth)) is None:
            return []
        pair = cut.pair
        leaders = mend(pair, race(pair, propose(pair), settings.survivors)).leaders(pair, settings.drapes)
        return draped([relax(pair, from_samples(pair, each), settings.trial)[1].moved for each in leaders])

    batches = in_threads(from_depth, [(least,) for least in (*settings.valley_depths, None)])
    moved = min((each for batch in batches for each in batch), key=lambda each: each[0])[1]
    images = under_drape(clean, scan, moved, settings)
    is_torn = torn_faces(scan.surface, clean.surface.vertices[images], 1.0)
    if (cut := _cut(way, is_torn, depth)) is None:
        return None
    forward = clean.coarse_vertex[images[cut.members[cut.pair.a.coarsened.fine_vertex]]]
    backward, is_seen = over_scan(clean.coarse, cut.pair.a.coarse, moved, settings)
    start = (
        OneWay(clean.coarsened.at_vertices(forward), np.ones(len(forward), bool)),
        OneWay(cut.pair.a.coarsened.at_vertices(backward), is_seen),
    )
    pair, start = (cut.pair.swapped(), start[::-1]) if side else (cut.pair, start)
    chosen = finalist(pair, start, patches=False)
    is_seam = depth[scan.surface.faces[is_torn]].max(axis=1).mean() > settings.seam_depth
    gain = settings.cut_gains[0 if is_seam else 1]
    return Unfused(chosen, cut, side) if _is_better(chosen, winner, gain) else None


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


def _is_better(chosen: Finalist, uncut: Finalist, gain: float) -> bool:
    """Cutting relieves any map of strain, so only the agreement of relief can tell."""
    new, old = (each.terms["fine mismatch"] + each.terms["broad mismatch"] for each in (chosen, uncut))
    missed = [each.pair.known.missed(*each.relaxed[:2])[0] for each in (chosen, uncut)]
    return bool(new < gain * old and missed[0] <= missed[1])


def _cut(pair: Pair, is_cut: np.ndarray, depth: np.ndarray) -> Cut | None:
    """None if nothing is cut, or most of the shape, as where noise makes valleys everywhere."""
    whole, curvature = pair.a.surface, pair.a.curvature
    rows = left_after(whole, is_cut, depth, pair.settings)
    if not is_cut.any() or 2 * len(rows) < len(is_cut):
        return None
    members, faces, number = compact(whole.faces[rows], len(depth))
    graph = path_graph(whole.vertices, whole.faces)
    stand_in = number[dijkstra(graph, indices=members, return_predecessors=True, min_only=True)[2]]
    curvature = curvature and curvature._replace(integrals=curvature.integrals[members])
    shape = Pyramid(Triangulation(whole.vertices[members], faces), curvature)
    on_a, on_b = pair.known.on_surfaces.T
    cut = Pair.of(shape, pair.b, pair.settings, landmarks=np.c_[stand_in[on_a], on_b], scale=pair.scale)
    return Cut(cut._replace(mirrored=pair.mirrored), rows, members, stand_in)
