"""A matcher's figures averaged over pairs, their spread over seeds, and which average is the best."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from meshcorr.benchmark.trials import Record

HIGHER_IS_BETTER = ("GPS", "AUC", "IoU")
OVER_POINTS = ("error", "GErr", "GPS", "AUC", "astray")
"""The figures in which a pair counts by its record's `weight`."""

Rows = Mapping[str, Sequence[Record]]  # for each matcher's label, a record of each trial


class Average(NamedTuple):
    mean: float
    spread: float
    """The standard deviation of the seeds' means; NaN for one seed."""
    is_complete: bool
    """Whether no pair is missing from it through a crash."""

    @classmethod
    def of(cls, records: Sequence[Record], name: str) -> "Average":
        known = [record for record in records if not np.isnan(record.get(name, np.nan))]
        means = []
        for seed in {record["seed"] for record in known}:
            own = [record for record in known if record["seed"] == seed]
            weights = [record["weight"] for record in own] if name in OVER_POINTS else None
            means.append(np.average([record[name] for record in own], weights=weights))
        return cls(
            float(np.mean(means)) if means else np.nan,
            float(np.std(means, ddof=1)) if len(means) > 1 else np.nan,
            len(known) == len(records),
        )

    def text(self, plus_minus: str = "±") -> str:
        return f" {plus_minus} ".join(f"{value:.2f}" for value in self[:2] if not np.isnan(value))

    def latex(self, is_best: bool = False) -> str:
        text = self.text(r"$\pm$") or "--"
        return rf"\textbf{{{text}}}" if is_best else text


def best_label(rows: Rows, name: str) -> str | None:
    """The row that wins outright: as printed, it leads every other by more than the spread of either.

    A row with crashes cannot win, since the pairs that it lacks may be the hard ones.
    """
    sign = -1 if name in HIGHER_IS_BETTER else 1
    averages = {label: Average.of(records, name) for label, records in rows.items()}
    ranked = sorted((sign * round(own.mean, 2), label) for label, own in averages.items() if own.text())
    if len(ranked) < 2 or not averages[label := ranked[0][1]].is_complete:
        return None
    margins = [np.nanmax([0, averages[label].spread, averages[other].spread]) for _, other in ranked[1:]]
    leads = [mean - ranked[0][0] for mean, _ in ranked[1:]]
    return label if np.greater(leads, margins).all() else None
