"""Pictures of flows, models and fits. Each function returns a matplotlib figure, and needs no display."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from meshcorr._support.photographs import Photograph, read_photograph
from meshcorr._support.storage import PathLike, atomic_path
from meshcorr.outline.building import masked_pixels, shape_model
from meshcorr.outline.curves import Outline
from meshcorr.outline.fitting import lattice_picture
from meshcorr.outline.measures import explained_variance, reconstruction_errors
from meshcorr.outline.model import BARE_POINTS, Fit, Model
from meshcorr.outline.shape_flow import ShapeFlow

FIGURE_SUFFIXES = (".png", ".jpg", ".pdf", ".svg")
_BLUE, _RED, _AMBER = "#1f63c6", "#d62728", "#ffb000"
_COLUMNS, _GRID_LINES = 6, 24


def deformation_grids(
    flow: ShapeFlow,
    photographs: Sequence[Photograph | None] | None = None,
    points: np.ndarray | None = None,
    count: int = 11,
) -> Figure:
    """The reference and `count` outlines, from the best fitted to the worst, each under its warped grid.

    Args:
        flow: The result of `align`.
        photographs: One for each outline, to show behind it.
        points: Points (N, n, 2) from `flow.propagate`, to show on top.
        count: How many outlines to draw.
    """
    shown = np.argsort(flow.residuals)[
        np.linspace(0, len(flow) - 1, min(count, len(flow))).round().astype(int)
    ]
    figure, panels = _panels(1 + len(shown))
    places, lattice = masked_pixels(flow, 150)
    _draw_grid(panels[0], lattice_picture(lattice, places))
    _draw_curves(panels[0], flow.reference, "black")
    _frame(panels[0], places, "reference")
    if points is not None:
        panels[0].plot(*flow.to_reference(points[shown[0]], shown[0]).T, "o", color=_RED, markersize=3)
    grids = flow.propagate(places)
    for axes, n in zip(panels[1:], shown, strict=True):
        _frame(axes, grids[n], flow.names[n], None if photographs is None else photographs[n])
        _draw_grid(axes, lattice_picture(lattice, grids[n]))
        _draw_curves(axes, flow.outlines[n], _AMBER)
        if points is not None:
            axes.plot(*points[n].T, "o", color=_RED, markersize=3)
    return figure


def fits(
    photographs: Sequence[Photograph], results: Sequence[Fit], titles: Sequence[str] | None = None
) -> Figure:
    """Each fit on its photograph: the points and, unless the model is of patches, the deformed grid.

    Args:
        photographs: Paths or arrays.
        results: What `Model.fit` gave for each.
        titles: A caption for each.
    """
    figure, panels = _panels(len(results))
    for axes, photograph, fit, title in zip(
        panels, photographs, results, titles or [""] * len(results), strict=True
    ):
        _frame(axes, fit.points, title, photograph)
        if fit.grid is not None:
            _draw_grid(axes, fit.grid)
        axes.plot(*fit.points.T, "o", color=_RED, markersize=2)
    return figure


def principal_components(model: Model, count: int = 5) -> Figure:
    """The first modes of shape, and of appearance if the features are grey, at −3σ, the mean and +3σ.

    Args:
        model: The result of `build_model`.
        count: How many modes to draw.
    """
    level, grey = model.levels[-1], model.features == "grey"
    rows = max(min(count, len(level.basis) - 4), 1)
    figure = Figure(figsize=((11 if grey else 5.5), 1.9 * rows + 0.3), dpi=110, layout="constrained")
    panels = figure.subplots(rows, 6 if grey else 3, squeeze=False)
    for mode, row in enumerate(panels):
        for column, (sigmas, label) in enumerate(((-3, "−3σ"), (0, "mean"), (3, "+3σ"))):
            parameters = np.zeros(len(model.basis))
            parameters[4 + mode : 5 + mode] = sigmas * np.sqrt(model.variances[mode : mode + 1])
            points = (model.mean + np.tensordot(parameters, model.basis, 1))[: len(model.outline.points)]
            if model.kind != "patch":
                _draw_grid(row[column], lattice_picture(level.lattice, level.places_at(parameters)))
            if model.outline.curves.keys() != {BARE_POINTS}:
                _draw_curves(row[column], model.outline.with_points(points), "black")
            row[column].plot(*points.T, ".", color=_RED, markersize=2)
            _frame(row[column], 1.1 * model.mean, f"shape {mode + 1}, {label}")
            if grey:
                change = (
                    sigmas * np.sqrt(level.variances[mode : mode + 1]) @ level.appearance[1 + mode : 2 + mode]
                )
                picture = lattice_picture(level.lattice, level.appearance[0] + change)
                row[3 + column].imshow(picture, cmap="gray", vmin=-2.5, vmax=2.5)
                row[3 + column].set_title(f"appearance {mode + 1}, {label}", fontsize=9)
                row[3 + column].set_axis_off()
    return figure


def compactness(flow: ShapeFlow, points: np.ndarray, most_modes: int = 30) -> Figure:
    """The variance explained by the dense model's modes, and by a sparse model's of `points` (N, n, 2).

    Args:
        flow: The result of `align`.
        points: The sparse model's points (N, n, 2), as from `flow.propagate`.
        most_modes: The largest number of modes to plot.
    """
    dense = np.concatenate([points, flow.propagate(masked_pixels(flow, 75)[0])], axis=1)
    shares = (
        100 * explained_variance(shape_model(shapes, points.shape[1], 1)[2])[:most_modes]
        for shapes in (dense, points)
    )
    return _dense_against_sparse(*shares, first=1, label="variance explained (%)")


def reconstruction(flow: ShapeFlow, points: np.ndarray, most_modes: int = 30) -> Figure:
    """The plot of `measures.reconstruction_errors`.

    Args:
        flow: The result of `align`.
        points: The sparse model's points (N, n, 2), as from `flow.propagate`.
        most_modes: The largest number of modes to plot.
    """
    errors = (100 * curve for curve in reconstruction_errors(flow, points, most_modes))
    return _dense_against_sparse(*errors, first=0, label="held-out dense error (% of the diagonal)")


def save_figure(figure: Figure, path: PathLike) -> None:
    with atomic_path(path) as scratch:
        figure.savefig(scratch)


def _dense_against_sparse(*curves: np.ndarray, first: int, label: str) -> Figure:
    figure = Figure(figsize=(5.5, 3.8), dpi=130, layout="constrained")
    axes = figure.subplots()
    for values, name, colour, marker in zip(curves, ("dense", "sparse"), (_BLUE, _RED), "os", strict=True):
        axes.plot(
            first + np.arange(len(values)), values, marker=marker, markersize=3, color=colour, label=name
        )
    axes.set(xlabel="modes of shape", ylabel=label, ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    rows = -(-count // _COLUMNS)
    columns = -(-count // rows)
    figure = Figure(figsize=(2.4 * columns, 2.6 * rows), dpi=110, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, n + 1) for n in range(count)]


def _frame(axes: Axes, points: np.ndarray, title: str, photograph: Photograph | None = None) -> None:
    """Show a square around the points, y downwards."""
    low, high = points.min(axis=0), points.max(axis=0)
    (x, y), reach = (low + high) / 2, 0.6 * (high - low).max()
    if photograph is not None:
        step, left, top = int(reach / 250) + 1, max(int(x - reach), 0), max(int(y - reach), 0)
        crop = read_photograph(photograph)[
            top : int(y + reach) + 2 : step, left : int(x + reach) + 2 : step
        ].copy()
        x0, y0 = left - step / 2, top - step / 2
        if crop.size:
            axes.imshow(crop, extent=(x0, x0 + step * crop.shape[1], y0 + step * len(crop), y0))
    axes.set(xlim=(x - reach, x + reach), ylim=(y + reach, y - reach), aspect="equal")
    axes.set_title(title, fontsize=9, parse_math=False)
    axes.set_axis_off()


def _draw_grid(axes: Axes, grid: np.ndarray) -> None:
    step = max(round(max(grid.shape[:2]) / _GRID_LINES), 1)
    lines = [*grid[::step], *grid[:, ::step].swapaxes(0, 1)]
    # The pale edge keeps the lines visible on a dark photograph.
    for colour, width, alpha in (("white", 1.1, 0.5), (_BLUE, 0.5, 1.0)):
        axes.add_collection(
            LineCollection(lines, colors=colour, linewidths=width, alpha=alpha), autolim=False
        )


def _draw_curves(axes: Axes, outline: Outline, colour: str) -> None:
    axes.add_collection(
        LineCollection([outline.polyline(name) for name in outline.curves], colors=colour, linewidths=1),
        autolim=False,
    )
