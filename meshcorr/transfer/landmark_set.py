"""The landmarks of one specimen, and which of two such sets correspond."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meshcorr._support.tables import plain_name
from meshcorr.errors import InputError
from meshcorr.mesh.mesh import METRES

OTHER_SPACE = np.array([-1, -1, 1])  # multiplies LPS into RAS, and back


class Curve(NamedTuple):
    """Consecutive landmarks that lie along a curve, as semilandmarks do."""

    rows: range
    name: str = ""
    closed: bool = False


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Points on one mesh, given as positions, as vertices, or both.

    Attributes:
        points: (L, 3) positions; NaN where a landmark was not placed.
        indices: (L,) 0-based vertices; -1 where a landmark was not placed.
        names, descriptions: One for each landmark, or none at all.
        space: "LPS" or "RAS" if the positions are in anatomical axes, and None if in the mesh's own.
        origin: What messages call them.
        units: The positions' unit of length if it is known, as for a `Mesh`: "um", "mm" and so on.
        curves: Which of the L landmarks form curves, in the order of their rows.
    """

    points: np.ndarray | None = None
    indices: np.ndarray | None = None
    names: tuple[str, ...] = ()
    descriptions: tuple[str, ...] = ()
    space: str | None = None
    origin: str = "landmarks"
    units: str | None = None
    curves: tuple[Curve, ...] = ()

    def __post_init__(self) -> None:
        for field, kinds, tail in ("points", "iuf", (3,)), ("indices", "iu", ()):
            if getattr(self, field) is not None:
                array = np.array(getattr(self, field))
                if array.dtype.kind not in kinds or array.ndim == 0 or array.shape[1:] != tail:
                    raise InputError(f"{self.origin}: needs points of shape (L, 3) or L integer indices")
                object.__setattr__(self, field, array.astype(float if tail else np.int64))
        if len(self) == 0:
            raise InputError(f"{self.origin}: has no landmarks")
        if {len(self.names), len(self.descriptions)} - {0, len(self)}:
            raise InputError(f"{self.origin}: has {len(self)} landmarks but another number of names")
        if self.space not in (None, "LPS", "RAS"):
            raise InputError(f"{self.origin}: its coordinate system is {self.space!r}; save it in LPS or RAS")
        if self.units not in (None, *METRES):
            raise InputError(f"{self.origin}: its units are {self.units!r}, not one of {', '.join(METRES)}")
        ends = [0, *(end for rows, *_ in self.curves for end in (rows.start, rows.stop)), len(self)]
        if ends != sorted(ends):
            raise InputError(f"{self.origin}: its curves must follow one another among its {len(self)} rows")

    def __len__(self) -> int:
        given = self.indices if self.points is None else self.points
        return 0 if given is None else len(given)

    @property
    def labels(self) -> list[str]:
        """The names, with numbers from 1 for landmarks that have none."""
        return [name or str(k) for k, name in enumerate(self.names or [""] * len(self), 1)]

    @property
    def placed(self) -> np.ndarray:
        """Whether each landmark has a place, (L,)."""
        return np.asarray(self.indices) >= 0 if self.points is None else np.isfinite(self.points).all(axis=1)

    @property
    def unplaced(self) -> list[str]:
        """The labels of the landmarks that have no place."""
        return [self.labels[k] for k in np.flatnonzero(~self.placed)]

    def positions(self, space: str | None = None, units: str | None = None) -> np.ndarray:
        """`points` (L, 3) in other axes and units. What either side does not name is left as it is.

        Args:
            space: "LPS" or "RAS".
            units: A unit of length, such as "mm".
        """
        if self.points is None:
            raise InputError(f"{self.origin}: lists vertices, so it needs its mesh to give positions")
        flip = OTHER_SPACE if space and self.space not in (None, space) else 1
        return self.points * flip * (METRES[self.units] / METRES[units] if self.units and units else 1)


def paired_rows(on_a: Landmarks, on_b: Landmarks) -> list[tuple[int, int]]:
    """Which rows of two sets are the same landmark, in A's order.

    They go by name if one set has all the names of the other, however these are capitalised or spaced,
    and otherwise by order.
    """
    if len(on_a) == len(on_b) and all(map(_only_counted, (on_a, on_b))):
        return [(k, k) for k in range(len(on_a))]
    for spelling in str, plain_name:  # exactly first: M1 and m1 are different teeth
        in_a, in_b = ({spelling(name): k for k, name in enumerate(on.names)} for on in (on_a, on_b))
        is_unique = len(in_a) == len(on_a) and len(in_b) == len(on_b)
        if is_unique and (in_a.keys() <= in_b.keys() or in_b.keys() <= in_a.keys()):
            return [(k, in_b[name]) for name, k in in_a.items() if name in in_b]
    if len(on_a) != len(on_b):
        raise InputError(
            f"{on_a.origin} has {len(on_a)} landmarks and {on_b.origin} has {len(on_b)}, "
            "and their names do not say which correspond"
        )
    for name, other in zip(on_a.names, on_b.names, strict=False):
        is_moved = plain_name(name) in in_b or plain_name(other) in in_a
        if name and other and is_moved and plain_name(name) != plain_name(other):
            raise InputError(
                f"{on_a.origin} and {on_b.origin} differ both in their names and in their order "
                f"(see {name!r}); make one of the two agree"
            )
    return [(k, k) for k in range(len(on_a))]


def _only_counted(landmarks: Landmarks) -> bool:
    """Whether the names are just row numbers, which one program starts at 0 and another at 1."""
    return any(landmarks.labels == [str(k + first) for k in range(len(landmarks))] for first in (0, 1))
