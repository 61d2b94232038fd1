"""Other libraries' readers, run in a process of their own.

They trust the counts in a file, so a damaged one can make them crash, hang or fill the memory.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from meshcorr.errors import InputError

# What a reader may take, at the least and for each byte of the file. Sound files need a small part of it.
_SECONDS, _SECONDS_A_BYTE = 60, 2e-5
_MEMORY, _MEMORY_A_BYTE = 2**31, 500

Reader = Callable[[Path], dict[str, Any]]


def isolated(read: Reader, path: Path, format_name: str) -> dict[str, Any]:
    """`read(path)`, or an InputError however it fails."""
    size = path.stat().st_size
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    job = pickle.dumps((read, path, _MEMORY + _MEMORY_A_BYTE * size))
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(folder or "." for folder in sys.path)}
    settings |= {"OPENBLAS_NUM_THREADS": "1"}  # each thread's buffers would count against the memory
    try:
        done = subprocess.run(
            command, input=job, capture_output=True, env=settings, timeout=_SECONDS + _SECONDS_A_BYTE * size
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"damaged: the {format_name} reader did not finish") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        raise InputError(f"truncated or not valid {format_name} ({said or 'its reader crashed'})")
    answer = pickle.loads(done.stdout)  # what `serve` wrote, never bytes of the user's file
    if isinstance(answer, InputError):
        raise answer
    return answer


def serve() -> None:
    read, path, memory = pickle.load(sys.stdin.buffer)
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limits, and they may be lower
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    with os.fdopen(os.dup(1), "wb") as parent:
        os.dup2(2, 1)  # what the library prints must not mix with the answer
        answer: dict[str, Any] | InputError
        try:
            answer = read(path)
        except InputError as error:
            answer = error
        pickle.dump(answer, parent, pickle.HIGHEST_PROTOCOL)
