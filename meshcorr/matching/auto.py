"""The default matcher."""

import numpy as np

from meshcorr.geometry.neighbours import nearest_both_ways
from meshcorr.geometry.surface import Surface
from meshcorr.matching.lifting import Matching, vertex_matching


def match(a: Surface, b: Surface, *, landmarks: np.ndarray | None = None) -> Matching:
    """Closest points under the best half-turn of the principal axes."""
    turns = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    maps = [nearest_both_ways(a.vertices * turn, b.vertices) for turn in turns]
    return max((vertex_matching(a, b, *pair) for pair in maps), key=lambda matching: matching.score)
