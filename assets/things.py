"""Things built from boxes, rods and balls: their implicit surface, and variants of one design.

A design that has a left and a right is its own mirror image in the plane z = 0.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from assets.meshing import contour
from assets.skeleton import blend_motions
from assets.variation import Random, between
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
    is_tied: bool = False  # whether it changes only with its parent, as a ring must to stay closed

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

    def variant(self, random: Random, variety: float, angles: np.ndarray) -> "Design":
        """Another make of the thing. Parts have other sizes, places and forms, and small ones may be absent.

        `variety` is the relative spread of the sizes. The pose turns each part by its rotation vector in
        `angles` (parts, 3), times its play. An absent part keeps its number, and has no size.
        """
        made, count = Design(self.symmetric, self.fillet * between(random, 0.5, 2)), len(self.parts)
        stretches = np.exp(variety * (random.normal(size=(count, 3)) + random.normal(0, 0.6, (count, 1))))
        swivels, slides = 0.6 * variety * random.normal(size=(count, 3)), random.normal(0, variety, count)
        is_absent = (random.random(count) < 0.6 * variety) & (self._shares_borne() < 0.06)
        forms = np.where(random.random(count) < variety, random.choice([BOX, ROD], count), -1)
        poses = Rotation.from_rotvec(angles * [[part.play] for part in self.parts]).as_matrix()
        turns: list[np.ndarray] = []
        for part, pose in zip(self.parts, poses, strict=True):
            own, is_tied = part.model, part.is_tied or part.is_hollow
            turn, joint, box = np.eye(3), part.joint, part.frame * part.half_sizes
            if part.parent >= 0:
                old, new, turn = self.parts[part.parent], made.parts[part.parent], turns[part.parent]
                joint = _carried(joint, old, new, 0 if is_tied else slides[own])
                if is_tied:
                    box = new.frame * (new.half_sizes / old.half_sizes) @ old.frame.T @ box
                else:
                    is_on_midline = self.symmetric and abs(self.parts[own].centre[2]) < 1e-9
                    swivel = Rotation.from_rotvec(swivels[own] * ((0, 0, 1) if is_on_midline else 1))
                    copied = part.frame @ self.parts[own].frame.T
                    turn = turn @ pose @ copied @ swivel.as_matrix() @ copied.T
                    box = box * (new.half_sizes.any() and not is_absent[own])
            frame, triangle = np.linalg.qr(box if is_tied else turn @ box * stretches[own])
            sizes = np.diag(triangle)
            form = part.form if is_tied or forms[own] < 0 else forms[own]
            turns.append(turn)
            made.parts.append(
                part._replace(joint=joint, frame=frame * np.sign(sizes), half_sizes=abs(sizes), form=form)
            )
        return made

    def _shares_borne(self) -> np.ndarray:
        """Roughly the share of the area that hangs from each part and its copies, with their own."""
        borne = np.array([part.half_sizes @ np.roll(part.half_sizes, 1) for part in self.parts])
        for k in range(len(borne) - 1, 0, -1):
            borne[self.parts[k].parent] += borne[k]
        return np.bincount([part.model for part in self.parts], borne, len(borne)) / borne[0]


def _carried(point: np.ndarray, old: Part, new: Part, slide: float) -> np.ndarray:
    """A point on or near a part, as that part changes. Unless it is at an end, it slides along the part."""
    place = (point - old.centre) @ old.frame / old.half_sizes
    inside = place.clip(-1, 1)
    beyond = (place - inside) * old.half_sizes
    inside[0] += slide * (1 - inside[0] ** 2)
    return new.centre + new.frame @ (inside * new.half_sizes + beyond)


class Thing:
    """A meshed design. Parts too thin for the grid are meshed thicker, and then thinned."""

    def __init__(self, design: Design) -> None:
        self._numbers = [k for k, part in enumerate(design.parts) if part.half_sizes.any()]
        self.parts = [design.parts[k] for k in self._numbers]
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

    def fitted_to(self, design: Design) -> np.ndarray:
        """The vertices (n, 3), with each part moved onto the same part of this design or of its model."""
        motions = []
        for number, part, sizes in zip(self._numbers, self.parts, self.meshed_sizes, strict=True):
            model = design.parts[number]
            linear = model.frame * (np.maximum(model.half_sizes, 0.36 * self.step) / sizes) @ part.frame.T
            motions.append(np.c_[linear, model.centre - linear @ part.centre])
        return blend_motions(self.rest, self.weights, np.array(motions))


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
