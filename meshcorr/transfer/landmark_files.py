"""Landmark files: lists of vertices, tables of positions, and 3D Slicer's .mrk.json and .fcsv."""

import csv
import io
import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from meshcorr._support.storage import PathLike, atomic_path
from meshcorr._support.tables import number, read_rows, read_text, write_rows
from meshcorr.errors import InputError

WRITTEN_SUFFIXES = (".json", ".fcsv", ".csv", ".txt")

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_SPACES = {"RAS": "RAS", "0": "RAS", "LPS": "LPS", "1": "LPS"}
_AXES = {"xyz": None, "lps": "LPS", "ras": "RAS"}
_NAME_HEADINGS = ("label", "name", "landmark", "id")
_INDEX_HEADINGS = ("vertex", "index")
_MISSING = ("", "NA", "N/A")


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Points on one mesh, given as positions, as vertices, or both.

    Attributes:
        points: (L, 3) positions; NaN where a landmark was not placed.
        indices: (L,) 0-based vertices; -1 where a landmark was not placed.
        names, descriptions: One for each landmark, or none at all.
        space: "LPS" or "RAS" if the positions are in anatomical axes, and None if in the mesh's own.
        origin: What messages call them.
    """

    points: np.ndarray | None = None
    indices: np.ndarray | None = None
    names: tuple[str, ...] = ()
    descriptions: tuple[str, ...] = ()
    space: str | None = None
    origin: str = "landmarks"

    def __post_init__(self) -> None:
        for field, kinds, tail in ("points", "iuf", (3,)), ("indices", "iu", ()):
            if getattr(self, field) is not None:
                array = np.array(getattr(self, field))
                if array.dtype.kind not in kinds or array.ndim == 0 or array.shape[1:] != tail:
                    raise InputError(f"{self.origin}: needs points of shape (L, 3) or L integer indices")
                object.__setattr__(self, field, array.astype(float if tail else np.int64))
        if len(self) == 0:
            raise InputError(f"{self.origin}: has no landmarks")
        if {len(self.names), len(self.descriptions)} - {0, len(self)}:
            raise InputError(f"{self.origin}: has {len(self)} landmarks but another number of names")

    def __len__(self) -> int:
        given = self.indices if self.points is None else self.points
        return 0 if given is None else len(given)

    @property
    def labels(self) -> list[str]:
        """The names or, without them, numbers from 1."""
        return list(self.names) or [str(k + 1) for k in range(len(self))]


def read_landmarks(path: PathLike, base: int = 0) -> Landmarks:
    """The landmarks in a .mrk.json, an .fcsv, or a table of positions or of vertices counted from `base`."""
    suffix = Path(path).suffix.lower()
    if suffix in (".json", ".fcsv"):
        try:
            return _read_markups(path) if suffix == ".json" else _read_fcsv(path)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError, csv.Error) as error:
            raise InputError(
                f"{path}: not a 3D Slicer point list ({type(error).__name__}: {error})"
            ) from None
    return _read_table(path, base)


def read_index_pairs(path: PathLike, base: int = 0) -> np.ndarray:
    """The 0-based pairs (L, 2) in a table whose rows are a vertex of A and a vertex of B, perhaps named."""
    slicer = Path(path).suffix.lower() in (".json", ".fcsv")
    heading, rows = ([], []) if slicer else _headed_rows(path)
    pairs = []
    for line, cells in rows:
        numbers = [cell for cell in cells if number(cell) is not None]
        if len(numbers) != 2 or len(cells) > 3:
            raise InputError(
                f"{path}, line {line}: expected a vertex of A and a vertex of B; "
                "or give the option twice, with one file for each mesh"
            )
        pairs.append([_index(path, line, cell, base) for cell in numbers])
    if not pairs:
        raise InputError(f"{path}: has no index pairs; give the option twice, with one file for each mesh")
    return np.array(pairs)[:, :: -1 if heading[-2:] in (["b", "a"], ["target", "source"]) else 1]


def _space(path: PathLike, name: object) -> str:
    if str(name).upper() not in _SPACES:
        raise InputError(f"{path}: its coordinate system is {name!r}; save it in LPS or RAS")
    return _SPACES[str(name).upper()]


def _read_markups(path: PathLike) -> Landmarks:
    lists = [markup for markup in json.loads(read_text(path))["markups"] if markup.get("controlPoints")]
    points, entries = [], []
    for markup in lists:
        flip = -1 if _space(path, markup.get("coordinateSystem", "LPS")) == "RAS" else 1
        for entry in markup["controlPoints"]:
            placed = entry.get("positionStatus") not in ("undefined", "missing", "preview") and entry.get(
                "position"
            )
            x, y, z = map(float, entry["position"] if placed else [np.nan] * 3)
            points.append((flip * x, flip * y, z))
            entries.append(entry)
    names, descriptions = (
        tuple(str(entry.get(key) or "") for entry in entries) for key in ("label", "description")
    )
    return Landmarks(np.reshape(points, (-1, 3)), None, names, descriptions, "LPS", str(path))


def _read_fcsv(path: PathLike) -> Landmarks:
    # Slicer can leave a carriage return in a row, just before its last two cells.
    text = re.sub(r"(?m)\n(,\d,\d)$", r"\1", read_text(path))
    settings = {key.lower(): value for key, value in re.findall(r'(?m)^"?# *(\w+) *= *(.*?)[",\s]*$', text)}
    columns = [name.strip() for name in settings.get("columns", _FCSV_COLUMNS).split(",")]
    lines = [line for line in text.splitlines(True) if line.strip(", \t\n") and not re.match(r'\s*"?#', line)]
    rows = [dict(zip(columns, cells, strict=False)) for cells in csv.reader(lines, skipinitialspace=True)]
    points = np.reshape([[float(row[axis] or "nan") for axis in "xyz"] for row in rows], (-1, 3))
    # Slicer 5 appends the point's status without naming the column; 2 is "defined".
    status = [cells[len(columns) :][:1] for cells in csv.reader(lines, skipinitialspace=True)]
    points[[value in (["0"], ["1"], ["3"]) for value in status]] = np.nan
    names, descriptions = (tuple(row.get(key, "").strip() for row in rows) for key in ("label", "desc"))
    space = _space(path, settings.get("coordinatesystem", "RAS"))  # files too old to say are RAS
    return Landmarks(points, None, names, descriptions, space, str(path))


def _headed_rows(path: PathLike) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The last line of text above the first that holds a number, in lower case, and the rows from there."""
    rows = read_rows(path)
    first = next(
        (k for k, (_, cells) in enumerate(rows) if any(number(c) is not None for c in cells)), len(rows)
    )
    heading = [re.sub(r"\s*[(\[].*", "", cell.lower()) for cell in rows[first - 1][1]] if first else []
    # Rows of NA between the heading and the first number are landmarks that were not placed.
    while first and rows[first - 1][1][-1].upper() in _MISSING:
        first -= 1
        heading = [cell.lower() for cell in rows[first - 1][1]] if first else []
    return heading, rows[first:]


