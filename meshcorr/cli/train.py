"""`meshcorr train`."""

import os
from collections.abc import Callable
from dataclasses import fields
from itertools import chain
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from meshcorr.cli._shared import PATH, check_outputs, check_suffix
from meshcorr.errors import InputError
from meshcorr.learn.data.pretrained import DEFAULT_DETECTOR, local_files
from meshcorr.learn.training.settings import Settings

FOR_ADDING = {"meshes", "output", "add_to", "up", "renders", "steps", "seed", "device"}


def _settings_options(function: Callable) -> Callable:
    for each in reversed(fields(Settings)):
        allowed, flag = each.metadata["allowed"], "--" + each.name.replace("_", "-")
        flag += "-from" * (each.name == "start")  # torchrun would read --start as its own --start-method
        kind = click.Choice(allowed) if allowed and each.type is str else each.metadata["kind"]
        option = click.option(
            flag, each.name, type=kind, default=each.default, show_default=True, help=each.metadata["about"]
        )
        function = option(function)
    return function


@click.command("train")
@click.argument("meshes", type=PATH, nargs=-1, required=True, metavar="MESH...")
@click.option("-o", "--output", type=PATH, required=True, help="The model to write (.safetensors).")
@click.option(
    "--up", help="The first mesh's up axis: x, y, z, -x, -y or -z. Found for people and quadrupeds."
)
@click.option("--densepose", type=PATH, multiple=True, help="A DensePose file with dp_vertex.")
@click.option("--keypoints", type=PATH, multiple=True, help="A COCO keypoint file; needs --vertices.")
@click.option(
    "--vertices", type=PATH, help='JSON, {"dog": {"nose": 120}}, for --keypoints and --start-from zoomout.'
)
@click.option("--images", type=PATH, help="The folder of annotated images.  [default: the annotations']")
@click.option("--photos", type=PATH, multiple=True, help="An unlabelled photograph, or a folder of them.")
@click.option(
    "--detector", default=DEFAULT_DETECTOR, help="Finds animals in --photos; 'none' if they are cropped."
)
@click.option("--add-to", type=PATH, help="Add the meshes to this model, leaving the rest of it as it is.")
@click.option("--device", help="cpu or cuda.  [default: a GPU if there is one]")
@_settings_options
def command(
    meshes: tuple[Path, ...],
    output: Path,
    up: str | None,
    densepose: tuple[Path, ...],
    keypoints: tuple[Path, ...],
    vertices: Path | None,
    images: Path | None,
    photos: tuple[Path, ...],
    detector: str,
    add_to: Path | None,
    device: str | None,
    **options: Any,
) -> None:
    """Learn one embedding for meshes and for photographs of their kind.

    An interrupted run resumes from OUTPUT.checkpoint when the same command is given again.

    \b
      meshcorr train dog.obj horse.obj cow.glb -o animals.safetensors
      meshcorr train sheep.obj --add-to animals.safetensors -o more.safetensors
      torchrun --nproc-per-node 2 -m meshcorr train *.obj -o animals.safetensors
    """
    context, checkpoint = click.get_current_context(), output.with_name(output.name + ".checkpoint")
    given = {name for name in context.params if context.get_parameter_source(name) != ParameterSource.DEFAULT}
    check_suffix(output, [".safetensors"], "a model")
    networks = local_files(options["trunk"], detector)
    check_outputs(
        [output, checkpoint], [*meshes, *densepose, *keypoints, *photos, vertices, add_to, *networks]
    )
    if bool(vertices) != bool(keypoints or options["start"] == "zoomout"):
        raise InputError("--keypoints and --start-from zoomout need --vertices, and nothing else uses it")
    unused = given - FOR_ADDING if add_to else set()
    unused |= given & {"images"} if not densepose + keypoints else set()
    unused |= given & {"detector"} if not photos else set()
    if unused:
        raise InputError(f"--{min(unused).replace('_', '-')} has no effect with these arguments")
    Settings(**options)
    wishes = {name: options[name] for name in given & options.keys()}

    from meshcorr import learn
    from meshcorr.io import load
    from meshcorr.learn.data.people import as_person
    from meshcorr.learn.detection import labels_for
    from meshcorr.learn.training.processes import process_group

    loaded = [load(path) for path in meshes]
    with process_group(device) as chosen:
        if add_to:
            model = learn.load(add_to, device=chosen)
            check_outputs([output], local_files(model.encoder.trunk.name))
            for number, mesh in enumerate(loaded):
                model = learn.add_mesh(model, mesh, up=None if number else up, **wishes)
        else:
            data = [learn.read_densepose(path, loaded, images) for path in densepose]
            data += [learn.read_keypoints(path, loaded, vertices, images) for path in keypoints]
            if photos and detector == "none":
                data.append(learn.find_animals(photos, None))
            elif photos:
                labels = labels_for([as_person(mesh) is not None for mesh in loaded])
                data.append(learn.find_animals(photos, detector, labels=labels, device=chosen))
            landmarks = vertices if options["start"] == "zoomout" else None
            if checkpoint.exists():
                click.echo(f"resuming from {checkpoint}", err=True)
            model = learn.train(
                loaded,
                up=up,
                data=chain(*data),
                landmarks=landmarks,
                checkpoint=checkpoint,
                device=chosen,
                **wishes,
            )
    if os.environ.get("RANK", "0") == "0":
        model.save(output)
        if not add_to:
            checkpoint.unlink(missing_ok=True)
        for mesh, direction, person in zip(model.meshes, model.ups, model.people, strict=True):
            axis = ", ".join(f"{value:.2f}" for value in direction.round(2) + 0)
            click.echo(f"{mesh.name}: {'a person; ' * person}up is ({axis})")
        click.echo(f"wrote {output}")
