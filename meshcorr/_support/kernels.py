"""Where Numba keeps the compiled kernels."""

import os
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def provide_cache_folder() -> None:
    """Give Numba a temporary folder if it can write in none of its own, where it would refuse to import.

    Its own are $NUMBA_CACHE_DIR, the package's __pycache__ and the user's cache folder.
    """
    if _writable(os.environ.get("NUMBA_CACHE_DIR")) or _writable(Path(__file__).with_name("__pycache__")):
        return
    from platformdirs import user_cache_dir

    if not _writable(user_cache_dir("numba", appauthor=False)):
        os.environ["NUMBA_CACHE_DIR"] = folder = _private_folder()
        if numba := sys.modules.get("numba"):
            numba.config.CACHE_DIR = folder


def _writable(folder: str | Path | None) -> bool:
    if not folder:
        return False
    with suppress(OSError):
        Path(folder).mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK)
    return False


def _private_folder() -> str:
    """The same folder each time if possible. Numba runs what it finds there, so no one else may write."""
    try:
        parent = tempfile.gettempdir()
    except FileNotFoundError:  # a container with a read-only root still has this
        parent = "/dev/shm"
    with suppress(OSError, AttributeError):  # Windows has no user numbers
        folder = Path(parent, f"meshcorr-kernels-{os.getuid()}")
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o022:
            return str(folder)
    return tempfile.mkdtemp(prefix="meshcorr-kernels-", dir=parent)
