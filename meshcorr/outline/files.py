"""Outlines from files and folders, and back to files."""

import json
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from meshcorr._support.photographs import PHOTOGRAPH_SUFFIXES
from meshcorr._support.storage import PathLike
from meshcorr._support.tables import write_rows, write_text
from meshcorr.errors import InputError
from meshcorr.outline.curves import Outline, ends_meet
from meshcorr.outline.formats import OUTLINE_SUFFIXES, Tracing, parse

WRITABLE_SUFFIXES = (".ljson", ".pts", ".csv")


def read_outline(
    path: PathLike, *, closed: Collection[str] | bool | None = None, layout: str | None = None
) -> Outline:
    """The curves in a file. Points that it marks as unknown are left out, and so are curves with no others.

    Args:
        path: A .pts, .ljson, .asf or .csv file.
        closed: The names of the curves that are loops, or True or False for all. By default each tracing
            says which are.
        layout: Divides the points into curves by their numbers, from 0, as in "jaw=0-16, eye=36-41 closed".
    """
    path = Path(path)
    tracing = parse(path)
    if layout is not None:
        tracing = _laid_out(tracing.points, layout, path)
    known = ~np.isnan(tracing.points).any(axis=1)
    curves = {
        name: tracing.points[kept]
        for name, indices in tracing.curves.items()
        if (kept := [i for i in indices if known[i]])
    }
    loops = [name for name, points in curves.items() if tracing.closed.get(name, ends_meet(points))]
    return _reclosed(Outline(curves, loops, name=path.stem, path=path, unknown=int((~known).sum())), closed)


def read_points(path: PathLike) -> np.ndarray:
    """All the points in a file, in its order, (n, 2); NaN where it marks one as unknown.

    Args:
        path: A .pts, .ljson, .asf or .csv file.
    """
    return parse(Path(path)).points


def read_outlines(
    sources: PathLike | Iterable[Outline | PathLike | np.ndarray],
    *,
    closed: Collection[str] | bool | None = None,
    layout: str | None = None,
) -> list[Outline]:
    """Outlines from folders, files, arrays (n, 2) and `Outline` objects.

    Args:
        sources: One folder or file, or a list of any of those.
        closed: The names of the curves that are loops, or True or False for all. By default each tracing
            says which are.
        layout: Divides the points into curves by their numbers, from 0, as in "jaw=0-16, eye=36-41 closed".
    """
    outlines = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        if isinstance(source, str | os.PathLike):
            paths = outline_files(Path(source)) if Path(source).is_dir() else [Path(source)]
            outlines += [read_outline(path, layout=layout) for path in paths]
        else:
            outlines.append(
                source if isinstance(source, Outline) else Outline(source, name=str(len(outlines)))
            )
    if closed is not None and not isinstance(closed, bool):
        closed = {closed} if isinstance(closed, str) else set(closed)
        if unknown := closed.difference(*(outline.curves for outline in outlines)):
            raise InputError(f"no outline has a curve '{min(unknown)}' to close")
    return [_reclosed(outline, closed) for outline in outlines]


def outline_files(folder: Path) -> list[Path]:
    """A folder's outline files. Beside other formats, a CSV file counts only if it has a photograph."""
    files = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    found = [path for path in files if path.suffix.lower() in OUTLINE_SUFFIXES]
    photographed = {path.stem for path in files if path.suffix.lower() in PHOTOGRAPH_SUFFIXES}
    if any(path.suffix.lower() != ".csv" for path in found):
        found = [path for path in found if path.suffix.lower() != ".csv" or path.stem in photographed]
    if not found:
        raise InputError(f"{folder}: has no {', '.join(OUTLINE_SUFFIXES)} files")
    seen: dict[str, Path] = {}
    for path in found:
        if seen.setdefault(path.stem, path) != path:
            raise InputError(f"{path}: has the same name as {seen[path.stem].name}; list the files to use")
    return found


def write_outline(path: PathLike, outline: Outline) -> None:
    """Write .ljson (version 3) or CSV, which keep names and closure, or .pts, which keeps only the points.

    Args:
        path: The file to write. Its suffix chooses the format.
        outline: The curves to write.
    """
    suffix, points = Path(path).suffix.lower(), outline.points
    if suffix == ".csv":
        rows = [
            (name, x, y, int(name in outline.closed))
            for name, curve in outline.curves.items()
            for x, y in curve.tolist()
        ]
        write_rows(path, [("curve", "x", "y", "closed"), *rows])
        return
    if suffix == ".pts":
        text = (
            f"version: 1\nn_points: {len(points)}\n{{\n"
            + "".join(f"{x:.3f} {y:.3f}\n" for x, y in points + 1)
            + "}\n"
        )
    elif suffix == ".ljson":
        masks = {name: list(range(part.start, part.stop)) for name, part in outline.slices.items()}
        edges = [
            edge
            for name, mask in masks.items()
            for edge in zip(mask, mask[1:] + mask[: name in outline.closed], strict=False)
        ]
        body = {
            "landmarks": {"points": points[:, ::-1].tolist(), "connectivity": edges},
            "labels": [{"label": name, "mask": mask} for name, mask in masks.items()],
        }
        text = json.dumps({"version": 3, "groups": {"LJSON": body}})
    else:
        raise InputError(f"{path}: outlines are written as {', '.join(WRITABLE_SUFFIXES)}")
    write_text(path, text)


def _reclosed(outline: Outline, closed: Collection[str] | bool | None) -> Outline:
    if closed is None:
        return outline
    loops = (
        closed
        if isinstance(closed, bool)
        else [name for name in outline.curves if name in ([closed] if isinstance(closed, str) else closed)]
    )
    return Outline(outline.curves, loops, name=outline.name, path=outline.path, unknown=outline.unknown)


def _laid_out(points: np.ndarray, layout: str, path: Path) -> Tracing:
    tracing = Tracing(points, {})
    for entry in layout.split(","):
        found = re.fullmatch(r"\s*([^=]+?)\s*=\s*(\d+)(?:\s*-\s*(\d+))?\s*(closed)?\s*", entry)
        if not found or found[1] in tracing.curves or int(found[3] or found[2]) < int(found[2]):
            raise InputError(f"'{entry.strip()}' is not a new curve like 'jaw=0-16' or 'eye=36-41 closed'")
        first, last = int(found[2]), int(found[3] or found[2])
        if last >= len(points):
            raise InputError(f"{path}: has points 0 to {len(points) - 1}, too few for '{entry.strip()}'")
        tracing.curves[found[1]], tracing.closed[found[1]] = list(range(first, last + 1)), bool(found[4])
    return tracing
