"""Geodesic matrices and spectra kept on disk, keyed by the mesh's content. `align` never uses this."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import ArrayLike
from platformdirs import user_cache_path

from meshcorr._support.options import non_negative
from meshcorr._support.storage import NOT_AN_ARRAY, atomic_path
from meshcorr.geometry.geodesics.distances import geodesic_distances, vertex_indices
from meshcorr.geometry.spectrum import spectrum
from meshcorr.io import MeshLike, as_mesh

# Part of every key: raise it when a cached quantity changes its meaning or layout.
FORMAT_VERSION = 2
DEFAULT_GIB = 10


def cache_folder() -> Path:
    """$MESHCORR_CACHE, or the user's cache folder. It may be deleted whenever nothing is running."""
    return Path(os.environ.get("MESHCORR_CACHE") or user_cache_path("meshcorr")).expanduser()


def cached_geodesics(
    mesh: MeshLike, sources: ArrayLike | None = None, *, method: str = "exact"
) -> np.ndarray:
    """`geodesic_distances` in float32, computed once and then mapped from disk, read-only.

    Args:
        mesh: A path, a `Mesh`, or a shape in any other form that `align` takes.
        sources: A vertex or a list of them, counted from 0; by default all.
        method: "exact", "edges" or "heat", as for `geodesic_distances`.
    """
    mesh = as_mesh(mesh)
    rows = np.arange(len(mesh.vertices)) if sources is None else vertex_indices(sources, mesh)
    return _entry(
        ("geodesics", mesh.fingerprint, method, rows.tolist()),
        lambda path: geodesic_distances(mesh, rows, method=method, out=path, dtype=np.float32),
    )


def cached_spectrum(mesh: MeshLike, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`spectrum`, computed once and then mapped from disk, read-only.

    Args:
        mesh: A path, a `Mesh`, or a shape in any other form that `align` takes.
        count: The number of eigenpairs.
    """
    mesh = as_mesh(mesh)
    stacked = cached_array(
        ("spectrum", mesh.fingerprint, str(count)), lambda: np.vstack(spectrum(mesh, count))
    )
    return stacked[0], stacked[1:]


def cached_array(key: tuple, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """The array that `compute` returns. The key's strings and numbers must settle its content."""

    def write(path: Path) -> None:
        with atomic_path(path) as scratch:
            np.save(scratch, compute(), allow_pickle=False)

    return _entry(key, write)


def _entry(key: tuple, write: Callable[[Path], object]) -> np.ndarray:
    """The array of this key, which `write` must put at the given path atomically if it is not there."""
    limit = 2**30 * non_negative("MESHCORR_CACHE_GIB", os.environ.get("MESHCORR_CACHE_GIB") or DEFAULT_GIB)
    folder = cache_folder() / hashlib.sha256(repr((FORMAT_VERSION, key)).encode()).hexdigest()[:40]
    path = folder / "array.npy"
    with suppress(OSError, *NOT_AN_ARRAY):
        return _read(path)
    with suppress(OSError):  # Windows tells whether a folder can be written only by refusing
        folder.mkdir(parents=True, exist_ok=True)
    if not (folder.is_dir() and os.access(folder.parent, os.W_OK)):
        return _unkept(write)
    # The system releases the lock of a killed writer, and whoever comes next clears what it left.
    with FileLock(folder.with_suffix(".lock")):
        with suppress(OSError, *NOT_AN_ARRAY):
            return _read(path)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        write(path)
        array = _read(path)
    _trim(folder.parent, limit)
    return array


def _unkept(write: Callable[[Path], object]) -> np.ndarray:
    """The array, mapped from a file that the system deletes once nothing uses it, as even Windows can."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as copy:
        write(path := Path(folder, "array.npy"))
        with path.open("rb") as file:
            np.lib.format.read_magic(file)
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
            start = file.tell()
            file.seek(0)
            shutil.copyfileobj(file, copy)
        return np.asarray(np.memmap(copy, dtype, "r", start, shape, "F" if is_fortran else "C"))


def _read(path: Path) -> np.ndarray:
    array = np.asarray(np.load(path, mmap_mode="r"))
    with suppress(OSError):
        os.utime(path)  # marks it as used
    return array


def _trim(cache: Path, limit: float) -> None:
    """Delete the entries unused for longest, and any that is too large alone.

    Mapped arrays stay valid. Windows does not let theirs be deleted, so those wait for a later call.
    """
    entries = []
    for folder in cache.glob("[0-9a-f]" * 40):
        for path in folder.glob("*.npy"):  # with what killed writers left
            with suppress(OSError):
                entries.append((path.stat(), folder))
    for found, folder in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        if found.st_size <= limit:
            limit -= found.st_size
        else:
            with suppress(OSError), FileLock(folder.with_suffix(".lock"), timeout=0):  # unless being written
                shutil.rmtree(folder)
