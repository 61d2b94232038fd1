"""`meshcorr align FOLDER`: align a collection, and write it out in one connectivity with its statistics."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

import meshcorr
from meshcorr._support.cluster import on_cluster
from meshcorr._support.progress import progress
from meshcorr._support.tables import write_rows
from meshcorr.errors import InputError
from meshcorr.mesh import load, save
from meshcorr.mesh.files import mesh_files
from meshcorr.shape_model import ShapeModel, carry_landmarks, in_template_connectivity, shape_model
from meshcorr.transfer.landmark_files import read_landmarks, write_landmarks
from meshcorr.transfer.landmarks import locate

MODES_AS_MESHES = 5
DEVIATIONS = 2


def align_folder(
    folder: Path,
    output: Path,
    landmark_file: Path | None,
    base: int,
    template: str | None,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    paths = mesh_files(folder)
    if len(paths) < 2:
        raise InputError(f"{folder}: has {len(paths)} mesh files, and at least two are needed")
    stems = [path.stem.lower() for path in paths]
    names = [path.stem if stems.count(path.stem.lower()) == 1 else path.name for path in paths]
    index = _template_index(paths, template, landmark_file)

    with _new_folder(output) as out:
        meshes = [load(path, textures=False) for path in progress(paths, label="reading")]
        if landmark_file is not None and index is not None:
            landmarks = read_landmarks(landmark_file, base)
            locate(landmarks, meshes[index])  # a mistake in them should not wait for the alignment
        with on_cluster(scheduler):
            collection = meshcorr.align_collection(meshes, template=index, **({"jobs": jobs} if jobs else {}))
        hub = collection.template

        for part in "maps", "meshes", "modes":
            (out / part).mkdir()
        quality = {}
        for k in progress([k for k in range(len(meshes)) if k != hub], label="writing"):
            match = collection[hub, k]
            match.save(out / "maps" / f"{names[k]}.npz")
            quality[k] = match.score, match.doubtful
        rows = [
            [paths[k].name, paths[hub].name, f"{score:.3f}", doubtful]
            for k, (score, doubtful) in quality.items()
        ]
        write_rows(out / "alignment.csv", [["mesh", "template", "score", "doubtful"], *rows])

        shapes = in_template_connectivity(collection)
        for name, shape in zip(names, shapes, strict=True):
            save(shape, out / "meshes" / f"{name}.ply")
        _write_model(shape_model(shapes, hub), [path.name for path in paths], out)

        if landmark_file is not None:
            (out / "landmarks").mkdir()
            suffix = {".json": ".mrk.json", ".fcsv": ".fcsv"}.get(landmark_file.suffix.lower())
            suffix = suffix or (".txt" if landmarks.points is None and not landmarks.names else ".csv")
            for name, carried in zip(names, carry_landmarks(collection, landmarks), strict=True):
                write_landmarks(carried, out / "landmarks" / f"{name}{suffix}", base)

    lowest = min(score for score, _ in quality.values())
    click.echo(f"{len(meshes)} meshes aligned to {paths[hub].name}, lowest score {lowest:.2f}; see {output}")
    if doubts := [paths[k].name for k, (_, doubtful) in quality.items() if doubtful]:
        click.echo(
            f"warning: doubtful, so check their maps with `meshcorr view`: {', '.join(doubts)}", err=True
        )


def _template_index(paths: list[Path], template: str | None, landmark_file: Path | None) -> int | None:
    """The mesh that is named, or else the one that the landmark file is named after."""
    if template is not None:
        name = Path(template).name
    elif landmark_file is not None:
        name = landmark_file.stem.removesuffix(".mrk")
    else:
        return None
    found = [k for k, path in enumerate(paths) if path.name == name]
    found = found or [k for k, path in enumerate(paths) if path.stem == name]
    if len(found) == 1:
        return found[0]
    if template is None:
        raise InputError(f"{landmark_file}: say with --template which mesh these landmarks are on")
    raise InputError(f"--template {template}: must name one mesh in the folder, such as {paths[0].name}")


@contextmanager
def _new_folder(output: Path) -> Iterator[Path]:
    """A scratch folder whose contents move to `output` on success, so that runs are never mixed."""
    existed = output.exists()
    if existed and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output}: already exists; give a new or empty folder")
    if not output.parent.is_dir():
        raise InputError(f"{output}: the folder {output.parent} does not exist")
    output.mkdir(exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=output) as scratch:
            yield Path(scratch)
            for path in list(Path(scratch).iterdir()):
                path.rename(output / path.name)
    finally:
        if not existed and not any(output.iterdir()):
            output.rmdir()


def _write_model(model: ShapeModel, names: list[str], out: Path) -> None:
    save(model.mean, out / "mean.ply")
    modes = [f"mode_{k + 1}" for k in range(len(model.variances))]
    for k, mode in enumerate(modes[:MODES_AS_MESHES]):
        for side, sign in ("minus", -1), ("plus", 1):
            save(model.along(k, sign * DEVIATIONS), out / "modes" / f"{mode}_{side}.ply")
    rows = zip(names, model.sizes.tolist(), model.scores.tolist(), strict=True)
    write_rows(
        out / "scores.csv", [["mesh", "size", *modes], *([name, size, *row] for name, size, row in rows)]
    )
    shares = model.variances / model.variances.sum()
    variances = zip(modes, model.variances.tolist(), shares.tolist(), strict=True)
    write_rows(out / "variances.csv", [["mode", "variance", "share"], *variances])
