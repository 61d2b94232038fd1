"""The contract that every matcher meets, the project's and your own.

A method is a function of two working copies (`geometry.surface.Surface`: welded, wound outwards, centred and
of unit area) and of keyword options. `align` makes the copies, calls it, and carries the result to the user's
vertices. These options, if the function names them, arrive on the working copies' vertices:

- `landmarks`: (L, 2), pairs of a vertex of a and one of b.
- `initial`: vertex maps (n,) and (m,), forward and backward, with -1 where there is no counterpart.
- `features`: arrays (n, d) and (m, d).
- `scale`: length on b for a unit of length on a.

A module of `api.METHODS` holds its function as `match`, and may make its own copies in `working_copy(mesh)`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from meshcorr.geometry.surface import Surface, SurfacePoints

Arrays = tuple[np.ndarray, np.ndarray]


class Finer(NamedTuple):
    """Some vertices (p,) of one working copy's `detail`, and their points on the other's."""

    vertices: np.ndarray
    points: SurfacePoints


@dataclass(frozen=True, eq=False)
class WorkingMap:
    """A map between two working copies: a point of b for each vertex of a, and the reverse."""

    forward: SurfacePoints
    backward: SurfacePoints
    confidence: Arrays
    """On the vertices of a and of b, in [0, 1]; 0 where there is no counterpart."""
    score: float
    mirrored: bool = False
    scale: float = 1.0
    """Length on b for a unit of length on a."""
    make_alternatives: Callable[[], tuple["WorkingMap", ...]] = tuple
    kept: Arrays | None = None
    """The vertices of a and of b at which `initial` could not be bettered, and stays as the user gave it."""
    finer: tuple[tuple[Finer, ...], tuple[Finer, ...]] = ((), ())
    """Forward and backward, the places at which the map is known more finely than the copies can hold."""

    def reversed(self) -> "WorkingMap":
        """The same, from b into a."""
        return WorkingMap(
            self.backward,
            self.forward,
            self.confidence[::-1],
            self.score,
            self.mirrored,
            1 / self.scale,
            partial(_reversed_alternatives, self.make_alternatives),
            self.kept and self.kept[::-1],
            self.finer[::-1],
        )


class Method(Protocol):
    """Returns a `WorkingMap`, or just the vertex maps forward and backward, which `align` then judges."""

    def __call__(self, a: Surface, b: Surface, /) -> WorkingMap | Arrays: ...


def _reversed_alternatives(make: Callable[[], tuple[WorkingMap, ...]]) -> tuple[WorkingMap, ...]:
    return tuple(other.reversed() for other in make())
