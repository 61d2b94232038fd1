"""Finding a table's heading and body among titles and notes, and what its columns are called."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

from meshcorr._support.tables import Row, is_missing, number, read_rows, without_totals, words
from meshcorr.errors import InputError
from meshcorr.transfer.landmark_formats import unit_named

_FILLER = r"pos|position|coords?|coordinates?|point|world|location|loc|axis|value|landmark|lm|lps|ras"
_ROLES = {
    "vertex": r"((mesh|nearest|closest) ?)?(vertex|vertices|vert|vtx|node|vid|v(?= ?i))"
    r" ?(id|ids|index|idx|no|nr|num|number)?|(id|index) (of )?vertex|point ?(id|index)",
    "label": r"((landmark|point|lm) )?labels?",
    "name": r"((landmark|point|lm) )?names?",
    "landmark": r"landmarks?|lm",
    "row": r"index|idx|id|no|nr|n|num|number|row|unnamed 0|",
    "description": r"desc|descriptions?",
    "specimen": r"specimen( id| name)?|id string|individual|sample|file( ?name)?|mesh",
    "units": r"units?",
    "space": r"space|coordinate system",
    "defined": r"defined",
}
AXES = {"xyz": None, "lps": "LPS", "ras": "RAS"}


class Table(NamedTuple):
    """A title for each column, which may be empty, its `role`, and rows of that width."""

    heading: list[str]
    roles: list[str]
    rows: list[Row]

    def column(self, k: int) -> list[str]:
        return [cells[k] for _, cells in self.rows]

    @property
    def numeric(self) -> list[int]:
        """The columns in which most of what is filled in is a number."""
        filled = ([cell for cell in self.column(k) if not is_missing(cell)] for k in range(len(self.roles)))
        return [
            k
            for k, cells in enumerate(filled)
            if cells and 2 * sum(number(c) is not None for c in cells) >= len(cells)
        ]

    def counts_rows(self, k: int) -> bool:
        values = [number(cell) for cell in self.column(k)]
        return any(values == list(range(first, first + len(values))) for first in (0, 1))


def role(title: str) -> str:
    """What a title stands for: an axis, such as "x" for `pos_x` or `X (mm)`, a key of _ROLES, or "?"."""
    bare = words(re.sub(r"\s*[(\[].*", "", title))
    axis = re.fullmatch(
        f"(?:{_FILLER})*([xyzlpsra])(?:{_FILLER})*", "".join(w for w in bare if not unit_named(w))
    )
    named = (name for name, pattern in _ROLES.items() if re.fullmatch(pattern, " ".join(bare)))
    return next(named, axis[1] if axis else "?")


def study_columns(titles: list[str]) -> tuple[list[int], tuple[str, ...]]:
    """Under the heading of a table with a row for each specimen, the columns of x, y and z of each landmark
    in turn, and the landmarks' names.

    Titles give a name and an axis, as in `nose_x` or `x1`, or count the coordinates, as in `X1 X2 X3 X4`.
    """
    by_axis: dict[str, list[tuple[int, str]]] = {axis: [] for axis in "xyz"}
    counted: dict[str, list[int]] = {}
    for k, title in enumerate(titles):
        if found := re.fullmatch(r"(?is)(.+)[_. ]([xyz])|([xyz])[_. ]?(\d+)", title):
            by_axis[(found[2] or found[3]).lower()].append((k, found[1] or found[4]))
        if (found := re.fullmatch(r"([^\W\d]+[. ]?)(\d+)", title)) and (
            found[2] == str(len(run := counted.setdefault(found[1], [])) + 1)
        ):
            run.append(k)
    x, y, z = (tuple(name for _, name in own) for own in by_axis.values())
    if x and x == y == z:
        return [k for triple in zip(*by_axis.values(), strict=True) for k, _ in triple], x
    runs = [run for run in counted.values() if len(run) > 3]
    return runs[0] if len(runs) == 1 and len(runs[0]) % 3 == 0 else [], ()


def read_table(path: Path) -> Table:
    """A table without its titles, totals, spacing and notes. A row that only lacks its values stays."""
    lines = without_totals(read_rows(path, empty=True))
    start = _known_heading(lines)
    heading, body = _unknown_heading(lines) if start is None else (lines[start][1], lines[start + 1 :])
    body = [row for row in body if row[1] != heading or not heading]  # tables pasted end to end
    if heading and body and _are_units(body[0][1]):
        heading = [" ".join(pair) for pair in itertools.zip_longest(heading, body.pop(0)[1], fillvalue="")]
    body = _without_notes(body)
    if not body:
        raise InputError(f"{path}: has no landmarks")

    heading = _trimmed(heading)
    width = max(len(heading), *(len(_trimmed(cells)) for _, cells in body))
    if width == 1:
        _refuse_blank_lines(path, body)
    if heading and {len(_trimmed(cells)) for _, cells in body if _has_number(cells)} == {len(heading) + 1}:
        heading = ["", *heading]  # R leaves its column of row names without a title
    roles = [role(title) for title in heading] + ["?"] * (width - len(heading))
    heading += [""] * (width - len(heading))
    return Table(heading, roles, [(line, (cells + [""] * width)[:width]) for line, cells in body if cells])


def _has_number(cells: list[str]) -> bool:
    return any(number(cell) is not None and not is_missing(cell) for cell in cells)


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]


def _are_units(cells: list[str]) -> bool:
    """Whether a row gives nothing but its columns' units, after any word in its first cell."""
    filled = [cell.strip("()[]") for cell in cells[1:] if cell]
    return bool(filled) and all(map(unit_named, filled)) and not _has_number(cells)


