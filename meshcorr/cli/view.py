"""`meshcorr view`."""

from pathlib import Path

import click

from meshcorr.cli._shared import PATH, check_outputs, check_suffix, index_base_option, report
from meshcorr.errors import InputError


@click.command("view")
@click.argument("first", type=PATH, metavar="MAP|A")
@click.argument("b", type=PATH, required=False, metavar="[B]")
@click.option("--map", "map_file", type=PATH, help="With two meshes: show this map instead of aligning them.")
@click.option("--picture", type=PATH, help="Draw the map into this PNG file instead; needs no display.")
@click.option(
    "-o",
    "--output",
    type=PATH,
    help="Save the map (.npz) as it is when the window closes, or write a web page (.html) instead.",
)
@index_base_option
def command(
    first: Path,
    b: Path | None,
    map_file: Path | None,
    picture: Path | None,
    output: Path | None,
    index_base: int | None,
) -> None:
    """Show a saved map, or align two meshes and show theirs.

    \b
      meshcorr view match.npz
      meshcorr view match.npz -o match.html
      meshcorr view dog.obj giraffe.glb -o corrected.npz
    """
    check_outputs([picture, output], [first, b, map_file])
    check_suffix(picture, [".png"], "a picture")
    check_suffix(output, [".npz", ".html"], "the output")
    if b is None and (map_file or first.suffix.lower() != ".npz"):
        raise InputError("give one .npz map, or two meshes; a text map is shown with `view A B --map FILE`")

    from meshcorr.api import align
    from meshcorr.correspondence import Correspondence
    from meshcorr.map_files import read_map

    if b is None:
        match = Correspondence.load(first)
    elif map_file:
        match = read_map(map_file, first, b, index_base)
    else:
        match = align(first, b)
        report(match, index_base or 0)
    if picture:
        match.screenshot(picture)
    if output and output.suffix.lower() == ".html":
        match.to_html(output)
        return
    if not picture:
        match = match.show()
    if output:
        match.save(output)
