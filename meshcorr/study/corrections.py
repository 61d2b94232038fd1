"""What somebody has changed in a study's landmarks/ folder.

The study keeps a record of the positions that it gave each file. A point is corrected if it has left its
recorded position, so a file may be saved again, by any program, and correct nothing.
"""

import json
import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meshcorr._support.storage import check_writable, read_archive, write_archive
from meshcorr._support.tables import read_rows, read_text
from meshcorr._support.workspace import Workspace
from meshcorr.errors import InputError
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.surface import SurfacePoints
from meshcorr.mesh import Mesh
from meshcorr.study.results import Study
from meshcorr.transfer.landmark_files import read_landmarks, read_specimens, specimen_name, write_landmarks
from meshcorr.transfer.landmark_set import Landmarks, paired_rows
from meshcorr.transfer.landmarks import Located, locate, on_surface

FORMAT_VERSION = 1
_KIND, _RECORD = "record of placed landmarks", "placed.npz"
# What a program's rounding may move a point by, as a share of the diagonal of the mesh's bounding box.
ROUNDING = 1e-4

Record = list[tuple[str, np.ndarray]]
"""Specimens' names, each with positions (L, 3) that its file was given; the latest come last."""


class EditedFile(NamedTuple):
    """A specimen's file that is not as the study wrote it.

    Attributes:
        content: Its bytes when it was read.
        landmarks: What it holds, on the mesh and in the study's order.
        given: (L, 3) what the study had put in it; infinite if there is no record, so that all is corrected.
        corrected: (L,) the points that have been moved, placed or taken away.
    """

    content: bytes
    landmarks: Landmarks
    given: np.ndarray
    corrected: np.ndarray

    def over(self, others: Landmarks) -> Landmarks:
        """The corrected points, with the rest and the units from `others`."""
        points = np.where(self.corrected[:, None], self.landmarks.positions(), others.positions())
        indices = np.where(self.corrected, np.asarray(self.landmarks.indices), np.asarray(others.indices))
        return replace(others, points=points, indices=indices)

    @property
    def by_hand(self) -> Landmarks:
        """The points that were moved or placed, with no place for the rest."""
        return self.over(
            replace(self.landmarks, points=self.given * np.nan, indices=np.full(len(self.given), -1))
        )


def file_of(folder: Path, name: str) -> Path:
    """Where a study's folder has a specimen's landmarks."""
    return folder / "landmarks" / f"{name}.mrk.json"


def edited_files(work: Workspace, meshes: dict[str, Mesh], like: Landmarks) -> dict[str, EditedFile]:
    """The edited file of each specimen that has one. That of a mesh that was renamed is renamed too."""
    record, edited = _read_record(work, like), {}
    paths: dict[str, Path] = {}
    for path in sorted(work.output.glob("landmarks/[!.]*.mrk.json")):
        if not work.is_foreign(path):
            continue
        content, landmarks = path.read_bytes(), read_landmarks(path)
        name = _owner(specimen_name(path), landmarks, record, meshes)
        if name is None:
            warnings.warn(f"{path}: belongs to none of the meshes, so it is kept but not used", stacklevel=3)
        elif name in paths:
            raise InputError(f"{path} and {paths[name].name} are both corrections of {name}; move one away")
        else:
            paths[name] = path
            edited[name] = EditedFile(content, *_compared(path, landmarks, meshes[name], like, record))
    _rename({path: new for name, path in paths.items() if (new := file_of(work.output, name)) != path})
    return edited


def keep_up(study: Study, work: Workspace, edited: dict[str, EditedFile]) -> None:
    """Record what each file is given, and bring the untouched points of edited files up to date."""
    like, names = study.specimens[0].landmarks, {one.name for one in study.specimens}
    # A run may be killed before its files are in place, so the positions that they have now stay on record.
    earlier = _read_record(work, like)
    record = [
        (name, points)
        for name, points in earlier
        if name not in names and file_of(work.output, name).exists()
    ]
    before = dict(earlier) | {name: file.given for name, file in edited.items()}
    for one in study.specimens:
        points = one.landmarks.positions()
        if file := edited.get(one.name):
            points = np.where(file.corrected[:, None], file.given, points)
        record += [(one.name, before.get(one.name, points)), (one.name, points)]
    arrays = {"specimens": [name for name, _ in record], "points": [points for _, points in record]}
    write_archive(work.hidden / _RECORD, _KIND, FORMAT_VERSION, arrays | {"labels": like.labels})

    for one in study.specimens:
        file, path = edited.get(one.name), file_of(work.output, one.name)
        if file and _differ(file.landmarks.positions(), one.landmarks.positions(), one.mesh).any():
            if path.read_bytes() != file.content:
                raise InputError(f"{path}: was changed while the study ran; run it again")
            write_landmarks(replace(one.landmarks, descriptions=file.landmarks.descriptions), path)


def _read_record(work: Workspace, like: Landmarks) -> Record:
    """The record, in the order of `like`. A folder from before there was one has the same in its tables."""
    if (work.hidden / _RECORD).exists():
        arrays = read_archive(work.hidden / _RECORD, _KIND, FORMAT_VERSION)
        labels = tuple(arrays["labels"].tolist())
        sets = [
            (str(name), Landmarks(points, names=labels))
            for name, points in zip(arrays["specimens"], arrays["points"], strict=True)
        ]
    elif (work.output / "landmarks.tps").exists() and (work.output / "specimens.csv").exists():
        rows = (cells for _, cells in read_rows(work.output / "specimens.csv")[1:])
        tabled = zip(rows, read_specimens(work.output / "landmarks.tps"), strict=True)
        sets = [(cells[0], own) for cells, (_, own) in tabled if cells[1] != "corrected"]
    else:
        return []
    try:
        return [(name, _in_order(own.positions(), own, like)) for name, own in sets]
    except InputError:  # the templates have another set of landmarks now
        return []


