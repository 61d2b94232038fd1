"""The default matcher's hypotheses on a generated pair, each with its terms and its true error."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra

from assets.pairs import FAMILIES, UNFAMILIAR, draw, random_pair
from meshcorr import Mesh, Settings
from meshcorr._support.storage import read_archive, write_archive
from meshcorr._support.threads import serial_blas
from meshcorr.geometry.sampling import path_graph
from meshcorr.matching.auto.changes import Cut, Swap
from meshcorr.matching.auto.energy.confidence import local_evidence
from meshcorr.matching.auto.hypothesis import Hypothesis, as_given
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid, pyramid, working_copy
from meshcorr.matching.auto.proposals.sample_maps import disagreement
from meshcorr.matching.auto.search import problems, rounds
from meshcorr.mesh.topology import face_areas

Record = dict[str, np.ndarray]
POINTS = 120
# Every so many pairs, the second shape is of another family, so that no map is right.
STRANGERS = 14
# And every so many, it is all but the reflection of the first.
OPPOSED = 9
# A point with an error past ASTRAY is on another part of the shape.
ASTRAY, UNRELATED = 25.0, 100.0


class Problem(NamedTuple):
    """Two shapes, and 100 times the distances (p, m) from the true places of a's `points` to all of b."""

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
        return side, pair[side].coarse_vertex[points]

    def errors(self, found: Hypothesis) -> np.ndarray:
        """At each of the points."""
        side, points = self.source_points(found.pair)
        target = found.pair[1 - side].coarsened
        images = target.fine_vertex[target.vertex_near(found.maps[side].points)[points]]
        for change in reversed(found.pair.changes):
            side ^= isinstance(change, Swap)
            images = change.members[images] if isinstance(change, Cut) and side else images
        return self.distances[np.arange(len(images)), images].astype(float)


def generated(seed: int, cache: Path) -> Problem:
    """The problem of this number. A quarter are of families that the prior has never seen."""
    random = np.random.default_rng([2, seed])
    family = draw(UNFAMILIAR if seed % 4 == 1 else FAMILIES, random)
    pair = random_pair(seed, cache, family, opposed=seed % OPPOSED == OPPOSED - 1)
    points, true = random.permutation(pair.truth)[:POINTS].T
    if seed % STRANGERS == 0:
        b = random_pair(seed + 1, cache, draw({name: 1 for name in FAMILIES if name != family}, random)).b
        distances = np.full((len(points), len(b[0])), UNRELATED)
    else:
        b, distances = pair.b, dijkstra(path_graph(*pair.intact_b), indices=pair.b_origin[true])
        distances = np.minimum(100 * distances / np.sqrt(face_areas(*pair.intact_b).sum()), UNRELATED)
        distances = np.where(pair.b_origin < 0, ASTRAY, distances[:, pair.b_origin])
    source, target = working_copy(Mesh(*pair.a)), working_copy(Mesh(*b))
    return Problem(
        pyramid(source), pyramid(target), source.nearest[points], distances[:, target.origin], pair.mirrored
    )


@serial_blas()
def record(problem: Problem, settings: Settings) -> Record:
    """For the hypotheses (c,) of a search that does not stop: terms, errors, round and disagreement (c, c).

    The local evidence is that of the best one on the right side.
    """
    # Maps that lose by more than usual show what the weights must keep out.
    pair = Pair.of(problem.a, problem.b, replace(settings, margin=1.5 * settings.margin)).ordered()
    among, first_round = problems(pair, None), {}
    for number, pool in enumerate(rounds(among)):
        first_round = {id(each): number for each in pool} | first_round
    for each in among:
        if not any(found.pair is each for found in pool):
            pool = pool + next(rounds([each]))
    errors, maps = np.array([problem.errors(each) for each in pool]), as_given(pool)
    winner = next(each for each in pool if each.pair.mirrored == problem.mirrored)
    side, points = problem.source_points(winner.pair)
    local = local_evidence(winner, pool)[side]
    return {
        **_table("term", [each.terms for each in pool]),
        "errors": errors.mean(axis=1),
        "astray": (errors > ASTRAY).mean(axis=1),
        "rounds": np.array([first_round.get(id(each), 0) for each in pool]),
        "apart": np.array([disagreement(*pair.given, maps, row) for row in range(len(pool))]),
        "local_names": np.array(list(local)),
        "locals": np.column_stack(list(local.values()))[points],
        "local_errors": problem.errors(winner),
    }


def cached(path: Path, make: Callable[[], Record]) -> Record:
    """The record in a file, which is made first if it is not there."""
    if not path.exists():
        write_archive(path, "record", 1, make())
    return dict(read_archive(path, "record", 1))


def _table(name: str, rows: list[dict[str, float]]) -> Record:
    names = list(dict.fromkeys(key for row in rows for key in row))
    return {
        f"{name}_names": np.array(names or [""]),
        f"{name}s": np.array([[row.get(key, 0) for key in names] for row in rows]),
    }
