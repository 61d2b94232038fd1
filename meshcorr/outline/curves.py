"""Named curves traced on a photograph, and positions along them.

Coordinates everywhere in `meshcorr.outline` are x, y in pixels, y downwards, with (0, 0) at the centre
of the top-left pixel.
"""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from meshcorr.errors import InputError


class Outline:
    """The curves traced on one photograph.

    Args:
        curves: Named polylines (n, 2), of any length and in either direction; one point is a landmark. A bare
            array is one curve, named "outline".
        closed: The names of the curves that are loops, or True or False for all. By default a curve is closed
            when its ends nearly meet.
        name: What the outline is called.
        path: The file that it was read from.
        unknown: How many points that file marks as unknown. They are not among the curves'.
    """

    def __init__(
        self,
        curves: Mapping[str, ArrayLike] | ArrayLike,
        closed: Collection[str] | bool | None = None,
        *,
        name: str = "outline",
        path: Path | None = None,
        unknown: int = 0,
    ) -> None:
        self.name, self.path, self.unknown = name, path, unknown
        named = curves if isinstance(curves, Mapping) else {"outline": curves}
        self.curves = {
            str(key): as_points(points, f"{self.label}: curve '{key}'") for key, points in named.items()
        }
        if not self.curves:
            raise InputError(f"{self.label}: has no curves")
        if closed is None:
            closed = [key for key, points in self.curves.items() if ends_meet(points)]
        elif isinstance(closed, bool):
            closed = list(self.curves) if closed else []
        self.closed = frozenset([closed] if isinstance(closed, str) else closed)
        if absent := self.closed - self.curves.keys():
            raise InputError(f"{self.label}: there is no curve '{min(absent)}' to close")

    @property
    def label(self) -> str:
        """What messages call this outline."""
        return str(self.path or self.name)

    @property
    def points(self) -> np.ndarray:
        """The points of all the curves, end to end, (n, 2)."""
        return np.concatenate(list(self.curves.values()))

    @property
    def slices(self) -> dict[str, slice]:
        """Where each curve lies in `points`."""
        ends = np.cumsum([len(points) for points in self.curves.values()]).tolist()
        return dict(zip(self.curves, map(slice, [0, *ends], ends), strict=False))

    def polyline(self, name: str) -> np.ndarray:
        """A curve as it is drawn: a closed one returns to its first point.

        Args:
            name: The name of the curve.
        """
        return as_polyline(self.curves[name], name in self.closed)

    def with_points(self, points: np.ndarray, name: str | None = None) -> "Outline":
        """The same curves through other points (n, 2).

        Args:
            points: One for each of this outline's, in the order of `points`.
            name: The new outline's name; by default this one's.
        """
        curves = {key: points[part] for key, part in self.slices.items()}
        return Outline(curves, self.closed, name=name or self.name)

    def require_all_points(self) -> None:
        """Refuse an outline with gaps where points are identified by their numbers."""
        if self.unknown:
            raise InputError(
                f"{self.label}: {self.unknown} of its points are unknown, but all are needed here"
            )

    def __repr__(self) -> str:
        return f"Outline({self.name!r}, {len(self.curves)} curves, {len(self.points)} points)"


