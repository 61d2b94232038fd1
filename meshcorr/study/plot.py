"""The plot of a study's principal components."""

import io
from typing import NamedTuple

import numpy as np

from meshcorr.study.labels import label_places
from meshcorr.study.results import Study

# Beyond these the names would cover each other, and the specimens are numbered.
MOST_NAMED, LONGEST_NAME = 40, 12
_FONT_SIZE = 10
_KINDS = (("specimen", "o", "#2b6cb0"), ("broken", "X", "#c05621"), ("template", "s", "#222222"))


class Plot(NamedTuple):
    """A PNG file's bytes, its width and height, and the specimens in it.

    Attributes:
        rows: (p,) their places in the study.
        places: (p, 2) their points in the picture, in pixels from its top left.
        scores: (p, 2) on the first two components.
        is_numbered: Whether they are labelled with their rows, counted from 1, and not their names.
    """

    picture: bytes
    size: tuple[int, int]
    rows: np.ndarray
    places: np.ndarray
    scores: np.ndarray
    is_numbered: bool


def plot_components(study: Study) -> Plot:
    """The specimens on the first two principal components, over each component's share."""
    from matplotlib.figure import Figure

    statistics, rows = study.statistics, np.flatnonzero(study.statistics.included)
    members = [study.specimens[k] for k in rows]
    figure = Figure(figsize=(5.2, 6.8), dpi=200, layout="constrained")
    scatter, bars = figure.subplots(2, 1, height_ratios=(3.6, 1))
    shares = 100 * statistics.variances / statistics.variances.sum()
    scores = np.pad(statistics.scores[rows, :2], ((0, 0), (0, max(2 - len(shares), 0))))
    kinds = np.array(
        [
            "template" if one.source == "template" else "broken" if one.broken else "specimen"
            for one in members
        ]
    )
    for kind, marker, colour in _KINDS:
        if (kinds == kind).any():
            scatter.scatter(*scores[kinds == kind].T, s=20, marker=marker, color=colour, label=kind)
    titles = [f"PC{k + 1} ({shares[k]:.0f}%)" if k < len(shares) else "" for k in range(2)]
    low, high = scores.min(axis=0, initial=0), scores.max(axis=0, initial=0)
    limits = (low + high)[:, None] / 2 + np.array([-0.6, 0.6]) * ((high - low).max() or 1)
    scatter.set(xlabel=titles[0], ylabel=titles[1], xlim=limits[0], ylim=limits[1], aspect="equal")
    scatter.locator_params(nbins=5)
    scatter.grid(alpha=0.3)
    if members:
        figure.legend(loc="outside upper center", ncols=len(_KINDS), frameon=False)
    shown = np.arange(1, min(len(shares), 10) + 1)
    bars.bar(shown, shares[:10], color="#2b6cb0")
    bars.set(xlabel="component", ylabel="variance (%)", xticks=shown)

    # Labels are placed in pixels, so the layout has to be final first.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    names, frame = [one.name for one in members], scatter.get_window_extent()
    is_numbered = len(names) > MOST_NAMED or not all(map(_can_be_drawn, names))
    texts = [str(k + 1) for k in rows] if is_numbered else names
    pixels = scatter.transData.transform(scores)
    centres = label_places(pixels - frame.p0, texts, _FONT_SIZE * figure.dpi / 72, frame.size) / frame.size
    for text, (x, y) in zip(texts, centres, strict=True):
        scatter.text(
            x,
            y,
            text,
            transform=scatter.transAxes,
            ha="center",
            va="center",
            size=_FONT_SIZE,
            parse_math=False,
        )
    picture, (width, height) = io.BytesIO(), map(round, figure.bbox.size)
    figure.savefig(picture, format="png", dpi=figure.dpi)
    return Plot(
        picture.getvalue(), (width, height), rows, pixels * (1, -1) + (0, height), scores, is_numbered
    )


def _can_be_drawn(name: str) -> bool:
    """Whether a name is short, and has only letters that every font has and lays out alike."""
    return len(name) <= LONGEST_NAME and name.isascii() and name.isprintable()
