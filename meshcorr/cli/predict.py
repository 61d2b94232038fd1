"""`meshcorr predict`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from meshcorr.cli._shared import PATH, check_outputs, check_suffix
from meshcorr.errors import InputError
from meshcorr.learn.data.pretrained import DEFAULT_DETECTOR, local_files

if TYPE_CHECKING:
    from meshcorr.learn.model import CanonicalMaps


@click.command("predict")
@click.argument("model", type=PATH)
@click.argument("photo", type=PATH, metavar="PHOTO|FOLDER")
@click.option(
    "-o",
    "--output",
    type=PATH,
    help="A picture, or COCO-style results (.json).  [default: PHOTO.map.png or FOLDER.map.json, here]",
)
@click.option(
    "--box", "boxes", type=float, nargs=4, multiple=True, metavar="X0 Y0 X1 Y1", help="An animal, in pixels."
)
@click.option(
    "--detector",
    help=f"Finds the animals if no box is given; 'none' if they are cropped.  [default: {DEFAULT_DETECTOR}]",
)
@click.option("--mesh", help="Map onto this mesh, by name or number.  [default: the most similar]")
@click.option("--arrays", type=PATH, help="Also save the boxes and each one's grid of vertices (.npz).")
@click.option("--view", is_flag=True, help="Show the photograph and the mesh in a window.")
@click.option("--trunk", help="Where the model's pretrained trunk is, if it has moved.")
@click.option(
    "--device", default="cpu", show_default=True, help="cpu or cuda, for the model and the detector."
)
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
    device: str,
) -> None:
    """Map the animals in a photograph, or in a folder of them, onto a trained model's meshes.

    \b
      meshcorr predict animals.safetensors field.jpg --mesh dog -o field.png
      meshcorr predict animals.safetensors photos/ -o results.json
    """
    if output is None and (photo.is_dir() or not view):
        output = Path(f"{photo.resolve().name}.map.json" if photo.is_dir() else f"{photo.stem}.map.png")
    check_outputs([output, arrays], [model, photo, *local_files(trunk, detector)])
    if photo.is_dir():
        check_suffix(output, [".json"], "a folder's results")
    check_suffix(output, [".png", ".jpg", ".jpeg", ".json"], "the output")
    check_suffix(arrays, [".npz"], "the arrays")
    results = output if output and output.suffix.lower() == ".json" else None
    if results and (boxes or arrays or view):
        raise InputError(
            "--box, --arrays and --view are for one photograph, and do not go with .json results"
        )
    if boxes and detector:
        raise InputError("give --box or --detector, not both")

    from meshcorr._support.storage import atomic_path, write_archive
    from meshcorr.learn.data.instances import as_picture
    from meshcorr.learn.model import load
    from meshcorr.learn.training.processes import usable_device
    from meshcorr.viewer.photograph import draw, show

    maps, detector = load(model, trunk=trunk, device=usable_device(device)), detector or DEFAULT_DETECTOR
    check_outputs([output, arrays], local_files(maps.encoder.trunk.name))
    if results:
        _write_results(maps, photo, results, mesh, None if detector == "none" else detector)
        return
    picture = as_picture(photo)
    boxes = ((0, 0, *picture.size),) if detector == "none" else boxes
    found = maps.predict(picture, boxes or None, mesh=mesh, detector=detector)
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


def _write_results(
    maps: "CanonicalMaps", photos: Path, output: Path, mesh: str | None, detector: str | None
) -> None:
    from meshcorr.learn.data.folders import predict_folder

    unreadable = predict_folder(maps, photos, output, mesh=mesh, detector=detector)
    for message in unreadable:
        click.echo(message, err=True)
    click.echo(f"wrote {output}")
    if unreadable:
        raise InputError(f"{len(unreadable)} of the photographs could not be read; {output} has the rest")
