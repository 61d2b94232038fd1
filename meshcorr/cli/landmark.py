"""`meshcorr landmark`."""

from pathlib import Path

import click

from meshcorr.cli._shared import (
    PATH,
    index_base_option,
    jobs_option,
    listed,
    mirror_option,
    named_mesh,
    scale_option,
    scheduler_option,
)
from meshcorr.errors import InputError


@click.command("landmark", options_metavar="--template MESH... -o OUT [OPTIONS]")
@click.argument("folder", type=PATH)
@click.option(
    "--template",
    "templates",
    type=PATH,
    multiple=True,
    required=True,
    help="A mesh that has landmarks: its path, or its name in the folder. Repeat it for several.",
)
@click.option(
    "--landmarks",
    type=PATH,
    multiple=True,
    help="The templates' landmarks: a file for each in order, or one folder or study table for all. "
    "By default, the file of each template's name beside it.",
)
@click.option(
    "-o", "--output", type=PATH, required=True, help="A new folder, or that of an earlier run to add to it."
)
@mirror_option
@scale_option
@index_base_option
@jobs_option
@scheduler_option
def command(
    folder: Path,
    templates: tuple[Path, ...],
    landmarks: tuple[Path, ...],
    output: Path,
    mirror: bool | None,
    scale: float | None,
    index_base: int | None,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Place the landmarks of a few templates on every mesh in a folder.

    It writes tables for geomorph and MorphoJ, files for 3D Slicer, Procrustes statistics and a report page.

    \b
      meshcorr landmark skulls/ --template a.ply --template b.ply --template c.ply -o study/
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder of meshes")
    if len(landmarks) not in (0, 1, len(templates)):
        raise InputError(
            f"--landmarks is given once for all templates, or once for each of the {len(templates)}"
        )

    from meshcorr._support.cluster import on_cluster
    from meshcorr.io import mesh_files
    from meshcorr.study import landmark_study

    paths = mesh_files(folder)
    meshes = [
        path if path.is_file() else paths[named_mesh(paths, path.name, f"--template {path}")]
        for path in templates
    ]
    sources = [landmarks[k % len(landmarks)] if landmarks else mesh.parent for k, mesh in enumerate(meshes)]
    with on_cluster(scheduler):
        pairs = list(zip(meshes, sources, strict=True))
        study = landmark_study(
            folder, pairs, output, mirror=mirror, scale=scale, base=index_base or 0, jobs=jobs
        )

    specimens = study.specimens
    click.echo(
        f"{len(study.labels)} landmarks on {len(specimens)} specimens; check them in {output / 'report.html'}"
    )
    if names := [one.name for one in specimens if one.source == "corrected"]:
        click.echo(f"corrected in {output / 'landmarks'}, and kept: {listed(names)}")
    if names := [one.name for one in specimens if one.reflected]:
        click.echo(f"reflected, as of the other side from {study.templates[0]}: {listed(names)}")
    for one in (one for one in specimens if one.broken):
        click.echo(f"warning: not placed on {one.name}: {listed(one.landmarks.unplaced)}", err=True)
    for one, reason in zip(specimens, study.left_out, strict=True):
        if reason:
            state = "doubtful, and left" if one.doubtful else "left"
            click.echo(f"warning: {one.name} is {state} out of the statistics: {reason}", err=True)
