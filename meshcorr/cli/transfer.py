"""`meshcorr transfer`."""

from functools import partial
from pathlib import Path

import click

from meshcorr.cli._pair import Pair, takes_pair
from meshcorr.cli._shared import PATH, TEXT_MAP_SUFFIXES, check_suffix
from meshcorr.errors import InputError


@click.command("transfer", options_metavar="-o OUT [OPTIONS]")
@takes_pair
@click.option("--texture", is_flag=True, help="The texture, into an .obj, .glb, .gltf or .ply mesh.")
@click.option(
    "--bake/--no-bake",
    default=None,
    help="Paint it into TO's own UVs, with normal and roughness maps. The default if those do not overlap.",
)
@click.option("--size", type=int, metavar="TEXELS", help="The side of a baked image.")
@click.option("--uv", is_flag=True, help="The UVs, keeping their layout so that all of FROM's images fit.")
@click.option(
    "--colours", "--colors", "colours", is_flag=True, help="Vertex colours, into a mesh or a cloud."
)
@click.option(
    "--rig", is_flag=True, help="The skeleton, skin weights, blend shapes and animations, into glTF."
)
@click.option(
    "--pose", type=PATH, help="A posed copy of FROM, into a mesh; or a folder of them, into a folder."
)
@click.option(
    "--keep-pose",
    is_flag=True,
    help="With --rig or --pose: move TO from its own pose, not into FROM's poses.",
)
@click.option(
    "--labels", type=PATH, help="A label for each vertex, into .txt, .csv, .npy or a coloured mesh."
)
@click.option(
    "--landmarks",
    type=PATH,
    help="Landmarks, into .mrk.json, .fcsv, .csv, .tps, .nts, .pts, .pp, .ljson, or .txt for vertices.",
)
@click.option("--indices", is_flag=True, help="The map itself as text: a vertex of TO for each of FROM.")
@click.option("--barycentric", is_flag=True, help="The same, as a face of TO and three weights.")
@click.option(
    "--extend", is_flag=True, help="In those, give what has no counterpart the nearest thing on TO."
)
def command(
    pair: Pair,
    bake: bool | None,
    size: int | None,
    keep_pose: bool,
    extend: bool,
    **choices: Path | bool | None,
) -> None:
    """Carry a texture, colours, a rig, poses, labels or landmarks from one mesh to another.

    Unless told otherwise, it carries FROM's texture or, failing that, its colours. All else in TO comes out
    as it went in. A map saved by `meshcorr align` serves in both directions.

    \b
      meshcorr transfer dog.obj giraffe.glb --map match.npz -o painted.glb
      meshcorr transfer --rig wolf.glb scan.ply -o rigged.glb
      meshcorr transfer dog.obj wolf.obj --pose dog_poses/ -o wolf_poses/
      meshcorr transfer a.ply b.ply --landmarks a.mrk.json -o b.mrk.json
    """
    chosen = [name for name, value in choices.items() if value]
    if len(chosen) > 1:
        raise InputError(f"--{chosen[0]} and --{chosen[1]} are both given; transfer one thing at a time")
    baking = bake is not None or size is not None
    what, base = next(iter(chosen), "texture" if baking else None), pair.index_base or 0
    if baking and what != "texture":
        raise InputError(f"--bake, --no-bake and --size are for a texture, not for --{what}")
    if keep_pose and what not in ("rig", "pose"):
        raise InputError("--keep-pose goes with --rig or --pose")
    if extend and what not in ("indices", "barycentric"):
        raise InputError("--extend goes with --indices or --barycentric")
    data, output = next((value for value in choices.values() if isinstance(value, Path)), None), pair.output
    a, b = pair.load(
        data,
        textures=what not in ("indices", "barycentric", "landmarks"),
        to_folder=what == "pose" and data is not None and data.is_dir(),
    )

    from meshcorr.cli._marks import labels_writer, landmarks_writer
    from meshcorr.map_files import write_map
    from meshcorr.transfer import writers
    from meshcorr.transfer.poses import pose_writer
    from meshcorr.transfer.sampling import is_textured

    # Each writer checks all that it can before the meshes are aligned.
    if what in ("indices", "barycentric"):
        check_suffix(output, TEXT_MAP_SUFFIXES, "a text map")
        write: writers.Writer = partial(
            write_map, path=output, base=base, barycentric=what == "barycentric", extend=extend
        )
    elif data is not None and what == "pose":
        write = pose_writer(a, b, data, output, keep_pose)
    elif data is not None:
        write = (
            labels_writer(a, b, data, output)
            if what == "labels"
            else landmarks_writer(a, b, data, output, base)
        )
    elif what == "rig":
        write = writers.rig_writer(a, b, output, keep_pose)
    elif what == "uv":
        write = writers.uv_writer(a, b, output)
    elif what == "texture" or (what is None and is_textured(a) and not b.is_cloud):
        write = writers.texture_writer(a, b, output, bake, size)
    else:
        write = writers.colours_writer(a, b, output)
    write(pair.match(a, b))
