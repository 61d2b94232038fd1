"""A left shape may be matched to a right one."""

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.pair import Pair


def sides(pair: Pair, mirror: bool | None) -> list[Pair]:
    """The informed problem of the side that is asked for; or of each, with what speaks against mirroring.

    A body's mirrored pose may merely be the nearer one, so a better fit is a reason to mirror only as far
    as the kind has a left and a right.
    """
    in_threads(lambda shape: shape.invariants, [(pair.a,), (pair.b,)])
    if mirror is not None:
        return [(pair.reflected() if mirror else pair).informed()]
    direct, mirrored = in_threads(Pair.informed, [(pair,), (pair.reflected(),)])
    assert direct.belief and mirrored.belief
    symmetric = float(np.logaddexp(0, (direct.belief.symmetric + mirrored.belief.symmetric) / 2))
    return [direct, mirrored._replace(charges={"mirrored": 1.0, "mirrored, though symmetric": symmetric})]
