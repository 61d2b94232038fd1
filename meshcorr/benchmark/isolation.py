"""Matchers run in a process of their own, so that one that kills it or hangs costs only one pair."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path

import numpy as np

from meshcorr.benchmark.matchers import Arrays, Matcher, as_point_maps
from meshcorr.correspondence import PointMap

# The maps, the matcher's own score (NaN if it has none) and its seconds.
Outcome = tuple[list[PointMap], float, float]

_local = threading.local()


class Crash(Exception):
    """A matcher raised an exception, died or ran out of time."""


class _Process:
    """A child that serves one thread's calls, and ends with that thread."""

    def __init__(self) -> None:
        self.child = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        self.end = weakref.finalize(self, _end, self.child)


def _end(child: subprocess.Popen) -> None:
    with suppress(OSError), child:
        child.kill()


def run_isolated(
    matcher: Matcher, a: Arrays, b: Arrays, landmarks: np.ndarray | None, timeout: float
) -> Outcome:
    """Call the matcher in this thread's child process; raises Crash."""
    if not hasattr(_local, "process"):
        _local.process = _Process()
    child, start = _local.process.child, time.monotonic()
    timer = threading.Timer(timeout, child.kill)
    timer.daemon = True
    timer.start()
    try:
        pickle.dump((Path.cwd(), sys.path, matcher, a, b, landmarks), child.stdin)
        child.stdin.flush()
        reply = pickle.load(child.stdout)
    except BaseException as error:
        with suppress(subprocess.TimeoutExpired):
            child.wait(0.2)  # let a dying child report its own status
        vars(_local).pop("process").end()
        if not isinstance(error, EOFError | OSError | pickle.UnpicklingError):
            raise
        late = time.monotonic() - start >= timeout
        raise Crash(
            f"no answer in {timeout:g} s" if late else f"died with status {child.returncode}"
        ) from None
    finally:
        timer.cancel()
    if isinstance(reply, str):
        raise Crash(reply)
    return reply


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle; it is not a crash
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a matcher prints must not enter the replies
    warm: list[Matcher] = []
    with suppress(EOFError, BrokenPipeError):
        while True:
            folder, sys.path[:], matcher, a, b, landmarks = pickle.load(sys.stdin.buffer)
            os.chdir(folder)
            if matcher not in warm:
                # Imports and compilation are not timed. The scale differs, so no cache can help later.
                warm.append(matcher)
                _call(matcher, (1.5 * a[0], a[1]), (1.5 * b[0], b[1]), landmarks)
            pickle.dump(_call(matcher, a, b, landmarks), replies)
            replies.flush()


def _call(matcher: Matcher, a: Arrays, b: Arrays, landmarks: np.ndarray | None) -> Outcome | str:
    try:
        # Copies, because a matcher may change its input.
        copies = (a[0].copy(), a[1].copy()), (b[0].copy(), b[1].copy())
        start = time.perf_counter()
        result = matcher(*copies, None if landmarks is None else landmarks.copy())
        seconds = time.perf_counter() - start
        return as_point_maps(result, *copies), float(getattr(result, "score", np.nan)), seconds
    except Exception as error:
        return " ".join(f"{type(error).__name__}: {error}".split())


if __name__ == "__main__":
    _serve()
