"""The formats of traced curves: .pts, .ljson, .asf and CSV, each with its own axis order and origin."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.photographs import PHOTOGRAPH_SUFFIXES, read_photograph
from meshcorr._support.tables import (
    is_missing,
    is_missing_code,
    number,
    plain_name,
    read_rows,
    read_text,
    without_totals,
)
from meshcorr.errors import InputError
from meshcorr.outline.curves import Outline

OUTLINE_SUFFIXES = (".ljson", ".pts", ".asf", ".csv")
_COLUMNS = {"x": "x", "y": "y", "curve": "curve", "label": "curve", "closed": "closed"}
_TRUTH = dict.fromkeys(("1", "1.0", "true", "yes", "closed"), True) | dict.fromkeys(
    ("0", "0.0", "false", "no", "open"), False
)


@dataclass
class Tracing:
    """A file's points (x, y, from 0) in its own order; each curve's indices; what it says of closure."""

    points: np.ndarray
    curves: dict[str, list[int]]
    closed: dict[str, bool] = field(default_factory=dict)


def parse(path: Path) -> Tracing:
    parsers = {".pts": _parse_pts, ".ljson": _parse_ljson, ".asf": _parse_asf, ".csv": _parse_csv}
    if path.suffix.lower() not in parsers:
        raise InputError(f"{path}: outlines are read from {', '.join(OUTLINE_SUFFIXES)}")
    tracing = parsers[path.suffix.lower()](path)
    if np.isnan(tracing.points).all():
        raise InputError(f"{path}: has no points")
    return tracing


def photograph_of(outline: Outline | Path, folder: Path | None = None) -> Path:
    """The photograph with an outline's name, in `folder` or else beside the outline's file."""
    path, name = (outline, outline.stem) if isinstance(outline, Path) else (outline.path, outline.name)
    if folder is None and path is None:
        raise InputError(f"{name}: was not read from a file, so give its photograph")
    folder = folder or Path(str(path)).parent
    for suffix in (*PHOTOGRAPH_SUFFIXES, *map(str.upper, PHOTOGRAPH_SUFFIXES)):
        if (folder / (name + suffix)).is_file():
            return folder / (name + suffix)
    raise InputError(f"{folder}: has no photograph named {name}.jpg, .png, .tif or the like")


def _numbers(cells: Sequence[str], count: int, path: Path, line: int) -> list[float]:
    values = [value for value in map(number, cells[:count]) if value is not None and not np.isinf(value)]
    if len(values) < count:
        raise InputError(
            f"{path}, line {line}: expected {count} number{'s' * (count > 1)}, not '{' '.join(cells)[:60]}'"
        )
    return values


def _parse_pts(path: Path) -> Tracing:
    """x y from 1, between braces. The header's count is often wrong, so the closing brace marks the end."""
    points, inside = [], False
    for line, text in enumerate(read_text(path).split("\n"), 1):
        text = text.strip()
        if not inside:
            inside, text = text.startswith("{"), text[1:]
        if inside and (cells := text.removesuffix("}").split()):
            points.append(_numbers([cell.rstrip(",") for cell in cells], 2, path, line))
        if inside and text.endswith("}"):
            return Tracing(np.reshape(points, (-1, 2)) - 1, {"outline": list(range(len(points)))})
    raise InputError(
        f"{path}, line {line}: ends without "
        + ("'}'; is it cut short?" if inside else "a '{' before the points")
    )


def _parse_asf(path: Path) -> Tracing:
    """Rows of path, type, x, y, index, previous, next, with x and y as fractions of the photograph's size."""
    lines = [
        (n, text.split())
        for n, text in enumerate(read_text(path).split("\n"), 1)
        if text.strip()[:1] not in ("", "#")
    ]
    if not lines:
        raise InputError(f"{path}: has no points")
    count = _numbers(lines[0][1], 1, path, lines[0][0])[0]
    if not (count.is_integer() and 0 < count < len(lines)):
        raise InputError(
            f"{path}, line {lines[0][0]}: announces {count:g} points, but {len(lines) - 1} lines follow"
        )
    rows = np.array([_numbers(cells, 7, path, line) for line, cells in lines[1 : int(count) + 1]])
    rest = lines[int(count) + 1 :]
    if rest and len(rest[0][1]) >= 7 and number(rest[0][1][2]) is not None:
        raise InputError(f"{path}, line {rest[0][0]}: has more than the {count:g} points announced")
    host = path.parent / re.split(r"[\\/]", " ".join(rest[0][1]))[-1] if rest else path.parent
    try:
        height, width = read_photograph(host if host.is_file() else photograph_of(path), grey=True).shape
    except InputError as error:
        raise InputError(
            f"{path}: its coordinates are fractions of its photograph's size, but {error}"
        ) from None
    tracing = Tracing(rows[:, 2:4] * [width, height], {})
    for index, curve in enumerate(rows[:, 0]):
        tracing.curves.setdefault(f"{curve:g}", []).append(index)
    tracing.closed = {
        name: len(own) > 2 and rows[own[-1], 6] == rows[own[0], 4] for name, own in tracing.curves.items()
    }
    return tracing


