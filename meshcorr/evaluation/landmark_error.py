"""How far placed landmarks are from known ones, in the units of their meshes."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from meshcorr._support.storage import PathLike
from meshcorr._support.tables import read_rows
from meshcorr.errors import InputError
from meshcorr.transfer.landmark_files import find_specimen, landmark_files, read_specimens, specimen_name
from meshcorr.transfer.landmark_formats import Specimens
from meshcorr.transfer.landmark_set import OTHER_SPACE, Landmarks, paired_rows

Sets = PathLike | Sequence[PathLike] | Landmarks | Mapping[str, Landmarks]


@dataclass(frozen=True, eq=False)
class LandmarkErrors:
    """Straight-line distances between L placed and known landmarks on N specimens.

    Attributes:
        distances: (N, L) in the units of the placed landmarks; NaN where either has no place.
        missed: (N, L) whether a landmark is known but was not placed.
        invented: (N, L) whether it was placed though the known ones mark it as having no place.
        unscored: The placed specimens that have no known landmarks, or are templates.
        units: Those of the placed landmarks, if their files agree on them.
    """

    specimens: list[str]
    labels: list[str]
    distances: np.ndarray
    missed: np.ndarray
    invented: np.ndarray
    unscored: list[str]
    units: str | None

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.distances))

    @property
    def by_specimen(self) -> np.ndarray:
        """(N,) means."""
        return np.ma.masked_invalid(self.distances).mean(axis=1).filled(np.nan)

    @property
    def by_landmark(self) -> np.ndarray:
        """(L,) means."""
        return np.ma.masked_invalid(self.distances).mean(axis=0).filled(np.nan)


def landmark_errors(placed: Sets, known: Sets) -> LandmarkErrors:
    """Compare two sets of landmark positions on the same specimens.

    Specimens are paired by name, unless each side has only one. Of the folder that `landmark_study` wrote,
    only the specimens that it placed are scored, and not its templates.

    Args:
        placed: The landmarks to score: a landmark file, a study's table, a folder or list of those, a
            `Landmarks`, or a dictionary of them.
        known: The true landmarks, in any of the same forms.
    """
    ours, theirs, table = _specimens(placed), _specimens(known), _study_table(placed)
    # Scoring the specimens whose landmarks were given would flatter the rest.
    given = {name for name, row in table.items() if row.get("source") in ("template", "corrected")}
    is_single = len(ours) == len(theirs) == 1 and not any(map(_is_folder, (placed, known)))
    pairs = [(name, own, theirs[0][1] if is_single else find_specimen(theirs, name)) for name, own in ours]
    scored = [(name, own, truth) for name, own, truth in pairs if truth is not None and name not in given]
    if not scored:
        raise InputError(
            f"no placed specimen, such as {ours[0][0]}, has the name of a known one, such as {theirs[0][0]}"
            + "; templates are not scored" * bool(given)
        )
    fullest = max((own for _, own, _ in scored), key=len)
    shape = len(scored), len(fullest)
    distances, missed, invented = np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape, bool)
    for k, (_, own, truth) in enumerate(scored):
        column = {row: place for place, row in paired_rows(fullest, own)}
        rows, others = np.array(paired_rows(own, truth)).T
        columns = [column[row] for row in rows]
        distances[k, columns] = _distances(own, rows, truth, others)
        missed[k, columns], invented[k, columns] = (
            truth.placed[others] & ~own.placed[rows],
            own.placed[rows] & ~truth.placed[others],
        )
    if np.isnan(distances).all():
        raise InputError("no landmark is both placed and known")
    names = [name for name, *_ in scored]
    # Slicer's files are in mm unless they say otherwise, but a study knows whether anything said so.
    units = {
        own.units if truth.units or table.get(name, {}).get("units") != "" else None
        for name, own, truth in scored
    }
    unscored = [name for name, _ in ours if name not in names]
    return LandmarkErrors(
        names, fullest.labels, distances, missed, invented, unscored, units.pop() if len(units) == 1 else None
    )


def _distances(own: Landmarks, rows: np.ndarray, truth: Landmarks, others: np.ndarray) -> np.ndarray:
    points, true = own.positions()[rows], truth.positions(own.space, own.units)[others]
    direct, turned = (np.linalg.norm(points - true * flip, axis=1) for flip in (1, OTHER_SPACE))
    # A plain table is in its mesh's axes, whichever those are.
    if (own.space or truth.space) and np.nansum(turned) < np.nansum(direct) / 5:
        if own.space and truth.space:
            warnings.warn(
                f"{truth.origin} fits {own.origin} only with LPS and RAS exchanged, so they are", stacklevel=3
            )
        return turned
    return direct


def files_in(source: Path) -> list[Path]:
    """The landmark files in a folder, or in its landmarks/ if it has that; or the one file."""
    if not source.is_dir():
        return [source]
    return landmark_files(source / "landmarks" if (source / "landmarks").is_dir() else source)


def _is_folder(sets: Sets) -> bool:
    return isinstance(sets, str | os.PathLike) and Path(sets).is_dir()


def _specimens(sets: Sets) -> Specimens:
    if isinstance(sets, Landmarks):
        return [(sets.origin, sets)]
    if isinstance(sets, Mapping):
        return list(sets.items())
    found: dict[str, Landmarks] = {}
    for source in map(Path, [sets] if isinstance(sets, str | os.PathLike) else sets):
        for path in files_in(source):
            specimens = read_specimens(path)
            for name, landmarks in (
                [(specimen_name(path), specimens[0][1])] if len(specimens) == 1 else specimens
            ):
                if name in found:
                    raise InputError(
                        f"{path} and {found[name].origin} both hold {name!r}; list the files to use"
                    )
                found[name] = landmarks
    if not found:
        raise InputError(f"{sets}: has no landmark files")
    return list(found.items())


def _study_table(sets: Sets) -> dict[str, dict[str, str]]:
    """Each specimen's row in the specimens.csv of a study's folder; nothing for any other source."""
    if not isinstance(sets, str | os.PathLike) or not (table := Path(sets, "specimens.csv")).is_file():
        return {}
    rows = [cells for _, cells in read_rows(table)]
    return {cells[0]: dict(zip_longest(rows[0], cells, fillvalue="")) for cells in rows[1:]}
