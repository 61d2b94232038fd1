"""One run of the benchmark: plan the trials, do those that have no record yet, and write the reports."""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from meshcorr._support.cluster import on_cluster
from meshcorr.benchmark.datasets import MAP_SUFFIXES, Dataset, Pair
from meshcorr.benchmark.figure import draw_figure
from meshcorr.benchmark.matchers import Matcher
from meshcorr.benchmark.results import Results
from meshcorr.benchmark.tables import write_report
from meshcorr.benchmark.trials import Protocol, Trial
from meshcorr.errors import InputError

MOST_COLUMNS = 5


def compare(
    dataset: Dataset,
    named: Sequence[Matcher],
    pairs: Sequence[Pair],
    protocol: Protocol,
    *,
    out: Path,
    title: str,
    seeds: Sequence[int],
    distance: str,
    figure: str | None,
    jobs: int | None,
    scheduler: str | None,
    timeout: float,
    retry_crashed: bool,
) -> tuple[str, bool]:
    """Run what is missing and write the reports. Returns the table, and whether a pair crashed."""
    if len({matcher.label for matcher in named}) < len(named):
        raise InputError("two matchers have the same label")
    if jobs and scheduler:
        raise InputError("--jobs does not apply to a cluster, which runs a pair on each of its threads")
    pictured, maps_in = _pictured_pairs(pairs, figure), cache(dataset.maps_in)

    def trials(matcher: Matcher, pairs: Sequence[Pair], seeds: Sequence[int]) -> list[Trial]:
        files = maps_in(matcher.folder) if matcher.folder else {}
        return [
            Trial(
                matcher,
                (a, b),
                dataset.mesh(a),
                dataset.mesh(b),
                dataset.truth((a, b)),
                seed,
                protocol,
                files.get((a, b)),
            )
            for seed in seeds
            for a, b in pairs
        ]

    todo = [trial for row in named for trial in trials(row, pairs, seeds) + trials(row, pictured, seeds[:1])]
    _check(todo)
    results = Results(out, distance)
    matchers = results.register(named)
    for earlier in (matcher for matcher in matchers if matcher not in named):
        todo += filter(results.map, trials(earlier, pairs, seeds))  # maps that may lack only their scores
    with on_cluster(scheduler):
        results.complete(todo, jobs or (-1 if scheduler else 1), timeout, retry_crashed)

    rows, pictures = {}, {}
    for matcher in matchers:
        row = trials(matcher, pairs, seeds)
        if not all(figures := [results.figures(trial) for trial in row]):
            print(f"{matcher.label} is left out: it has not been run on all of these pairs", file=sys.stderr)
            continue
        rows[matcher.label] = [
            dict(found, source=t.pair[0], target=t.pair[1], seed=t.seed, held_out=dataset.is_held_out(t.pair))
            for t, found in zip(row, figures, strict=True)
        ]
        if all(map(results.figures, row := trials(matcher, pictured, seeds[:1]))):
            pictures[matcher.label] = row
    table = write_report(results, rows, title)
    draw_figure(results, pictures)
    return table, any("crash" in record for matcher in named for record in rows[matcher.label])


def _check(trials: Sequence[Trial]) -> None:
    """Refuse what is bound to fail, before any of the work."""
    tried = set()
    for trial in trials:
        matcher, (a, b) = trial.matcher, trial.pair
        if (trial.truth.rows[:, 1] >= 0).sum() < 1 + matcher.half_keypoints:
            raise InputError(f"{a} and {b} have too few keypoints in common")
        if trial.protocol.damage and trial.source.is_cloud:
            raise InputError(f"{trial.source.name}: is a cloud, and damage is done to faces")
        if not matcher.folder:
            continue
        if trial.protocol.damage or trial.protocol.damage_target:
            raise InputError("maps in files were made on the intact meshes, so --maps takes no damage")
        if not trial.file:
            raise InputError(
                f"{matcher.folder}: has no {a}_{b} with a suffix among {', '.join(MAP_SUFFIXES)}; "
                f"to score just the pairs that it has, add --list {matcher.folder}"
            )
        if matcher.label not in tried:
            tried.add(matcher.label)
            trial.read()
    _ = trials[0].scans  # an unknown kind of damage shows here


def _pictured_pairs(pairs: Sequence[Pair], figure: str | None) -> list[Pair]:
    """Maps into one shape: the chosen ones, or those into the commonest target, which cost nothing more."""
    if figure:
        painted, *others = (name.strip() for name in figure.split(","))
        if not others:
            raise InputError("--figure takes two or more names, separated by commas")
        return [(other, painted) for other in others]
    painted = Counter(target for _, target in pairs).most_common(1)[0][0]
    return [pair for pair in pairs if pair[1] == painted][:MOST_COLUMNS]
