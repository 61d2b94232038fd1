"""Fit the weights of growth, of the vote, of the score and of the confidence, and write them into the package."""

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

WEIGHTS = Path(str(files("meshcorr.matching.auto") / "select" / "judge.json"))
GROWTH_DAMAGES = ("overlap", "cut", "overlap", "ball", "holes", "overlap", "view", "overlap")
GROWTH_SEEDS = 10_000  # the first, clear of those for the vote
# The errors under which a whole map, and a single match, count as right.
RIGHT_MAP, RIGHT_MATCH = 10.0, 6.0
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


@click.command()
@click.argument("cache", type=click.Path(file_okay=False, path_type=Path))
@click.option("--pairs", default=1200, show_default=True, help="Generated pairs for the vote.")
@click.option("--growth-pairs", default=160, show_default=True, help="Generated parts for growth.")
@click.option("--jobs", default=-1, help="Worker processes.")
@click.option("-o", "--output", type=click.Path(path_type=Path), default=WEIGHTS)
def main(cache: Path, pairs: int, growth_pairs: int, jobs: int, output: Path) -> None:
    """Bodies and records are kept in the folder CACHE. Delete its records after a change to the matcher."""
    cache.mkdir(parents=True, exist_ok=True)
    grown = run_jobs(
        record_growth, [(cache, seed) for seed in range(growth_pairs)], label="growing", jobs=jobs
    )
    fitted = {"growth": fit_growth(grown)}
    settings = replace(Settings(), growth_weights=fitted["growth"])
    votes = run_jobs(
        record_vote, [(cache, seed, settings) for seed in range(pairs)], label="voting", jobs=jobs
    )
    fitted |= fit_vote(votes, settings)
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
        records[0]["term_names"].tolist(), [(each["terms"], each["errors"]) for each in records], {}, 0.001
    )


def fit_vote(records: list[Record], settings: Settings) -> dict[str, dict[str, float]]:
    prior = {name: RACE_SHARE * weight for name, weight in settings.sketch_weights.items()} | SHELL_PRIOR
    prior, fitted = {name: weight / DEFECT_UNIT for name, weight in prior.items()}, {}
    for kind, is_open in (("closed", False), ("open", True)):
        some = [each for each in records if each["is_open"] == is_open]
        groups = [(each["terms"], each["errors"]) for each in some]
        weights = fit_ranking(some[0]["term_names"].tolist(), groups, prior, 0.005)
        fitted[kind] = {name: float(f"{DEFECT_UNIT * weight:.4g}") for name, weight in weights.items()}
        found, errors = zip(*(outcome(each, fitted[kind], settings) for each in some), strict=True)
        table = np.array([list(each.values()) for each in found])
        fitted[f"{kind} score"] = fit_odds(list(found[0]), table, np.array(errors) > RIGHT_MAP, 0.01)
    table, errors = (
        np.concatenate([each[name] for each in records if each["errors"].min() < 2 * RIGHT_MAP])
        for name in ("locals", "local_errors")
    )
    fitted["confidence"] = fit_odds(records[0]["local_names"].tolist(), table, errors > RIGHT_MATCH, 0.001)
    return fitted


def outcome(record: Record, weights: dict[str, float], settings: Settings) -> tuple[dict[str, float], float]:
    """The evidence for the finalist that wins under some weights, and its error."""
    names = record["term_names"].tolist()
    defects = record["terms"] @ [weights.get(name, 0) for name in names]
    best = defects.argmin()
    margin = (defects - defects[best])[record["gaps"][best] > settings.other_map].min(initial=SURE_MARGIN)
    return evidence(dict(zip(names, record["terms"][best], strict=True)), margin), float(
        record["errors"][best]
    )


if __name__ == "__main__":
    main()
