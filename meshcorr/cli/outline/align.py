"""`meshcorr outline align`."""

from contextlib import suppress
from pathlib import Path

import click

from meshcorr.cli._shared import PATH, check_outputs, check_suffix
from meshcorr.cli.outline._shared import (
    corresponding,
    count_option,
    format_option,
    inputs_argument,
    layout_option,
    marked_on_option,
    marks_option,
    overwrite_option,
    photographs_option,
    point_files,
    read_marks,
    saved_flow,
    stacked,
)
from meshcorr.errors import InputError
from meshcorr.outline import align, figures, files
from meshcorr.outline.formats import photograph_of


@click.command("align")
@inputs_argument
@click.option("-o", "--output", type=PATH, help="Write the flow, as .npz.")
@click.option("--size", type=int, help="The side of the canvas in pixels. [default: 256]")
@click.option("--closed", multiple=True, help="A curve that is a loop, 'all' or 'none'; the rest are open.")
@layout_option
@click.option(
    "--points", "folder", type=PATH, help="Write corresponding points into this folder, a file each."
)
@marks_option
@marked_on_option
@count_option
@format_option
@overwrite_option
@click.option("--reference", type=PATH, help="Write the reference's curves.")
@click.option("--picture", type=PATH, help="Draw deformation grids, as .png, .jpg, .pdf or .svg.")
@photographs_option
def align_command(
    inputs: tuple[Path, ...],
    output: Path | None,
    size: int | None,
    closed: tuple[str, ...],
    layout: str | None,
    folder: Path | None,
    marks: Path | None,
    marked_on: str | None,
    count: int | None,
    suffix: str,
    overwrite: bool,
    reference: Path | None,
    picture: Path | None,
    photographs: Path | None,
) -> None:
    """Find dense correspondence between outlines.

    INPUTS are .pts, .ljson, .asf or .csv files, folders of them, or a flow that was saved before.

    \b
      meshcorr outline align leaves/ -o flow.npz --picture grids.png
      meshcorr outline align flow.npz --marks tips.csv --marked-on leaf03 --points tips/
    """
    if not (output or folder or reference or picture):
        raise InputError("nothing would be written; give -o, --points, --reference or --picture")
    if (marks or count) and not (folder or picture):
        raise InputError("--marks and --count need --points or --picture")
    flow = saved_flow(inputs, size=size, closed=closed, layout=layout)
    loops = {(): None, ("all",): True, ("none",): False}.get(closed, closed)
    outlines = flow.outlines if flow else files.read_outlines(inputs, closed=loops, layout=layout)
    names = [outline.name for outline in outlines]
    marked = read_marks(marks, marked_on, count, names)
    images: list[Path | None] = [None] * len(outlines)
    for n, outline in enumerate(outlines if picture else ()):
        with suppress(*(() if photographs else (InputError,))):
            images[n] = photograph_of(outline, photographs)
    check_suffix(output, [".npz"], "a flow")
    check_suffix(reference, files.WRITABLE_SUFFIXES, "an outline")
    check_suffix(picture, figures.FIGURE_SUFFIXES, "a picture")
    sources = [*inputs, marks, *images, *(outline.path for outline in outlines)]
    check_outputs([output, reference, picture], sources)
    targets = point_files(folder, names, suffix, overwrite, sources) if folder else []

    flow = flow or align(outlines, size=256 if size is None else size)
    if output:
        flow.save(output)
    if reference:
        files.write_outline(reference, flow.reference)
    points = corresponding(flow, marked, count) if folder or marks or count else []
    for target, outline in zip(targets, points, strict=False):
        files.write_outline(target, outline)
    if picture:
        figures.save_figure(
            figures.deformation_grids(flow, images, stacked(points) if points else None), picture
        )
    worst = flow.residuals.argmax()
    click.echo(
        f"{len(flow)} outlines lie {flow.residuals.mean():.2%} of their size from the warped reference "
        f"(worst: {names[worst]}, {flow.residuals[worst]:.2%}); {flow.folded.mean():.3%} of pixels are folded"
    )
