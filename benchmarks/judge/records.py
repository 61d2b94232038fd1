"""All the hypotheses of one search, each with its terms and its true error, and the choice among them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.judge.cases import Problem
from meshcorr import Settings
from meshcorr._support.storage import read_archive, write_archive
from meshcorr._support.threads import serial_blas
from meshcorr.benchmark.flaws import ASTRAY
from meshcorr.matching.auto.energy.confidence import local_evidence
from meshcorr.matching.auto.energy.score import evidence, most_margin
from meshcorr.matching.auto.hypothesis import as_given, hypothesis
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.proposals.growth import grow
from meshcorr.matching.auto.proposals.race import race, rough_terms
from meshcorr.matching.auto.proposals.sample_maps import concatenate, disagreement
from meshcorr.matching.auto.proposals.sources import SOURCES
from meshcorr.matching.auto.search import problems, rounds
from meshcorr.matching.auto.settings import DEFAULT, Weights

Record = dict[str, np.ndarray]


@serial_blas()
def record(problem: Problem, settings: Settings) -> Record:
    """For the hypotheses (c,) of a search that does not stop: terms, errors, round and disagreement (c, c).

    The local evidence is that of the best one on the right side.
    """
    pair = Pair.of(problem.a, problem.b, settings).ordered()
    among = problems(pair, None)
    first_round: dict[int, int] = {}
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


@serial_blas()
def relaxations(problem: Problem, count: int = 12) -> Record:
    """Some maps of the race and of growth, good and bad: their terms before they are relaxed, and after."""
    pair = problems(Pair.of(problem.a, problem.b).ordered(), problem.mirrored)[0]
    proposals = concatenate([source(pair) for source in SOURCES.values()])
    maps = concatenate([race(pair, proposals, 2 * count)[0], *([grow(pair)] if pair.is_open else [])])
    maps = maps.take(np.arange(len(maps.forward))[:: max(len(maps.forward) // count, 1)])
    before = rough_terms(pair, maps)
    after = [hypothesis(pair, maps.take([row]), is_moved=True).terms for row in range(len(maps.forward))]
    rough = {"rough_names": np.array(list(before)), "roughs": np.column_stack(list(before.values()))}
    return rough | _table("term", after)


def outcome(record: Record, among: np.ndarray, energy: Weights) -> tuple[int, dict[str, float]]:
    """The winner among some of the hypotheses, and the evidence for it."""
    energies = np.where(among, columns(record, list(energy)) @ list(energy.values()), np.inf)
    best, side = int(energies.argmin()), columns(record, ["mirrored"])[:, 0]
    is_rival = (side != side[best]) | (record["apart"][best] > DEFAULT.other_limb)
    terms = dict(zip(record["term_names"].tolist(), record["terms"][best], strict=True))
    most = most_margin(terms, record["rounds"][among].any())
    return best, evidence(terms, (energies - energies[best])[is_rival].min(initial=most))


def columns(record: Record, names: list[str]) -> np.ndarray:
    """The named terms (c, k), with 0 for those that do not apply."""
    terms = dict(zip(record["term_names"].tolist(), record["terms"].T, strict=True))
    return np.column_stack([terms.get(name, np.zeros(len(record["terms"]))) for name in names])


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
