"""The prior's part in the search: the map that it expects, and its terms of the energy."""

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prior.belief import belief, nearness
from meshcorr.matching.auto.search.registration import Candidates, unpinned

STANDING_TERMS = (
    "distrust",
    "unlike",
    "mirrored",
    "cuts",
    "mirrored, though symmetric",
    "shut, though lidded",
)


def informed(pair: Pair) -> Pair:
    """The pair with the network's belief about it."""
    return pair._replace(belief=belief(pair.a, pair.b))


def both_sides(pair: Pair) -> list[Pair]:
    """The direct problem and the mirrored one, informed, with what speaks against mirroring.

    A body's mirrored pose may merely be the nearer one, so a better fit is a reason to mirror only as far
    as the kind has a left and a right.
    """
    in_threads(lambda shape: shape.invariants, [(pair.a,), (pair.b,)])
    direct, mirrored = in_threads(informed, [(pair,), (pair.reflected(),)])
    assert direct.belief and mirrored.belief
    charges = {
        "mirrored": 1.0,
        "mirrored, though symmetric": _softplus((direct.belief.symmetric + mirrored.belief.symmetric) / 2),
    }
    return [direct, mirrored._replace(charges=charges)]


def standing_terms(pair: Pair) -> dict[str, float]:
    """The terms that all maps of one problem share."""
    if not pair.belief:
        return {}
    return {
        "distrust": 1 - pair.belief.trust,  # or a problem would gain by the network's having no opinion on it
        "unlike": _softplus(-pair.belief.alike),
        "cuts": len(pair.cuts),  # any cut relieves a map of some strain
        **(pair.charges or {}),
    }


def surprise_terms(
    pair: Pair, maps: Candidates, shared: tuple[np.ndarray, np.ndarray]
) -> dict[str, np.ndarray]:
    """The trusted surprise (c,) at maps, given which samples (c, s) and (c, t) have a counterpart."""
    if not pair.belief:
        return {}
    ways = zip(pair.belief.ways, maps[:2], shared, strict=True)
    surprise = np.sum([way.surprise(images, has) @ way.area for way, images, has in ways], axis=0)
    return {"surprise": pair.belief.trust * surprise}


def expected_map(pair: Pair) -> Candidates:
    """The likeliest matches that agree with their neighbours'. What the other shape lacks goes to its rim."""
    assert pair.belief
    (there, back), a, b = pair.belief.ways, pair.a.sketch, pair.b.sketch
    near_a, near_b = nearness(a), nearness(b)
    plan = chances = there.chances * there.shared[:, None] + back.chances.T * back.shared + 1e-9
    # Where the network wavers between two legs, this makes a whole limb take the same one.
    for _ in range(4):
        plan = chances * np.square(near_a @ plan @ near_b + 1e-6)
        plan = (plan / np.sqrt(plan.sum(axis=1, keepdims=True) * plan.sum(axis=0))).clip(1e-9)
    forward, backward = (
        np.where(
            way.shared < 0.5, (way.nearby + other.on_rim).argmax(axis=1), (own * (own @ near)).argmax(axis=1)
        )
        for way, own, other, near in ((there, plan, b, near_b), (back, plan.T, a, near_a))
    )
    return unpinned(forward[None], backward[None])


def _softplus(logit: float) -> float:
    """The surprise, in nats, at the opposite of what has these log odds."""
    return float(np.logaddexp(0, logit))
