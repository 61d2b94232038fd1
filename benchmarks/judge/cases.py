"""Pairs with known truth, on which the error of any hypothesis can be measured."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra

from assets.pairs import FAMILIES, UNFAMILIAR, are_strangers, draw, random_pair
from meshcorr import Mesh
from meshcorr.benchmark.flaws import ASTRAY
from meshcorr.geometry.sampling import path_graph
from meshcorr.geometry.surface import Surface
from meshcorr.matching.auto.changes import Cut, Swap
from meshcorr.matching.auto.hypothesis import Hypothesis
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid, pyramid, working_copy
from meshcorr.matching.method import Arrays
from meshcorr.mesh.topology import face_areas

POINTS = 120
# Every so many pairs, the second shape is of another family, so that no map is right.
STRANGERS = 14
# And every so many, it is all but the reflection of the first.
OPPOSED = 9
UNRELATED = 100.0  # the error of any match between strangers


class Case(NamedTuple):
    """Two working copies, and 100 times the distances (p, m) from the true places of `points` to all of B.

    The points and the distances are on the meshes themselves, and B has unit area before any damage.
    """

    a: Surface
    b: Surface
    points: np.ndarray
    distances: np.ndarray
    mirrored: bool = False

    @property
    def problem(self) -> "Problem":
        points, distances = self.a.nearest[self.points], self.distances[:, self.b.origin]
        return Problem(pyramid(self.a), pyramid(self.b), points, distances, self.mirrored)


class Problem(NamedTuple):
    """The same, on the vertices of the working copies."""

    a: Pyramid
    b: Pyramid
    points: np.ndarray
    distances: np.ndarray
    mirrored: bool

    def source_points(self, pair: Pair) -> tuple[int, np.ndarray]:
        """Which shape of a changed pair a has become, and the coarse vertices of that at the points."""
        side, points = 0, self.points
        for change in pair.changes:
            side ^= isinstance(change, Swap)
            points = change.stand_in[points] if isinstance(change, Cut) and not side else points
        return side, (pair.a, pair.b)[side].coarse_vertex[points]

    def errors(self, found: Hypothesis) -> np.ndarray:
        """At each of the points."""
        side, points = self.source_points(found.pair)
        target = (found.pair.b, found.pair.a)[side].coarsened
        images = target.fine_vertex[target.vertex_near(found.maps[side].points)[points]]
        for change in reversed(found.pair.changes):
            side ^= isinstance(change, Swap)
            images = change.members[images] if isinstance(change, Cut) and side else images
        return self.distances[np.arange(len(images)), images].astype(float)


def generated(seed: int, cache: Path) -> Case:
    """The case of this number. A quarter are of families that the prior has never seen."""
    random = np.random.default_rng([2, seed])
    family = draw(UNFAMILIAR if seed % 4 == 1 else FAMILIES, random)
    pair = random_pair(seed, cache, family, opposed=seed % OPPOSED == OPPOSED - 1)
    points, true = random.permutation(pair.truth)[:POINTS].T
    if seed % STRANGERS == 0:
        others = {name: 1 for name in FAMILIES if are_strangers(name, family)}
        b = random_pair(seed + 1, cache, draw(others, random)).b
        distances = np.full((len(points), len(b[0])), UNRELATED)
    else:
        b, distances = pair.b, true_distances(pair.intact_b, pair.b_origin[true], pair.b_origin)
    return Case(working_copy(Mesh(*pair.a)), working_copy(Mesh(*b)), points, distances, pair.mirrored)


def true_distances(intact: Arrays, true: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """From vertices (p,) of an intact mesh to those (m,) of a damaged one, given the origin of each or -1."""
    distances = 100 * dijkstra(path_graph(*intact), indices=true) / np.sqrt(face_areas(*intact).sum())
    return np.where(origin < 0, ASTRAY, np.minimum(distances, UNRELATED)[:, origin])
