"""The plot of PCK curves."""

from collections.abc import Mapping

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from meshcorr._support.storage import PathLike, atomic_path
from meshcorr.evaluation.geodesic_error import PCK_RANGE

THRESHOLDS = np.linspace(0, PCK_RANGE, 101)
DISTANCE_NAMES = {"exact": "exact geodesics", "edges": "edge paths", "heat": "heat-method distances"}


def plot_pck(curves: Mapping[str, np.ndarray], path: PathLike, *, title: str, distance: str) -> None:
    """Draw PCK curves into a file.

    Args:
        curves: For each name in the legend, the `pck` at `THRESHOLDS`.
        path: A PNG, PDF or SVG file.
        title: The heading of the plot.
        distance: "exact", "edges" or "heat": how the errors were measured, for the label of the axis.
    """
    figure = Figure(figsize=(6, 4.2), dpi=150, layout="constrained")
    axes = figure.subplots()
    lines = [axes.plot(THRESHOLDS, curve, clip_on=False)[0] for curve in curves.values()]
    axes.set(xlim=(0, PCK_RANGE), ylim=(0, 100), ylabel="points within that error (%)")
    axes.set_xlabel(f"error × 100 at unit area, by {DISTANCE_NAMES[distance]}")
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    for text in axes.legend(lines, list(curves)).get_texts():
        text.set_parse_math(False)
    # Publishers refuse the Type 3 fonts that are the default.
    with atomic_path(path) as scratch, rc_context({"pdf.fonttype": 42}):
        figure.savefig(scratch)
