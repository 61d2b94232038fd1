"""Landmarks in tables: positions, vertices, pairs of vertices, and a row for each specimen of a study."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from meshcorr._support.storage import check_version
from meshcorr._support.tables import (
    csv_text,
    is_missing,
    is_target_first,
    number,
    read_text,
    reads_two_ways,
    words,
)
from meshcorr.errors import InputError
from meshcorr.transfer.landmark_formats import Specimens, position, unit_named
from meshcorr.transfer.landmark_formats.headings import AXES, Table, read_table, study_columns
from meshcorr.transfer.landmark_set import Landmarks

FORMAT_VERSION = 1


def read_landmark_table(path: Path, base: int) -> Specimens:
    """Positions, or vertices that count from `base` unless the file says otherwise."""
    table = read_table(path)
    if specimens := _read_wide(path, table):
        return specimens
    columns, space = _value_columns(path, table)
    named_by = _name_columns(table, columns)[:1]
    if named_by and any(table.column(named_by[0])):  # then an empty row is spacing, and not a landmark
        table = _without_spacing(table)

    groups: dict[str, Table] = {}
    for row in table.rows:
        name = row[1][table.roles.index("specimen")] if "specimen" in table.roles else ""
        groups.setdefault(name or next(reversed(groups), ""), table._replace(rows=[])).rows.append(row)
    base = _stated_base(path, table, base)
    return [(name, _landmarks(path, own, columns, named_by, space, base)) for name, own in groups.items()]


def _without_spacing(table: Table) -> Table:
    return table._replace(rows=[row for row in table.rows if "".join(row[1]).strip("-")])


def _value_columns(path: Path, table: Table) -> tuple[list[int], str | None]:
    """The three columns of coordinates or the one of vertices, and the space that their titles name."""
    for axes, space in (*AXES.items(), (["vertex"], None)):
        if set(axes) <= set(table.roles):
            if twice := [axis for axis in axes if table.roles.count(axis) > 1]:
                raise InputError(
                    f"{path}: has two columns for {twice[0]}; keep one mesh's landmarks in a file"
                )
            return [table.roles.index(axis) for axis in axes], space
    numeric = _without_row_numbers(path, table)
    if len(numeric) not in (1, 3):
        raise InputError(
            f"{path}: has {len(numeric)} columns of numbers; landmarks are one vertex or one x, y, z "
            "to a line, or are under the heading `vertex` or the headings `x`, `y` and `z`"
        )
    return numeric, None


def _name_columns(table: Table, values: list[int]) -> list[int]:
    """The columns that could name the landmarks, the likeliest first: by title, in words, or in numbers."""
    roles, numeric = {k: role for k, role in enumerate(table.roles) if k not in values}, set(table.numeric)
    titled = [k for title in ("label", "name", "landmark") for k in roles if roles[k] == title]
    worded = [k for k in roles if roles[k] in ("?", "row") and k not in numeric and any(table.column(k))]
    return titled + worded + [k for k in roles if roles[k] == "row" or (k == 0 and roles[k] == "?")]


def _without_row_numbers(path: Path, table: Table) -> list[int]:
    """The columns of numbers, less one that counts or names the rows. `Index` may head that, or vertices."""
    numeric = [k for k in table.numeric if table.roles[k] not in ("label", "name")]
    counting = [k for k in numeric if table.counts_rows(k)]
    titled = [k for k in numeric if table.roles[k] == "row"]
    if len(numeric) == 1:
        if counting and titled and len(table.rows) > 2:
            raise InputError(
                f"{path}: its only numbers count its rows; if they are vertices, head them `vertex`"
            )
        return numeric
    spare = [k for k in counting if k in titled] or [
        k for k in counting if k == numeric[0] and len(numeric) != 3
    ]
    if (
        not spare
        and len(numeric) == 2
        and (vertices := [k for k in titled if words(table.heading[k]) == ["index"]])
    ):
        return vertices
    return [k for k in numeric if k not in (spare or titled)[:1]]


def _landmarks(
    path: Path, table: Table, columns: list[int], named_by: list[int], space: str | None, base: int
) -> Landmarks:
    def cells_of(role: str) -> list[str]:
        return table.column(table.roles.index(role)) if role in table.roles else []

    names, notes = tuple(table.column(named_by[0])) if named_by else (), tuple(cells_of("description"))
    if len(columns) == 1:
        indices = [_index(path, line, cells[columns[0]], base) for line, cells in table.rows]
        return Landmarks(None, np.array(indices), names, notes, origin=str(path))
    points = _positions(path, table, columns)
    if defined := cells_of("defined"):
        points[[cell.lower() in ("0", "false", "no") for cell in defined]] = np.nan
    if (
        len(points) > 2
        and all(names[:-1])
        and names[-1:] == ("",)
        and np.allclose(points[-1], np.nansum(points[:-1], axis=0), rtol=1e-3)
    ):
        points, names, notes = points[:-1], names[:-1], notes[:-1]  # sums that nobody labelled

    said = [word for k in columns for word in words(table.heading[k])]
    spaces = {word.upper() for word in said + cells_of("space")} & {"LPS", "RAS"}
    said = said if said[-1:] == ["in"] else [word for word in said if word != "in"]  # "x in mm"
    units = set(map(unit_named, said + cells_of("units"))) - {None}
    if len(spaces) > 1 or len(units) > 1:
        raise InputError(f"{path}: its positions are in more than one system of axes or units")
    space = next(iter(spaces), space)
    return Landmarks(points, None, names, notes, space, str(path), next(iter(units), None))


def _positions(path: Path, table: Table, columns: list[int]) -> np.ndarray:
    """The points (rows × columns / 3, 3) in some columns."""
    cells = [(line, row[k]) for line, row in table.rows for k in columns]
    decimal_marks = {
        found[1]
        for _, cell in cells
        if not reads_two_ways(cell) and (found := re.search(r"([.,])\d+$", cell))
    }
    points = []
    for start in range(0, len(cells), 3):
        line, point = cells[start][0], [cell for _, cell in cells[start : start + 3]]
        for cell in point:
            if reads_two_ways(cell) and decimal_marks and cell[-4] not in decimal_marks:
                raise InputError(
                    f"{path}, line {line}: {cell!r} has another decimal mark than the rest; "
                    "remove any marks between thousands"
                )
        try:
            points.append(position(point))
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    return np.array(points)


def _read_wide(path: Path, table: Table) -> Specimens:
    """A row for each specimen: its name, and the `study_columns`."""
    columns, names = study_columns(table.heading)
    table = _without_spacing(table)
    is_titled = "specimen" in table.roles
    named_by = table.roles.index("specimen") if is_titled else 0
    specimens = [""] * len(table.rows) if named_by in columns else table.column(named_by)
    if "x" in table.roles:  # `point_x` heads a column of positions, unless a landmark has that name
        has_one_each = is_titled and len(set(specimens) - {""}) == len(specimens)
        is_study = has_one_each and len(columns) > 3 and table.roles.index("x") in columns
    else:
        is_study = len(columns) > (0 if is_titled else 6)
    if not is_study:
        return []
    points = _positions(path, table, columns).reshape(len(table.rows), -1, 3)
    return [
        (name, Landmarks(own, names=names, origin=str(path)))
        for name, own in zip(specimens, points, strict=True)
    ]


def _stated_base(path: Path, table: Table, base: int) -> int:
    comments = "\n".join(re.findall(r'(?m)^"?[#%].*', read_text(path)))
    version = re.search(r"meshcorr landmarks\W+format (\d+)", comments)
    if version:
        check_version(path, int(version[1]), FORMAT_VERSION)
    stated = re.search(r"\b([01])[- ]based\b", " ".join([comments, *table.heading]))
    return int(stated[1]) if stated else base


def _index(path: Path, line: int, cell: str, base: int) -> int:
    """The 0-based vertex in a cell, or -1 if it says that there is none."""
    value = number(cell)
    if is_missing(cell) or re.fullmatch(r"[-−](1|9+)(\.0+)?", cell):
        return -1
    if value is None or not value.is_integer() or not base <= value < 2**53 or reads_two_ways(cell):
        hint = ", with no mark between thousands" * reads_two_ways(cell)
        raise InputError(
            f"{path}, line {line}: {cell[:30]!r} is not a vertex, a whole number from {base} up{hint}"
        )
    return int(value) - base


def read_pair_table(path: Path, base: int) -> np.ndarray:
    """The 0-based pairs (L, 2) in rows of a vertex of A and a vertex of B. Those that lack one go."""
    table = read_table(path)
    table = table._replace(rows=[row for row in table.rows if any(row[1])])
    columns = [k for k in table.numeric if table.roles[k] not in ("label", "name", "landmark")]
    if columns and table.counts_rows(columns[0]) and (len(columns) == 3 or table.roles[columns[0]] == "row"):
        columns = columns[1:]
    if len(columns) != 2:
        raise InputError(
            f"{path}: expected a vertex of A and a vertex of B on each line; "
            "or give the option twice, with one file for each mesh"
        )
    if is_target_first([table.heading[k] for k in columns]):
        columns.reverse()
    base = _stated_base(path, table, base)
    pairs = np.array([[_index(path, line, cells[k], base) for k in columns] for line, cells in table.rows])
    if not (is_whole := (pairs >= 0).all(axis=1)).any():
        raise InputError(f"{path}: no row has both a vertex of A and a vertex of B")
    return pairs[is_whole]


def vertices_text(landmarks: Landmarks, base: int) -> str:
    header = f"# meshcorr landmarks, format {FORMAT_VERSION}, {base}-based: a vertex for each, or NA\n"
    return header + "".join(
        f"{k + base if k >= 0 else 'NA'}\n" for k in np.asarray(landmarks.indices).tolist()
    )


def positions_text(landmarks: Landmarks) -> str:
    columns = {"label": landmarks.labels}
    columns |= zip("xyz", np.where(landmarks.placed, landmarks.positions().T, np.nan).tolist(), strict=True)
    if any(landmarks.descriptions):
        columns["description"] = list(landmarks.descriptions)
    for title, value in ("space", landmarks.space), ("units", landmarks.units):
        if value:
            columns[title] = [value] * len(landmarks)
    return csv_text([list(columns), *zip(*columns.values(), strict=True)])


def wide_text(labels: list[str], specimens: Mapping[str, np.ndarray], title: str = "specimen") -> str:
    """CSV with a row for each specimen's points (L, 3), as MorphoJ and geomorph's `arrayspecs` take it."""
    rows = ([name, *points.ravel().tolist()] for name, points in specimens.items())
    return csv_text([[title, *(f"{label}_{axis}" for label in labels for axis in "xyz")], *rows])
