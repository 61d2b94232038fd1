"""Atomic writes, and the versioned, pickle-free archives that results are saved in."""

import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A scratch path, with the same suffix, that replaces `path` once the block has succeeded."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target}: is a folder; give the name of a file")
    if not target.parent.is_dir():
        raise InputError(f"{target}: the folder {target.parent} does not exist")
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_archive(path: PathLike, kind: str, version: int, arrays: Mapping[str, Any]) -> None:
    """Save named arrays as an .npz file that records what it holds and its format version."""
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, kind=kind, version=version, **arrays)


class _Archive(dict[str, np.ndarray]):
    """Arrays by name; a missing one is the file's fault."""

    path: PathLike

    def __missing__(self, name: str) -> np.ndarray:
        raise InputError(f"{self.path}: damaged or not written by meshcorr: it has no '{name}'")


def read_archive(path: PathLike, kind: str, version: int) -> dict[str, np.ndarray]:
    """The arrays that `write_archive` saved, given that they are of this kind and no newer version."""
    with Path(path).open("rb") as file:
        try:
            arrays = _Archive(np.lib.npyio.NpzFile(file, allow_pickle=False))
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path}: damaged, or not a meshcorr {kind} file ({error})") from None
    arrays.path = path
    if str(arrays["kind"]) != kind:
        raise InputError(f"{path}: holds a {arrays['kind']}, not a {kind}")
    if int(arrays["version"]) > version:
        raise InputError(f"{path}: format version {arrays['version']} needs a newer meshcorr")
    return arrays