def _parse_csv(path: Path) -> Tracing:
    """Columns x and y, from 0, and optionally curve and closed. With no header: x, y or curve, x, y."""
    rows = without_totals(read_rows(path))
    if not rows:
        raise InputError(f"{path}: has no points")
    for position, (line, cells) in enumerate(rows):
        titles = [_COLUMNS.get(re.sub(r"\s*[(\[].*", "", cell).lower(), "") for cell in cells]
        if "x" in titles and "y" in titles:
            if repeated := [title for title in ("x", "y") if titles.count(title) > 1]:
                raise InputError(f"{path}, line {line}: has two columns named {repeated[0]}")
            header, rows = cells, rows[position + 1 :]
            # ImageJ's tables have a Label column that is not the curve's name if another says so.
            columns = {
                title: n
                for n, title in enumerate(titles)
                if title != "curve" or "curve" not in map(str.lower, cells) or cells[n].lower() == "curve"
            }
            break
    else:
        (line, cells), header = rows[0], None
        if not (len(cells) == 2 or (len(cells) == 3 and number(cells[0]) is None)):
            raise InputError(
                f"{path}, line {line}: cannot tell which columns are x and y; add a header such as curve,x,y"
            )
        columns = {title: n for n, title in enumerate(("curve", "x", "y")[-len(cells) :])}
    width = len(header or rows[0][1])

    points: list[list[float]] = []
    spellings: dict[str, str] = {}
    name, tracing = "outline", Tracing(np.empty(0), {})
    for line, cells in rows:
        if cells == header:
            continue
        if len(cells) > width:
            raise InputError(f"{path}, line {line}: has {len(cells)} cells, but there are {width} columns")
        row = {title: cells[n] if n < len(cells) else "" for title, n in columns.items()}
        name = row.get("curve") or name
        plain = plain_name(name)
        if spellings.setdefault(plain, name) != name:
            raise InputError(f"{path}, line {line}: spells the curve {spellings[plain]!r} as {name!r}")
        tracing.curves.setdefault(name, []).append(len(points))
        point = _numbers(["nan" if is_missing(row[axis]) else row[axis] for axis in "xy"], 2, path, line)
        # (999, 999) is a pixel of many photographs, so only negative codes count here.
        points.append([np.nan] * 2 if point[0] < 0 and is_missing_code(point) else point)
        if np.isnan(points[-1]).sum() == 1:
            raise InputError(f"{path}, line {line}: has only one of x and y")
        if flag := row.get("closed", "").lower():
            if flag not in _TRUTH:
                raise InputError(f"{path}, line {line}: closed must be 1 or 0, not '{flag}'")
            tracing.closed[name] = _TRUTH[flag]
    tracing.points = np.reshape(points, (-1, 2))
    return tracing


def _parse_ljson(path: Path) -> Tracing:
    """Points as [y, x] from 0. Labels name the curves; edges give their order and closure."""
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: is not JSON ({error.msg})") from None
    version = document.get("version") if isinstance(document, dict) else None
    if version not in (1, 2, 3):
        raise InputError(f"{path}: needs a top-level version of 1, 2 or 3, not {version!r}")
    tracing = Tracing(np.empty((0, 2)), {})
    try:
        if version == 1:
            for group in document["groups"]:
                points = [landmark["point"] for landmark in group["landmarks"]]
                _add_group(
                    tracing,
                    group["label"],
                    "",
                    {"landmarks": {"points": points, "connectivity": group.get("connectivity")}},
                )
        else:
            groups = document["groups"] if version == 3 else {"outline": document}
            for name, body in groups.items():
                _add_group(tracing, *((name, f"{name}/") if len(groups) > 1 else ("outline", "")), body)
    except KeyError as error:
        raise InputError(f"{path}: is not LJSON version {version}: {error} is missing") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: is not LJSON version {version}: {error}") from None
    return tracing


def _add_group(tracing: Tracing, default: str, prefix: str, body: dict[str, Any]) -> None:
    points = [[None, None] if point is None else point for point in body["landmarks"]["points"]]
    for n, point in enumerate(points):
        if len(point) != 2 or not all(
            value is None or (isinstance(value, int | float) and not np.isinf(value)) for value in point
        ):
            raise ValueError(f"point {n} is {point}, not [y, x]")
    edges = [(a, b) for a, b in body["landmarks"].get("connectivity") or []]
    labels = [(prefix + str(label["label"]), label["mask"]) for label in body.get("labels") or []]
    for name, mask in labels or [(default, list(range(len(points))))]:
        if outside := [i for i in mask if type(i) is not int or not 0 <= i < len(points)]:
            raise ValueError(f"'{name}' lists point {outside[0]}, but there are {len(points)} points")
        if name in tracing.curves:
            raise ValueError(f"two curves are named '{name}'")
        chains = _chains(mask, edges) or [(mask, None)]
        for n, (chain, closed) in enumerate(chains):
            key = name if len(chains) == 1 else f"{name}/{n}"
            tracing.curves[key] = [len(tracing.points) + i for i in chain]
            if closed is not None:
                tracing.closed[key] = closed
    tracing.points = np.vstack([tracing.points, np.array(points, np.float64).reshape(-1, 2)[:, ::-1]])


def _chains(members: list[int], edges: list[tuple[int, int]]) -> list[tuple[list[int], bool | None]]:
    """The paths and loops that edges make of these points; none if there are no edges, or they branch."""
    adjacent: dict[int, list[int]] = {member: [] for member in members}
    for a, b in edges:
        if a != b and a in adjacent and b in adjacent and b not in adjacent[a]:
            adjacent[a].append(b)
            adjacent[b].append(a)
    if max(map(len, adjacent.values()), default=0) not in (1, 2):
        return []
    position, unvisited = {member: n for n, member in enumerate(members)}, set(members)
    chains: list[tuple[list[int], bool | None]] = []
    for point in sorted(members, key=lambda member: len(adjacent[member]) == 2):
        chain = []
        while point in unvisited:
            chain.append(point)
            unvisited.remove(point)
            point = min(
                (other for other in adjacent[point] if other in unvisited),
                key=position.__getitem__,
                default=-1,
            )
        if chain:
            chains.append((chain, len(adjacent[chain[0]]) == 2))
    return sorted(chains, key=lambda chain: min(map(position.__getitem__, chain[0])))
