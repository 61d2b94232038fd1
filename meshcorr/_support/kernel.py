"""The options that the matcher's compiled loops share."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[_Function], _Function]:
    """`njit` for a function that is given all its arrays, which makes it quicker to compile and to call.

    It is cached, releases the GIL and counts no references. Numba renews the cache only when the function's
    own file changes: after editing what it calls in another file, delete the `__pycache__` folders.
    """
    shared: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
    return njit(**shared | options)
