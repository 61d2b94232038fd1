"""One shape's colours carried to several others, with a row for each matcher."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from meshcorr._support.storage import atomic_path
from meshcorr.benchmark.results import Results
from meshcorr.benchmark.trials import Trial
from meshcorr.geometry.neighbours import nearest
from meshcorr.render.paint import NO_COUNTERPART, position_colours
from meshcorr.render.portrait import Portrait
from meshcorr.render.views import THREE_QUARTER, matching_view, side_view

SIZE = (300, 360)


def draw_figure(results: Results, rows: Mapping[str, Sequence[Trial]]) -> None:
    """Write figure.png. In every row, each trial maps another shape into the one whose colours it takes."""
    first = next(iter(rows.values()))
    painted = first[0].target
    level = side_view(painted.vertices, painted.faces)
    view, colours = THREE_QUARTER @ level, position_colours(painted.vertices, painted.faces, level)
    original = Portrait(painted.vertices, painted.faces, view, SIZE).coloured(colours)
    portraits = []
    for trial in first:
        # The ground truth turns each shape, so that no matcher has a say in the view.
        mesh, (on_mesh, on_painted) = trial.source, trial.sample.T
        closest = nearest(np.nan_to_num(painted.vertices), painted.vertices[on_painted])
        points = mesh.vertices[on_mesh[closest]]
        turned = matching_view(view, painted.vertices, painted.faces, points, (mesh.vertices, mesh.faces))
        portraits.append(Portrait(trial.scans[0].vertices, trial.scans[0].faces, turned, SIZE))

    figure = Figure(figsize=(2.4 * (len(first) + 1), 2.2 * len(rows) + 0.3), dpi=150, layout="constrained")
    grid = figure.subplots(len(rows), len(first) + 1, squeeze=False)
    for (label, trials), (left, *panels) in zip(rows.items(), grid, strict=True):
        left.imshow(original)
        left.set_ylabel(label, parse_math=False)
        for trial, portrait, axes in zip(trials, portraits, panels, strict=True):
            if "crash" in (record := results.map(trial)):
                axes.imshow(portrait.coloured(np.full_like(trial.scans[0].vertices, 0.8)))
                axes.set_xlabel("crashed")
            else:
                on_target = np.vstack([colours, NO_COUNTERPART])[trial.scans[1].origin]
                axes.imshow(
                    portrait.coloured(trial.correspondence(record).pull(on_target, fill=NO_COUNTERPART))
                )
                axes.set_xlabel(f"error {results.figures(trial)['error']:.1f}")
    for axes, name in zip(grid[0], [first[0].pair[1], *(trial.pair[0] for trial in first)], strict=True):
        axes.set_title(name, parse_math=False)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
    with atomic_path(results.folder / "figure.png") as scratch:
        figure.savefig(scratch)
