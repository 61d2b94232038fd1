"""Independent pieces of the work before training, done side by side."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from meshcorr._support.progress import progress
from meshcorr._support.threads import in_threads, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")


def each_of(function: Callable[[Item], Result], items: Iterable[Item], label: str) -> list[Result]:
    """The function of every item, computed in threads under a progress bar."""
    calls = [(item,) for item in items]
    with progress(label=label, total=len(calls)) as bar:

        def counted(item: Item) -> Result:
            result = function(item)
            bar.update()
            return result

        return in_threads(counted, calls)


def streamed(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, in threads that work only a few items ahead of the reader."""
    calls = ((item,) for item in items)
    while some := list(islice(calls, 8 * thread_count())):
        yield from in_threads(function, some)
