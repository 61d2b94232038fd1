"""The default matcher's candidates on a generated pair, each with its terms and its true error."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra

from assets.pairs import FAMILIES, UNFAMILIAR, draw, random_pair
from meshcorr import Mesh, Settings
from meshcorr._support.storage import read_archive, write_archive
from meshcorr._support.threads import serial_blas
from meshcorr.geometry.sampling import path_graph
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.pipeline import sides
from meshcorr.matching.auto.prepare.shape import Pyramid, pyramid, working_copy
from meshcorr.matching.auto.refine.elastic import Maps
from meshcorr.matching.auto.refine.starts import from_growth
from meshcorr.matching.auto.search.growth import grow
from meshcorr.matching.auto.search.lids import shut_and_opened
from meshcorr.matching.auto.search.registration import concatenate, disagreement
from meshcorr.matching.auto.select.confidence import local_evidence
from meshcorr.matching.auto.select.finalists import Finalist
from meshcorr.matching.auto.select.rounds import rounds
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

    @property
    def side(self) -> int:
        """The direction that runs from a, once the matcher has put the shapes in its order."""
        return int(self.b.rank > self.a.rank)

    def pair(self, settings: Settings) -> Pair:
        return Pair.of(self.b, self.a, settings) if self.side else Pair.of(self.a, self.b, settings)

    def coarse_points(self, pair: Pair) -> np.ndarray:
        points = self.points
        for cut in pair.cuts:
            points = cut.stand_in[points] if cut.side == self.side else points
        return (pair.b if self.side else pair.a).coarse_vertex[points]

    def errors(self, pair: Pair, maps: Maps) -> np.ndarray:
        """At each of the points."""
        target = (pair.a if self.side else pair.b).coarsened
        images = target.fine_vertex[target.vertex_near(maps[self.side].points)[self.coarse_points(pair)]]
        for cut in reversed(pair.cuts):
            images = images if cut.side == self.side else cut.members[images]
        return self.distances[np.arange(len(images)), images].astype(float)


def generated(seed: int, cache: Path, kind: str | None = None) -> Problem:
    """The problem of this number. A quarter are of families that the prior has never seen."""
    random = np.random.default_rng([2, seed])
    family = draw(UNFAMILIAR if seed % 4 == 1 else FAMILIES, random)
    pair = random_pair(seed, cache, family, kind, opposed=seed % OPPOSED == OPPOSED - 1)
    points, true = random.permutation(pair.truth)[:POINTS].T
    if kind is None and seed % STRANGERS == 0:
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
def growth_record(problem: Problem) -> Record:
    """The terms (c, k) and errors (c,) of the maps that grow from either shape, if it is open."""
    pair, terms, errors = problem.pair(Settings()), [], []
    pair = pair.reflected() if problem.mirrored else pair
    for way in [pair, pair.swapped()][: pair.a.is_open + pair.b.is_open]:
        for growth in grow(way):
            there, back = from_growth(way, growth)
            terms.append(growth.terms)
            errors.append(problem.errors(pair, (there, back) if way is pair else (back, there)).mean())
    return {**_table("term", terms), "errors": np.array(errors)}


@serial_blas()
def vote_record(problem: Problem, settings: Settings) -> Record:
    """For the finalists (c,) of every side and opening: terms, errors, round, and mutual disagreement (c, c).

    The wrong side gets only the first round. The local evidence is that of the winner on the right side.
    """
    # Maps that lose by more than usual show what the weights must keep out.
    problems = sides(problem.pair(replace(settings, final_margin=1.5 * settings.final_margin)), None)
    found: dict[int, tuple[Finalist, int, int]] = {}
    for number, pair in enumerate(each for side in problems for each in shut_and_opened(side)):
        for stage, verdict in enumerate(islice(rounds(pair), 3 if pair.mirrored == problem.mirrored else 1)):
            found = {id(each): (each, number, stage) for each in verdict.finalists} | found
    finalists, numbers, stages = zip(*sorted(found.values(), key=lambda each: each[1]), strict=True)
    errors, apart = (
        np.array([problem.errors(each.pair, each.maps) for each in finalists]),
        np.ones((len(found),) * 2),
    )
    for number in set(numbers):
        rows = np.flatnonzero(np.equal(numbers, number))
        pair, maps = finalists[rows[0]].pair, concatenate([finalists[row].relaxed for row in rows])
        apart[np.ix_(rows, rows)] = [
            disagreement(pair.a.sketch, pair.b.sketch, maps, k) for k in range(len(rows))
        ]
    winner = min(
        (each for each in finalists if each.pair.mirrored == problem.mirrored), key=lambda each: each.total
    )
    local = local_evidence(winner, [each for each in finalists if each.pair is winner.pair])[problem.side]
    return {
        **_table("term", [each.terms for each in finalists]),
        "errors": errors.mean(axis=1),
        "astray": (errors > ASTRAY).mean(axis=1),
        "problems": np.array(numbers),
        "rounds": np.array(stages),
        "apart": apart,
        "local_names": np.array(list(local)),
        "locals": np.column_stack(list(local.values()))[problem.coarse_points(winner.pair)],
        "local_errors": problem.errors(winner.pair, winner.maps),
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
