"""How well a map fits each thing in a file that may be a support, and the objects on them.

The fit is the share of a surface that has a counterpart and keeps its shape, patch by patch. Unlike the
score it means the same for every method, and is not low for a shape that is symmetric.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from meshcorr.correspondence import Correspondence
from meshcorr.mesh.clutter import Spread
from meshcorr.mesh.objects import Scene
from meshcorr.mesh.topology import lengths

SAMPLES, NEIGHBOURS = 600, 16
STRAIN = 0.3  # at which a patch fits 1 / e; between a dog and a horse it is about 0.2
SAME_MAP = 0.3  # the mean distance between two images of an object, in radii of that


class Layers(NamedTuple):
    """Points on each support and on each object of a file's barest scene.

    `shares` are those of its area on each support, and last on all the objects.
    """

    supports: tuple[Spread, ...]
    objects: tuple[Spread, ...]
    shares: np.ndarray

    @classmethod
    def of(cls, barest: Scene) -> "Layers":
        supports, objects = barest.supports, [each.outer for each in barest.objects]
        areas = np.array([*(each.area for each in supports), sum(each.area for each in objects)])
        on_supports, on_objects = (tuple(each.spread(SAMPLES) for each in own) for own in (supports, objects))
        return cls(on_supports, on_objects, areas / areas.sum())

    def fits(self, match: Correspondence) -> np.ndarray:
        """The fit, in [0, 1], of a map from this file on each support, and last on all the objects."""
        # By area, small bones would count for nothing beside a large one.
        radii = [each.radius for each in self.objects]
        on_objects = np.average([_fit(match, each) for each in self.objects], weights=radii)
        return np.array([*(_fit(match, each) for each in self.supports), on_objects])

    def agree(self, one: Correspondence, other: Correspondence) -> bool:
        """Whether two maps from this file take each object to the same place, the same way round."""
        gaps = lengths(one.points - other.points)
        return all(each.of(gaps).mean() < SAME_MAP * one.scale * each.radius for each in self.objects)


def _fit(match: Correspondence, spread: Spread) -> float:
    is_matched = spread.of(match.overlap) > 0.5
    points, images = match.scale * spread.points[is_matched], spread.of(match.points)[is_matched]
    if len(points) < 3:
        return 0.0
    before, near = KDTree(points).query(points, min(NEIGHBOURS, len(points)))
    strain = lengths(lengths(images[near] - images[:, None]) - before) / (lengths(before) + 1e-100)
    return float(np.exp(-np.square(strain / STRAIN)).sum() / len(is_matched))
