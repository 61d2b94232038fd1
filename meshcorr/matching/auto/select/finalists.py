"""The leading maps, relaxed on the coarse meshes and given their defects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prior.terms import standing_terms, surprise_terms
from meshcorr.matching.auto.refine.elastic import Maps, relax
from meshcorr.matching.auto.refine.starts import from_growth, from_samples, on_samples
from meshcorr.matching.auto.search.defects import TERMS, sketch_terms, weighted
from meshcorr.matching.auto.search.growth import grow
from meshcorr.matching.auto.search.layouts import distinct_growths, growth_defect
from meshcorr.matching.auto.search.race import race
from meshcorr.matching.auto.search.registration import Candidates, concatenate, distinct
from meshcorr.matching.auto.select.terms import relaxed_views, shell_terms

Start = Candidates | Maps


class Finalist(NamedTuple):
    pair: Pair
    maps: Maps
    samples: Candidates  # the same between samples, before and after it was relaxed
    terms: dict[str, float]
    defect: float  # its energy: the weighted sum of the terms
    guidance_gap: float  # what it adds to stray from landmarks and features

    @property
    def relaxed(self) -> Candidates:
        return self.samples.take([1])

    @property
    def race_defect(self) -> float:
        """The defect by the race's geometric terms, which says how far the map is from an isometry."""
        return float(weighted({name: self.terms[name] for name in TERMS}, self.pair.settings.sketch_weights))

    @property
    def total(self) -> float:
        return self.defect + self.guidance_gap

    def swapped(self) -> "Finalist":
        return self._replace(pair=self.pair.swapped(), maps=self.maps[::-1], samples=self.samples.reversed())


def grown_leaders(pair: Pair) -> list[Start]:
    """The best grown maps as they are, and the best once registered, which lets proportions change."""
    # Growth does best from the smaller shape, and of two parts that may be either.
    ways = [pair, pair.swapped()] if pair.b.is_open and not pair.mirrored else [pair]
    grown: list[tuple[float, Maps]] = []
    for way in ways:
        for growth in distinct_growths(way, grow(way), pair.settings.grown_finalists):
            there, back = from_growth(way, growth)
            grown.append((growth_defect(way, growth), (there, back) if way is pair else (back, there)))
    defects, starts = (
        np.array([defect for defect, _ in grown]),
        concatenate([on_samples(pair, maps) for _, maps in grown]),
    )
    defects[defects > defects.min() + pair.settings.grown_margin] = np.inf
    defects += pair.settings.growth_guidance * pair.known.defect(*starts[:2])
    rows = distinct(
        pair.a.sketch,
        pair.b.sketch,
        starts,
        defects,
        pair.settings.grown_finalists,
        pair.settings.finalist_gap,
    )
    # Deforming in turns would shrink a whole onto its part.
    registered = race(pair, starts.take(rows), len(rows), in_turns=False).leaders(pair, 2)
    return [*(grown[row][1] for row in rows), *registered]


def finalists(pair: Pair, starts: Sequence[Start]) -> list[Finalist]:
    return in_threads(finalist, [(pair, start) for start in starts])


def finalist(pair: Pair, start: Start) -> Finalist:
    """One map, between samples or the coarse meshes, briefly relaxed and judged."""
    if isinstance(start, Candidates):
        before, maps = start, from_samples(pair, start)
    else:
        before, maps = on_samples(pair, start), start
    maps = relax(pair, maps, pair.settings.trial)
    samples = concatenate([before, on_samples(pair, maps)])
    terms = {
        name: float(term.mean())
        for name, term in sketch_terms(pair.a.sketch, pair.b.sketch, samples, pair.settings).items()
    }
    terms |= shell_terms(relaxed_views(pair, maps)) | standing_terms(pair)
    shared = maps[0].shared[pair.a.sketch.samples], maps[1].shared[pair.b.sketch.samples]
    terms |= {name: float(term[1]) for name, term in surprise_terms(pair, samples, shared).items()}
    defect = weighted(terms, pair.settings.weights)
    return Finalist(
        pair,
        maps,
        samples,
        terms,
        float(defect),
        pair.settings.guidance_weight * float(pair.known.defect(*samples[:2]).mean()),
    )
