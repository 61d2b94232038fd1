"""Many long, independent calls: shared among workers that die with their parent, and resumable."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.digests import code_digest
from meshcorr._support.nesting import flattened, nested
from meshcorr._support.progress import progress
from meshcorr._support.storage import PathLike, read_archive, write_archive
from meshcorr.errors import InputError

FORMAT_VERSION = 2


def run_jobs(
    function: Callable[..., Any],
    calls: Sequence[tuple],
    *,
    label: str,
    jobs: int | None = None,
    checkpoint: PathLike | None = None,
    keys: Sequence[Any] | None = None,
) -> list:
    """[function(*arguments) for arguments in calls], on `jobs` workers or joblib's configured backend.

    With `checkpoint` and `keys`, each result is written to that folder as it arrives, and one that is
    already there is not computed again, unless meshcorr has changed. A call's key is all else that its
    result depends on, as a tuple of strings, numbers and arrays. Results must then be arrays, numbers,
    strings or nested tuples of these, and those from the folder come back as plain tuples.
    """
    import joblib

    files = [] if checkpoint is None or keys is None else _result_files(Path(checkpoint), label, keys)
    results: dict[int, Any] = {}
    for k, file in enumerate(files):
        with suppress(FileNotFoundError, InputError):  # a damaged result is computed again
            results[k] = nested(read_archive(file, "job", FORMAT_VERSION))
    waiting = [
        joblib.delayed(_numbered)(k, function, *call) for k, call in enumerate(calls) if k not in results
    ]
    if waiting:
        workers = joblib.Parallel(
            jobs,
            return_as="generator_unordered",
            max_nbytes=None,
            initializer=_die_with,
            initargs=(os.getpid(),),
        )
        for k, result in progress(workers(waiting), label=label, total=len(waiting)):
            results[k] = result
            if files:
                arrays = flattened(_on_leaves(_plain, result))
                write_archive(files[k], "job", FORMAT_VERSION, arrays, compress=False)
    return [results[k] for k in range(len(calls))]


def _result_files(folder: Path, label: str, keys: Sequence[Any]) -> list[Path]:
    import joblib

    folder.mkdir(parents=True, exist_ok=True)
    code = code_digest()
    return [folder / f"{joblib.hash(repr(_on_leaves(_digest, (code, label, key))))}.npz" for key in keys]


def _digest(value: Any) -> str | None:
    import joblib

    # As arrays, equal values hash alike whether they were computed or read back.
    return joblib.hash(np.array(value, order="C"))


def _plain(value: Any) -> Any:
    return np.asarray(value) if np.ndim(value) else np.asarray(value).item()


def _on_leaves(function: Callable[[Any], Any], nest: Any) -> Any:
    return tuple(_on_leaves(function, part) for part in nest) if isinstance(nest, tuple) else function(nest)


def _numbered(number: int, function: Callable[..., Any], *arguments: Any) -> tuple[int, Any]:
    # Dask sends a large argument to its workers only once if it is not inside a tuple.
    return number, function(*arguments)


def _die_with(parent_id: int) -> None:
    """End this worker when its parent ends. A parent that is killed cannot stop its workers itself."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
