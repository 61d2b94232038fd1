"""The terms of the energy that come from the prior."""

import numpy as np

from meshcorr.matching.auto.changes import Cut
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.proposals.sample_maps import SampleMaps
from meshcorr.matching.method import Arrays

STANDING_TERMS = "distrust", "mirrored", "cuts", "mirrored, though symmetric", "shut, though lidded"
# The prior's matches go wrong together, so a wholly other map is no less likely than one that is half other.
GREATEST_SURPRISE = 2.5


def standing_terms(pair: Pair) -> dict[str, float]:
    """The terms that all maps of one problem share."""
    if not pair.belief:
        return {}
    return {
        "distrust": 1 - pair.belief.trust,  # or a problem would gain by the network's having no opinion on it
        "cuts": sum(isinstance(each, Cut) for each in pair.changes),  # any cut relieves a map of some strain
        **(pair.charges or {}),
    }


def surprise_terms(pair: Pair, maps: SampleMaps, shared: Arrays) -> dict[str, np.ndarray]:
    """The trusted surprise (c,) at maps, given which samples (c, s) and (c, t) have a counterpart."""
    if not pair.belief:
        return {}
    ways = zip(pair.belief.ways, maps[:2], shared, strict=True)
    surprise = np.sum([way.surprise(images, has) @ way.area for way, images, has in ways], axis=0)
    return {"surprise": pair.belief.trust * np.minimum(surprise, GREATEST_SURPRISE)}
