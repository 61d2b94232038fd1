"""Small tables of text, as people type them and spreadsheets save them."""

import csv
import functools
import io
import itertools
import re
import unicodedata
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.decoding import decode
from meshcorr._support.storage import NOT_AN_ARRAY, PathLike, atomic_path
from meshcorr.errors import InputError

Row = tuple[int, list[str]]  # its line in the file, and its cells

_COMMENT = r"\s*(%|#(?!\d|N/?[AV]\b|[A-Z/0]+[!?]|[,;\t]))"  # not "#1", "#REF!" or the heading "#"
_FORMULA = r"(?![-+]?[\d.]+(?:[eE][-+]?\d+)?$)'*(?:\s*[-+=@＝＋－＠]|[\t\r])"
_ESCAPED = re.compile("^'(?=" + _FORMULA + ")")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([\s'’.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_MISSING = re.compile(r"#?n[/.]?[av]\.?|[-+]?nan|<na>|null|none|missing|absent|unknown|[-–—?.*]*", re.I)
_TOTAL = re.compile(r"(.* )?(sub|sous-)?(total[es]?|sum|summe|somme|suma|gesamt|gesamtergebnis):?", re.I)
_AVERAGE = re.compile(r"(mean|average|avg|sd|std|stdev|mittelwert|moyenne|promedio):?", re.I)
_STATISTIC = re.compile(r"(min|minimum|max|maximum|median|count):?", re.I)


def read_text(path: PathLike) -> str:
    """A file in one of the encodings that spreadsheets save, UTF-8, UTF-16 or Windows-1252, with \\n ends."""
    if "\0" in (text := decode(Path(path).read_bytes())):
        raise InputError(f"{path}: is not a text file; save it as CSV or text, in UTF-8")
    return io.StringIO(text, newline=None).read()


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 atomically."""
    with atomic_path(path) as scratch:
        scratch.write_bytes(text.encode(errors="replace"))


def read_array(path: PathLike) -> np.ndarray:
    """The array in an .npy file that holds no pickled objects."""
    try:
        return np.array(np.lib.format.open_memmap(path, mode="r"))
    except NOT_AN_ARRAY as error:
        raise InputError(f"{path}: is not an .npy file of plain values ({error})") from None


def read_matlab(path: PathLike) -> dict[str, np.ndarray]:
    """The dense arrays in a MATLAB file, by name."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    with Path(path).open("rb") as file:
        try:
            content = loadmat(file)
        except (LookupError, ValueError, TypeError, OSError, NotImplementedError, MatReadError, zlib.error):
            raise InputError(f"{path}: is not a MATLAB file of version 7 or older") from None
    return {name: value for name, value in content.items() if isinstance(value, np.ndarray)}


def read_rows(
    path: PathLike, *, spaces: bool = True, comments: bool = True, empty: bool = False
) -> list[Row]:
    """The line number and cells of each row that is not empty, without empty cells at its end.

    Cells are separated by tabs, semicolons or commas, whichever comes first in that list and is in the
    last row; failing those, by `spaces`. With `comments`, lines that start with # or % are
    left out. With `empty`, empty cells and rows stay, and a blank line has no cells.
    """
    skipped = re.compile(r'"?sep=."?$' + (f"|{_COMMENT}" if comments else ""))
    lines = [(n, line) for n, line in enumerate(read_text(path).split("\n"), 1) if not skipped.match(line)]
    delimiter = _delimiter([line for _, line in lines]) or (" " if spaces else "\t")
    texts = (line.replace("\t", " ").strip() if delimiter == " " else line + "\n" for _, line in lines)
    reader, rows = csv.reader(texts, delimiter=delimiter, skipinitialspace=True), []
    try:
        for cells in reader:
            line, text = lines[reader.line_num - 1]
            cells = [as_written(cell.strip()) for cell in cells] if text.strip(" ") else []
            while cells and not cells[-1] and not empty:
                cells.pop()
            if cells or empty:
                rows.append((line, cells))
    except csv.Error as error:
        raise InputError(f"{path}: is not a table of text ({error})") from None
    return rows


def _delimiter(lines: list[str]) -> str | None:
    # Titles come before a table and notes after it, so the last row that ends in a number is its best.
    filled = [line for line in lines[-1000:] if line.strip(" \t,;")]
    numeric = [line for line in filled if re.search(r'(^|[\s,;"])[-+]?[\d.]+[\s,;"]*$', line[-60:])]
    last = re.sub(r'"[^"]*"', "", (numeric or filled or [""])[-1].strip())
    return next((mark for mark in "\t;," if mark in last), None)


def without_totals(rows: list[Row]) -> list[Row]:
    """The rows less those that a spreadsheet's user adds to sum them up, such as "Total" and "Mean"."""

    def word(k: int, pattern: re.Pattern) -> str:
        return next((cell.casefold() for cell in rows[k][1][:3] if pattern.fullmatch(cell)), "")

    @functools.cache
    def table() -> np.ndarray:
        columns = itertools.zip_longest(*(map(number, cells) for _, cells in rows))
        return np.array(list(columns), float).T

    totals = ["", *(word(k, _TOTAL) for k in range(len(rows))), ""]
    kept: list[int] = []
    for k, (_, cells) in enumerate(rows):
        # A run of rows with one such word is a curve of that name.
        if totals[k + 1] in ("", totals[k], totals[k + 2]) or not (
            _may_sum_up(cells, table()[kept[::-1]]) or _may_sum_up(cells, table()[k + 1 :])
        ):
            kept.append(k)
    # "Max" may be the maxilla, and "mean" the name of a curve, so these count only as a closing block.
    body, words = list(kept), {}
    for k in reversed(kept):
        if found := word(k, _AVERAGE) or word(k, _STATISTIC):
            words[k] = found
        elif any(rows[k][1]):
            break
        body.pop()
    is_summary = len(set(words.values())) == len(words) and any(
        _AVERAGE.fullmatch(found) and _may_sum_up(rows[k][1], table()[body[::-1]])
        for k, found in words.items()
    )
    return [rows[k] for k in (body if is_summary else kept)]


def _may_sum_up(cells: list[str], others: np.ndarray) -> bool:
    """Whether most of a row's numbers are the sum, mean or deviation of the first so many `others`.

    That tells a summary from a landmark such as sd, the supradentale. A row too short for a position passes.
    """
    columns = [k for k, cell in enumerate(cells) if number(cell) is not None or cell == "NA"]
    if len(columns) < 3:
        return True
    stated, values = np.array([number(cells[k]) for k in columns], float), others[:, columns]
    decimals = np.array([len(re.sub(r".*[.,]|^[^.,]*$", "", cells[k])) for k in columns])
    with np.errstate(all="ignore"):
        count, total = np.isfinite(values).cumsum(axis=0), np.nancumsum(values, axis=0)
        squares = np.nancumsum(values**2, axis=0) - total**2 / count
        figures = np.stack([total, total / count, np.sqrt(squares / count), np.sqrt(squares / (count - 1))])
        fits = np.isclose(figures, stated, rtol=1e-3, atol=0.1**decimals)
    return bool((2 * fits.sum(axis=2) > len(columns)).any())


def number(cell: str) -> float | None:
    """The number in a cell, or None. It may have a decimal point or comma, and marks between thousands.

    A lone point or comma is taken for the decimal mark.
    """
    try:
        return float(cell) if "_" not in cell else None
    except ValueError:
        cell = cell.replace("\N{MINUS SIGN}", "-").removeprefix("'")
    if (grouped := _GROUPED.fullmatch(cell)) and not reads_two_ways(cell):
        cell = cell.replace(grouped[1], "")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def reads_two_ways(cell: str) -> bool:
    """Whether a cell is like 1,234 or 1.234, where the mark may be the decimal one or that of thousands."""
    return re.fullmatch(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}", cell) is not None


def is_missing(cell: str) -> bool:
    """Whether a cell is empty or says in words that it has no value: NA, NaN, #N/A, null, ? and the like."""
    return _MISSING.fullmatch(cell) is not None


def is_missing_code(values: Sequence[float]) -> bool:
    """Whether a point's coordinates are a code for "not placed": all 9999, -99 or the like, or any 1e30."""
    is_nines = re.fullmatch(r"(-?9|-)99+(\.9+)?", f"{values[0]:.12g}") is not None
    return (is_nines and len(set(values)) == 1) or any(1e20 <= abs(value) < np.inf for value in values)


def words(title: str) -> list[str]:
    """A column's title in lower case, split at punctuation and where a capital follows a small letter."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower())


def is_target_first(titles: list[str]) -> bool:
    """Whether two columns are headed like B and A, or target and source, in that order."""
    sides = {"b", "target", "to"}, {"a", "source", "from"}
    return len(titles) == 2 and all(
        side & set(words(title)) for side, title in zip(sides, titles, strict=True)
    )


def plain_name(name: str) -> str:
    """A name without what two spellings of it differ in: case, Unicode form, spaces and separators."""
    return re.sub(r"(?<!\d)[\s_.-]+|[\s_.-]+(?!\d)", "", unicodedata.normalize("NFKC", name).casefold())


def write_rows(path: PathLike, rows: Iterable[Sequence[Any]]) -> None:
    """Write CSV atomically, with `as_text` cells, and NA for NaN."""
    write_text(path, csv_text(rows))


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    plain, quoted = (
        csv.writer(text, lineterminator="\n", quoting=quoting)
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC)
    )
    for row in rows:
        # Unquoted, these would start a comment, or a new cell where semicolons or tabs separate them.
        row = [cell.item() if isinstance(cell, np.generic) else cell for cell in row]
        is_risky = any(isinstance(cell, str) and re.search(r"^[#%]|[;\t]", cell) for cell in row)
        (quoted if is_risky else plain).writerow(["NA" if cell != cell else as_text(cell) for cell in row])
    return text.getvalue()


def as_text(cell: Any) -> Any:
    """A cell that no spreadsheet runs: text that would be a formula gets an apostrophe before it."""
    return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell


def as_written(cell: str) -> str:
    """The inverse of `as_text`."""
    return _ESCAPED.sub("", cell) if "'" in cell else cell
