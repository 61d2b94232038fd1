"""3D Slicer's point lists and curves: .mrk.json, and the older .fcsv."""

import csv
import itertools
import json
import re
from pathlib import Path

import numpy as np

from meshcorr._support.tables import as_written, csv_text, read_text
from meshcorr.errors import InputError
from meshcorr.transfer.landmark_formats import Specimens, noted_frame, position, unit_named
from meshcorr.transfer.landmark_set import Curve, Landmarks

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_SPACES = {"0": "RAS", "1": "LPS"}


def read_markups(path: Path) -> Specimens:
    """All the file's lists, end to end, in LPS and in the units of the first."""
    markups = [one for one in json.loads(read_text(path))["markups"] if one.get("controlPoints")]
    lists = [_point_list(path, one) for one in markups]
    if not lists:
        raise InputError(f"{path}: has no landmarks")
    points = np.vstack([one.positions("LPS", lists[0].units) for one in lists])
    names = tuple(name for one in lists for name in one.names)
    notes = tuple(note for one in lists for note in one.descriptions)
    curves = tuple(
        Curve(range(end - len(own), end), str(markup.get("name") or ""), markup["type"] == "ClosedCurve")
        for markup, own, end in zip(markups, lists, itertools.accumulate(map(len, lists)), strict=True)
        if markup.get("type") in ("Curve", "ClosedCurve")
    )
    return [("", Landmarks(points, None, names, notes, "LPS", str(path), lists[0].units, curves))]


def _point_list(path: Path, markup: dict) -> Landmarks:
    entries = markup["controlPoints"]
    points = [
        position([str(value) for value in entry["position"]])
        if entry.get("position") and entry.get("positionStatus") not in ("undefined", "missing", "preview")
        else [np.nan] * 3
        for entry in entries
    ]
    names, notes = (tuple(str(entry.get(key) or "") for entry in entries) for key in ("label", "description"))
    units = markup.get("coordinateUnits") or "mm"
    code = units[0] if isinstance(units, list) else units  # [code, scheme, meaning]
    space = markup.get("coordinateSystem", "LPS").upper()
    return Landmarks(np.array(points), None, names, notes, space, str(path), unit_named(code) or code)


def markups_text(landmarks: Landmarks) -> str:
    """A markup for each curve, and a point list for each run of landmarks between them."""
    notes = landmarks.descriptions or [""] * len(landmarks)
    entries = zip(landmarks.labels, notes, landmarks.positions().tolist(), landmarks.placed, strict=True)
    points = [
        {"id": str(k), "label": label, "description": note}
        | ({"position": point, "positionStatus": "defined"} if placed else {"positionStatus": "undefined"})
        for k, (label, note, point, placed) in enumerate(entries, 1)
    ]
    frame: dict = {"coordinateSystem": landmarks.space or "LPS"}
    if units := landmarks.units:  # the schema has plain names for two units, and codes for the rest
        frame["coordinateUnits"] = units if units in ("mm", "um") else [units, "UCUM", units]
    markups, curve_at = [], {row: curve for curve in landmarks.curves for row in curve.rows}
    for curve, rows in itertools.groupby(range(len(points)), curve_at.get):
        markup = {"type": "Fiducial" if curve is None else "ClosedCurve" if curve.closed else "Curve"}
        if curve and curve.name:
            markup["name"] = curve.name
        markups.append(markup | frame | {"controlPoints": [points[row] for row in rows]})
    return json.dumps({"@schema": _SCHEMA, "markups": markups}, indent=2) + "\n"


def read_fcsv(path: Path) -> Specimens:
    # Slicer can leave a carriage return in a row, just before its last two cells.
    text = re.sub(r"(?m)\n(,\d,\d)$", r"\1", read_text(path))
    found = re.findall(r'(?m)^"?# *(\w+) *= *([^\n]*)', text)
    settings = {key.lower(): value.strip('",;\t ') for key, value in found}
    columns = [name.strip('" ') for name in re.split("[,;\t]", settings.get("columns", _FCSV_COLUMNS))]
    lines = [
        line for line in text.splitlines(True) if line.strip(",; \t\n") and not re.match(r'\s*"?#', line)
    ]
    delimiter = next((mark for mark in ";\t" if lines and lines[0].count(mark) > 2), ",")
    table = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    rows = [dict(zip(columns, (as_written(cell.strip()) for cell in cells), strict=False)) for cells in table]
    points = np.reshape([position([row[axis] for axis in "xyz"]) for row in rows], (-1, 3))
    # Slicer 5 appends the point's status without naming the column; 2 is "defined".
    points[[cells[len(columns) :][:1] in (["0"], ["1"], ["3"]) for cells in table]] = np.nan
    names, notes = (tuple(row.get(key, "") for row in rows) for key in ("label", "desc"))
    space = settings.get("coordinatesystem", "RAS").upper()  # files too old to say are RAS
    units = noted_frame(text)["units"]
    return [("", Landmarks(points, None, names, notes, _SPACES.get(space, space), str(path), units))]


def fcsv_text(landmarks: Landmarks) -> str:
    """A landmark without a place is NA, since geomorph and Morpho do not read Slicer's column of statuses."""
    header = f"# Markups fiducial file version = 5.0\n# CoordinateSystem = {landmarks.space or 'LPS'}\n"
    if landmarks.units not in (None, "mm"):
        header += f"# UNITS={landmarks.units}\n"
    notes = landmarks.descriptions or [""] * len(landmarks)
    entries = zip(landmarks.labels, notes, landmarks.positions().tolist(), landmarks.placed, strict=True)
    return f"{header}# columns = {_FCSV_COLUMNS}\n" + csv_text(
        [k, *(point if placed else [np.nan] * 3), 0, 0, 0, 1, 1, 1, 0, label, note, ""]
        for k, (label, note, point, placed) in enumerate(entries, 1)
    )
