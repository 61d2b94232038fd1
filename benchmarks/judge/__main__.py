"""Fit the weights of growth, the vote, the score and the confidence, and write them into the package."""

import json
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import click
import numpy as np

from benchmarks.judge.fitting import fit_odds, fit_ranking
from benchmarks.judge.records import Record, cached, generated, growth_record, vote_record
from meshcorr import Settings
from meshcorr._support.jobs import run_jobs
from meshcorr._support.storage import atomic_path
from meshcorr.matching.auto.select.vote import DEFECT_UNIT, SURE_MARGIN, evidence
from meshcorr.matching.auto.settings import Weights

WEIGHTS = Path(str(files("meshcorr.matching.auto") / "select" / "judge.json"))
GROWTH_DAMAGES = ("overlap", "cut", "overlap", "ball", "holes", "overlap", "view", "overlap")
GROWTH_SEEDS = 10_000  # the first, clear of those for the vote
# The errors under which a whole map, and a single match, count as right, and over which a map has failed.
RIGHT_MAP, RIGHT_MATCH, FAILED = 10.0, 6.0, 15.0
# The vote's weights are drawn towards these, which were chosen on real shapes, and the race's.
SHELL_PRIOR = {
    "shell round trip": 180,
    "folds": 8,
    "normals": 11,
    "shell fine relief": 70,
    "shell broad relief": 50,
    "shell change of pose": 5,
    "twist": 13,
}
RACE_SHARE = 0.7
# How rare a great change of pose or a small overlap is cannot be learnt from shapes generated to have
# them. So these were chosen on real shapes, and the fit may only raise them.
POSE_FLOORS = {"change of pose": 2.0, "shell change of pose": 5.0}
OVERLAP_FLOORS = {"broad unexplained": 30.0, "scant overlap": 30.0}
MISSED = 12  # one pair in so many


@click.command()
@click.argument("cache", type=click.Path(file_okay=False, path_type=Path))
@click.option("--pairs", default=800, show_default=True, help="Generated pairs for the vote.")
@click.option("--growth-pairs", default=160, show_default=True, help="Generated parts for growth.")
@click.option("--jobs", default=-1, help="Worker processes.")
@click.option("-o", "--output", type=click.Path(path_type=Path), default=WEIGHTS)
def main(cache: Path, pairs: int, growth_pairs: int, jobs: int, output: Path) -> None:
    """Bodies and records are kept in the folder CACHE. Delete its records after a change to the matcher."""
    cache.mkdir(parents=True, exist_ok=True)
    grown = run_jobs(
        record_growth, [(cache, seed) for seed in range(growth_pairs)], label="growing", jobs=jobs
    )
    fitted: dict[str, Weights] = {"growth": fit_growth(grown)}
    settings = replace(Settings(), growth_weights=fitted["growth"])
    votes = run_jobs(
        record_vote, [(cache, seed, settings) for seed in range(pairs)], label="voting", jobs=jobs
    )
    fitted |= fit_vote(votes, fitted["growth"])
    fitted |= {"score": fit_score(votes, fitted), "confidence": fit_confidence(votes)}
    with atomic_path(output) as scratch:
        scratch.write_text(json.dumps(fitted, indent=1) + "\n")


def record_growth(cache: Path, seed: int) -> Record:
    kind = GROWTH_DAMAGES[seed % len(GROWTH_DAMAGES)]
    return cached(
        cache / f"growth{seed}.npz",
        lambda: growth_record(generated(GROWTH_SEEDS + seed, cache, Settings(), kind)),
    )


def record_vote(cache: Path, seed: int, settings: Settings) -> Record:
    return cached(cache / f"vote{seed}.npz", lambda: vote_record(generated(seed, cache, settings)))


def fit_growth(records: list[Record]) -> dict[str, float]:
    records = [each for each in records if len(each["errors"])]
    return fit_ranking(
        records[0]["term_names"].tolist(),
        [(each["terms"], each["errors"]) for each in records],
        {},
        0.001,
        {},
    )


def fit_vote(records: list[Record], growth: Weights) -> dict[str, Weights]:
    prior = {name: RACE_SHARE * weight for name, weight in Settings().sketch_weights.items()} | SHELL_PRIOR
    prior |= {f"patch {name}": weight for name, weight in growth.items()}
    fitted: dict[str, Weights] = {}
    for kind, floors, shrinkage in (
        ("closed", POSE_FLOORS, 0.04),
        ("open", POSE_FLOORS | OVERLAP_FLOORS, 0.005),
    ):
        some = [each for each in records if each["is_open"] == (kind == "open")]
        groups, names = [(each["terms"], each["errors"]) for each in some], some[0]["term_names"].tolist()
        odds = fit_ranking(
            names, groups, _times(prior, 1 / DEFECT_UNIT), shrinkage, _times(floors, 1 / DEFECT_UNIT)
        )
        fitted[kind] = _times(odds, DEFECT_UNIT)
    return fitted


def fit_score(records: list[Record], vote: dict[str, Weights]) -> Weights:
    """The search seldom misses on generated shapes, so some pairs count again without their right maps."""
    missed = [
        (each, FAILED) for each in records[1::MISSED] if each["errors"].min() < FAILED < each["errors"].max()
    ]
    found, errors = zip(
        *(outcome(*case, vote) for case in [*((each, -1) for each in records), *missed]), strict=True
    )
    names = [name for name in found[0] if not name.startswith("patch")]
    table = np.array([[each[name] for name in names] for each in found])
    return fit_odds(names, table, np.array(errors) > RIGHT_MAP, 0.003)


def fit_confidence(records: list[Record]) -> Weights:
    related = [each for each in records if each["errors"].min() < FAILED]
    table, errors = (np.concatenate([each[name] for each in related]) for name in ("locals", "local_errors"))
    return fit_odds(records[0]["local_names"].tolist(), table, errors > RIGHT_MATCH, 0.001)


def outcome(record: Record, least_error: float, vote: dict[str, Weights]) -> tuple[dict[str, float], float]:
    """The evidence for the winner among the finalists with more than some error, and its error."""
    names, weights = record["term_names"].tolist(), vote["open" if record["is_open"] else "closed"]
    defects = record["terms"] @ [weights.get(name, 0) for name in names]
    defects[record["errors"] <= least_error] = np.inf
    best = defects.argmin()
    margin = (defects - defects[best])[record["gaps"][best] > Settings().other_map].min(initial=SURE_MARGIN)
    return evidence(dict(zip(names, record["terms"][best], strict=True)), margin), float(
        record["errors"][best]
    )


def _times(weights: Weights, factor: float) -> dict[str, float]:
    return {name: float(f"{factor * weight:.4g}") for name, weight in weights.items()}


if __name__ == "__main__":
    main()
