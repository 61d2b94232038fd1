"""Fit the weights of the energy, its estimate, the score and the confidence, for the package."""

import json
from importlib.resources import files
from pathlib import Path

import click
import numpy as np

from benchmarks.judge.cases import generated
from benchmarks.judge.fitting import fit_differences, fit_odds, fit_ranking
from benchmarks.judge.records import Record, cached, columns, outcome, record, relaxations
from meshcorr import Settings
from meshcorr._support.jobs import run_jobs
from meshcorr._support.storage import atomic_path
from meshcorr.benchmark.flaws import FAILED, FLAWED
from meshcorr.matching.auto.energy.score import TEMPERATURE
from meshcorr.matching.auto.search import MOVES
from meshcorr.matching.auto.settings import Weights

WEIGHTS = Path(str(files("meshcorr.matching.auto") / "energy" / "judge.json"))
# The errors under which a whole map, and a single match, count as right.
RIGHT_MAP, RIGHT_MATCH = 10.0, 6.0
# The energy has these terms. Their weights are drawn towards these values, which suited real shapes.
START = {
    "stretch": 70,
    "unevenness": 170,
    "shell round trip": 170,
    "folds": 8,
    "shell fine relief": 40,
    "shell broad relief": 12,
    "fine mismatch": 7,
    "broad mismatch": 7,
    "twist": 20,
    "spread of scale": 6,
}
SHRINKAGE = 0.02
# Generated shapes cannot show how far real ones are from them, nor how rarely a symmetric body is meant to be
# mirrored, or two shapes to share little. So these were chosen on real shapes, and the others are fitted.
HELD = {
    "scant overlap": 33,
    "surprise": 18,
    "distrust": 28,
    "moved": 10,
    "incongruence": 60,
    "mirrored": 2.5,
    "mirrored, though symmetric": 10,
    "cuts": 6,
    "shut, though lidded": 1.5,
}
# Real surfaces have more relief than generated ones, so its agreement says more there than the fit can see.
SCORE_FLOORS = {"broad mismatch": 2}
# A wrong map that passes costs this many times as much as a right one that is doubted.
CAUTION = 1.5
MISSED = 12  # one pair in so many


@click.command()
@click.argument("cache", type=click.Path(file_okay=False, path_type=Path))
@click.option("--pairs", default=640, show_default=True, help="Generated pairs for the energy and the score.")
@click.option("--jobs", default=-1, help="Worker processes.")
@click.option("-o", "--output", type=click.Path(path_type=Path), default=WEIGHTS)
def main(cache: Path, pairs: int, jobs: int, output: Path) -> None:
    """Bodies and records are kept in the folder CACHE. Delete its records after a change to the matcher."""
    cache.mkdir(parents=True, exist_ok=True)
    cases = [(cache, seed) for seed in range(pairs)]
    records = run_jobs(kept_record, cases, label="searching", jobs=jobs)
    relaxed = run_jobs(kept_relaxations, cases[1::3], label="relaxing", jobs=jobs)
    energy = fit_energy(records)
    fitted = {
        "energy": energy,
        "estimate": fit_estimate(relaxed, energy),
        "score": fit_score(records, energy),
        "confidence": fit_confidence(records),
    }
    with atomic_path(output) as scratch:
        scratch.write_text(json.dumps(fitted, indent=1) + "\n")


def kept_record(cache: Path, seed: int) -> Record:
    # Maps that lose by more than usual show what the weights must keep out.
    wide = Settings(margin=1.5 * Settings().margin)
    return cached(cache / f"search{seed}.npz", lambda: record(generated(seed, cache).problem, wide))


def kept_relaxations(cache: Path, seed: int) -> Record:
    return cached(cache / f"relaxed{seed}.npz", lambda: relaxations(generated(seed, cache).problem))


def fit_energy(records: list[Record]) -> Weights:
    names = [*START, *HELD]
    # A limb on the wrong side counts for more than the mean error that it adds.
    groups = [(columns(each, names), each["errors"] + 25 * each["astray"]) for each in records]
    odds = fit_ranking(
        names, groups, _times(START, 1 / TEMPERATURE), SHRINKAGE, _times(HELD, 1 / TEMPERATURE)
    )
    return _times(odds, TEMPERATURE)


def fit_estimate(relaxed: list[Record], energy: Weights) -> Weights:
    groups = [(each["roughs"], columns(each, list(energy)) @ list(energy.values())) for each in relaxed]
    return fit_differences(relaxed[0]["rough_names"].tolist(), groups)


def fit_score(records: list[Record], energy: Weights) -> Weights:
    """On the winners after the first two rounds and the last, since the score decides whether to go on.

    The search seldom misses on generated shapes, so some pairs count again without their right maps.
    """
    cases = [(each, each["rounds"] <= last) for each in records for last in (0, 1, len(MOVES))]
    cases += [(each, each["errors"] > FAILED) for each in records[1::MISSED]]
    outcomes = [(record, *outcome(record, among, energy)) for record, among in cases if among.any()]
    names = list(dict.fromkeys(name for *_, found in outcomes for name in found))
    table = np.array([[found.get(name, 0) for name in names] for *_, found in outcomes])
    wrong = [
        record["errors"][best] > RIGHT_MAP or record["astray"][best] > FLAWED for record, best, _ in outcomes
    ]
    weights = fit_odds(names, table, np.array(wrong), 0.003, SCORE_FLOORS)
    return weights | {"bias": round(weights["bias"] - float(np.log(CAUTION)), 2)}


def fit_confidence(records: list[Record]) -> Weights:
    related = [each for each in records if each["errors"].min() < FAILED]
    table, errors = (np.concatenate([each[name] for each in related]) for name in ("locals", "local_errors"))
    return fit_odds(records[0]["local_names"].tolist(), table, errors > RIGHT_MATCH, 0.001, {})


def _times(weights: Weights, factor: float) -> dict[str, float]:
    return {name: float(f"{factor * weight:.4g}") for name, weight in weights.items()}


if __name__ == "__main__":
    main()
