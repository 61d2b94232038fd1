"""Things built from boxes, rods and balls: their implicit surface, and individuals of one design.

A design that has a left and a right is its own mirror image in the plane z = 0.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from assets.meshing import Triangulation, contour
from assets.skeleton import blend_motions
from assets.variation import Random
from meshcorr.mesh.topology import unit

BOX, ROD, BALL = 0, 1, 2
MIRROR = np.array([1.0, 1.0, -1.0])
# Cells of the grid that the parts' surfaces would cover, if none hid another.
_CELLS = 5200


class Part(NamedTuple):
    """A solid that runs along the first column of its frame, from the joint at which it hangs."""

    parent: int  # -1 for none
    joint: np.ndarray
    frame: np.ndarray
    half_sizes: np.ndarray
    form: int
    rounding: float  # of its ends, as a share of its least half size
    taper: float  # it is wider by this share at the far end, and as much narrower at the near one
    play: float  # radians by which a strong pose turns it
    is_hollow: bool  # whether it is carved out of the parts before it
    model: int  # the part whose proportions it shares, as a left leg does the right one's

    @property
    def centre(self) -> np.ndarray:
        return self.joint + self.half_sizes[0] * self.frame[:, 0]


class Design:
    """Parts, parents first. `fillet` is the width of their seams, in cells of the grid."""

    def __init__(self, symmetric: bool = True, fillet: float = 0.5) -> None:
        self.parts: list[Part] = []
        self.symmetric, self.fillet = symmetric, fillet

    def add(
        self,
        parent: int,
        start: ArrayLike,
        end: ArrayLike,
        radii: ArrayLike,
        form: int = ROD,
        *,
        rounding: float = 0.3,
        taper: float = 0.0,
        play: float = 0.0,
        hollow: bool = False,
        wide: ArrayLike = (0, 0, 1),
    ) -> int:
        """Add a part and return its number. Of two `radii`, the second lies nearest to `wide`."""
        start, axis = np.asarray(start, float), np.subtract(end, start, dtype=float)
        along = unit(axis)
        across = np.cross(np.asarray(wide), along)
        across = unit(across if across @ across > 1e-6 else np.cross((1, 0, 0), along))
        frame = np.column_stack([along, across, np.cross(along, across)])
        sizes, number = np.r_[np.linalg.norm(axis) / 2, np.broadcast_to(radii, 2)], len(self.parts)
        self.parts.append(Part(parent, start, frame, sizes, form, rounding, taper, play, hollow, number))
        return number

    def chain(
        self, parent: int, joints: ArrayLike, radii: ArrayLike, play: float = 0.0, flat: float = 1.0
    ) -> int:
        """Add round-ended rods through the joints (k, 3), and return the number of the last."""
        path = np.asarray(joints, float)
        girths = np.broadcast_to(radii, len(path))
        for start, end, near, far in zip(path, path[1:], girths, girths[1:], strict=False):
            along, radius = unit(end - start), (near + far) / 2
            ends, taper = (start - 0.8 * near * along, end + 0.8 * far * along), (far - near) / (far + near)
            parent = self.add(
                parent, *ends, (radius * flat, radius / flat), rounding=1, taper=taper, play=play
            )
        return parent

    def repeat(self, first: int, motions: list[np.ndarray]) -> None:
        """Copy the parts from `first` on by each rotation or reflection (3, 3) about the origin."""
        originals = self.parts[first:]
        for motion in motions:
            shift = len(self.parts) - first
            self.parts += [
                part._replace(
                    parent=part.parent + shift * (part.parent >= first),
                    joint=motion @ part.joint,
                    frame=motion @ part.frame,
                )
                for part in originals
            ]

    def both_sides(self, first: int) -> None:
        """Give the parts from `first` on their mirror images, if the design is symmetric."""
        self.repeat(first, [np.diag(MIRROR)] * self.symmetric)


class Thing:
    """A meshed design. Parts too thin for the grid are meshed thicker, and thinned in each individual."""

    def __init__(self, design: Design) -> None:
        self.parts = design.parts
        sizes = np.array([part.half_sizes for part in self.parts])
        self.step = float(np.sqrt(6.5 * (sizes * np.roll(sizes, 1, axis=1)).sum() / _CELLS))
        self.meshed_sizes = np.maximum(sizes, 0.9 * self.step)
        self._fillet = design.fillet * self.step
        self._table = np.array(
            [
                [
                    *part.centre,
                    *part.frame.T.ravel(),
                    *size,
                    part.form,
                    part.rounding,
                    part.taper,
                    part.is_hollow,
                ]
                for part, size in zip(self.parts, self.meshed_sizes, strict=True)
            ]
        )
        frames = np.array([np.abs(part.frame) * (1 + abs(part.taper)) for part in self.parts])
        reach = np.einsum("pxk,pk->px", frames, self.meshed_sizes)
        self.bounds = (self._table[:, :3] - reach).min(axis=0), (self._table[:, :3] + reach).max(axis=0)
        self.rest, self.faces = contour(self, self.step)
        gaps = _part_distances(self.rest, self._table)
        gaps[:, self._table[:, 18] > 0] = np.inf
        closeness = np.exp((gaps.min(axis=1, keepdims=True) - gaps) / self.step)
        self.weights = closeness / closeness.sum(axis=1, keepdims=True)

    def distance(self, points: np.ndarray) -> np.ndarray:
        """Roughly the signed distance (n,) to the skin, negative inside."""
        return _united(points, self._table, self._fillet)

    def individual(self, traits: Random, random: Random, variety: float, strength: float) -> Triangulation:
        """The mesh with proportions drawn from `traits`, of this relative spread, in a pose from `random`."""
        stretches = np.exp(variety * (traits.normal(size=(len(self.parts), 3)) + traits.normal(0, 0.5, 3)))
        angles = strength * random.normal(size=(len(self.parts), 3)) * [[part.play] for part in self.parts]
        turns, motions = Rotation.from_rotvec(angles).as_matrix(), np.zeros((len(self.parts), 3, 4))
        for k, part in enumerate(self.parts):
            joint = part.joint
            if part.parent >= 0:
                turns[k], joint = turns[part.parent] @ turns[k], motions[part.parent] @ np.append(joint, 1)
            lean = np.maximum(part.half_sizes / self.meshed_sizes[k], 0.4)
            linear = turns[k] @ (part.frame * lean * stretches[part.model]) @ part.frame.T
            motions[k] = np.c_[linear, joint - linear @ part.joint]
        return blend_motions(self.rest, self.weights, motions), self.faces


@numba.njit(cache=True, fastmath=True, inline="always")
def _ellipsoid(u: float, v: float, w: float, a: float, b: float, c: float) -> float:
    """The level function over the length of its gradient."""
    level = np.sqrt((u / a) ** 2 + (v / b) ** 2 + (w / c) ** 2) + 1e-9
    return level * (level - 1) / (np.sqrt((u / a**2) ** 2 + (v / b**2) ** 2 + (w / c**2) ** 2) + 1e-9 / b)


@numba.njit(cache=True, fastmath=True, inline="always")
def _corner(p: float, q: float, radius: float) -> float:
    """The distance to the rounded meeting of two surfaces at right angles, from the distances to each."""
    p, q = p + radius, q + radius
    return np.sqrt(max(p, 0.0) ** 2 + max(q, 0.0) ** 2) + min(max(p, q), 0.0) - radius


@numba.njit(cache=True, fastmath=True, inline="always")
def _solid(point: np.ndarray, row: np.ndarray) -> float:
    x, y, z = point[0] - row[0], point[1] - row[1], point[2] - row[2]
    u = row[3] * x + row[4] * y + row[5] * z
    v = row[6] * x + row[7] * y + row[8] * z
    w = row[9] * x + row[10] * y + row[11] * z
    widening = 1 + row[17] * min(max(u / row[12], -1.0), 1.0)
    a, b, c = row[12], widening * row[13], widening * row[14]
    if row[15] == BALL:
        return _ellipsoid(u, v, w, a, b, c)
    radius = row[16] * min(a, b, c)
    section = _corner(abs(v) - b, abs(w) - c, radius) if row[15] == BOX else _ellipsoid(0.0, v, w, a, b, c)
    return _corner(section, abs(u) - a, radius)


@numba.njit(cache=True, fastmath=True)
def _part_distances(points: np.ndarray, table: np.ndarray) -> np.ndarray:
    distances = np.empty((len(points), len(table)))
    for i in range(len(points)):
        for j in range(len(table)):
            distances[i, j] = _solid(points[i], table[j])
    return distances


@numba.njit(cache=True, fastmath=True)
def _united(points: np.ndarray, table: np.ndarray, fillet: float) -> np.ndarray:
    distances = np.empty(len(points))
    for i in range(len(points)):
        union = 1e9
        for j in range(len(table)):
            distance = _solid(points[i], table[j])
            if table[j, 18]:
                union = max(union, -distance)
            else:
                union = min(union, distance) - max(fillet - abs(union - distance), 0.0) ** 2 / (4 * fillet)
        distances[i] = union
    return distances
