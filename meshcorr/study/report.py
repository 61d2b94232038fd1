"""One page, with no scripts and no other files, for checking a study by eye."""

import base64
from importlib.resources import files
from pathlib import Path

import numpy as np

from meshcorr._support.jobs import run_jobs
from meshcorr.study.consensus import CONTRADICTION, radius
from meshcorr.study.pictures import SIZE, View, pose, views
from meshcorr.study.results import Specimen, Study

# A landmark's disagreement as a share of the specimen's radius, from which it is drawn amber, and red.
LEVELS = (CONTRADICTION / 3, CONTRADICTION)


def report_page(study: Study, plot: bytes, jobs: int | None, checkpoint: Path) -> str:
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
    sizes = dict(zip(study.specimens, study.statistics.centroid_sizes, strict=True))
    cards = [
        {"specimen": one, "size": sizes[one], "views": [View(*view) for view in own], "levels": _levels(one)}
        for one, own in zip(ranked, drawn, strict=True)
    ]
    return template.render(
        study=study,
        labels=study.labels,
        cards=cards,
        landmarks=_by_landmark(study),
        plot=plot,
        size=SIZE,
        levels=LEVELS,
    )


def _figure(value: float, digits: int = 2) -> str:
    return (
        np.format_float_positional(value, digits, fractional=False, trim="-") if np.isfinite(value) else "–"
    )


def _shares(specimen: Specimen) -> np.ndarray:
    return specimen.disagreement / (radius(specimen.landmarks.positions()) or 1)


def _levels(specimen: Specimen) -> list[str]:
    levels = np.array(["close", "apart", "far"])[np.digitize(np.nan_to_num(_shares(specimen)), LEVELS)]
    return np.where(specimen.landmarks.placed, levels, "unplaced").tolist()


def _by_landmark(study: Study) -> list[dict]:
    """Each landmark's disagreement over the specimens, the largest first."""
    gaps, rows = np.array([one.disagreement for one in study.specimens]), []
    unplaced = np.isnan(study.points[..., 0]).sum(axis=0)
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
