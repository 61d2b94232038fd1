"""`meshcorr outline build`."""

from pathlib import Path
from typing import Any

import click

from meshcorr.cli._shared import PATH, check_outputs, check_suffix
from meshcorr.cli.outline._shared import (
    corresponding,
    count_option,
    inputs_argument,
    layout_option,
    marked_on_option,
    marks_option,
    photographs_option,
    read_marks,
    saved_flow,
    stacked,
)
from meshcorr.errors import InputError
from meshcorr.outline import build_model, figures, files
from meshcorr.outline.features import FEATURES
from meshcorr.outline.formats import photograph_of
from meshcorr.outline.model import KINDS


@click.command("build")
@inputs_argument
@click.option("-o", "--output", type=PATH, required=True, help="Write the model, as .npz.")
@click.option("--kind", type=click.Choice(KINDS), default="patch", show_default=True)
@click.option("--features", type=click.Choice(FEATURES), help="[default: sift36 for patches, else sift8]")
@click.option(
    "--diagonal", default=150, show_default=True, help="The object's size in pixels at the finest scale."
)
@click.option("--scales", default=3, show_default=True)
@click.option("--shape-modes", default=20, show_default=True)
@click.option("--appearance-modes", default=100, show_default=True)
@marks_option
@marked_on_option
@count_option
@layout_option
@photographs_option
@click.option(
    "--figures", "folder", type=PATH, help="Draw the modes and, from a flow, two plots into this folder."
)
def build_command(
    inputs: tuple[Path, ...],
    output: Path,
    marks: Path | None,
    marked_on: str | None,
    count: int | None,
    layout: str | None,
    photographs: Path | None,
    folder: Path | None,
    **options: Any,
) -> None:
    """Build an appearance model of outlines and their photographs.

    INPUTS are a flow from `align`, or files or folders of points that correspond already.

    \b
      meshcorr outline build flow.npz -o model.npz --kind dense --figures figures/
    """
    flow = saved_flow(inputs, layout=layout)
    if not flow and (marks or marked_on or count or options["kind"] == "dense"):
        raise InputError("--marks, --count and --kind dense need a flow from `meshcorr outline align`")
    outlines = flow.outlines if flow else files.read_outlines(inputs, layout=layout)
    images = [photograph_of(outline, photographs) for outline in outlines]
    if flow:
        options["points"] = corresponding(flow, read_marks(marks, marked_on, count, flow.names), count)
    plots = (
        {"compactness": figures.compactness, "reconstruction": figures.reconstruction}
        if flow and len(flow) > 3
        else {}
    )
    check_suffix(output, [".npz"], "a model")
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    drawn = [folder / f"{name}.png" for name in ("components", *plots)] if folder else []
    check_outputs([output, *drawn], [*inputs, marks, *images])

    model = build_model(flow or outlines, images, **options)
    model.save(output)
    click.echo(
        f"{output}: a {model.kind} model of {len(model.outline.points)} points in {len(images)} photographs"
    )
    if drawn:
        # SIFT cannot be looked at, so the modes are drawn from a grey twin.
        options.update(features="grey", scales=1, stride=1)
        twin = build_model(flow or outlines, images, **options)
        figures.save_figure(figures.principal_components(twin), drawn[0])
    if flow:
        for path, plot in zip(drawn[1:], plots.values(), strict=False):
            figures.save_figure(plot(flow, stacked(options["points"])), path)
