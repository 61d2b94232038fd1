"""Independent pieces of one alignment, run side by side."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import TypeVar

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_libraries = cache(ThreadpoolController)
_lock, _limit, _holders = Lock(), ExitStack(), 0
# glibc keeps freed memory up to twice the largest block that it has freed, to a limit of 32 MiB. Without this
# untouched one, it returns every temporary array to the system, and threads queue to fault the pages back in.
np.empty(30 << 20, np.uint8)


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


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "meshcorr")


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def in_turn(function: Callable[..., Result], calls: Sequence[tuple]) -> list[Result]:
    return [function(*arguments) for arguments in calls]


@serial_blas()
def in_threads(function: Callable[..., Result], calls: Sequence[tuple]) -> list[Result]:
    """[function(*arguments) for arguments in calls], on up to NUMBA_NUM_THREADS threads.

    The caller makes every call that no helper has begun, so nested uses neither deadlock nor add threads.
    """
    if min(thread_count(), len(calls)) < 2:
        return in_turn(function, calls)
    pool = _helpers(thread_count() - 1)
    offers = {k: pool.submit(function, *calls[k]) for k in range(1, len(calls))}
    try:
        own = {k: function(*calls[k]) for k in range(len(calls)) if k == 0 or offers[k].cancel()}
    finally:
        wait([offer for offer in offers.values() if not offer.cancel()])
    return [own[k] if k in own else offers[k].result() for k in range(len(calls))]


@contextmanager
def meanwhile(function: Callable[..., object], calls: Sequence[tuple]) -> Iterator[None]:
    """Let idle threads make these calls during a block. Those not begun by its end are never made.

    So they may only fill caches, which the block and what follows it would otherwise fill themselves.
    """
    offers = [_helpers(thread_count() - 1).submit(function, *each) for each in calls if thread_count() > 1]
    try:
        yield
    finally:
        wait([offer for offer in offers if not offer.cancel()])


def in_shares(kernel: Callable[..., None], count: int, *arguments: object, threads: int = 0) -> None:
    """Call `kernel(first, last, *arguments)` on one share of range(count) in each thread, or in so many.

    This stands in for Numba's `parallel=True`, whose pools survive either a fork or a second thread's
    call, but not both.
    """
    shares = min(threads or thread_count(), count)
    in_threads(kernel, [(count * i // shares, count * (i + 1) // shares, *arguments) for i in range(shares)])