def _in_order(values: np.ndarray, own: Landmarks, like: Landmarks) -> np.ndarray:
    """The positions (n, 3) of the landmarks `own`, in the rows of `like`."""
    rows, others = np.array(paired_rows(like, own)).T
    ordered = np.full((len(like), 3), np.nan)
    ordered[rows] = values[others]
    return ordered


def _owner(name: str, landmarks: Landmarks, record: Record, meshes: dict[str, Mesh]) -> str | None:
    """The file's specimen: the mesh of its name, unless its points lie on one that was renamed."""

    def lies_on(mesh: Mesh, specimen: str, *others: np.ndarray) -> bool:
        closest, sets = ClosestPoints(mesh), [*others, *(points for own, points in record if own == specimen)]
        gaps = (closest.distances(points[np.isfinite(points).all(axis=1)]) for points in sets)
        return any(len(gap) and gap.max() < ROUNDING * _diagonal(mesh) for gap in gaps)

    for candidate in sorted(meshes, key=lambda one: one != name):
        mesh = meshes[candidate]
        is_on = lies_on(mesh, name, landmarks.positions(mesh.space or "LPS"))
        if is_on and (candidate == name or not lies_on(mesh, candidate)):
            return candidate
    return name if name in meshes else None


def _compared(
    path: Path, own: Landmarks, mesh: Mesh, like: Landmarks, record: Record
) -> tuple[Landmarks, np.ndarray, np.ndarray]:
    """A file's landmarks on the mesh, what it was given (L, 3), and which (L,) differ from that."""
    place = {row: k for k, row in paired_rows(like, own)}
    if added := [own.labels[row] for row in np.flatnonzero(own.placed) if row not in place]:
        raise InputError(f"{path}: has the landmark {added[0]}, which no template has")
    closest = ClosestPoints(mesh)

    def on_mesh(landmarks: Landmarks) -> Landmarks:
        located = Located(np.zeros(0, int), SurfacePoints(*closest(np.zeros((0, 3)))), None)
        if landmarks.placed.any():
            located = locate(landmarks, mesh)
        return on_surface(
            mesh, like, located._replace(rows=np.array([place[row] for row in located.rows], int))
        )

    def differ(points: np.ndarray, given: np.ndarray) -> np.ndarray:
        given, placed = given.copy(), np.isfinite(given).all(axis=1)
        given[placed] = closest.points(given[placed])[1]  # the mesh may have been cleaned since
        return _differ(points, given, mesh)

    found = on_mesh(own)
    # A file that was renamed with its mesh is known by the points that it still has.
    versions = [points for name, points in record if name == specimen_name(path)] or [
        points for _, points in record if (found.placed & ~differ(found.positions(), points)).any()
    ]
    unknown = np.full((len(like), 3), np.inf)
    given = min(versions[::-1], key=lambda points: differ(found.positions(), points).sum(), default=unknown)
    was_unplaced = np.array([row in place and np.isnan(given[place[row], 0]) for row in range(len(own))])
    if (is_typed := was_unplaced & ~own.placed).any():
        typed = np.where(is_typed[:, None], _positions_whatever_the_status(path, own), own.positions())
        found = on_mesh(replace(own, points=typed))
    notes = list(like.descriptions or [""] * len(like))
    for row, k in place.items():
        notes[k] = own.descriptions[row] if own.descriptions else notes[k]
    return replace(found, descriptions=tuple(notes)), given, differ(found.positions(), given)


def _positions_whatever_the_status(path: Path, own: Landmarks) -> np.ndarray:
    """The positions (n, 3) in a Slicer file. Whoever types one in does not know to change its status too."""
    points = own.positions()
    markups = json.loads(read_text(path)).get("markups", [])
    entries = [(markup, entry) for markup in markups for entry in markup.get("controlPoints") or []]
    for row, (markup, entry) in enumerate(entries):
        if not own.placed[row] and entry.get("position") not in (None, "", [], [0, 0, 0]):
            space = markup.get("coordinateSystem", "LPS").upper()
            points[row] = Landmarks(np.array([entry["position"]]), space=space, origin=str(path)).positions(
                own.space
            )
    return points


def _rename(new_paths: dict[Path, Path]) -> None:
    """Rename files, of which some may take the names that others leave."""
    for path in new_paths.values():
        check_writable(path)
    aside = {path: path.with_name(f"renamed-{path.name}") for path in new_paths}
    for path in new_paths:
        path.rename(aside[path])
    for path, new in new_paths.items():
        aside[path].replace(new)


def _differ(x: np.ndarray, y: np.ndarray, mesh: Mesh) -> np.ndarray:
    """Which of two sets of positions (L, 3) on a mesh are apart, or placed in only one."""
    is_moved = np.linalg.norm(x - y, axis=1) > ROUNDING * _diagonal(mesh)
    return is_moved | (np.isnan(x[:, 0]) != np.isnan(y[:, 0]))


def _diagonal(mesh: Mesh) -> float:
    return float(np.linalg.norm(np.ptp(mesh.vertices[np.isfinite(mesh.vertices).all(axis=1)], axis=0)))
