"""Loops that run as they are on small files, so that only large ones wait for Numba."""

from collections.abc import Callable
from functools import cache
from typing import Any

_WORTH_COMPILING = 1_000_000  # steps; Python takes about as long over them as Numba takes to start


def for_steps(loop: Callable[..., Any], steps: float) -> Callable[..., Any]:
    """The function, compiled if it has that many steps to take."""
    return compiled(loop) if steps > _WORTH_COMPILING else loop


@cache
def compiled(loop: Callable[..., Any]) -> Callable[..., Any]:
    from meshcorr._support.kernel import njit

    return njit(cache=True, nogil=True)(loop)
