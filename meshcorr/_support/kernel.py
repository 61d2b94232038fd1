"""Compiled loops: the options that they share, and a cache that notices a change in any of their sources."""

import gc
import hashlib
import inspect
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType
from typing import Any, TypeVar

import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.registry import CPUDispatcher

from meshcorr._support.digests import file_digest

_Function = TypeVar("_Function", bound=Callable[..., Any])
_COMPILED: Any = Dispatcher, _Intrinsic


def njit(*, cache: bool = False, **options: Any) -> Callable[[_Function], _Function]:
    """`numba.njit`, but what is cached is compiled again after a change to anything that it is built from.

    Numba watches only the function's own file, so it would go on running the old code of a kernel or a
    constant that the function takes from another.
    """

    def decorate(function: _Function) -> _Function:
        compiled: Any = _Kernel(function, targetoptions=dict(options, nopython=True, no_cfunc_wrapper=True))
        if cache:
            compiled._cache = _Cache(function)
        return compiled

    return decorate


def kernel(**options: Any) -> Callable[[_Function], _Function]:
    """`njit` for a function that is given all its arrays, which makes it quicker to compile and to call.

    It is cached, releases the GIL and counts no references.
    """
    shared: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
    return njit(**shared | options)


class _Kernel(CPUDispatcher):
    """A dispatcher that compiles about a fifth sooner than Numba's own."""

    _cache: Any

    @cached_property
    def _twin(self) -> Any:
        """What other kernels call. It needs no code for unpacking Python's objects."""
        twin: Any = CPUDispatcher(
            self.py_func, targetoptions=dict(self.targetoptions, no_cpython_wrapper=True)
        )
        if isinstance(self._cache, _Cache):
            twin._cache = _TwinCache(self.py_func)
        return twin

    @property
    def _numba_type_(self) -> Any:
        return self._twin._numba_type_

    def compile(self, sig: Any) -> Any:
        # Numba makes millions of objects, over which the garbage collector would pass again and again.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(sig)
        finally:
            if was_collecting:
                gc.enable()


class _Cache(FunctionCache):
    _py_func: Callable[..., Any]

    def _index_key(self, signature: Any, codegen: Any) -> tuple:
        # Asked at the first call, by when the kernels further down the function's file are defined.
        sources = sorted({_digest_of(__file__), *_sources(self._py_func, set())})
        return super()._index_key(signature, codegen), hashlib.sha256(repr(sources).encode()).hexdigest()


class _TwinCache(_Cache):
    """In files of its own, since another process may be writing the kernel's at the same moment."""

    class _Files(CompileResultCacheImpl):
        def get_filename_base(self, fullname: str, abiflags: str) -> str:
            return super().get_filename_base(f"{fullname}-twin", abiflags)

    _impl_class: Any = _Files


def _sources(function: Any, seen: set) -> Iterator[str]:
    """The digest of a function's file, the constants and classes that it names, and its callees' sources."""
    seen.add(function)
    yield _digest_of(inspect.getfile(function))
    named = {name: function.__globals__.get(name) for name in _names(function.__code__)}
    value: Any
    for name, value in [*named.items(), *function.__annotations__.items()]:
        if isinstance(value, int | float | str | tuple | np.generic | np.ndarray):
            yield f"{name} {value.tolist() if isinstance(value, np.ndarray) else value}"
        elif isinstance(value, _COMPILED) and value.__wrapped__ not in seen:
            yield from _sources(value.__wrapped__, seen)
        elif hasattr(value, "_fields"):  # a named tuple's members are compiled to their places
            yield f"{name} {value._fields}"


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names(inner)


@cache
def _digest_of(path: str) -> str:
    return file_digest([Path(path)])
