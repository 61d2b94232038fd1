"""A shortlist from many maps between samples, by an estimate of their energy that needs no shells."""

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.energy.prior_terms import surprise_terms
from meshcorr.matching.auto.energy.sample_terms import sample_terms, weighted
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.proposals.registration import EARLY_LEVELS, LATE_LEVELS, register
from meshcorr.matching.auto.proposals.sample_maps import (
    ELSEWHERE,
    SampleMaps,
    concatenate,
    distinct,
    shared_part,
)

# The most maps registered in one batch, whose arrays then stay in the processor's cache.
_BATCH = 20


def rough_terms(pair: Pair, maps: SampleMaps) -> dict[str, np.ndarray]:
    """The terms (c,) that can be had before the maps are relaxed."""
    a, b, settings = pair.a.sketch, pair.b.sketch, pair.settings
    shared = shared_part(a, b, *maps[:2], settings) == 1, shared_part(b, a, *maps[1::-1], settings) == 1
    return sample_terms(a, b, maps, settings) | surprise_terms(pair, maps, shared)


def estimated(pair: Pair, maps: SampleMaps) -> np.ndarray:
    """The estimate (c,) of the energy that each map will have once it is relaxed, up to a constant."""
    hints = pair.known.estimate(maps[:2], pair.settings)
    return weighted(rough_terms(pair, maps), pair.settings.sketch_weights) + hints


def race(
    pair: Pair, maps: SampleMaps, survivors: int, in_turns: bool = True
) -> tuple[SampleMaps, np.ndarray]:
    """The best maps, in order, and their estimates. All are registered coarsely, and only those finely."""
    landmarks = pair.known.on_samples
    maps = maps._replace(pins=np.where(np.isin(maps.pins, landmarks[:, 1]), -1, maps.pins))
    maps.pins[:, landmarks[:, 0]] = landmarks[:, 1]

    def run(batch: SampleMaps, levels: tuple[int, ...]) -> tuple[SampleMaps, np.ndarray]:
        batch = register(pair.a.sketch, pair.b.sketch, batch, levels, pair.settings, in_turns)
        return batch, estimated(pair, batch)

    for levels in (EARLY_LEVELS, LATE_LEVELS):
        rows = np.arange(len(maps.forward))
        batches = np.array_split(rows, min(2 * -(-len(rows) // (2 * _BATCH)), len(rows)))
        done, estimates = zip(
            *in_threads(run, [(maps.take(batch), levels) for batch in batches]), strict=True
        )
        best = np.argsort(np.concatenate(estimates), kind="stable")[:survivors]
        maps = concatenate(done).take(best)
    return maps, np.concatenate(estimates)[best]


def leaders(pair: Pair, maps: SampleMaps, estimates: np.ndarray) -> list[SampleMaps]:
    """The different maps that might have the least energy."""
    settings, among, behind = pair.settings, (pair.a.sketch, pair.b.sketch, maps), estimates - estimates.min()
    close, far = (np.where(behind <= k * settings.margin, behind, np.inf) for k in (1, 2))
    rows = distinct(*among, close, settings.finalists, settings.same_map)
    # The best other answer takes part from farther behind, as the score depends on how close it comes.
    rows += distinct(*among, far, min(settings.finalists, 2), ELSEWHERE)
    return [maps.take([row]) for row in dict.fromkeys(rows)]
