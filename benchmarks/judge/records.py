"""The default matcher's candidates on a generated pair, each with its terms and its true error."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import dijkstra

from assets.pairs import random_pair
from meshcorr import Mesh, Settings
from meshcorr._support.storage import read_archive, write_archive
from meshcorr._support.threads import serial_blas
from meshcorr.geometry.sampling import path_graph
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.pipeline import search
from meshcorr.matching.auto.prepare.shape import pyramid, working_copy
from meshcorr.matching.auto.refine.elastic import Maps
from meshcorr.matching.auto.refine.starts import from_growth
from meshcorr.matching.auto.search.growth import grow
from meshcorr.matching.auto.search.registration import concatenate, separation
from meshcorr.matching.auto.select.confidence import local_evidence
from meshcorr.mesh.topology import face_areas

Record = dict[str, np.ndarray]
POINTS = 100
# Every so many pairs, the second shape is of another family, so that no map is right.
STRANGERS = 16
UNRELATED = 100.0


class Problem:
    """A pair as the matcher sees it, on the side that is right, and the means to measure a map's errors.

    `true_distances` (p, m) are from the true places of A's vertices `points` (p,) to each vertex of B.
    """

    def __init__(
        self,
        a: Mesh,
        b: Mesh,
        points: np.ndarray,
        true_distances: np.ndarray,
        mirrored: bool,
        settings: Settings,
    ) -> None:
        source, target = working_copy(a), working_copy(b)
        self.side = int(pyramid(target).rank > pyramid(source).rank)  # the direction that runs from A
        shapes = (pyramid(target), pyramid(source)) if self.side else (pyramid(source), pyramid(target))
        pair = Pair.of(*shapes, settings)
        self.pair = pair.reflected() if mirrored else pair
        self.points = pyramid(source).coarse_vertex[source.nearest[points]]
        self.distances = true_distances[:, target.origin[pyramid(target).coarsened.fine_vertex]]

    def errors(self, maps: Maps) -> np.ndarray:
        """At each of the points, times 100 at unit area."""
        images = (self.pair.a if self.side else self.pair.b).coarsened.vertex_near(maps[self.side].points)
        return self.distances[np.arange(len(self.points)), images[self.points]]


def generated(seed: int, cache: Path, settings: Settings, kind: str | None = None) -> Problem:
    """The problem of this number, with the given kind of damage or a random one."""
    # Whole bodies seldom go wrong, so it takes more of them to show how.
    is_body = kind is None and seed % 4 == 1
    pair = (
        random_pair(seed, cache, ("person", "quadruped")[seed % 8 // 4], "")
        if is_body
        else random_pair(seed, cache, kind=kind)
    )
    points, true = np.random.default_rng(seed).permutation(pair.truth)[:POINTS].T
    if kind is None and seed % STRANGERS == 0:
        other = random_pair(
            seed + 1, cache, "quadruped" if pair.family in ("bone", "tooth", "head", "face") else "bone"
        )
        unrelated = np.full((len(points), len(other.b[0])), UNRELATED)
        return Problem(Mesh(*pair.a), Mesh(*other.b), points, unrelated, False, settings)
    distances = dijkstra(path_graph(*pair.intact_b), indices=pair.b_origin[true])[:, pair.b_origin]
    distances = np.minimum(100 * distances / np.sqrt(face_areas(*pair.intact_b).sum()), UNRELATED)
    return Problem(Mesh(*pair.a), Mesh(*pair.b), points, distances, pair.mirrored, settings)


@serial_blas()
def growth_record(problem: Problem) -> Record:
    """The terms (c, k) and errors (c,) of the maps that grow from either shape, if it is open."""
    pair, terms, errors = problem.pair, [], []
    for way in [pair, pair.swapped()][: pair.a.is_open + pair.b.is_open]:
        for growth in grow(way):
            there, back = from_growth(way, growth)
            terms.append(growth.terms)
            errors.append(problem.errors((there, back) if way is pair else (back, there)).mean())
    return {**_table("term", terms), "errors": np.array(errors)}


@serial_blas()
def vote_record(problem: Problem) -> Record:
    """The finalists' terms (c, k), errors (c,) and mean distances (c, c), and the winner's local evidence."""
    pair = problem.pair
    # Maps that lose by more than usual show what the weights must keep out.
    margin = pair.settings.final_margin * (1 if pair.is_open else 2)
    settings = replace(pair.settings, final_margin=margin, whole_enough=1, least_effort=1)
    finalists = search(pair._replace(settings=settings)).finalists
    maps = concatenate([each.relaxed for each in finalists])
    local = local_evidence(finalists[0], finalists)[problem.side]
    return {
        **_table("term", [each.terms for each in finalists]),
        "errors": np.array([problem.errors(each.maps).mean() for each in finalists]),
        "gaps": np.array(
            [separation(pair.a.sketch, pair.b.sketch, maps, row) for row in range(len(finalists))]
        ),
        "is_open": np.array(pair.is_open),
        "local_names": np.array(list(local)),
        "locals": np.column_stack(list(local.values()))[problem.points],
        "local_errors": problem.errors(finalists[0].maps),
    }


def cached(path: Path, make: Callable[[], Record]) -> Record:
    """The record in a file, which is made first if it is not there."""
    if not path.exists():
        write_archive(path, "record", 1, make())
    return dict(read_archive(path, "record", 1))


def _table(name: str, rows: list[dict[str, float]]) -> Record:
    return {
        f"{name}_names": np.array(list(rows[0]) if rows else [""]),
        f"{name}s": np.array([list(row.values()) for row in rows]),
    }
