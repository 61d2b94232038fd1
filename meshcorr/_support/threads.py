"""Independent pieces of one alignment, run side by side."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import TypeVar

import numba
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_libraries = cache(ThreadpoolController)
_lock, _limit, _holders = Lock(), ExitStack(), 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread: small matrices gain nothing from more, and round the same on any number."""
    global _holders
    with _lock:  # the limit is process-wide, so the last of several callers restores it
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


def thread_count() -> int:
    """NUMBA_NUM_THREADS, by default the number of cores. Asking Numba would start its own pool."""
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@serial_blas()
def in_threads(function: Callable[..., Result], calls: Sequence[tuple]) -> list[Result]:
    """[function(*arguments) for arguments in calls], on up to NUMBA_NUM_THREADS threads."""
    workers = min(thread_count(), len(calls))
    if workers < 2:
        return [function(*arguments) for arguments in calls]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda arguments: function(*arguments), calls))


def in_shares(kernel: Callable[..., None], count: int, *arguments: object) -> None:
    """Call `kernel(first, last, *arguments)` on one share of range(count) in each thread.

    This stands in for Numba's `parallel=True`, whose pools survive either a fork or a second thread's
    call, but not both.
    """
    shares = min(thread_count(), count)
    in_threads(kernel, [(count * i // shares, count * (i + 1) // shares, *arguments) for i in range(shares)])
