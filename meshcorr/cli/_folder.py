"""`meshcorr align FOLDER`: align a collection, and write it out in one connectivity with its statistics."""

from pathlib import Path
from typing import Any

import click

import meshcorr
from meshcorr._support.cluster import on_cluster
from meshcorr._support.progress import progress
from meshcorr._support.tables import write_rows
from meshcorr._support.workspace import distinct_names, workspace
from meshcorr.cli._model_files import write_model_files
from meshcorr.cli._shared import given, listed, named_mesh, overlap_share
from meshcorr.errors import InputError
from meshcorr.io import load, mesh_files, save
from meshcorr.matching.collection import Collection
from meshcorr.shape_model import Difference, Remeshed, ShapeModel, matched_to_mean, remeshed, shape_model
from meshcorr.shape_model.group_tables import group_labels
from meshcorr.shape_model.groups import LEVEL, check_groups
from meshcorr.transfer.landmark_files import (
    TABLE_SUFFIXES,
    WRITTEN_SUFFIXES,
    read_landmarks,
    specimen_name,
    write_landmarks,
)
from meshcorr.transfer.landmark_set import Landmarks
from meshcorr.transfer.landmarks import carry, locate, on_surface

_COLUMNS = ["mesh", "template", "score", "doubtful", "mirrored", "scale", "overlap", "unplaced", "in_model"]


def align_folder(
    folder: Path,
    output: Path,
    landmark_file: Path | None,
    base: int,
    template: str | None,
    jobs: int | None,
    scheduler: str | None,
    groups: Path | None,
    mirror: bool | None,
) -> None:
    paths = [path for path in mesh_files(folder) if not (landmark_file and path.samefile(landmark_file))]
    if len(paths) < 2:
        raise InputError(f"{folder}: has {len(paths)} mesh files, and at least two are needed")
    files = [path.name for path in paths]
    names, index = distinct_names(files), _template_index(paths, template, landmark_file)
    if labels := group_labels(groups, files) if groups else None:
        check_groups(labels)

    with workspace(output, ".meshcorr-unfinished", keep=False) as work:
        meshes = [load(path, textures=False) for path in progress(paths, label="reading")]
        if landmark_file is not None and index is not None:
            landmarks = read_landmarks(landmark_file, base, files[index])
            located = locate(landmarks, meshes[index])  # a mistake in them should not wait for the alignment
        with on_cluster(scheduler):
            options = given(jobs=jobs, mirror=mirror)
            collection = meshcorr.align_collection(
                meshes, template=index, checkpoint=work.checkpoint, **options
            )
            model = _model(collection, jobs=jobs, checkpoint=work.checkpoint)
        hub, out = collection.template, work.staging

        for part in "maps", "meshes", *["landmarks"] * (landmark_file is not None):
            (out / part).mkdir()
        shapes, rows, unplaced, scores = [], {}, [], []
        for k, name in enumerate(progress(names, label="writing")):
            match, lacks = None if k == hub else collection[hub, k], []
            shapes.append(remeshed(meshes[k] if match is None else match))
            save(shapes[k], out / "meshes" / f"{name}.ply")
            if landmark_file is not None:
                own = (
                    on_surface(meshes[k], landmarks, located)
                    if match is None
                    else carry(match, landmarks, located)
                )
                write_landmarks(own, out / "landmarks" / f"{name}{_suffix(landmark_file, landmarks)}", base)
                if lacks := own.unplaced:
                    unplaced.append(f"not placed on {files[k]}: {listed(lacks)}")
            if match is not None:
                match.save(out / "maps" / f"{name}.npz")
                scores.append(match.score)
                facts = match.doubtful, match.mirrored, f"{match.scale:.4g}", f"{overlap_share(match):.3f}"
                rows[k] = [files[k], files[hub], f"{match.score:.3f}", *facts, "; ".join(lacks)]
        members, differences, remarks = _write_model(model, shapes, labels, out)
        write_rows(out / "alignment.csv", [_COLUMNS, *([*row, k in members] for k, row in rows.items())])

    click.echo(f"{len(meshes)} meshes aligned to {files[hub]}, lowest score {min(scores):.2f}; see {output}")
    if mirrored := [shape.name for shape in shapes if shape.mirrored]:
        click.echo(f"reflected, as mirror images of {files[hub]}: {listed(mirrored)}")
    for each in differences:
        found = f"{each.significant.sum():,} of {len(each.significant):,} vertices differ at p <= {LEVEL}"
        click.echo(f"{' and '.join(each.groups)}: {found}; the least p is {each.p_values.min():.2g}")
    for remark in *remarks, *unplaced:
        click.echo(f"warning: {remark}", err=True)


def _template_index(paths: list[Path], template: str | None, landmark_file: Path | None) -> int | None:
    """The mesh that is named, or else the one that the landmark file is named after."""
    if template is not None:
        return named_mesh(paths, Path(template).name, f"--template {template}")
    if landmark_file is not None:
        return named_mesh(paths, specimen_name(landmark_file), f"{landmark_file}: without --template, it")
    return None


def _suffix(landmark_file: Path, landmarks: Landmarks) -> str:
    """The given file's own format where that can be written, and keeps the names."""
    suffix = landmark_file.suffix.lower()
    if suffix in WRITTEN_SUFFIXES and suffix not in TABLE_SUFFIXES:
        return ".mrk.json" if suffix == ".json" else suffix
    return ".txt" if landmarks.points is None and not landmarks.names else ".csv"


def _model(collection: Collection, **running: Any) -> ShapeModel | InputError:
    """The shape model, or why there can be none; the maps are still worth having then."""
    try:
        return shape_model(matched_to_mean(collection, **running), collection.template)
    except InputError as error:
        return error


def _write_model(
    model: ShapeModel | InputError, shapes: list[Remeshed], labels: list[str] | None, out: Path
) -> tuple[list[int], list[Difference], list[str]]:
    """Returns the shapes in the model, how their groups differ, and what to warn of."""
    remarks, differences = [], []
    if doubts := [shape.name for shape in shapes if shape.doubtful]:
        remarks.append(f"doubtful, so left out of the model; check with `meshcorr view`: {listed(doubts)}")
    if isinstance(model, InputError):
        return [], [], [*remarks, f"no model was written: {model}"]
    if fragments := [shapes[k].name for k in model.left_out if not shapes[k].doubtful]:
        remarks.append(f"fragments, so left out of the model: {listed(fragments)}")
    if broken := [shapes[k].name for k in model.incomplete]:
        remarks.append(f"incomplete, so their missing parts are estimated in the model: {listed(broken)}")
    try:
        differences = model.compare(labels) if labels else []
    except InputError as error:
        remarks.append(f"the groups were not compared, as too few of their shapes are in the model: {error}")
    write_model_files(model, differences, out)
    return model.members, differences, remarks
