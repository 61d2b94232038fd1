"""A left shape may be matched to a right one."""

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prior.belief import sureness

# The share of its word on symmetry that counts, even where the prior doubts that two shapes are alike.
LEAST_SAY = 0.25


def sides(pair: Pair, mirror: bool | None) -> list[Pair]:
    """The informed problem of the side that is asked for; or of each, with what speaks against mirroring.

    A body's mirrored pose may merely be the nearer one, so a better fit is a reason to mirror only as far
    as the kind has a left and a right, or the prior is unsure of the kind.
    """
    in_threads(lambda shape: shape.invariants, [(pair.a,), (pair.b,)])
    both = [pair, pair.reflected()] if mirror is None else [pair.reflected() if mirror else pair]
    both = in_threads(Pair.informed, [(each,) for each in both])
    beliefs = [each.belief for each in both if each.belief]
    sure = sureness(max(each.trust for each in beliefs))
    if mirror is None:
        symmetric = max(sure, LEAST_SAY) * float(np.logaddexp(0, np.mean([x.symmetric for x in beliefs])))
        both[1] = both[1]._replace(charges={"mirrored": 1.0, "mirrored, though symmetric": symmetric})
    return [each._replace(doubt=1 - sure) for each in both]
