"""`meshcorr track`."""

from pathlib import Path

import click

from meshcorr.cli._shared import PATH, check_outputs, index_base_option, mirror_option, vertex_pairs
from meshcorr.errors import InputError


@click.command("track", options_metavar="-o OUT [OPTIONS]")
@click.argument("template", type=PATH)
@click.argument("frames", type=PATH, nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    "outputs",
    type=PATH,
    multiple=True,
    required=True,
    help=".glb or .gltf for an animation, .npy or .npz for arrays, or a folder for meshes. May be repeated.",
)
@click.option("--fps", type=float, default=30.0, show_default=True, help="The animation's frames a second.")
@click.option(
    "--format", "kind", default="ply", help="Of a folder's meshes: ply (the default), obj, off or glb."
)
@click.option(
    "--guide",
    "guides",
    type=PATH,
    multiple=True,
    help="Points that must correspond in the first frame. Once: vertex pairs. Twice: each shape's landmarks.",
)
@mirror_option
@index_base_option
def command(
    template: Path,
    frames: tuple[Path, ...],
    outputs: tuple[Path, ...],
    fps: float,
    kind: str,
    guides: tuple[Path, ...],
    mirror: bool | None,
    index_base: int | None,
) -> None:
    """Follow a sequence of scans with one template's mesh.

    FRAMES is a folder or several files, taken in natural order: 2 comes before 10. They may be meshes, parts
    or point clouds. A bad frame is named, and filled in from its neighbours.

    \b
      meshcorr track body.obj scans -o walk.glb --fps 24
      meshcorr track body.obj scans/*.ply -o walk.npz -o meshes
    """
    from meshcorr.io import load
    from meshcorr.tracking.result import check_track_output
    from meshcorr.tracking.run import frame_files, in_natural_order, track

    if len(guides) > 2:
        raise InputError("--guide is given once, for a file of pairs, or twice, for each shape's landmarks")
    is_folder = len(frames) == 1 and not frames[0].is_file()
    paths = frame_files(frames[0]) if is_folder else in_natural_order(frames)
    check_outputs([path for path in outputs if path.suffix], [template, *guides, *paths])
    mesh = load(template)
    for path in outputs:
        check_track_output(path, mesh, len(paths), fps, kind)
    pairs = vertex_pairs(guides, mesh, load(paths[0]), index_base or 0) if guides else None
    result = track(mesh, paths, landmarks=pairs, mirror=mirror)
    for path in outputs:
        result.save(path, fps=fps, format=kind)
    worst = min((k for k in range(len(result)) if k not in result.bad), key=result.scores.__getitem__)
    click.echo(
        f"{mesh.name}{', mirrored,' * result.mirrored} tracked through {len(result) - len(result.bad)} of "
        f"{len(result)} frames; lowest score {result.scores[worst]:.2f}, in {result.names[worst]}"
    )
