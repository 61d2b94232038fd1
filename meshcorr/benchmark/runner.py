"""The run on one set: plan the trials, do those that have no record yet, and write the reports."""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from meshcorr.benchmark.averages import Rows
from meshcorr.benchmark.datasets import MAP_SUFFIXES, Pair
from meshcorr.benchmark.figure import draw_figure
from meshcorr.benchmark.matchers import Matcher
from meshcorr.benchmark.plans import Plan
from meshcorr.benchmark.results import Results
from meshcorr.benchmark.tables import write_report
from meshcorr.benchmark.trials import Record, Trial
from meshcorr.errors import InputError
from meshcorr.mesh.topology import face_areas

MOST_COLUMNS = 5
LARGEST_PART = 100.0
"""No part of a whole that was scaled to unit size has such an area."""


class Comparison:
    """The named matchers on one set. Making one checks it, so that a mistake shows before any set is run."""

    def __init__(
        self, plan: Plan, named: Sequence[Matcher], seeds: Sequence[int], figure: str | None
    ) -> None:
        if len({matcher.label for matcher in named}) < len(named):
            raise InputError("two matchers have the same label")
        self.plan, self._named, self._seeds = plan, named, seeds
        self._pictured, self._maps_in = _pictured_pairs(plan.pairs, figure), cache(plan.dataset.maps_in)
        _check([trial for matcher in named for trial in self._scored(matcher) + self._drawn(matcher)])

    def run(self, out: Path, jobs: int, timeout: float, retry_crashed: bool) -> tuple[Rows, str, bool]:
        """Run what is missing and write the reports. Returns the rows, their table, and if one crashed."""
        results, todo = Results(out, self.plan.distance), []
        matchers = results.register(self._named)
        for matcher in matchers:
            trials = self._scored(matcher) + self._drawn(matcher)
            # The maps of an earlier run's matchers may lack only their scores.
            todo += trials if matcher in self._named else list(filter(results.map, trials))
        results.complete(todo, jobs, timeout, retry_crashed)

        rows, pictures = {}, {}
        for matcher in matchers:
            trials = self._scored(matcher)
            if not all(figures := [results.figures(trial) for trial in trials]):
                print(
                    f"{matcher.label} is left out: it has not been run on all of these pairs", file=sys.stderr
                )
                continue
            rows[matcher.label] = [
                own | self._setting(trial) for trial, own in zip(trials, figures, strict=True)
            ]
            if all(map(results.figures, trials := self._drawn(matcher))):
                pictures[matcher.label] = trials
        table = write_report(results, rows, self.plan.title)
        draw_figure(results, pictures)
        return rows, table, any("crash" in record for own in self._named for record in rows[own.label])

    def _setting(self, trial: Trial) -> Record:
        return {
            "source": trial.pair[0],
            "target": trial.pair[1],
            "seed": trial.seed,
            "held_out": self.plan.dataset.is_held_out(trial.pair),
            # Papers average over the points of all pairs at once.
            "weight": len(trial.sample) if self.plan.is_published else 1,
        }

    def _scored(self, matcher: Matcher) -> list[Trial]:
        return [self._trial(matcher, pair, seed) for seed in self._seeds for pair in self.plan.pairs]

    def _drawn(self, matcher: Matcher) -> list[Trial]:
        return [self._trial(matcher, pair, self._seeds[0]) for pair in self._pictured]

    def _trial(self, matcher: Matcher, pair: Pair, seed: int) -> Trial:
        dataset, file = self.plan.dataset, self._maps_in(matcher.folder).get(pair) if matcher.folder else None
        source, target = map(dataset.mesh, pair)
        return Trial(matcher, pair, source, target, dataset.truth(pair), seed, self.plan.protocol, file)


def _check(trials: Sequence[Trial]) -> None:
    """Refuse what is bound to fail, before any of the work."""
    tried = set()
    for trial in trials:
        matcher, (a, b) = trial.matcher, trial.pair
        if (trial.truth.rows[:, 1] >= 0).sum() < 1 + matcher.half_keypoints:
            raise InputError(f"{a} and {b} have too few keypoints in common")
        if trial.protocol.damage and trial.source.is_cloud:
            raise InputError(f"{trial.source.name}: is a cloud, and damage is done to faces")
        if (
            trial.protocol.own_units
            and np.nansum(face_areas(trial.target.vertices, trial.target.faces)) > LARGEST_PART
        ):
            raise InputError(
                f"{b}: is too large for a part of a shape of unit size, and this protocol takes errors in "
                "the files' units; use the set's scaled copy, or leave out --protocol"
            )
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
    pairs = [pair for pair in pairs if pair[0] != pair[1]] or pairs
    painted = Counter(target for _, target in pairs).most_common(1)[0][0]
    return [pair for pair in pairs if pair[1] == painted][:MOST_COLUMNS]
