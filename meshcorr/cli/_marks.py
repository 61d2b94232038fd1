"""Labels and landmarks for `meshcorr transfer`: checked before the alignment, written and reported after."""

from collections.abc import Callable
from pathlib import Path

import click

from meshcorr.cli._shared import check_suffix, listed
from meshcorr.correspondence import Correspondence
from meshcorr.io.editing import check_output, editor_for
from meshcorr.io.files import WRITERS
from meshcorr.mesh import Mesh
from meshcorr.transfer.landmark_files import WRITTEN_SUFFIXES, read_landmarks, write_landmarks
from meshcorr.transfer.landmarks import carry, locate
from meshcorr.transfer.vertex_data import label_colours, read_labels, transfer_labels, write_labels

Writer = Callable[[Correspondence], None]


def labels_writer(source: Mesh, target: Mesh, path: Path, output: Path) -> Writer:
    meshes = dict.fromkeys([*WRITERS, ".gltf"])
    check_suffix(output, [".txt", ".csv", ".npy", *meshes], "a file of labels")
    if output.suffix.lower() in meshes:
        check_output(output, target, source)
    labels = read_labels(path, source)

    def write(match: Correspondence) -> None:
        if output.suffix.lower() in meshes:
            editor = editor_for(
                match.target, output
            )  # so that the target keeps its rig, groups and materials
            editor.set_colours(label_colours(match, labels))
            editor.save(output)
        else:
            write_labels(transfer_labels(match, labels), output)
        if count := int((~match.inverse.overlap).sum()):
            click.echo(f"{count:,} vertices of {match.target.name} have no counterpart, and get no label")

    return write


def landmarks_writer(source: Mesh, target: Mesh, path: Path, output: Path, base: int) -> Writer:
    check_suffix(output, WRITTEN_SUFFIXES, "a landmark file")
    landmarks = read_landmarks(path, base, source.name)
    located = locate(landmarks, source, target)

    def write(match: Correspondence) -> None:
        carried = carry(match, landmarks, located)
        write_landmarks(carried, output, base)
        click.echo(f"{carried.placed.sum()} of {len(carried)} landmarks placed on {target.name}")
        if carried.unplaced:
            click.echo(f"warning: not placed on {target.name}: {listed(carried.unplaced)}", err=True)

    return write
