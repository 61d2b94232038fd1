"""Where a data set's files lie, in a folder as its authors publish it."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from meshcorr.errors import InputError
from meshcorr.io import mesh_files

MOST_WRAPPERS = 3
BRIDGES = Path("corres", "cross_category_corres")
"""Only a set with a folder for each category has this one."""


class Layout(NamedTuple):
    root: Path
    """The folder of the set itself, within any that only wrap it."""
    places: list[Path]
    """The folders that may hold its files."""
    meshes: dict[str, Path]
    wholes: list[str]
    """The meshes that the others are parts of, if the set keeps them apart."""


def sets_in(folder: Path) -> list[Path]:
    """The folder itself if it is one set or only wraps one, and otherwise the folders of its sets."""
    inner = _inner_sets(folder)
    while len(inner) == 1:
        inner = _inner_sets(inner[0])
    return inner or [folder]


def find_root(folder: Path) -> Path:
    """The one set's own folder, within any that only wrap it."""
    if len(sets := _inner_sets(folder)) > 1:
        raise InputError(f"{folder}: holds several sets; give one of {', '.join(map(str, sets)):.400}")
    return find_root(sets[0]) if sets else folder


def find_layout(folder: Path, truth: str) -> Layout:
    """The set in a folder or below it. `truth` names its folder of truth."""
    root = find_root(folder)
    places = _places(root, 1)
    if (root / BRIDGES).is_dir():
        paths = [path for place in _places(root / "off", 1) for path in mesh_files(place)]
        return Layout(root, places, {f"{path.parent.name}_{path.stem}": path for path in paths}, [])
    wholes: list[str] = []
    if null := _null_of(root):
        wholes = [path.stem for place in _places(null, 1) for path in mesh_files(place)]
        places = _places(root, 2) + ([] if null.parent == root else _places(null, 1))
    meshes = _meshes_in(places)
    beside = sorted({path.parent / truth for path in meshes.values()} - set(places))
    return Layout(root, places + [place for place in beside if place.is_dir()], meshes, wholes)


def by_name(paths: Iterable[Path]) -> dict[str, Path]:
    """Files by their names without suffixes, which must differ."""
    named: dict[str, Path] = {}
    for path in paths:
        if named.setdefault(path.stem, path) != path:
            raise InputError(f"{named[path.stem]} and {path} are both files of {path.stem!r}; keep one")
    return named


def _inner_sets(folder: Path) -> list[Path]:
    """The folders in this one that lead to sets, unless it is a set itself. Of several splits, "test"."""
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder")
    if (folder / BRIDGES).is_dir() or _null_of(folder) or any(map(mesh_files, places := _places(folder, 1))):
        return []
    sets = [inner for inner in places[1:] if any(map(mesh_files, _places(inner, MOST_WRAPPERS)))]
    return [inner for inner in sets if inner.name == "test"] or sets


def _null_of(folder: Path) -> Path | None:
    """SHREC'16 keeps its whole shapes in "null", beside the folders of parts."""
    return next(filter(Path.is_dir, (folder / "null", folder.resolve().parent / "null")), None)


def _meshes_in(places: list[Path]) -> dict[str, Path]:
    """A table of points that has the name of a mesh in another folder is its landmarks, not a cloud."""
    paths = [path for place in places for path in mesh_files(place)]
    meshes = by_name(path for path in paths if path.suffix.lower() not in (".txt", ".pts", ".asc"))
    return meshes | by_name(path for path in paths if path.stem not in meshes)


def _places(folder: Path, depth: int) -> list[Path]:
    """A folder, and those in it down to this depth."""
    inner = sorted(path for path in folder.glob("[!.]*") if path.is_dir()) if depth else []
    return [folder, *(place for path in inner for place in _places(path, depth - 1))]
