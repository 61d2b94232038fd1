"""A model's .npz file, and the folders of earlier releases, which have none."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from meshcorr._support.storage import PathLike, read_archive, write_archive
from meshcorr._support.tables import number, read_rows
from meshcorr._support.workspace import distinct_names
from meshcorr.errors import InputError
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.shape_statistics import REFLECTION, filled_from_mean, generalised_procrustes
from meshcorr.io import load
from meshcorr.io.archive import mesh_arrays, mesh_from_arrays
from meshcorr.shape_model.measures import WHOLE_SHARE, area_shares, measured_shares, modes_from_scores

if TYPE_CHECKING:
    from meshcorr.shape_model.model import ShapeModel

KIND, FORMAT_VERSION = "shape model", 1
FILE_IN_FOLDER = "model.npz"
_ARRAYS = ("modes", "variances", "scores", "sizes")
_LISTS = ("left_out", "incomplete", "reflected", "names")


def write_model(path: PathLike, model: "ShapeModel") -> None:
    if Path(path).suffix.lower() != ".npz":
        raise InputError(f"{path}: the name of a shape model must end in .npz")
    arrays = {name: np.asarray(getattr(model, name)) for name in (*_ARRAYS, *_LISTS)}
    write_archive(path, KIND, FORMAT_VERSION, arrays | mesh_arrays(model.mean, "mean"), compress=False)


def read_model(path: PathLike) -> dict[str, Any]:
    """The fields of a ShapeModel, from its file or from the folder of a run."""
    if (path := Path(path)).is_dir():
        if not (path / FILE_IN_FOLDER).exists():
            return _from_tables(path)
        path /= FILE_IN_FOLDER
    arrays = read_archive(path, KIND, FORMAT_VERSION)
    mean, count, modes = (
        mesh_from_arrays(path, arrays, "mean"),
        arrays["sizes"].size,
        arrays["variances"].size,
    )
    shapes = (modes, *mean.vertices.shape), (modes,), (count, modes), (count,)
    if shapes != tuple(arrays[name].shape for name in _ARRAYS):
        raise InputError(f"{path}: damaged: its modes and scores do not fit its mean")
    lists = {name: tuple(arrays[name].tolist()) for name in _LISTS}
    return {"mean": mean} | {name: arrays[name] for name in _ARRAYS} | lists


def _from_tables(folder: Path) -> dict[str, Any]:
    """Such a folder has only five modes as meshes, but every mode follows from its shapes and scores."""
    if not all((folder / name).exists() for name in ("mean.ply", "scores.csv", "alignment.csv", "meshes")):
        raise InputError(f"{folder}: has no shape model; `meshcorr align FOLDER -o OUT` writes one")
    maps, scored = (
        [cells for _, cells in read_rows(folder / name, comments=False)[1:]]
        for name in ("alignment.csv", "scores.csv")
    )
    try:
        names = [path.name for path in sorted(map(Path, {name for row in maps for name in row[:2]}))]
        mirrored = {row[0] for row in maps if row[4].lower() == "true"}
        members = [names.index(row[0]) for row in scored]
        table = np.full((len(names), len(scored[0]) - 1), np.nan)
        table[members] = [[number(cell) for cell in row[1:]] for row in scored]
    except (IndexError, ValueError):
        raise InputError(f"{folder}: its scores.csv or alignment.csv has been changed") from None
    mean = load(folder / "mean.ply")
    meshes = [load(folder / "meshes" / f"{stem}.ply") for stem in distinct_names(names)]
    points = np.stack([meshes[k].vertices for k in members])
    is_reflected = np.array([names[k] in mirrored for k in members])
    points[is_reflected] *= REFLECTION
    deviations = table[members, 0].mean() * _deviations(points, meshes[0].faces, mean.vertices)
    shares = measured_shares(meshes)
    return {
        "mean": mean,
        "modes": modes_from_scores(table[members, 1:], deviations),
        "variances": table[members, 1:].var(axis=0, ddof=1),
        "scores": table[:, 1:],
        "sizes": table[:, 0],
        "left_out": tuple(k for k in range(len(names)) if k not in members),
        "incomplete": tuple(k for k in members if shares[k] < WHOLE_SHARE),
        "reflected": tuple(np.compress(is_reflected, members).tolist()),
        "names": tuple(names),
    }


def _deviations(points: np.ndarray, faces: np.ndarray, placed_mean: np.ndarray) -> np.ndarray:
    """Those (N, n, 3) at unit size that the scores were of. A part that a shape lacks had none."""
    measured = np.isfinite(points)
    points = filled_from_mean(points, area_shares(points, faces))
    weights = area_shares(points, faces)
    aligned = measured * generalised_procrustes(np.nan_to_num(points), weights)[0]
    mean = aligned.sum(axis=0) / measured.sum(axis=0).clip(1)
    return measured * (aligned - mean) @ best_rotation(mean, placed_mean, weights)
