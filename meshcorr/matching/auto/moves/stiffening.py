"""Skin that has slid round a nearly rigid shape, such as a head or a bone, does not slide back by itself."""

from meshcorr.matching.auto.hypothesis import Hypothesis, hypothesis, ranked
from meshcorr.matching.auto.proposals.registration import RIGID_LEVELS, register

# Past this change of pose a rigid fit is too far off to be worth the time.
NEARLY_RIGID = 0.22


def stiffened(best: Hypothesis) -> Hypothesis:
    """The map, or the rigid fit nearest to it if that relaxes to less energy."""
    if best.terms["shell change of pose"] > NEARLY_RIGID:
        return best
    pair = best.pair
    start = register(pair.a.sketch, pair.b.sketch, best.samples, RIGID_LEVELS, pair.settings, in_turns=False)
    return ranked([best, hypothesis(pair, start, is_moved=best.terms["moved"] > 0)])[0]