def _read_table(path: PathLike, base: int) -> Landmarks:
    heading, rows = _headed_rows(path)
    if not rows:
        raise InputError(f"{path}: has no landmarks")
    width = max(len(cells) for _, cells in rows)
    rows = [(line, cells + [""] * (max(width, len(heading)) - len(cells))) for line, cells in rows]
    if len(heading) == width - 1:  # R leaves its column of row names without a heading
        heading = ["", *heading]

    axes = next((axes for axes in _AXES if set(axes) <= set(heading)), "")
    columns = [heading.index(axis) for axis in axes] or [
        heading.index(h) for h in _INDEX_HEADINGS if h in heading
    ][:1]
    if not columns:
        numeric = [k for k in range(width) if any(number(cells[k]) is not None for _, cells in rows)]
        columns = numeric[-3:] if numeric == [0, 1, 2, 3] and _numbers_the_rows(rows) else numeric
        if len(columns) not in (1, 3):
            raise InputError(
                f"{path}: has {len(numeric)} columns of numbers; landmarks are one vertex or one x, y, z "
                "to a line, or are under the heading `vertex` or the headings `x`, `y` and `z`"
            )
    titled = [heading.index(name) for name in _NAME_HEADINGS if name in heading]
    untitled = [k for k in range(width) if k not in columns and (k == 0 or not heading)]
    names = tuple(cells[(titled + untitled)[0]] for _, cells in rows) if titled + untitled else ()
    notes = (
        tuple(cells[heading.index("description")] for _, cells in rows) if "description" in heading else ()
    )
    if len(columns) == 1:
        indices = np.array(
            [_index(path, line, cells[columns[0]], base, optional=True) for line, cells in rows]
        )
        return Landmarks(None, indices, names, notes, origin=str(path))
    points = np.array([_position(path, line, [cells[k] for k in columns]) for line, cells in rows])
    if "defined" in heading:
        points[[cells[heading.index("defined")] == "0" for _, cells in rows]] = np.nan
    return Landmarks(points, None, names, notes, _AXES.get(axes), str(path))


