"""TPS and NTS, Rohlf's formats for whole studies, as geomorph and MorphoJ read them."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from meshcorr._support.tables import is_missing, number, read_text
from meshcorr.transfer.landmark_formats import (
    Specimens,
    coordinates,
    frame_note,
    noted_frame,
    one_word,
    position,
)
from meshcorr.transfer.landmark_set import Curve, Landmarks


def read_tps(path: Path) -> Specimens:
    """Each record's landmarks, and after them the points of its curves and outlines, times its SCALE."""
    records = re.split(r"(?im)^(?=[ \t]*LM3?[ \t]*=)", read_text(path))[1:]
    if not records:
        raise ValueError("it has no line LM3=")
    return [_tps_record(path, record, k) for k, record in enumerate(records, 1)]


def _tps_record(path: Path, record: str, ordinal: int) -> tuple[str, Landmarks]:
    fields: dict[str, str] = {}
    rows: list[list[float]] = []
    curves, closed = [], False
    for key, value, below in re.findall(r"(?m)^([^=\n]*)=(.*)((?:\n[^=\n]*$)*)", record):
        key, lines = key.strip().upper(), [line.split() for line in below.split("\n") if line.strip()]
        fields[key] = value.strip()
        if key in ("CURVES", "OUTLINES"):
            closed = key == "OUTLINES"
        elif key in ("LM", "LM3", "POINTS"):
            if len(lines) != int(value):
                kind = "points on a curve" if key == "POINTS" else "landmarks"
                raise ValueError(f"record {ordinal} announces {int(value)} {kind}, and has {len(lines)}")
            if key == "POINTS" and lines:
                curves.append(Curve(range(len(rows), len(rows) + len(lines)), closed=closed))
            rows += map(position, lines)
    points = np.reshape(rows, (-1, 3))
    points[(points == -1).all(axis=1)] = np.nan  # tpsDig's code for a missing landmark
    if (scale := number(fields.get("SCALE", "1"))) is None or not 0 < scale < np.inf:
        raise ValueError(f"its SCALE is {fields['SCALE']!r}")
    name = fields.get("ID", "")
    if not name or (name.isdecimal() and fields.get("IMAGE")):  # tpsDig numbers them, and names the image
        name = fields.get("IMAGE", "")
    return name, Landmarks(points * scale, origin=str(path), curves=tuple(curves), **noted_frame(record))


def tps_text(specimens: Mapping[str, Landmarks]) -> str:
    """A landmark without a place is NA: tpsDig's -1 would be a position, among coordinates of either sign.

    TPS has its curves last. One that comes before a single landmark is written as landmarks, so that the
    order is the same in every format.
    """
    lines = []
    for name, landmarks in specimens.items():
        rows = [" ".join(coordinates(point, "NA")) for point in landmarks.positions()]
        curves: list[list[str]] = []
        for curve in reversed(landmarks.curves):
            if curve.rows.stop == len(rows):
                rows, along = rows[: curve.rows.start], rows[curve.rows.start :]
                curves.insert(0, along)
        lines += [f"LM3={len(rows)}", *rows]
        if curves:
            lines.append(f"CURVES={len(curves)}")
        for along in curves:
            lines += [f"POINTS={len(along)}", *along]
        lines.append(f"ID={one_word(name)}")
        if note := frame_note(landmarks):
            lines.append(f"COMMENT={note}")
    return "\n".join(lines) + "\n"


def read_nts(path: Path) -> Specimens:
    """A matrix with a row for each specimen or, for one specimen, a row for each landmark."""
    text = read_text(path)
    header, *lines = (line for line in text.split("\n") if line.strip()[:1] not in ("", '"', "'"))
    form = re.match(r"\s*1\s+(\d+)([LBE]?)\s+(\d+)([LBE]?)\s+(?:0|1\s+(\S+))", header.upper())
    if not form:
        raise ValueError(f"its first line, {header[:40]!r}, does not describe a rectangular matrix")
    height, row_mark, width, column_mark = int(form[1]), form[2], int(form[3]), form[4]
    if ((dimension := re.search(r"DIM\s*=\s*(\d+)", header.upper())) and dimension[1] != "3") or width % 3:
        raise ValueError("its landmarks are not in three dimensions")

    # L puts all the row labels before the matrix; B and E put each at the beginning or end of its row.
    words = " ".join(lines).split()
    labels = words[:height] if row_mark == "L" else []
    words, step = words[len(labels) + width * bool(column_mark) :], width + (row_mark in ("B", "E"))
    if len(words) != height * step:
        raise ValueError(f"it announces {height} rows of {step} values, and has {len(words)} values")
    rows = [words[k : k + step] for k in range(0, len(words), step)]
    if step > width:
        labels = [row.pop(0 if row_mark == "B" else -1) for row in rows]
    code = number(form[5] or "")
    cells = [
        "nan" if is_missing(cell) or (code is not None and number(cell) == code) else cell
        for row in rows
        for cell in row
    ]
    points = np.array([position(cells[k : k + 3]) for k in range(0, len(cells), 3)])
    if width == 3:
        return [("", Landmarks(points, names=tuple(labels), origin=str(path), **noted_frame(text)))]
    return [
        (name, Landmarks(own, origin=str(path), **noted_frame(text)))
        for name, own in zip(labels or [""] * height, points.reshape(height, -1, 3), strict=True)
    ]


def nts_text(specimens: Mapping[str, Landmarks]) -> str:
    points = np.array([landmarks.positions() for landmarks in specimens.values()])
    # geomorph takes any number whose whole part has the code's digits in it for missing.
    code = "9" * max(4, len(f"{np.nanmax(np.abs(points), initial=0):.0f}") + 1)
    notes = {frame_note(landmarks) for landmarks in specimens.values()}
    lines = [f'" {note}' for note in notes if note and len(notes) == 1]
    lines.append(f"1 {len(points)}L {points[0].size} {f'1 {code}' if np.isnan(points).any() else '0'} DIM=3")
    lines += map(one_word, specimens)
    lines += [" ".join(coordinates(point, code)) for point in points.reshape(-1, 3)]
    return "\n".join(lines) + "\n"
