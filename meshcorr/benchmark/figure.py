"""One shape's colours carried to several others: by the ground truth, and then by each matcher."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from meshcorr._support.storage import atomic_path
from meshcorr.benchmark.flaws import ASTRAY
from meshcorr.benchmark.results import Results
from meshcorr.benchmark.templates import LEAST_POINTS
from meshcorr.benchmark.trials import Trial
from meshcorr.geometry.areas import area_of_vertices
from meshcorr.geometry.neighbours import nearest
from meshcorr.render.paint import NO_COUNTERPART, planar_coordinates, position_colours
from meshcorr.render.portrait import Portrait
from meshcorr.render.views import THREE_QUARTER, matching_view, side_view

SIZE = (300, 360)
PAINTS = ("colours", "checkerboard", "error")
SPOT = 0.035
"""The radius that is painted around a keypoint, as a share of the root of the area."""


def draw_figure(results: Results, rows: Mapping[str, Sequence[Trial]]) -> None:
    """Write figure.png. In every row, each trial maps another shape into the one whose colours it takes."""
    first = next(iter(rows.values()))
    painted = first[0].target
    level = side_view(painted.vertices, painted.faces)
    view, colours = THREE_QUARTER @ level, position_colours(painted.vertices, painted.faces, level)
    coordinates = planar_coordinates(painted.vertices, painted.faces, level)
    original = Portrait(painted.vertices, painted.faces, view, SIZE)
    portraits = [_portrait(trial, view) for trial in first]
    heat = ScalarMappable(Normalize(0, ASTRAY), "YlOrRd")

    height = 1 + len(PAINTS) * len(rows)
    figure = Figure(figsize=(2.4 * (len(first) + 1), 2.1 * height + 0.3), dpi=150, layout="constrained")
    grid = figure.subplots(height, len(first) + 1)
    grid[0, 0].set_ylabel("truth")
    grid[0, 0].imshow(original.coloured(colours))
    for trial, portrait, axes in zip(first, portraits, grid[0, 1:], strict=True):
        on_a, on_b = trial.scanned_truth.T
        shown = colours[trial.scans[1].origin[on_b[on_b >= 0]]]
        axes.imshow(portrait.coloured(spread_colours(trial, on_a[on_b >= 0], shown)))
    for (label, trials), block in zip(rows.items(), np.split(grid[1:], len(rows)), strict=True):
        for axes, paint in zip(block[:, 0], PAINTS, strict=True):
            axes.set_ylabel(f"{label}\n{paint}", parse_math=False)
        block[0, 0].imshow(original.coloured(colours))
        block[1, 0].imshow(original.chequered(coordinates, colours))
        key = block[2, 0].inset_axes((0.15, 0.5, 0.7, 0.06))
        figure.colorbar(heat, key, orientation="horizontal", extend="max", label="error")
        for trial, portrait, panels in zip(trials, portraits, block[:, 1:].T, strict=True):
            if "crash" in (figures := results.figures(trial)):
                pictures = [portrait.coloured(np.full_like(trial.scans[0].vertices, 0.8))] * len(PAINTS)
                panels[-1].set_xlabel("crashed")
            else:
                match, origin = trial.correspondence(results.map(trial)), trial.scans[1].origin
                carried = match.pull(np.vstack([colours, NO_COUNTERPART])[origin], fill=NO_COUNTERPART)
                squares = match.pull(np.vstack([coordinates, (np.nan, np.nan)])[origin])
                errors = spread_colours(trial, trial.scored_vertices, heat.to_rgba(figures["errors"])[:, :3])
                pictures = [
                    portrait.coloured(carried),
                    portrait.chequered(squares, carried),
                    portrait.coloured(errors),
                ]
                panels[-1].set_xlabel(f"error {figures['error']:.1f}, {figures['astray']:.0f}% astray")
            for axes, picture in zip(panels, pictures, strict=True):
                axes.imshow(picture)
    for axes, name in zip(grid[0], [first[0].pair[1], *(trial.pair[0] for trial in first)], strict=True):
        axes.set_title(name, parse_math=False)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
    with atomic_path(results.folder / "figure.png") as scratch:
        figure.savefig(scratch)


def spread_colours(trial: Trial, known: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Colours (k, 3) at some vertices (k,) of the source's scan, as colours (n, 3) of all of its vertices.

    Each takes that of the nearest. It is grey if it has no counterpart or, among keypoints, if none is near.
    """
    scan, (on_a, on_b) = trial.scans[0], trial.scanned_truth.T
    points = np.nan_to_num(scan.vertices)
    if not len(known):
        return np.full_like(points, NO_COUNTERPART)
    closest = nearest(points, points[known])
    if len(trial.truth.rows) < LEAST_POINTS:
        reach = SPOT * np.sqrt(area_of_vertices(scan.vertices, scan.faces).sum())
        is_shown = np.linalg.norm(points - points[known[closest]], axis=1) <= reach
    else:
        is_shown = (on_b[nearest(points, points[on_a])] >= 0) & (scan.origin >= 0)
    return np.where(is_shown[:, None], colours[closest], NO_COUNTERPART)


def _portrait(trial: Trial, view: np.ndarray) -> Portrait:
    """The source, turned by the ground truth to lie as the target does, so that no matcher has a say."""
    mesh, painted, (on_mesh, on_painted) = trial.source, trial.target, trial.sample.T
    closest = nearest(np.nan_to_num(painted.vertices), painted.vertices[on_painted])
    points = mesh.vertices[on_mesh[closest]]
    turned = matching_view(view, painted.vertices, painted.faces, points, (mesh.vertices, mesh.faces))
    return Portrait(trial.scans[0].vertices, trial.scans[0].faces, turned, SIZE)
