"""The best map may be wrong in a limb that a worse one has right."""

import numpy as np

from meshcorr.matching.auto.hypothesis import Hypothesis
from meshcorr.matching.auto.proposals.race import estimated, leaders
from meshcorr.matching.auto.proposals.sample_maps import ELSEWHERE, SampleMaps, concatenate, unpinned
from meshcorr.mesh.topology import components


def grafted(pool: list[Hypothesis]) -> list[SampleMaps]:
    """The first map, with one connected region in which another differs from it taken from that other."""
    pair, stock = pool[0].pair, pool[0].samples
    a, b, grafts = pair.a.sketch, pair.b.sketch, [stock]
    links = np.c_[np.arange(len(a.samples)).repeat(4), a.neighbours[:, :4].ravel()]
    for donor in (each.samples for each in pool[1:]):
        gaps = b.distances[stock.forward[0], donor.forward[0]]
        region = components(links[(gaps[links] > ELSEWHERE / 3).all(axis=1)], len(gaps))
        scions = region == np.unique(region[gaps > ELSEWHERE])[:, None]
        # The way back changes both where the scion was and where it goes.
        back = scions[:, stock.backward[0]] | scions[:, donor.backward[0]]
        grafts.append(
            unpinned(
                np.where(scions, donor.forward, stock.forward), np.where(back, donor.backward, stock.backward)
            )
        )
    maps = concatenate(grafts)
    return leaders(pair, maps, estimated(pair, maps), known=1)
