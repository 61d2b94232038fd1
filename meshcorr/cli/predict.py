"""`meshcorr predict`."""

from pathlib import Path

import click

from meshcorr.cli._shared import PATH, check_outputs, check_suffix
from meshcorr.errors import InputError
from meshcorr.learn.data.pretrained import DEFAULT_DETECTOR


@click.command("predict")
@click.argument("model", type=PATH)
@click.argument("photo", type=PATH)
@click.option("-o", "--output", type=PATH, help="The picture.  [default: PHOTO's name + .map.png, here]")
@click.option(
    "--box", "boxes", type=float, nargs=4, multiple=True, metavar="X0 Y0 X1 Y1", help="An animal, in pixels."
)
@click.option("--detector", help=f"Finds the animals if no box is given.  [default: {DEFAULT_DETECTOR}]")
@click.option("--mesh", help="Map onto this mesh, by name or number.  [default: the most similar]")
@click.option("--arrays", type=PATH, help="Also save the boxes and each one's grid of vertices (.npz).")
@click.option("--view", is_flag=True, help="Show the photograph and the mesh in a window.")
@click.option("--trunk", help="Where the model's pretrained trunk is, if it has moved.")
def command(
    model: Path,
    photo: Path,
    output: Path | None,
    boxes: tuple[tuple[float, ...], ...],
    detector: str | None,
    mesh: str | None,
    arrays: Path | None,
    view: bool,
    trunk: str | None,
) -> None:
    """Map the animals in a photograph onto a trained model's meshes.

    \b
      meshcorr predict animals.safetensors field.jpg --mesh dog -o field.png
    """
    if output is None and not view:
        output = Path(f"{photo.stem}.map.png")
    check_outputs([output, arrays], [model, photo])
    check_suffix(output, [".png", ".jpg", ".jpeg"], "a picture")
    check_suffix(arrays, [".npz"], "the arrays")
    if boxes and detector:
        raise InputError("give --box or --detector, not both")

    from meshcorr._support.storage import atomic_path, write_archive
    from meshcorr.learn.data.instances import as_picture
    from meshcorr.learn.model import load
    from meshcorr.viewer.photograph import draw, show

    picture, maps = as_picture(photo), load(model, trunk=trunk)
    found = maps.predict(picture, boxes or None, mesh=mesh, detector=detector or DEFAULT_DETECTOR)
    if not found:
        raise InputError(f"{photo}: no animal was found; mark one with --box")
    for each in found:
        corners = " ".join(f"{value:.0f}" for value in each.box)
        click.echo(f"box {corners}, score {each.score:.2f}: most like {maps.meshes[each.category].name}")
    if output:
        with atomic_path(output) as scratch:
            draw(maps, picture, found).save(scratch)
        click.echo(f"wrote {output}")
    if arrays:
        columns = {
            name: [getattr(each, name) for each in found] for name in ("box", "score", "mesh", "vertices")
        }
        write_archive(arrays, "prediction", 1, columns | {"names": [each.name for each in maps.meshes]})
    if view:
        show(maps, picture, found)
