"""Accuracy and speed of the appearance models: `python -m benchmarks.outline_fitting accuracy|speed DATA`."""

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.outline_data import LAYOUTS, Case, fitting_split, retraced
from benchmarks.outline_flow import DATA
from meshcorr._support.photographs import read_photograph
from meshcorr.outline import Model, align, build_model, fitting_statistics, point_errors

MODELS = (
    ("dense", "grey"),
    ("dense", "sift8"),
    ("sparse", "grey"),
    ("sparse", "sift8"),
    ("patch", "sift8"),
    ("patch", "sift36"),
)
# menpofit's own settings: every pixel of two scales, and one start.
PEER_BUILD: dict[str, Any] = {"scales": 2, "stride": 1, "shape_modes": (5, 15), "appearance_modes": (30, 100)}
PEER_FIT: dict[str, Any] = {"restarts": 0, "iterations": 25}


@click.group()
def main() -> None:
    """Benchmarks of the appearance models on the outline data sets in the folder DATA."""


@main.command()
@DATA
@click.option("--tuning", is_flag=True, help="Fit the last 50 faces, on which the defaults were chosen.")
def accuracy(data: Path, tuning: bool) -> None:
    """Fit the first 50 saved cases of each set. Errors are shares of the true box's diagonal."""
    click.echo("| Set | Model | Mean | Std | Median | ≤ 0.02 |")
    for name in LAYOUTS:
        training, cases = fitting_split(data, name)
        cases, rng = cases[-50:] if tuning else cases[:50], np.random.default_rng(0)
        flow = align([retraced(outline, rng) for outline in training])
        models: dict[str, dict[str, Any]] = {
            f"{kind}, {features}": {"kind": kind, "features": features, "points": training}
            for kind, features in MODELS
        }
        # The only correspondence left is one photograph's landmarks, which name the points to find.
        for marked in range(3):
            points = flow.propagate(training[marked].points, marked)
            models[f"patch, sift36, from curves, marked on {flow.names[marked]}"] = {"points": points}
        # On the reference, a careful user would put each landmark at about its mean place.
        marks = np.mean(
            [flow.to_reference(outline.points, n) for n, outline in enumerate(training[:20])], axis=0
        )
        models["patch, sift36, from curves, marked on the reference"] = {"points": flow.propagate(marks)}
        report(f"{name} | start", [case.start for case in cases], cases)
        for title, options in models.items():
            model = build_model(flow, **options)
            report(
                f"{name} | {title}", [model.fit(case.photograph, case.start).points for case in cases], cases
            )


def report(title: str, found: list[np.ndarray], cases: list[Case]) -> None:
    mean, deviation, median, within = fitting_statistics(
        point_errors(found, [case.truth for case in cases]), 0.02
    )
    click.echo(f"| {title} | {mean:.4f} | {deviation:.4f} | {median:.4f} | {within:.0%} |")


@main.command()
@DATA
@click.option("--peer", required=True, help="The Python of an environment with menpofit.")
@click.option("--fits", default=5, help="How many of the first 50 cases to time, evenly spread.")
def speed(data: Path, peer: str, fits: int) -> None:
    """Time fits, from a decoded photograph to points, on one thread: menpofit's, then ours."""
    environment = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    click.echo("| Set | Model | menpofit ms (error) | Its settings | Default settings |")
    for name in LAYOUTS:
        training, cases = fitting_split(data, name)
        chosen = list(range(0, 50, 50 // fits))
        for kind, features in (("sparse", "grey"), ("sparse", "sift8"), ("patch", "sift8")):
            script = Path(__file__).with_name("outline_menpofit.py")
            command = [peer, str(script), str(data / name), kind, features, *map(str, chosen)]
            theirs = json.loads(
                subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
            )
            error = point_errors(theirs["points"], [cases[n].truth for n in chosen]).mean()
            cells = [f"{1000 * theirs['seconds']:.0f} ({error:.3f})"]
            for build, fit in ((PEER_BUILD, PEER_FIT), ({}, {})):
                model = build_model(training, kind=kind, features=features, **build)
                seconds, error = time_fits(model, [cases[n] for n in chosen], fit)
                cells.append(f"{1000 * seconds:.1f} ({error:.3f}), {theirs['seconds'] / seconds:.1f}×")
            click.echo(f"| {name} | {kind}, {features} | {' | '.join(cells)} |")


def time_fits(model: Model, cases: list[Case], options: dict[str, Any]) -> tuple[float, float]:
    """The mean seconds and error of a fit, after one to warm up."""
    images = [read_photograph(case.photograph, grey=True) for case in cases]
    with threadpool_limits(1):
        model.fit(images[0], cases[0].start, **options)
        began = time.perf_counter()
        found = [
            model.fit(image, case.start, **options).points for image, case in zip(images, cases, strict=True)
        ]
        seconds = time.perf_counter() - began
    return seconds / len(cases), point_errors(found, [case.truth for case in cases]).mean()


if __name__ == "__main__":
    main()
