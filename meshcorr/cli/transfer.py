"""`meshcorr transfer`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from meshcorr.cli._shared import (
    PATH,
    TEXT_MAP_SUFFIXES,
    check_outputs,
    check_suffix,
    index_base_option,
    report,
)
from meshcorr.errors import InputError

if TYPE_CHECKING:
    from meshcorr.correspondence import Correspondence
    from meshcorr.mesh import Mesh

Writer = Callable[["Correspondence"], None]


@click.command("transfer", options_metavar="-o OUT [OPTIONS]")
@click.argument("source", type=PATH, metavar="FROM")
@click.argument("target", type=PATH, metavar="TO")
@click.option(
    "-o", "--output", type=PATH, required=True, help="The file to write; its suffix sets the format."
)
@click.option(
    "--map", "map_file", type=PATH, help="A map between the two. Without it they are aligned first."
)
@click.option("--texture", is_flag=True, help="The texture, into an .obj, .glb or .ply mesh.")
@click.option("--uv", is_flag=True, help="The UVs, keeping their layout so that all of FROM's images fit.")
@click.option("--colours", "--colors", "colours", is_flag=True, help="Vertex colours, into a mesh.")
@click.option(
    "--labels", type=PATH, help="A label for each vertex, into .txt, .csv, .npy or a coloured mesh."
)
@click.option("--landmarks", type=PATH, help="Landmarks, into .mrk.json, .fcsv, .csv, or .txt for vertices.")
@click.option("--indices", is_flag=True, help="The map itself as text: a vertex of TO for each of FROM.")
@click.option("--barycentric", is_flag=True, help="The same, as a face of TO and three weights.")
@index_base_option
def command(
    source: Path,
    target: Path,
    output: Path,
    map_file: Path | None,
    index_base: int | None,
    **choices: Path | bool | None,
) -> None:
    """Carry a texture, colours, labels or landmarks from one mesh to another.

    Unless told otherwise, it carries FROM's texture or, failing that, its colours. A map saved by
    `meshcorr align` serves in both directions.

    \b
      meshcorr transfer dog.obj giraffe.glb --map match.npz -o painted.glb
      meshcorr transfer a.ply b.ply --landmarks a.mrk.json -o b.mrk.json
    """
    chosen = [name for name, value in choices.items() if value]
    if len(chosen) > 1:
        raise InputError(f"--{chosen[0]} and --{chosen[1]} are both given; transfer one thing at a time")
    if ".npz" in (source.suffix.lower(), target.suffix.lower()):
        raise InputError("give the two meshes, and the map as an option: `transfer FROM TO --map match.npz`")
    what, base = next(iter(chosen), None), index_base or 0
    data = next((value for value in choices.values() if isinstance(value, Path)), None)
    check_outputs([output], [source, target, map_file, data])

    from meshcorr.api import align
    from meshcorr.map_files import read_map, write_map
    from meshcorr.mesh import load

    a = load(source, textures=what in (None, "texture", "uv", "colours"))
    b = load(target, textures=False)
    # Each branch checks all that it can before the meshes are aligned.
    if what in ("indices", "barycentric"):
        check_suffix(output, TEXT_MAP_SUFFIXES, "a text map")
        write: Writer = partial(write_map, path=output, base=base, barycentric=what == "barycentric")
    elif data is None:
        write = _appearance(a, what, output)
    else:
        from meshcorr.cli._marks import labels_writer, landmarks_writer

        write = (
            labels_writer(a, data, output) if what == "labels" else landmarks_writer(a, b, data, output, base)
        )
    if map_file:
        match = read_map(map_file, a, b, index_base)
    else:
        match = align(a, b)
        report(match, base)
    write(match)


def _appearance(source: "Mesh", what: str | None, output: Path) -> Writer:
    from meshcorr.mesh.files import check_writable, save
    from meshcorr.transfer import transfer_colours, transfer_texture, transfer_uv

    textured = source.uv is not None and source.texture is not None
    what = what or ("texture" if textured else "colours")
    check_writable(output, uv=what != "colours")
    if not {
        "texture": textured,
        "uv": source.uv is not None,
        "colours": textured or source.colours is not None,
    }[what]:
        if source.uv is not None:
            raise InputError(
                f"{source.name}: has UVs, but no texture image was found; --uv carries them alone"
            )
        raise InputError(
            f"{source.name}: has no {'colours or texture' if what == 'colours' else 'UVs'} to transfer"
        )
    transfer = {"texture": transfer_texture, "uv": transfer_uv, "colours": transfer_colours}[what]
    return lambda match: save(transfer(match), output)
