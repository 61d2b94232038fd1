"""What the user has done in the viewer, apart from how it is drawn."""

import re
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

from meshcorr.api import align
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.matching.landmarks import checked_landmarks

DIFFERENT = 0.1
"""The mean gap between two maps, as a share of the spread of the matches, above which both are listed."""


class Session:
    """The maps seen so far, the one on show, a selected vertex and the pinned pairs. Side 0 is A; 1 is B."""

    def __init__(self, match: Correspondence) -> None:
        self.maps = {"as given": match}
        self.label = "as given"
        self.selection: tuple[int, int] | None = None
        """A side and one of its vertices."""
        self.pins: list[tuple[int, int]] = []
        self._realigned: list[str] = []
        self._saved: dict[Path, str] = {}

    @property
    def match(self) -> Correspondence:
        """The map on show."""
        return self.maps[self.label]

    @property
    def unsaved(self) -> str | None:
        """The label of the latest realigned map, if no file holds it."""
        return next((label for label in self._realigned[-1:] if label not in self._saved.values()), None)

    def leaving(self, side: int) -> Correspondence:
        """The map on show, from this side into the other."""
        return self.match.inverse if side else self.match

    def pin(self, side: int, vertex: int) -> None:
        """Pair the selection with this vertex of the other mesh, in place of any pin on either of them."""
        if self.selection is None or self.selection[0] == side:
            raise InputError("Click a point on one mesh, then shift-click where it belongs on the other.")
        pair = (self.selection[1], vertex) if side else (vertex, self.selection[1])
        pins = [other for other in self.pins if other[0] != pair[0] and other[1] != pair[1]] + [pair]
        checked_landmarks(pins, self.match.source, self.match.target)
        self.pins, self.selection = pins, None

    def unpin(self) -> None:
        """Take out the latest pin."""
        self.pins = self.pins[:-1]

    def suggest(self) -> None:
        """Select the vertex of A that is most worth pinning."""
        self.selection = 0, self.match.suggested_landmark

    def realign(self) -> None:
        """Align again through the pins, and show the result. Earlier maps stay in the list."""
        if not self.pins:
            raise InputError("Pin at least one pair first.")
        match = align(
            self.match.source, self.match.target, landmarks=self.pins, bijective=self.match.bijective
        )
        self.label = f"realigned {len(self._realigned) + 1}"
        self.maps[self.label] = match
        self._realigned.append(self.label)

    def flip(self, step: int) -> None:
        """Show the next map (+1) or the one before (-1). Runners-up are computed when first wanted."""
        runners_up = {f"runner-up {number}": other for number, other in enumerate(self._runners_up, 1)}
        self.maps = {"as given": self.maps["as given"]} | runners_up | self.maps
        labels = list(self.maps)
        if len(labels) == 1:
            raise InputError("This map has no runners-up.")
        self.label = labels[(labels.index(self.label) + step) % len(labels)]

    @cached_property
    def _runners_up(self) -> tuple[Correspondence, ...]:
        """The given map's own. One from a file may have none; then the default matcher's other maps."""
        given = self.maps["as given"]
        if given.alternatives:
            return given.alternatives
        fresh = align(given.source, given.target)
        size = np.linalg.norm(given.points.std(axis=0))
        return tuple(
            other
            for other in (fresh, *fresh.alternatives)
            if np.linalg.norm(other.points - given.points, axis=1).mean() > DIFFERENT * size
        )

    def free_name(self) -> str:
        """A file name for the map that nothing in the current folder has."""
        meshes = self.match.source, self.match.target
        stem = "-to-".join(re.sub(r"[^\w-]+", "_", Path(mesh.name).stem)[:40] for mesh in meshes)
        names = (f"{stem}.npz" if number == 1 else f"{stem}-{number}.npz" for number in count(1))
        return next(name for name in names if not Path(name).exists())

    def save(self, name: str) -> Path:
        """Write the map on show. Only a file written in this session is ever replaced."""
        path = Path(name.strip()).expanduser().absolute()
        if path.suffix.lower() != ".npz":
            raise InputError("The file's name must end in .npz.")
        if path.exists() and path not in self._saved:
            raise InputError(f"{path.name} exists already; choose another name.")
        self.match.save(path)
        self._saved[path] = self.label
        return path
