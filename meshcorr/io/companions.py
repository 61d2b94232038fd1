"""The files that go with a mesh file: those that it refers to, and those that saving it writes."""

import itertools
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from meshcorr._support.storage import PathLike, check_writable
from meshcorr.errors import InputError
from meshcorr.io.formats import collada, gltf_document, obj, ply

_REFERENCES: dict[str, Callable[[Path], list[Path | None]]] = {
    ".obj": obj.references,
    ".ply": ply.references,
    ".gltf": gltf_document.references,
    ".glb": gltf_document.references,
    ".dae": collada.references,
}
_WRITTEN_BESIDE = {".obj": (".png", ".mtl"), ".ply": (".png",)}


def referenced_files(path: PathLike) -> list[Path]:
    """The material libraries, images and buffers that a mesh file refers to and that exist.

    There are none for a file that is not a mesh or cannot be read.

    Args:
        path: The mesh file.
    """
    return _referenced(Path(path), whole=True)


def _referenced(path: Path, whole: bool) -> list[Path]:
    """Unless `whole`, only the start of an OBJ file is searched, which is where programs name its library."""
    find = _REFERENCES.get(path.suffix.lower())
    with suppress(InputError, OSError):
        if find and path.is_file():
            found = obj.references(path, 2**16) if find is obj.references and not whole else find(path)
            return [file for file in dict.fromkeys(found) if file]
    return []


def written_files(path: PathLike, textured: bool = True, suffixes: Sequence[str] | None = None) -> list[Path]:
    """What saving a mesh as `path` would write: that file, then any image, then any material library.

    Those of `x.obj` are `x.obj.png` and `x.obj.mtl`. They are numbered if such files exist, unless these
    belong to the present `x.obj` and to no other mesh in its folder.

    Args:
        path: The mesh file that would be written.
        textured: Whether the mesh has a texture. Without one, nothing is written beside it.
        suffixes: The endings of the files beside it, in place of those two.
    """
    path = Path(path)
    if suffixes is None:
        suffixes = _WRITTEN_BESIDE.get(path.suffix.lower(), ()) if textured else ()
    plain = re.sub(r"[^\w.-]|^-", "_", path.name, flags=re.ASCII)  # MeshLab loses spaces and accents
    for number in itertools.count(1):
        stem = plain if number == 1 else f"{plain}-{number}"
        beside = [path.with_name(stem + suffix) for suffix in suffixes]
        if _free_for(path, [file for file in beside if os.path.lexists(file)]):
            break
    return [path, *beside]


def _free_for(path: Path, files: list[Path]) -> bool:
    """Whether these files may be replaced when the mesh at `path` is."""

    def real(paths: list[Path]) -> set[str]:
        return set(map(os.path.realpath, paths))

    if not files:
        return True
    try:
        for file in files:
            check_writable(file)
    except InputError:
        return False
    if not real(files) <= real(_referenced(path, whole=False)):
        return False
    meshes = (other for other in path.parent.iterdir() if other.suffix.lower() in _REFERENCES)
    others = (other for other in meshes if real([other]) != real([path]))
    return not any(real(files) & real(_referenced(other, whole=False)) for other in others)
