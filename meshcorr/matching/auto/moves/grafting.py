"""A wrong map is usually wrong in one limb, which a worse map may have right."""

import numpy as np

from meshcorr.matching.auto.hypothesis import Hypothesis
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.proposals.race import estimated
from meshcorr.matching.auto.proposals.sample_maps import (
    ELSEWHERE,
    SampleMaps,
    concatenate,
    distinct,
    unpinned,
)
from meshcorr.mesh.topology import components


def grafted(pool: list[Hypothesis]) -> list[SampleMaps]:
    """The first map with limbs reassigned as the others assign them, one more in each round."""
    pair, found = pool[0].pair, [pool[0].samples]
    stock, estimates = found[0], np.array([-1e9])  # so that the first map rules out its like
    for _ in range(pair.settings.mending_rounds):
        maps = concatenate([stock, *(_grafts(pair, stock, each.samples) for each in pool[1:])])
        found.append(maps)
        estimates = np.r_[estimates, own := estimated(pair, maps)]
        if not own.argmin():
            break
        stock = maps.take([int(own.argmin())])
    maps, settings = concatenate(found), pair.settings
    rows = distinct(
        pair.a.sketch, pair.b.sketch, maps, estimates, settings.finalists // 2 + 1, settings.same_map
    )
    return [maps.take([row]) for row in rows[1:]]


def _grafts(pair: Pair, stock: SampleMaps, donor: SampleMaps) -> SampleMaps:
    """The stock, with each connected region in turn that the donor sends elsewhere taken from the donor."""
    gaps = pair.b.sketch.distances[stock.forward, donor.forward][0]
    links = np.c_[np.arange(len(gaps)).repeat(4), pair.a.sketch.neighbours[:, :4].ravel()]
    region = components(links[(gaps[links] > ELSEWHERE / 3).all(axis=1)], len(gaps))
    scions = region == np.unique(region[gaps > ELSEWHERE])[:, None]
    # The way back changes both where the scion was and where it goes.
    back = scions[:, stock.backward[0]] | scions[:, donor.backward[0]]
    return unpinned(
        np.where(scions, donor.forward, stock.forward), np.where(back, donor.backward, stock.backward)
    )
