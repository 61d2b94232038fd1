"""A map with its overlap, scale, side and cuts, and the energy by which all such maps are ranked."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.energy.prior_terms import standing_terms, surprise_terms
from meshcorr.matching.auto.energy.sample_terms import sample_terms, weighted
from meshcorr.matching.auto.energy.shell_terms import Relaxed, incongruence, relaxed_views, shell_terms
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.proposals.sample_maps import SampleMaps, concatenate, unpinned
from meshcorr.matching.auto.refine.elastic import Maps, relax
from meshcorr.matching.auto.refine.starts import from_samples, on_samples
from meshcorr.matching.method import Arrays

Start = SampleMaps | Maps


class Hypothesis(NamedTuple):
    pair: Pair  # holds the side and the cuts
    maps: Maps  # between its coarse meshes; they hold the overlap, from which the scale follows
    samples: SampleMaps  # the same between its samples
    views: tuple[Relaxed, Relaxed]  # of each direction, as the terms see it
    terms: dict[str, float]
    strain: float  # the part of the energy that comes from geometry alone
    energy: float


def hypothesis(pair: Pair, start: Start, is_moved: bool = False) -> Hypothesis:
    """One map, between samples or the coarse meshes, briefly relaxed and judged.

    The moves seek little strain, and find less than the true map has where proportions differ. So a map that
    `is_moved` pays for leaving the prior's, as far as the prior is trusted.
    """
    settings, a, b = pair.settings, pair.a.sketch, pair.b.sketch
    maps = from_samples(pair, start) if isinstance(start, SampleMaps) else start
    # Pins would drag any map to the landmarks, and hide that it lies elsewhere.
    maps = relax(pair, maps, settings.trial, pinned=False)
    samples, shared = on_samples(pair, maps), (maps[0].shared[a.samples], maps[1].shared[b.samples])
    views = relaxed_views(pair, maps)
    geometric = sample_terms(a, b, samples, settings) | shell_terms(views)
    everything = geometric | standing_terms(pair) | surprise_terms(pair, samples, shared)
    terms = {name: float(np.sum(term)) for name, term in everything.items()}
    terms["moved"] = is_moved * (1 - terms.get("distrust", 1))
    terms["incongruence"] = pair.doubt and pair.doubt * incongruence(views[0])
    strain = weighted({name: terms[name] for name in geometric}, settings.weights)
    energy = weighted(terms, settings.weights) + pair.known.energy(samples[:2], shared, settings)
    return Hypothesis(pair, maps, samples, views, terms, float(strain), float(energy))


def hypotheses(pair: Pair, starts: Sequence[Start], is_moved: bool = False) -> list[Hypothesis]:
    return in_threads(hypothesis, [(pair, start, is_moved) for start in starts])


def ranked(pool: Iterable[Hypothesis]) -> list[Hypothesis]:
    return sorted(pool, key=lambda each: each.energy)


def as_given(pool: Sequence[Hypothesis]) -> SampleMaps:
    """The maps between the samples of the caller's shapes, on which those of any problems can be compared."""
    found = []
    for each in pool:
        maps = each.samples[:2]
        for change in reversed(each.pair.changes):
            maps = change.on_samples(maps, undo=True)
        found.append(unpinned(*maps))
    return concatenate(found)


def from_given(pair: Pair, maps: Arrays) -> SampleMaps:
    """The reverse: maps (c, s) and (c, t) of the caller's shapes, between the samples of a problem."""
    for change in pair.changes:
        maps = change.on_samples(maps, undo=False)
    return unpinned(*maps)
