"""One page, with no scripts and no other files, for checking a study by eye."""

import base64
from importlib.resources import files
from pathlib import Path

import numpy as np

from meshcorr._support.jobs import run_jobs
from meshcorr.study.consensus import CONTRADICTION, radius
from meshcorr.study.labels import label_places
from meshcorr.study.pictures import SIZE, View, pose, views
from meshcorr.study.plot import Plot
from meshcorr.study.results import Specimen, Study

# A landmark's disagreement as a share of the specimen's radius, from which it is drawn amber, and red.
LEVELS = (CONTRADICTION / 3, CONTRADICTION)
FONT_SIZE = 11  # of the numbers in a view, in its pixels


def report_page(study: Study, plot: Plot, jobs: int | None, checkpoint: Path) -> str:
    """The page. Pictures that an earlier run left in `checkpoint` are not drawn again."""
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["figure"] = _figure
    template = environment.from_string(
        files(__package__).joinpath("report.html.j2").read_text(encoding="utf-8")
    )
    like, ranked = pose(study), study.worst_first
    keys = [(one.mesh.fingerprint, one.landmarks.points, one.reflected, like) for one in ranked]
    calls = [(one, like) for one in ranked]
    drawn = run_jobs(views, calls, label="drawing", jobs=jobs, checkpoint=checkpoint, keys=keys)
    row_of = {one: k for k, one in enumerate(study.specimens)}
    cards = [
        {
            "specimen": one,
            "row": row_of[one],
            "views": _numbered([View(*view) for view in own]),
            "levels": _levels(one),
        }
        for one, own in zip(ranked, drawn, strict=True)
    ]
    return template.render(
        study=study,
        labels=study.labels,
        cards=cards,
        landmarks=_by_landmark(study),
        plot=plot,
        size=SIZE,
        font_size=FONT_SIZE,
        levels=LEVELS,
    )


def _figure(value: float, digits: int = 2) -> str:
    return (
        np.format_float_positional(value, digits, fractional=False, trim="-") if np.isfinite(value) else "–"
    )


def _numbered(drawn: list[View]) -> list[tuple[View, np.ndarray]]:
    """Each view with the places (L, 2) of its numbers, or NaN. The first has those that no view shows."""
    unseen = np.isfinite(drawn[0].places[:, 0]) & ~np.any([view.in_sight for view in drawn], axis=0)
    numbered = []
    for view in drawn:
        rows = np.flatnonzero(view.in_sight | (unseen & (view is drawn[0])))
        places = np.full(view.places.shape, np.nan)
        places[rows] = label_places(view.places[rows], [str(k + 1) for k in rows], FONT_SIZE, SIZE[::-1])
        numbered.append((view, places))
    return numbered


def _levels(specimen: Specimen) -> list[str]:
    """How each landmark is painted."""
    shares = specimen.disagreement / (radius(specimen.landmarks.positions()) or 1)
    levels = np.where(
        np.isnan(shares), "unmeasured", np.array(["close", "apart", "far"])[np.digitize(shares, LEVELS)]
    )
    levels[list(specimen.corrected)] = "corrected"
    return np.where(specimen.landmarks.placed, levels, "unplaced").tolist()


def _by_landmark(study: Study) -> list[dict]:
    """Each landmark's disagreement over the specimens in the statistics, the largest first."""
    included, rows = study.statistics.included, []
    gaps = np.where(included[:, None], [one.disagreement for one in study.specimens], np.nan)
    unplaced = np.isnan(study.points[included, :, 0]).sum(axis=0)
    for k, label in enumerate(study.labels):
        known = np.isfinite(gaps[:, k])
        rows.append(
            {
                "number": k + 1,
                "label": label,
                "mean": gaps[known, k].mean() if known.any() else np.nan,
                "largest": gaps[known, k].max() if known.any() else np.nan,
                "worst": study.specimens[np.nanargmax(gaps[:, k])].name if known.any() else "",
                "unplaced": unplaced[k],
            }
        )
    return sorted(rows, key=lambda row: -np.nan_to_num(row["mean"]))
