"""Whole new maps: the one that the prior expects, those that geometry suggests, and those that are grown."""

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.hypothesis import Hypothesis
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.proposals.growth import grow
from meshcorr.matching.auto.proposals.race import estimated, leaders, race
from meshcorr.matching.auto.proposals.sample_maps import SampleMaps, concatenate, distinct, unpinned
from meshcorr.matching.auto.proposals.sources import SOURCES


def expected(pair: Pair) -> SampleMaps:
    """The prior's likeliest matches that agree with their neighbours'."""
    assert pair.belief
    (there, back), a, b = pair.belief.ways, pair.a.sketch, pair.b.sketch
    plan = chances = there.chances * there.shared[:, None] + back.chances.T * back.shared + 1e-9
    # Where the network wavers between two legs, this makes a whole limb take the same one.
    for _ in range(4):
        plan = chances * np.square(a.nearness @ plan @ b.nearness + 1e-6)
        plan = (plan / np.sqrt(plan.sum(axis=1, keepdims=True) * plan.sum(axis=0))).clip(1e-9)
    # What the other shape lacks goes to its rim.
    forward, backward = (
        np.where(way.shared[:, None] < 0.5, way.nearby + to.on_rim, own * (own @ to.nearness)).argmax(axis=1)
        for way, own, to in ((there, plan, b), (back, plan.T, a))
    )
    return unpinned(forward[None], backward[None])


def proposed(pool: list[Hypothesis]) -> list[SampleMaps]:
    """The leaders of a race among the maps of every source that the settings name, and the best so far."""
    pair = pool[0].pair
    starts = in_threads(lambda name: SOURCES[name](pair), [(name,) for name in pair.settings.sources])
    return leaders(pair, *race(pair, concatenate([*starts, pool[0].samples]), pair.settings.survivors))


def grown(pool: list[Hypothesis]) -> list[SampleMaps]:
    """The best maps of parts as they grew, and the best once registered, which lets proportions change."""
    pair = pool[0].pair
    if not pair.is_open:
        return []
    # Growth does best from the smaller shape, and of two parts that may be either.
    maps = concatenate([grow(pair), *([grow(pair.swapped()).reversed()] if pair.b.is_open else [])])
    # The estimate misjudges a map that changes the scale, so none is dropped merely for trailing the first.
    among = pair.a.sketch, pair.b.sketch, maps, estimated(pair, maps)
    best = [maps.take([row]) for row in distinct(*among, pair.settings.finalists, pair.settings.same_map)]
    return [*best, *leaders(pair, *race(pair, concatenate(best), len(best), in_turns=False))[:2]]
