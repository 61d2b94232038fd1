"""`meshcorr outline fit`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from meshcorr._support.photographs import PHOTOGRAPH_SUFFIXES
from meshcorr._support.progress import progress
from meshcorr._support.tables import number, read_rows
from meshcorr.cli._shared import PATH, check_outputs, check_suffix
from meshcorr.cli.outline._shared import format_option, layout_option, overwrite_option, point_files
from meshcorr.errors import InputError
from meshcorr.outline import Model, Outline, figures, files, measures

_MOST_PICTURED = 24


@click.command("fit")
@click.argument("model_file", type=PATH, metavar="MODEL")
@click.argument("inputs", type=PATH, nargs=-1, required=True, metavar="PHOTOGRAPHS...")
@click.option(
    "-o", "--output", type=PATH, required=True, help="The folder for the points, a file to a photograph."
)
@click.option(
    "--box", type=float, nargs=4, metavar="X0 Y0 X1 Y1", help="Start from this box in every photograph."
)
@click.option("--boxes", type=PATH, help="Start from a table of name, x0, y0, x1, y1.")
@click.option(
    "--start", type=PATH, help="Start from a rough shape: a file, or a folder with one for each photograph."
)
@click.option("--restarts", default=4, show_default=True, help="Further starts, turned by ±15°, ±30°, ...")
@click.option("--truth", type=PATH, help="Print statistics against the true points: a file or folder.")
@click.option("--threshold", default=6.0, show_default=True, help="For those statistics, in pixels.")
@layout_option
@format_option
@overwrite_option
@click.option(
    "--picture", type=PATH, help=f"Draw the fits, or the {_MOST_PICTURED} with the largest residuals."
)
def fit_command(
    model_file: Path,
    inputs: tuple[Path, ...],
    output: Path,
    box: tuple[float, ...] | None,
    boxes: Path | None,
    start: Path | None,
    restarts: int,
    truth: Path | None,
    threshold: float,
    layout: str | None,
    suffix: str,
    overwrite: bool,
    picture: Path | None,
) -> None:
    """Fit a model to photographs, or to folders of them.

    \b
      meshcorr outline fit model.npz new.jpg --box 40 35 260 300 -o found/ --picture found.png
    """
    if sum(option is not None for option in (box, boxes, start)) != 1:
        raise InputError("give one of --box, --boxes and --start")
    model, images = Model.load(model_file), [path for source in inputs for path in _photographs_in(source)]
    names = [path.stem for path in images]
    start_files, truth_files = (_files_for(source, names) if source else [] for source in (start, truth))
    if start:
        starts: list[dict[str, Any]] = [{"start": _read_start(path, model, layout)} for path in start_files]
    else:
        starts = [
            {"box": corners} for corners in (_read_boxes(boxes, images) if boxes else [box] * len(images))
        ]
    true_points = [_model_points(path, model, layout) for path in truth_files]
    for path, points in zip(truth_files, true_points, strict=True):
        if points is None:
            raise InputError(f"{path}: does not have the model's {len(model.outline.points)} points")
    sources = [model_file, boxes, *images, *start_files, *truth_files]
    targets = point_files(output, names, suffix, overwrite, sources)
    check_suffix(picture, figures.FIGURE_SUFFIXES, "a picture")
    check_outputs([picture], sources)

    fits = [
        model.fit(image, restarts=restarts, **how)
        for image, how in zip(progress(images, label="fitting"), starts, strict=True)
    ]
    for name, target, fit in zip(names, targets, fits, strict=True):
        files.write_outline(target, fit.outline)
        click.echo(f"{name}: residual {fit.residual:.4g}")
    if picture:
        shown = np.sort(np.argsort([fit.residual for fit in fits])[-_MOST_PICTURED:])
        figures.save_figure(
            figures.fits([images[n] for n in shown], [fits[n] for n in shown], [names[n] for n in shown]),
            picture,
        )
    if truth:
        _print_statistics(model, np.array([fit.points for fit in fits]), np.array(true_points), threshold)


def _print_statistics(model: Model, found: np.ndarray, truth: np.ndarray, threshold: float) -> None:
    parts = [
        ("all points", slice(None)),
        *(model.outline.slices.items() if len(model.outline.curves) > 1 else ()),
    ]
    click.echo(f"{'error in pixels':<20}{'mean':>8}{'std':>8}{'median':>8}{f'<= {threshold:g}':>9}")
    for name, part in parts:
        if (known := ~np.isnan(truth[:, part]).all(axis=(1, 2))).any():
            errors = measures.point_errors(found[known, part], truth[known, part], 1)
            mean, deviation, median, within = measures.fitting_statistics(errors, threshold)
            click.echo(f"{name:<20}{mean:8.2f}{deviation:8.2f}{median:8.2f}{within:9.1%}")
    click.echo(f"mean error over the true box's diagonal: {measures.point_errors(found, truth).mean():.4f}")


def _photographs_in(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    found = sorted(path for path in source.glob("[!.]*") if path.suffix.lower() in PHOTOGRAPH_SUFFIXES)
    if not found:
        raise InputError(f"{source}: has no photographs")
    return found


def _files_for(source: Path, names: list[str]) -> list[Path]:
    if not source.is_dir():
        return [source] * len(names)
    by_name = {path.stem: path for path in files.outline_files(source)}
    if missing := [name for name in names if name not in by_name]:
        raise InputError(f"{source}: has no points for {missing[0]}")
    return [by_name[name] for name in names]


def _model_points(path: Path, model: Model, layout: str | None) -> np.ndarray | None:
    """A file's points in the model's order, if it has the model's curves or else as many points."""
    outline = files.read_outline(path, layout=layout)
    if {name: len(c) for name, c in outline.curves.items()} == {
        name: len(c) for name, c in model.outline.curves.items()
    }:
        return np.concatenate([outline.curves[name] for name in model.outline.curves])
    points = files.read_points(path)
    return points if len(points) == len(model.outline.points) else None


def _read_start(path: Path, model: Model, layout: str | None) -> np.ndarray | Outline:
    points = _model_points(path, model, layout)
    return files.read_outline(path, layout=layout) if points is None else points


def _read_boxes(path: Path, images: list[Path]) -> list[list[float | None]]:
    order, boxes = [1, 2, 3, 4], {}
    for line, cells in read_rows(path, spaces=False):
        titles = [cell.lower() for cell in cells]
        if {"x0", "y0", "x1", "y1"} <= set(titles[1:]):
            order = [titles.index(title) for title in ("x0", "y0", "x1", "y1")]
            continue
        corners = [number(cells[n]) if n < len(cells) else None for n in order]
        if None in corners or cells[0] in boxes:
            raise InputError(
                f"{path}, line {line}: expected a new name and four numbers, or the titles x0, y0, x1, y1"
            )
        boxes[cells[0]] = corners
    if missing := [image for image in images if not {image.name, image.stem} & boxes.keys()]:
        raise InputError(f"{path}: has no box for {missing[0].name}")
    return [boxes.get(image.name) or boxes[image.stem] for image in images]
