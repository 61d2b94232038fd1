"""How far to trust a map at each vertex, and where it has no counterpart."""

import numpy as np

from meshcorr.correspondence import round_trip_confidence
from meshcorr.geometry.shell import ElasticShell
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.refine.elastic import Maps, OneWay
from meshcorr.matching.lifting import round_trip
from meshcorr.matching.method import Arrays

# A vertex on the other shape's rim still has a counterpart if it comes back this near to itself.
ON_THE_RIM = 0.015


def vertex_confidence(pair: Pair, maps: Maps) -> Arrays:
    """In [0, 1] on the fine meshes of a and b; 0 only where there is no counterpart."""
    return _one_way(pair.a.fine, pair.b.fine, *maps), _one_way(pair.b.fine, pair.a.fine, *maps[::-1])


def _one_way(a: ElasticShell, b: ElasticShell, there: OneWay, back: OneWay) -> np.ndarray:
    gap = round_trip(a.shape, b.shape, there.points, back.points)
    return round_trip_confidence(gap) * (there.shared | (gap < ON_THE_RIM))
