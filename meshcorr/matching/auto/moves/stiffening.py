"""Skin that has slid round a nearly rigid shape, such as a head or a bone, does not slide back by itself."""

from meshcorr.geometry.neighbours import nearest_both_ways
from meshcorr.geometry.procrustes import best_similarity, transformed
from meshcorr.geometry.seating import seated
from meshcorr.matching.auto.hypothesis import Hypothesis, hypothesis, ranked
from meshcorr.matching.auto.proposals.sample_maps import unpinned
from meshcorr.matching.auto.refine.elastic import relax
from meshcorr.mesh.topology import lengths

# Past this change of pose, or this mean gap, a rigid fit is too far off to be worth the time.
NEARLY_RIGID, RIGID_GAP = 0.4, 0.04


def stiffened(best: Hypothesis) -> Hypothesis:
    """The map once it has slid as a stiff shell, or from there as a rigid body, whichever has less energy."""
    pair, view, is_moved = best.pair, best.views[0], best.terms["moved"] > 0
    x, b = pair.a.coarsened.vertices, pair.b.coarsened
    gaps = lengths(transformed(best_similarity(x, view.images, view.weights), x) - view.images)
    if best.terms["change of pose"] > NEARLY_RIGID or view.weights @ gaps > RIGID_GAP * view.other_size:
        return best
    stiff = hypothesis(pair, relax(pair, best.maps, pair.settings.settle), is_moved)
    view = stiff.views[0]
    start = best_similarity(x, view.images, view.weights)
    motion = seated(start, x, view.weights, b, b.vertex_near(view.there.points))
    laid = transformed(motion, x[pair.a.sketch.samples])
    forward, backward = nearest_both_ways(laid, b.vertices[pair.b.sketch.samples])
    return ranked([stiff, hypothesis(pair, unpinned(forward[None], backward[None]), is_moved)])[0]