def _known_heading(lines: list[Row]) -> int | None:
    """The first row that names three axes, or a study's columns, or, failing that, a column of vertices."""
    worded = {k: set(map(role, cells)) for k, (_, cells) in enumerate(lines[:200]) if not _has_number(cells)}
    for k, roles in worded.items():
        if any(set(axes) <= roles for axes in AXES) or study_columns(lines[k][1])[0]:
            return k
    has_columns = any(_has_number(cells[1:]) for _, cells in lines)
    for k, roles in worded.items():
        # The vertex is also a landmark, on top of the head, whose row may have no value.
        if "vertex" in roles and not (has_columns and all(map(is_missing, lines[k][1][1:]))):
            return k
    return None


def _unknown_heading(lines: list[Row]) -> tuple[list[str], list[Row]]:
    """The last line of words above the numbers, unless it is a landmark with a missing or mistyped value."""
    first = next((k for k, (_, cells) in enumerate(lines) if _has_number(cells)), len(lines))
    if first == len(lines):
        return [], []
    top = _trimmed(lines[first][1])
    if len(top) > 1 and top == ["", *map(str, range(len(top) - 1))]:  # pandas numbers columns without names
        return top, lines[first + 1 :]
    values = [k for k, cell in enumerate(top) if number(cell) is not None]
    for above in reversed(range(first)):
        cells = lines[above][1]
        if not any(cells):
            continue
        last = cells[values[-1]] if values[-1] < len(cells) else None
        has_name = values[0] > 0 or is_missing(cells[0]) or len(top) == 1
        if last is None or not (has_name and (is_missing(last) or re.match(r"[-+#\d]", last))):
            return (cells if last else []), lines[first:]
        first = above
    return [], lines[first:]


def _without_notes(body: list[Row]) -> list[Row]:
    """The rows up to the last landmark, placed or not. Words below a gap, or in no cells, are notes."""
    end = max((k + 1 for k, (_, cells) in enumerate(body) if _has_number(cells)), default=0)
    width = len(body[end - 1][1]) if end else 0
    for k in range(end, len(body)):
        cells = body[k][1]
        filled = _trimmed(cells) or [""]
        last = filled[-1]
        says_missing = any(cell and (is_missing(cell) or cell[0] == "#") for cell in filled[1:] or filled)
        if says_missing or (last and k == end and len(cells) >= width and (width > 1 or " " not in last)):
            end = k + 1
    return body[:end]


def _refuse_blank_lines(path: Path, body: list[Row]) -> None:
    """In one column, a spreadsheet saves an empty cell as a blank line, which a typist means as spacing."""
    filled = [k for k, (_, cells) in enumerate(body) if cells]
    steps = list(itertools.pairwise(filled))
    if len(steps) > 1 and all(after - before == 2 for before, after in steps):
        return  # double spacing
    for before, after in steps:
        has_comment = body[after][0] - body[before][0] > after - before
        if after - before > 1 and not has_comment:
            raise InputError(
                f"{path}, line {body[before + 1][0]}: is blank; write NA if a landmark was not placed, "
                "and otherwise delete the line"
            )
