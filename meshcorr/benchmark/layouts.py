"""Where a data set's files lie, in a folder as its authors publish it."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from meshcorr.errors import InputError
from meshcorr.io import mesh_files

MOST_WRAPPERS = 3


class Layout(NamedTuple):
    root: Path
    """The folder of the set itself, within any that only wrap it."""
    places: list[Path]
    """The folders that may hold its files."""
    meshes: dict[str, Path]
    wholes: list[str]
    """The meshes that the others are parts of, if the set keeps them apart."""


def find_layout(folder: Path, truth: str) -> Layout:
    """The set in a folder or below it; of several splits, "test". `truth` names its folder of truth."""
    places = _places(folder, 1)
    wholes: list[str] = []
    # SHREC'16 keeps its whole shapes in "null", beside the folders of parts.
    for null in (folder / "null", folder.resolve().parent / "null"):
        if null.is_dir() and not wholes:
            wholes = [path.stem for place in _places(null, 1) for path in mesh_files(place)]
            places = _places(folder, 2) + ([] if null.parent == folder else _places(null, 1))
    if not (meshes := _meshes_in(places)):
        sets = [inner for inner in places[1:] if any(map(mesh_files, _places(inner, MOST_WRAPPERS)))]
        sets = [inner for inner in sets if inner.name == "test"] or sets
        if len(sets) > 1:
            raise InputError(f"{folder}: holds several sets; give one of {', '.join(map(str, sets)):.400}")
        if sets:
            return find_layout(sets[0], truth)
    beside = sorted({path.parent / truth for path in meshes.values()} - set(places))
    return Layout(folder, places + [place for place in beside if place.is_dir()], meshes, wholes)


def by_name(paths: Iterable[Path]) -> dict[str, Path]:
    """Files by their names without suffixes, which must differ."""
    named: dict[str, Path] = {}
    for path in paths:
        if named.setdefault(path.stem, path) != path:
            raise InputError(f"{named[path.stem]} and {path} are both files of {path.stem!r}; keep one")
    return named


def _meshes_in(places: list[Path]) -> dict[str, Path]:
    """A table of points that has the name of a mesh in another folder is its landmarks, not a cloud."""
    paths = [path for place in places for path in mesh_files(place)]
    meshes = by_name(path for path in paths if path.suffix.lower() not in (".txt", ".pts", ".asc"))
    return meshes | by_name(path for path in paths if path.stem not in meshes)


def _places(folder: Path, depth: int) -> list[Path]:
    """A folder, and those in it down to this depth."""
    inner = sorted(path for path in folder.glob("[!.]*") if path.is_dir()) if depth else []
    return [folder, *(place for path in inner for place in _places(path, depth - 1))]
