"""The race among maps between samples: register them all, then mend the best one limb at a time."""

from typing import NamedTuple

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.limbs import implied_assignment, nearby_assignments
from meshcorr.matching.auto.prior.terms import surprise_terms
from meshcorr.matching.auto.search.defects import sketch_terms, weighted
from meshcorr.matching.auto.search.proposals import SOURCES, limb_maps, limb_penalties
from meshcorr.matching.auto.search.registration import (
    Candidates,
    concatenate,
    distinct,
    local_separation,
    register,
    shared_part,
)

# The most maps registered in one batch, whose arrays then stay in the processor's cache.
_BATCH = 20


class Field(NamedTuple):
    """Registered maps and their defects (c,)."""

    maps: Candidates
    defects: np.ndarray

    def within(self, margin: float) -> np.ndarray:
        """The defects, but infinite for maps that trail the best by more than the margin."""
        return np.where(self.defects <= self.defects.min() + margin, self.defects, np.inf)

    def leaders(self, pair: Pair, count: int, since: int = 0) -> list[Candidates]:
        """Of up to `count` different maps that might win the vote, those from the row `since` on."""
        settings, among = pair.settings, (pair.a.sketch, pair.b.sketch, self.maps)
        rows = distinct(
            *among, self.within(settings.final_margin), count, settings.finalist_gap, local_separation
        )
        # The best other answer takes part from farther behind, as the score depends on how close it comes.
        rows += distinct(*among, self.within(2 * settings.final_margin), min(count, 2), settings.other_map)
        return [self.maps.take([row]) for row in dict.fromkeys(rows) if row >= since]

    def joined(self, other: "Field") -> "Field":
        return Field(concatenate([self.maps, other.maps]), np.concatenate([self.defects, other.defects]))


def propose(pair: Pair) -> list[Candidates]:
    """The maps of every source that the settings name."""
    calls = [(SOURCES[name],) for name in pair.settings.sources]
    return [maps for maps in in_threads(lambda source: source(pair), calls) if maps is not None]


def ranked(pair: Pair, maps: Candidates) -> Field:
    """The maps as they are, with their defects."""
    a, b, settings = pair.a.sketch, pair.b.sketch, pair.settings
    shared = shared_part(a, b, *maps[:2], settings) == 1, shared_part(b, a, *maps[1::-1], settings) == 1
    terms = sketch_terms(a, b, maps, settings) | surprise_terms(pair, maps, shared)
    return Field(maps, weighted(terms, pair.settings.sketch_weights) + pair.known.defect(*maps[:2]))


def race(pair: Pair, maps: Candidates, survivors: int, in_turns: bool = True) -> Field:
    """Register all the maps coarsely, and only the best of them finely."""
    landmarks, settings = pair.known.on_samples, pair.settings
    maps.pins[np.isin(maps.pins, landmarks[:, 1])] = -1
    maps.pins[:, landmarks[:, 0]] = landmarks[:, 1]

    def run(batch: Candidates, levels: tuple[int, ...]) -> Field:
        return ranked(pair, register(pair.a.sketch, pair.b.sketch, batch, levels, settings, in_turns))

    for levels in (settings.early_levels, settings.late_levels):
        rows = np.arange(len(maps.forward))
        batches = np.array_split(rows, min(2 * -(-len(rows) // (2 * _BATCH)), len(rows)))
        done = in_threads(run, [(maps.take(batch), levels) for batch in batches])
        defects = np.concatenate([each.defects for each in done])
        best = np.argsort(defects, kind="stable")[:survivors]
        maps, defects = concatenate([each.maps for each in done]).take(best), defects[best]
    return Field(maps, defects)


def mend(pair: Pair, field: Field) -> Field:
    """The field, with maps that differ from its leaders in a limb or two, for as long as those are better."""
    a, b, settings = pair.a, pair.b, pair.settings
    tips, penalties = (a.limbs.tips, b.limbs.tips), limb_penalties(pair)
    tried: set[tuple[int, ...]] = set()
    for _ in range(settings.mending_rounds):
        (maps, defects), fresh = field, []
        close = field.within(settings.mending_margin)
        for row in distinct(a.sketch, b.sketch, maps, close, settings.mended, settings.same_map):
            gaps = b.sketch.distances[np.ix_(maps.forward[row, tips[0]], tips[1])]
            gaps += a.sketch.distances[np.ix_(tips[0], maps.backward[row, tips[1]])]
            nearby = nearby_assignments(a.limbs, b.limbs, penalties, implied_assignment(gaps))
            fresh += [key for key in map(tuple, nearby.tolist()) if key not in tried][: settings.mendings]
            tried.update(fresh)
        if not fresh:
            break
        mended = race(pair, limb_maps(pair, np.array(fresh)), max(len(fresh) // 3, 1))
        field = field.joined(mended)
        if mended.defects.min() > defects.min():
            break
    return field
