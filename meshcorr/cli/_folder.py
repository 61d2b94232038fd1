"""`meshcorr align FOLDER`: align a collection, and write it out in one connectivity with its statistics."""

from pathlib import Path

import click

import meshcorr
from meshcorr._support.cluster import on_cluster
from meshcorr._support.progress import progress
from meshcorr._support.tables import write_rows
from meshcorr._support.workspace import distinct_names, workspace
from meshcorr.cli._shared import given, listed, named_mesh, overlap_share
from meshcorr.errors import InputError
from meshcorr.io import load, mesh_files, save
from meshcorr.shape_model import Remeshed, ShapeModel, remeshed, shape_model
from meshcorr.transfer.landmark_files import (
    TABLE_SUFFIXES,
    WRITTEN_SUFFIXES,
    read_landmarks,
    specimen_name,
    write_landmarks,
)
from meshcorr.transfer.landmark_set import Landmarks
from meshcorr.transfer.landmarks import carry, locate, on_surface

MODES_AS_MESHES = 5
DEVIATIONS = 2
_COLUMNS = ["mesh", "template", "score", "doubtful", "mirrored", "scale", "overlap", "unplaced", "in_model"]


def align_folder(
    folder: Path,
    output: Path,
    landmark_file: Path | None,
    base: int,
    template: str | None,
    jobs: int | None,
    scheduler: str | None,
    mirror: bool | None,
) -> None:
    paths = [path for path in mesh_files(folder) if not (landmark_file and path.samefile(landmark_file))]
    if len(paths) < 2:
        raise InputError(f"{folder}: has {len(paths)} mesh files, and at least two are needed")
    files = [path.name for path in paths]
    names, index = distinct_names(files), _template_index(paths, template, landmark_file)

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
        members, remarks = _model(shapes, hub, out)
        write_rows(out / "alignment.csv", [_COLUMNS, *([*row, k in members] for k, row in rows.items())])

    click.echo(f"{len(meshes)} meshes aligned to {files[hub]}, lowest score {min(scores):.2f}; see {output}")
    if mirrored := [shape.name for shape in shapes if shape.mirrored]:
        click.echo(f"reflected, as mirror images of {files[hub]}: {listed(mirrored)}")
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


def _model(shapes: list[Remeshed], hub: int, out: Path) -> tuple[list[int], list[str]]:
    """Write the shape model, if there can be one. Returns the shapes in it, and what to warn of."""
    remarks = []
    if doubts := [shape.name for shape in shapes if shape.doubtful]:
        remarks.append(f"doubtful, so left out of the model; check with `meshcorr view`: {listed(doubts)}")
    try:
        model = shape_model(shapes, hub)
    except InputError as error:  # the maps are still worth having
        return [], [*remarks, f"no model was written: {error}"]
    if fragments := [shapes[k].name for k in model.left_out if not shapes[k].doubtful]:
        remarks.append(f"fragments, so left out of the model: {listed(fragments)}")
    if broken := [shapes[k].name for k in model.incomplete]:
        remarks.append(f"incomplete, so their missing parts are left out of the model: {listed(broken)}")
    members = {k: shape.name for k, shape in enumerate(shapes) if k not in model.left_out}
    _write_model(model, members, out)
    return list(members), remarks


def _write_model(model: ShapeModel, members: dict[int, str], out: Path) -> None:
    save(model.mean, out / "mean.ply")
    modes = [f"mode_{k + 1}" for k in range(len(model.variances))]
    (out / "modes").mkdir()
    for k, mode in enumerate(modes[:MODES_AS_MESHES]):
        for side, sign in ("minus", -1), ("plus", 1):
            save(model.along(k, sign * DEVIATIONS), out / "modes" / f"{mode}_{side}.ply")
    rows = ([name, float(model.sizes[k]), *model.scores[k].tolist()] for k, name in members.items())
    write_rows(out / "scores.csv", [["mesh", "size", *modes], *rows])
    shares = model.variances / model.variances.sum()
    variances = zip(modes, model.variances.tolist(), shares.tolist(), strict=True)
    write_rows(out / "variances.csv", [["mode", "variance", "share"], *variances])
