"""Pictures for a study: its principal components, and each specimen with its landmarks."""

import io
import warnings
from typing import NamedTuple

import numpy as np
from PIL import Image

from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.shape_statistics import REFLECTION
from meshcorr.render.portrait import Portrait
from meshcorr.render.views import side_view
from meshcorr.study.results import Specimen, Study

SIZE = (270, 360)
"""Height and width of one view, in pixels."""
BONE = (0.86, 0.83, 0.76)
MOST_NAMED = 30
# Rows are right, up and backwards: from the broad side, from the opposite one, and from above.
_VIEWS = np.array([np.eye(3), np.diag([-1, 1, -1]), [[1, 0, 0], [0, 0, -1], [0, 1, 0]]])


class View(NamedTuple):
    """A JPEG file's bytes, the landmarks' places in it (L, 2) or NaN, and which are in sight (L,)."""

    picture: np.ndarray
    places: np.ndarray
    in_sight: np.ndarray


def pose(study: Study) -> np.ndarray:
    """Landmarks (L, 3) of the first template's side, lying as all specimens are to be drawn."""
    sound = max(study.specimens, key=lambda one: (not one.doubtful, one.landmarks.placed.sum()))
    points = sound.landmarks.positions() @ side_view(sound.mesh.vertices, sound.mesh.faces).T
    width, height, _ = (
        np.ptp(points[sound.landmarks.placed], axis=0) if sound.landmarks.placed.any() else (1, 1, 1)
    )
    if height > 1.3 * width:  # the pictures are wider than high
        points = points[:, [1, 0, 2]] * (1, -1, 1)
    return points * (REFLECTION if sound.reflected else 1)


def views(specimen: Specimen, like: np.ndarray) -> tuple[View, ...]:
    """The specimen from three sides, turned to lie as the landmarks `like` (L, 3) do, but not reflected."""
    mesh, points, placed = specimen.mesh, specimen.landmarks.positions(), specimen.landmarks.placed
    both, turn = placed & np.isfinite(like).all(axis=1), np.eye(3)
    if both.sum() > 2:
        turn = best_rotation(points[both], like[both] * (REFLECTION if specimen.reflected else 1))
    found = []
    for view in _VIEWS:
        portrait = Portrait(mesh.vertices, mesh.faces, view @ turn.T, SIZE)
        picture = io.BytesIO()
        Image.fromarray(portrait.coloured(np.broadcast_to(BONE, mesh.vertices.shape))).save(
            picture, "JPEG", quality=80
        )
        places, in_sight = np.full((len(points), 2), np.nan), np.zeros(len(points), bool)
        places[placed], in_sight[placed] = portrait.find(points[placed])
        found.append(View(np.frombuffer(picture.getvalue(), np.uint8), places, in_sight))
    return tuple(found)


def plot_components(study: Study) -> bytes:
    """A PNG of the specimens on the first two principal components, beside each component's share."""
    from matplotlib.figure import Figure

    statistics = study.statistics
    figure = Figure(figsize=(9.6, 4.2), dpi=120, layout="constrained")
    scatter, bars = figure.subplots(1, 2, width_ratios=(2.2, 1))
    shares = 100 * statistics.variances / statistics.variances.sum()
    scores = np.pad(statistics.scores[:, :2], ((0, 0), (0, max(2 - len(shares), 0))))
    kinds = [
        "template" if one.source == "template" else "broken" if one.broken else "specimen"
        for one in study.specimens
    ]
    for kind, marker, colour in (
        ("specimen", "o", "#2b6cb0"),
        ("broken", "X", "#c05621"),
        ("template", "s", "#222222"),
    ):
        if (chosen := statistics.included & (np.array(kinds) == kind)).any():
            scatter.scatter(*scores[chosen].T, marker=marker, color=colour, label=kind)
    members = np.flatnonzero(statistics.included)
    # In a crowd, only the outlying ones are named.
    for k in members[np.argsort(-np.linalg.norm(scores[members], axis=1))][
        : MOST_NAMED if len(members) <= MOST_NAMED else 10
    ]:
        name = study.specimens[k].name[:30]
        scatter.annotate(name, scores[k], (4, 4), textcoords="offset points", fontsize=8, parse_math=False)
    titles = [f"PC{k + 1} ({shares[k]:.0f}%)" if k < len(shares) else "" for k in range(2)]
    scatter.set(xlabel=titles[0], ylabel=titles[1], title="Procrustes coordinates")
    scatter.set_aspect("equal", adjustable="datalim")
    scatter.margins(0.12)
    scatter.grid(alpha=0.3)
    if len(members):
        scatter.legend()
    shown = np.arange(1, min(len(shares), 10) + 1)
    bars.bar(shown, shares[:10], color="#2b6cb0")
    bars.set(xlabel="component", ylabel="share of the variance (%)", xticks=shown)
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the names in full
        figure.savefig(picture, format="png")
    return picture.getvalue()