def as_points(points: ArrayLike, label: str, *, missing: bool = False) -> np.ndarray:
    """A checked float64 copy, (n, 2). With `missing`, NaN may stand for a point that is not known."""
    try:
        array = np.array(points, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{label} must be an array of x, y rows") from None
    if array.ndim != 2 or array.shape[1] != 2 or not len(array):
        raise InputError(f"{label} must have shape (n, 2), not {array.shape}")
    if np.isinf(array).any() or (not missing and np.isnan(array).any()):
        raise InputError(f"{label} has a coordinate that is not finite")
    return array


def as_polyline(points: np.ndarray, closed: bool) -> np.ndarray:
    return np.concatenate([points, points[:1]]) if closed else points


def ends_meet(points: np.ndarray) -> bool:
    """Whether the gap between the ends is like any other step, and a small part of the whole."""
    steps = np.hypot(*np.diff(points, axis=0).T)
    return len(points) > 3 and bool(
        np.hypot(*(points[-1] - points[0])) < min(1.5 * steps.max(), steps.sum() / 4)
    )


def arc_lengths(polyline: np.ndarray) -> np.ndarray:
    """The distance along a polyline (n, 2) to each of its points."""
    return np.concatenate([[0], np.cumsum(np.hypot(*np.diff(polyline, axis=0).T))])


def points_along(polyline: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """The points at these fractions of a polyline's length."""
    lengths = arc_lengths(polyline)
    return np.stack([np.interp(fractions * lengths[-1], lengths, axis) for axis in polyline.T], axis=-1)


def resample(points: np.ndarray, count: int, closed: bool) -> np.ndarray:
    """`count` points at equal steps along a curve, from its first point."""
    return points_along(as_polyline(points, closed), np.linspace(0, 1, count, endpoint=not closed))


def project(points: np.ndarray, polyline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the nearest point of a polyline, and the fraction of its length at which that lies."""
    lengths = arc_lengths(polyline)
    if lengths[-1] == 0:
        return np.broadcast_to(polyline[0], points.shape), np.zeros(len(points))
    starts, steps = to_complex(polyline[:-1]), np.diff(to_complex(polyline))
    offsets = to_complex(points)[:, None] - starts
    along = np.clip((offsets * steps.conj()).real / np.maximum(abs(steps) ** 2, 1e-300), 0, 1)
    segment = abs(offsets - along * steps).argmin(axis=1)
    fractions = (lengths[segment] + along[np.arange(len(points)), segment] * abs(steps[segment])) / lengths[
        -1
    ]
    return points_along(polyline, fractions), fractions


def to_complex(points: np.ndarray) -> np.ndarray:
    """Points (..., 2) as x + iy, in which form a similarity is z -> az + b."""
    return points[..., 0] + 1j * points[..., 1]


def to_points(z: np.ndarray) -> np.ndarray:
    return np.array(z, np.complex128, order="C")[..., None].view(np.float64)


def best_similarity(source: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The (a, b) for which z -> az + b takes points `source` nearest to `target`, in least squares."""
    z, w = to_complex(source), to_complex(target)
    weights = np.full(len(z), 1 / len(z)) if weights is None else weights / weights.sum()
    z_mean, w_mean = weights @ z, weights @ w
    weighted = weights * (z - z_mean)
    a = np.vdot(weighted, w - w_mean) / np.vdot(weighted, z - z_mean).real
    return np.array([a, w_mean - a * z_mean])


def apply_similarity(similarity: np.ndarray, points: np.ndarray) -> np.ndarray:
    return to_points(similarity[0] * to_complex(points) + similarity[1])


def invert_similarity(similarity: np.ndarray) -> np.ndarray:
    return np.array([1, -similarity[1]]) / similarity[0]


def pack_outlines(outlines: Sequence[Outline]) -> dict[str, np.ndarray]:
    """Outlines as plain arrays, for an archive."""
    rows = [
        (n, name, len(points), name in o.closed)
        for n, o in enumerate(outlines)
        for name, points in o.curves.items()
    ]
    columns = dict(zip(("owners", "names", "counts", "closed"), zip(*rows, strict=True), strict=True))
    return {f"curve_{key}": np.array(column) for key, column in columns.items()} | {
        "curve_points": np.concatenate([outline.points for outline in outlines]),
        "outline_names": np.array([outline.name for outline in outlines]),
    }


def unpack_outlines(arrays: Mapping[str, np.ndarray]) -> list[Outline]:
    curves = np.split(arrays["curve_points"], np.cumsum(arrays["curve_counts"])[:-1])
    names, outlines = arrays["curve_names"].tolist(), []
    for n, name in enumerate(arrays["outline_names"].tolist()):
        own = np.flatnonzero(arrays["curve_owners"] == n)
        closed = [names[i] for i in own if arrays["curve_closed"][i]]
        outlines.append(Outline({names[i]: curves[i] for i in own}, closed, name=name))
    return outlines
