"""Options and inputs that the `meshcorr outline` commands have in common."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from meshcorr.cli._shared import PATH, check_outputs
from meshcorr.errors import InputError
from meshcorr.outline import Outline, ShapeFlow, files

inputs_argument = click.argument("inputs", type=PATH, nargs=-1, required=True)
layout_option = click.option(
    "--layout", help="Divide each file's points into curves: 'jaw=0-16, eye=36-41 closed'."
)
marks_option = click.option(
    "--marks", type=PATH, help="A file of points, marked once, to find on every outline."
)
marked_on_option = click.option(
    "--marked-on",
    help="The outline on whose photograph they are marked, or 'reference'. [default: the file's name]",
)
count_option = click.option(
    "--count",
    type=click.IntRange(1),
    help="Without --marks: about how many points along the curves. [default: 100]",
)
photographs_option = click.option(
    "--photographs", type=PATH, help="Their folder, if not that of the outlines."
)
format_option = click.option(
    "--format", "suffix", type=click.Choice(["ljson", "pts", "csv"]), default="ljson", show_default=True
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace files of points that exist already."
)


def saved_flow(inputs: Sequence[Path], **unused: Any) -> ShapeFlow | None:
    if len(inputs) > 1 or inputs[0].suffix.lower() != ".npz":
        return None
    if given := [name for name, value in unused.items() if value]:
        raise InputError(f"--{given[0]} does not apply to a saved flow")
    return ShapeFlow.load(inputs[0])


def read_marks(
    path: Path | None, marked_on: str | None, count: int | None, names: list[str]
) -> tuple[Outline, str | None] | None:
    """The marked points, and the outline that they are marked on; None for the reference."""
    if path is None:
        if marked_on:
            raise InputError("--marked-on needs --marks")
        return None
    if count:
        raise InputError("give either --marks or --count")
    marks, name = files.read_outline(path), marked_on or path.stem
    marks.require_all_points()
    if name not in names and name != "reference":
        raise InputError(
            f"no outline is named '{name}'; give --marked-on a name such as {names[0]}, or reference"
        )
    return marks, name if name in names else None


def corresponding(
    flow: ShapeFlow, marked: tuple[Outline, str | None] | None, count: int | None
) -> list[Outline]:
    if marked is None:
        return flow.sample(count or 100)
    marks, marked_on = marked
    return [marks.with_points(points) for points in flow.propagate(marks.points, marked_on)]


def stacked(outlines: Iterable[Outline]) -> np.ndarray:
    return np.array([outline.points for outline in outlines])


def point_files(
    folder: Path, names: list[str], suffix: str, overwrite: bool, sources: list[Path | None]
) -> list[Path]:
    """Where each name's points go. They are named as tracings are, so none is replaced unasked."""
    folder.mkdir(parents=True, exist_ok=True)
    targets = [folder / f"{Path(name).name}.{suffix}" for name in names]
    check_outputs(targets, sources)
    if not overwrite and (existing := [path for path in targets if path.exists()]):
        raise InputError(f"{existing[0]}: exists already; choose another folder, or give --overwrite")
    return targets
