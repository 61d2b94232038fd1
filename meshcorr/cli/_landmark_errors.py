"""`meshcorr evaluate` for landmarks."""

import json
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from meshcorr._support.tables import write_rows
from meshcorr.cli._shared import check_outputs, check_suffix, listed
from meshcorr.correspondence import Correspondence
from meshcorr.evaluation.landmark_error import files_in, landmark_errors
from meshcorr.transfer.landmark_files import read_landmarks
from meshcorr.transfer.landmarks import locate, on_surface, transfer_landmarks


def evaluate_landmarks(placed: Path, truth: Sequence[Path], output: Path | None, as_json: bool) -> None:
    check_outputs([output], [file for source in (placed, *truth) for file in files_in(source)])
    check_suffix(output, [".csv"], "a table of errors")
    errors = landmark_errors(placed, truth[0] if len(truth) == 1 else truth)
    if output:
        rows = (
            [name, mean, *own]
            for name, mean, own in zip(errors.specimens, errors.by_specimen, errors.distances, strict=True)
        )
        write_rows(output, [["specimen", "mean", *errors.labels], *rows])

    counts = {
        "points": np.isfinite(errors.distances).sum(),
        "missed": errors.missed.sum(),
        "invented": errors.invented.sum(),
    }
    tables = {
        "specimen": (errors.specimens, errors.by_specimen),
        "landmark": (errors.labels, errors.by_landmark),
    }
    median, largest = np.nanmedian(errors.distances), np.nanmax(errors.distances)
    if as_json:
        figures = {"mean": errors.mean, "median": median, "largest": largest, "units": errors.units}
        figures |= {name: int(count) for name, count in counts.items()} | {"unscored": errors.unscored}
        for title, (names, means) in tables.items():
            figures[f"by_{title}"] = {
                name: None if np.isnan(mean) else mean for name, mean in zip(names, means, strict=True)
            }
        click.echo(json.dumps(figures))
        return
    units = errors.units or "mesh units"
    click.echo(
        f"{counts['points']} landmarks on {len(errors.specimens)} specimens: "
        f"mean error {errors.mean:.4g} {units}, median {median:.4g}, largest {largest:.4g}"
    )
    if counts["missed"] or counts["invented"]:
        click.echo(
            f"not counted: {counts['missed']} known but not placed, "
            f"{counts['invented']} placed but known to be missing"
        )
    if errors.unscored:
        click.echo(f"not scored, as templates or without known landmarks: {listed(errors.unscored)}")
    for title, (names, means) in tables.items():
        width = max(map(len, [title, *names]))
        click.echo(f"\n{title:<{width}}  mean error")
        for k in np.argsort(-means, kind="stable"):
            click.echo(f"{names[k]:<{width}}  {'-' if np.isnan(means[k]) else format(means[k], '.4g'):>10}")


def carried_error(match: Correspondence, truth: Sequence[Path], base: int) -> dict[str, float]:
    """The mean error of A's landmarks, carried by the map, against B's; nothing if none has a counterpart."""
    on_a, on_b = (
        read_landmarks(path, base, mesh.name)
        for path, mesh in zip(truth, (match.source, match.target), strict=True)
    )
    carried, known = (
        transfer_landmarks(match, on_a),
        on_surface(match.target, on_b, locate(on_b, match.target)),
    )
    return {"landmark_error": landmark_errors(carried, known).mean} if carried.placed.any() else {}
