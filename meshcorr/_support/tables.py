"""Small tables of text, as people type them and spreadsheets save them."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.storage import PathLike, atomic_path
from meshcorr.errors import InputError

_COMMENT = r"\s*(%|#(?!\d|N/A|[A-Z/0]+[!?]))"  # not the name "#1", nor a spreadsheet's "#REF!"
_FORMULA = r"(?![-+]?[\d.]+(?:[eE][-+]?\d+)?$)'*[-+=@\t\r]"
_ESCAPED = re.compile("^'(?=" + _FORMULA + ")")


def read_text(path: PathLike) -> str:
    """A UTF-8 file, with or without a byte-order mark."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from None


def read_array(path: PathLike) -> np.ndarray:
    """The array in an .npy file that holds no pickled objects."""
    try:
        return np.array(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: is not an .npy file of plain values ({error})") from None


def read_rows(path: PathLike, *, spaces: bool = True, comments: bool = True) -> list[tuple[int, list[str]]]:
    """The line number and cells of each row that is not empty, without empty cells at its end.

    Cells are separated by tabs, semicolons or commas, whichever comes first in that list and is in the
    last row; failing those, by `spaces`. With `comments`, lines that start with # or % are left out.
    """
    numbered = enumerate(read_text(path).split("\n"), 1)
    skipped = re.compile(r"[\s,;]*$|sep=.$" + (f"|{_COMMENT}" if comments else ""))
    lines = [(n, line) for n, line in numbered if not skipped.match(line)]
    last = re.sub(r'"[^"]*"', "", lines[-1][1].strip()) if lines else ""
    delimiter = next((mark for mark in "\t;," if mark in last), " " if spaces else "\t")
    texts = (line.strip().replace("\t", " ") if delimiter == " " else line + "\n" for _, line in lines)
    reader, rows = csv.reader(texts, delimiter=delimiter, skipinitialspace=True), []
    try:
        for cells in reader:
            cells = [_ESCAPED.sub("", cell.strip()) if "'" in cell else cell.strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((lines[reader.line_num - 1][0], cells))
    except csv.Error as error:
        raise InputError(f"{path}: is not a table of text ({error})") from None
    return rows


def number(cell: str) -> float | None:
    """The number in a cell, written with a decimal point or comma, or None."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")) if "_" not in cell else None
    except ValueError:
        return None


def write_rows(path: PathLike, rows: Iterable[Sequence[Any]]) -> None:
    """Write CSV atomically. Text that a spreadsheet would run gets an apostrophe, which `read_rows` drops."""
    with (
        atomic_path(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        plain, quoted = (
            csv.writer(file, lineterminator="\n", quoting=quoting)
            for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC)
        )
        for row in rows:
            like_comment = len(row) > 0 and str(row[0]).startswith(("#", "%"))
            (quoted if like_comment else plain).writerow(map(_inert, row))


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell
