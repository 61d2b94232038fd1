"""The output folder of a study."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.storage import check_writable
from meshcorr._support.tables import write_rows, write_text
from meshcorr._support.workspace import Workspace
from meshcorr.errors import InputError
from meshcorr.study.corrections import file_of
from meshcorr.study.plot import plot_components
from meshcorr.study.report import report_page
from meshcorr.study.results import Study
from meshcorr.transfer.landmark_files import write_landmarks
from meshcorr.transfer.landmark_formats.rohlf import nts_text, tps_text
from meshcorr.transfer.landmark_formats.tables import wide_text

_REWRITTEN = (
    *(f"{stem}.{suffix}" for stem in ("landmarks", "one_side") for suffix in ("csv", "tps", "nts")),
    *(
        f"{stem}.csv"
        for stem in ("specimens", "disagreement", "procrustes", "scores", "variances", "components")
    ),
    "components.png",
    "report.html",
)


def check_folder(work: Workspace, inputs: list[Path]) -> None:
    """Refuse a folder in which a run would replace somebody's changes, or a template's landmarks."""
    for path in (work.output / name for name in _REWRITTEN):
        check_writable(path)
        work.check_own(path)
    for path in inputs:
        if path.resolve().is_relative_to(work.output.resolve()) and not work.is_foreign(
            work.output / path.resolve().relative_to(work.output.resolve())
        ):
            raise InputError(f"{path}: would be written again by this run; copy it out of {work.output}")


def write_study(study: Study, work: Workspace, edited: Collection[str], jobs: int | None) -> None:
    """Stage all the files, but for those in landmarks/ of the `edited` specimens."""
    folder = work.staging
    (folder / "landmarks").mkdir()
    for one in study.specimens:
        if one.name not in edited:
            write_landmarks(one.landmarks, file_of(folder, one.name))
    _write_landmarks(study, study.points, folder / "landmarks")
    if any(one.reflected for one in study.specimens):
        _write_landmarks(study, study.one_side, folder / "one_side")
    _write_specimens(study, folder)
    _write_statistics(study, folder)
    plot = plot_components(study)
    (folder / "components.png").write_bytes(plot.picture)
    write_text(folder / "report.html", report_page(study, plot, jobs, work.checkpoint))


def _write_landmarks(study: Study, points: np.ndarray, stem: Path) -> None:
    sets = {
        one.name: replace(one.landmarks, points=own) for one, own in zip(study.specimens, points, strict=True)
    }
    write_text(stem.with_suffix(".csv"), wide_text(study.labels, dict(zip(sets, points, strict=True))))
    write_text(stem.with_suffix(".tps"), tps_text(sets))
    write_text(stem.with_suffix(".nts"), nts_text(sets))


def _write_specimens(study: Study, folder: Path) -> None:
    statistics, rows = study.statistics, []
    for k, one in enumerate(study.specimens):
        columns = {
            "specimen": one.name,
            "source": one.source,
            "score": round(one.score, 3),
            "doubtful": one.doubtful,
            "reflected": one.reflected,
            "broken": one.broken,
            "unplaced": "; ".join(one.landmarks.unplaced),
            "disagreement": one.mean_disagreement,
            "centroid_size": statistics.centroid_sizes[k],
            "procrustes_distance": statistics.distances[k],
            "in_statistics": bool(statistics.included[k]),
            "space": one.landmarks.space or "",
            "units": one.landmarks.units or "",
            "size_estimated": one.broken and bool(statistics.included[k]),
            "corrected": "; ".join(study.labels[row] for row in one.corrected),
            "left_out_because": study.left_out[k],
        }
        rows.append(list(columns.values()))
    write_rows(folder / "specimens.csv", [list(columns), *rows])
    gaps: list[Any] = [[one.name, *one.disagreement] for one in study.specimens]
    write_rows(folder / "disagreement.csv", [["specimen", *study.labels], *gaps])


def _write_statistics(study: Study, folder: Path) -> None:
    statistics = study.statistics
    members = {k: one.name for k, one in enumerate(study.specimens) if statistics.included[k]}
    titles = [f"PC{k + 1}" for k in range(len(statistics.variances))]
    coordinates = {name: statistics.coordinates[k] for k, name in members.items()}
    write_text(folder / "procrustes.csv", wide_text(study.labels, coordinates))
    shapes = {"mean": statistics.mean} | dict(zip(titles, statistics.components, strict=True))
    write_text(folder / "components.csv", wide_text(study.labels, shapes, "component"))
    scores = ([name, statistics.centroid_sizes[k], *statistics.scores[k]] for k, name in members.items())
    write_rows(folder / "scores.csv", [["specimen", "centroid_size", *titles], *scores])
    variances = zip(
        titles, statistics.variances, statistics.variances / statistics.variances.sum(), strict=True
    )
    write_rows(folder / "variances.csv", [["component", "variance", "share"], *variances])
