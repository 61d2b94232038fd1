"""Atomic writes, and the versioned, pickle-free archives that results are saved in."""

import io
import os
import stat
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np

from meshcorr.errors import InputError

PathLike = str | os.PathLike[str]
# What NumPy raises for an .npy file whose header is damaged.
NOT_AN_ARRAY = ValueError, EOFError, SyntaxError, TokenError, TypeError, OverflowError


def check_writable(path: PathLike) -> None:
    """Raise what `atomic_path` would, so that a command can refuse its output before the long work."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise InputError(f"{path}: is a folder; give the name of a file")
    if not target.parent.is_dir():
        folder = target.parent if Path(path).is_symlink() else Path(path).parent
        raise InputError(f"{path}: the folder {folder} does not exist")
    if os.path.lexists(target):
        if not target.is_file():
            raise InputError(f"{path}: is not an ordinary file, so it is not replaced")
        # Renaming over a file asks only its folder's leave, and `access` lets root write anything.
        if not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
            raise InputError(f"{path}: is read-only, so it is not replaced; choose another name")
        with _unless_in_use(path):
            target.rename(target)  # changes nothing, and fails where replacing it would
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"{path}: no permission to write in the folder {target.parent}")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A scratch path, with the same suffix, that replaces `path` once the block has succeeded.

    A replaced file keeps its permissions, and its owner and group where the system allows. A symbolic
    link stays, and the file that it points to is replaced.
    """
    check_writable(path)
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{uuid.uuid4().hex}{Path(path).suffix}")
    before = target.stat() if target.exists() else None
    try:
        if before:
            scratch.touch(0o600)  # what is private stays so while it is written
        yield scratch
        if before:
            for owner, group in (-1, before.st_gid), (before.st_uid, -1):
                with suppress(OSError, AttributeError):  # Windows has no chown
                    os.chown(scratch, owner, group)
            with suppress(OSError):  # nor has FAT any modes
                scratch.chmod(stat.S_IMODE(before.st_mode))
        with _unless_in_use(path):
            scratch.replace(target)
    finally:
        with suppress(OSError):  # which must not hide why the block failed
            scratch.unlink()


@contextmanager
def _unless_in_use(path: PathLike) -> Iterator[None]:
    """Windows cannot rename or replace a file that any program has open or mapped."""
    try:
        yield
    except PermissionError:
        raise InputError(
            f"{path}: is in use or protected, so it is not replaced; close the program or delete the "
            "mapped array that has it open, or choose another name"
        ) from None


def write_archive(
    path: PathLike, kind: str, version: int, arrays: Mapping[str, Any], compress: bool = True
) -> None:
    """Save named arrays as an .npz file that records what it holds and its format version.

    Compression suits masks and images. Coordinates shrink by little, and take longer than aligning them.
    """
    write = np.savez_compressed if compress else np.savez
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        write(file, allow_pickle=False, kind=kind, version=version, **arrays)


class _Archive(dict[str, np.ndarray]):
    """Arrays by name; a missing one is the file's fault."""

    path: PathLike

    def __missing__(self, name: str) -> np.ndarray:
        raise InputError(f"{self.path}: damaged or not written by meshcorr: it has no '{name}'")


def _checked_arrays(file: BinaryIO) -> Iterator[tuple[str, np.ndarray]]:
    """Like `np.load`, which believes a damaged header and may stop reading before the checksum is due."""
    with zipfile.ZipFile(file) as archive:
        file.seek(-22, os.SEEK_END)
        end, names = file.read(), archive.namelist()
        # A damaged length in the directory hides the entries after it, and zipfile does not count them.
        if end.startswith(b"PK\5\6") and int.from_bytes(end[10:12], "little") != min(len(names), 0xFFFF):
            raise zipfile.BadZipFile("its directory is incomplete")
        for name in names:
            array = np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)
            yield name.removesuffix(".npy"), array


def read_archive(path: PathLike, kind: str, version: int) -> dict[str, np.ndarray]:
    """The arrays that `write_archive` saved, given that they are of this kind and no newer version."""
    with Path(path).open("rb") as file:
        try:
            arrays = _Archive(_checked_arrays(file))
        except MemoryError:
            raise
        except Exception as error:  # a changed byte can name any of zip's features, each with its own errors
            raise InputError(f"{path}: damaged, or not a meshcorr {kind} file ({error})") from None
    arrays.path = path
    check_kind(path, str(arrays["kind"]), kind)
    check_version(path, int(arrays["version"]), version)
    return arrays


def check_kind(path: PathLike, found: str, wanted: str) -> None:
    """Refuse a saved file that holds something else."""
    if found != wanted:
        raise InputError(f"{path}: holds a {found}, not a {wanted}")


def check_version(path: PathLike, found: int, newest: int) -> None:
    """Refuse a saved file whose format is newer than this release knows."""
    if found > newest:
        raise InputError(f"{path}: format version {found} needs a newer meshcorr")
