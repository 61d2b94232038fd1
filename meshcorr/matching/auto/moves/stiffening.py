"""Skin that has slid round a nearly rigid shape, such as a head or a bone, does not slide back by itself."""

from meshcorr.geometry.neighbours import nearest_both_ways
from meshcorr.geometry.procrustes import best_similarity, transformed
from meshcorr.geometry.seating import seated
from meshcorr.matching.auto.hypothesis import Hypothesis, hypothesis, ranked
from meshcorr.matching.auto.proposals.sample_maps import unpinned
from meshcorr.matching.auto.refine.elastic import relax

# Past this change of pose a rigid fit is too far off to be worth the time.
NEARLY_RIGID = 0.4


def stiffened(best: Hypothesis) -> Hypothesis:
    """The map once it has slid as a stiff shell, or from there as a rigid body, whichever has less energy."""
    if best.terms["change of pose"] > NEARLY_RIGID:
        return best
    pair, is_moved = best.pair, best.terms["moved"] > 0
    stiff = hypothesis(pair, relax(pair, best.maps, pair.settings.settle), is_moved)
    a, b, view = pair.a.coarsened, pair.b.coarsened, stiff.views[0]
    start = best_similarity(a.vertices, view.images, view.weights)
    motion = seated(start, a.vertices, view.weights, b, b.vertex_near(view.there.points))
    laid = transformed(motion, a.vertices[pair.a.sketch.samples])
    forward, backward = nearest_both_ways(laid, b.vertices[pair.b.sketch.samples])
    return ranked([stiff, hypothesis(pair, unpinned(forward[None], backward[None]), is_moved)])[0]
