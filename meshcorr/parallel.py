"""Independent pieces of one alignment, run side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from numba import config
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_libraries = cache(ThreadpoolController)


def in_threads(function: Callable[..., Result], calls: Sequence[tuple]) -> list[Result]:
    """[function(*arguments) for arguments in calls], on up to NUMBA_NUM_THREADS threads.

    BLAS keeps to one thread meanwhile: the matrices are too small to gain from more, and the result then
    does not depend on the number of cores.
    """
    with _libraries().limit(limits=1, user_api="blas"):
        workers = min(config.NUMBA_NUM_THREADS, len(calls))
        if workers < 2:
            return [function(*arguments) for arguments in calls]
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(lambda arguments: function(*arguments), calls))
