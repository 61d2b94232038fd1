"""Compiling kernels on the idle cores, during the first call after installing.

Numba compiles one kernel at a time in a process, when it is first called. So other processes work through
a list of the kernels that will be wanted, from its far end, and leave them in Numba's cache. The list only
saves time: a kernel that it lacks is compiled when called, and an entry that is out of date is passed over.
"""

import atexit
import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from numba import types
from numba.core import event

from meshcorr._support.threads import thread_count

LIST = Path(__file__).with_name("kernels.jsonl")  # written by `make kernels`
_MOST_HELPERS = 3


class _Compilations(event.Listener):
    """Reports each kernel of ours that Python calls and the cache lacks, with its arguments' types."""

    def __init__(self, report: Callable[[str, tuple], None]) -> None:
        self.report, self.depth = report, 0

    def on_start(self, started: event.Event) -> None:
        self.depth += 1
        name = _name(started.data["dispatcher"].py_func)
        if self.depth == 1 and name.startswith("meshcorr."):
            self.report(name, started.data["args"])

    def on_end(self, ended: event.Event) -> None:
        self.depth -= 1


def compile_ahead() -> None:
    """From now on, start helpers if one of the first kernels on the list turns out to need compiling."""

    def start(name: str, _: tuple) -> None:
        # Where Python is embedded in another program, `sys.executable` may be that program.
        if not helpers and name in dict(listed()[:3]) and Path(sys.executable).name.startswith("python"):
            count = min(thread_count() - 1, _MOST_HELPERS)
            with suppress(OSError):
                helpers.extend(_start_helper(share, count) for share in range(count))

    helpers: list[subprocess.Popen] = []
    event.register("numba:compile", _Compilations(start))


def listed() -> list[list]:
    """The kernels' names and argument types, in the order of their first use."""
    return [json.loads(line) for line in LIST.read_text("utf-8").splitlines()]


def record(work: Callable[[], object]) -> list[list]:
    """What `listed` should hold for this work. The kernel cache must be empty."""
    entries: list[list] = []
    listener = _Compilations(lambda name, arguments: entries.append([name, [*map(_spelled, arguments)]]))
    with event.install_listener("numba:compile", listener):
        work()
    return entries


def compile_share(share: int, count: int) -> None:
    """Compile one in `count` of the listed kernels, the last first."""
    for name, arguments in listed()[::-1][share::count]:
        with suppress(Exception):
            resolve_name(name).compile(tuple(map(_numba_type, arguments)))


def _start_helper(share: int, count: int) -> subprocess.Popen:
    code = f"from {__name__} import compile_share; import gc; gc.disable(); compile_share({share}, {count})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "NUMBA_NUM_THREADS": "1"}
    quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    helper = subprocess.Popen([sys.executable, "-P", "-c", code], env=environment, **quiet)
    atexit.register(helper.wait)
    atexit.register(helper.kill)  # runs first
    return helper


def _name(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def _spelled(kind: Any) -> Any:
    """A Numba type as JSON can hold it."""
    if isinstance(kind, types.Array):
        return [str(kind.dtype), kind.ndim, kind.layout, not kind.mutable]
    if isinstance(kind, types.BaseTuple):
        members: Any = kind
        return {_name(getattr(kind, "instance_class", tuple)): [*map(_spelled, members)]}
    return str(kind)


def _numba_type(spelled: Any) -> Any:
    if isinstance(spelled, list):
        dtype, dimensions, layout, readonly = spelled
        return types.Array(_numba_type(dtype), dimensions, layout, readonly)
    if isinstance(spelled, dict):
        ((name, members),) = spelled.items()
        return types.BaseTuple.from_types([*map(_numba_type, members)], resolve_name(name))
    return getattr(types, {"bool": "boolean"}.get(spelled, spelled))