def _numbers_the_rows(rows: list[tuple[int, list[str]]]) -> bool:
    return any(all(cells[0] == str(k) for k, (_, cells) in enumerate(rows, base)) for base in (0, 1))


def _index(path: PathLike, line: int, cell: str, base: int, optional: bool = False) -> int:
    if optional and cell.upper() in _MISSING:
        return -1
    value = number(cell)
    # "1,000" and "1.000" could be one or a thousand.
    if value is None or not value.is_integer() or not base <= value < 2**53 or re.search(r"[.,]\d{3}$", cell):
        raise InputError(f"{path}, line {line}: {cell[:30]!r} is not a vertex, a whole number from {base} up")
    return int(value) - base


def _position(path: PathLike, line: int, cells: list[str]) -> list[float]:
    if all(cell.upper() in _MISSING for cell in cells):
        return [np.nan] * 3
    values = [value for value in map(number, cells) if value is not None]
    if len(values) < 3:
        raise InputError(f"{path}, line {line}: expected x, y and z, not {', '.join(cells)[:60]!r}")
    return values


def write_landmarks(landmarks: Landmarks, path: PathLike, base: int = 0) -> None:
    """Write positions as .mrk.json, .fcsv or .csv, or vertices counted from `base` as .txt.

    For Slicer, positions in no named space are called LPS, which is how it reads a mesh that names none.
    """
    suffix, labels = Path(path).suffix.lower(), landmarks.labels
    if suffix not in WRITTEN_SUFFIXES:
        raise InputError(f"{path}: landmarks are written as .mrk.json, .fcsv, .csv or .txt")
    values = landmarks.indices if suffix == ".txt" else landmarks.points
    if values is None:
        raise InputError(f"{path}: these landmarks have no {'vertices' if suffix == '.txt' else 'positions'}")
    if suffix == ".txt":
        text = "".join(f"{index + base if index >= 0 else 'NA'}\n" for index in values.tolist())
    else:
        notes = landmarks.descriptions or [""] * len(labels)
        points = [point if np.isfinite(point).all() else None for point in values.tolist()]
        entries = list(zip(labels, notes, points, strict=True))
        if suffix == ".csv":
            rows = [[label, *(point or ["NA"] * 3)] for label, _, point in entries]
            write_rows(path, [["label", "x", "y", "z"], *rows])
            return
        text = (_markups_text if suffix == ".json" else _fcsv_text)(entries, landmarks.space or "LPS")
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _markups_text(entries: list[tuple[str, str, list[float] | None]], space: str) -> str:
    points = [
        {"id": str(k), "label": label, "description": note}
        | ({"position": point, "positionStatus": "defined"} if point else {"positionStatus": "undefined"})
        for k, (label, note, point) in enumerate(entries, 1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": space, "controlPoints": points}
    return json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2) + "\n"


def _fcsv_text(entries: list[tuple[str, str, list[float] | None]], space: str) -> str:
    text = io.StringIO()
    text.write(
        f"# Markups fiducial file version = 5.0\n# CoordinateSystem = {space}\n# columns = {_FCSV_COLUMNS}\n"
    )
    csv.writer(text, lineterminator="\n").writerows(
        [k, *(point or [0, 0, 0]), 0, 0, 0, 1, 1, 1, 0, label, note, "", 2 if point else 0, 0]
        for k, (label, note, point) in enumerate(entries, 1)
    )
    return text.getvalue()
