"""The result of aligning outlines, and its file."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw
from scipy.ndimage import distance_transform_edt
from scipy.spatial import ConvexHull

from meshcorr._support.storage import PathLike, read_archive, write_archive
from meshcorr.errors import InputError
from meshcorr.outline.curves import (
    Outline,
    apply_similarity,
    arc_lengths,
    as_points,
    as_polyline,
    invert_similarity,
    pack_outlines,
    project,
    resample,
    unpack_outlines,
)
from meshcorr.outline.warps import folded, interpolate, invert

_KIND, _VERSION = "shape flow", 1
# How far the mask reaches past the curves, as a share of the diagonal: an edge needs both its sides.
_MASK_MARGIN = 0.025


@dataclass(frozen=True, eq=False, repr=False)
class ShapeFlow:
    """Maps from one reference, the mean outline on a square canvas, into every photograph."""

    reference: Outline
    """The mean curves, in canvas pixels."""
    outlines: tuple[Outline, ...]
    """The curves as they were traced."""
    warps: np.ndarray
    """(N, size, size, 2): where each canvas pixel [y, x] goes on each rigidly aligned outline."""
    similarities: np.ndarray
    """(N, 2) complex (a, b): x + iy -> a(x + iy) + b takes each aligned outline back to its photograph."""

    def __len__(self) -> int:
        return len(self.outlines)

    def __repr__(self) -> str:
        return (
            f"ShapeFlow({len(self)} outlines, {len(self.reference.curves)} curves, {self.warps.shape[1]} px)"
        )

    @property
    def names(self) -> list[str]:
        return [outline.name for outline in self.outlines]

    def index(self, outline: int | str) -> int:
        """The position of an outline that is given by name or number."""
        if isinstance(outline, str) and self.names.count(outline) == 1:
            return self.names.index(outline)
        if isinstance(outline, int | np.integer) and 0 <= outline < len(self):
            return int(outline)
        raise InputError(
            f"{outline!r} is not one of the {len(self)} outlines ({self.names[0]} to {self.names[-1]})"
        )

    def propagate(self, points: ArrayLike, marked_on: int | str | None = None) -> np.ndarray:
        """Points (n, 2), marked once, in every photograph: (N, n, 2).

        Args:
            points: x and y in pixels.
            marked_on: The name or number of the outline on whose photograph they are marked. By default they
                are on the reference.
        """
        places = as_points(points, "the marked points")
        if marked_on is not None:
            places = self.to_reference(places, marked_on)
        size = self.warps.shape[1]
        if (far := np.flatnonzero(np.abs(places - size / 2).max(axis=1) > 0.75 * size)).size:
            where = "the reference's canvas" if marked_on is None else self.names[self.index(marked_on)]
            raise InputError(f"marked point {far[0]} (counting from 0) lies far outside {where}")
        pairs = zip(self.warps, self.similarities, strict=True)
        return np.array(
            [apply_similarity(similarity, interpolate(warp, places)) for warp, similarity in pairs]
        )

    def to_reference(self, points: np.ndarray, outline: int | str) -> np.ndarray:
        """Points (n, 2) in one outline's photograph, on the reference.

        Args:
            points: x and y in pixels.
            outline: Its name or number.
        """
        n = self.index(outline)
        return invert(self.warps[n], apply_similarity(invert_similarity(self.similarities[n]), points))

    def sample(self, count: int = 100) -> list[Outline]:
        """Every outline redrawn through about `count` points that correspond, and lie on its traced curves.

        The points are evenly spaced on the reference. Missing curves are filled in.

        Args:
            count: The number of points, shared among the curves by their lengths.
        """
        if count < 1:
            raise InputError(f"the number of points must be positive, not {count}")
        closed = self.reference.closed
        lengths = {name: arc_lengths(self.reference.polyline(name))[-1] for name in self.reference.curves}
        share = count / max(sum(lengths.values()), 1e-9)
        curves = {
            name: resample(
                points,
                max(round(share * lengths[name]), min(len(points), 4 if name in closed else 2)),
                name in closed,
            )
            for name, points in self.reference.curves.items()
        }
        template, result = Outline(curves, closed), []
        for outline, points in zip(self.outlines, self.propagate(template.points), strict=True):
            for name, traced in outline.curves.items():
                part = template.slices[name]
                points[part] = project(points[part], as_polyline(traced, name in closed))[0]
            result.append(template.with_points(points, outline.name))
        return result

    @cached_property
    def residuals(self) -> np.ndarray:
        """(N,): the mean distance of the traced points from the warped reference, over the box's diagonal."""
        residuals = []
        for outline, points in zip(self.outlines, self.propagate(self.reference.points), strict=True):
            warped = self.reference.with_points(points)
            offsets = [
                project(traced, warped.polyline(name))[0] - traced for name, traced in outline.curves.items()
            ]
            residuals.append(
                np.hypot(*np.concatenate(offsets).T).mean() / np.hypot(*np.ptp(outline.points, axis=0))
            )
        return np.array(residuals)

    @cached_property
    def folded(self) -> np.ndarray:
        """(N,): the share of the canvas that each warp turns over."""
        return np.array([folded(warp).mean() for warp in self.warps])

    @cached_property
    def mask(self) -> np.ndarray:
        """(size, size): the object on the canvas: its longest curve filled, and the hull of the rest."""
        longest, *rest = sorted(self.reference.curves.values(), key=len, reverse=True)
        polygons = [longest]
        if rest:
            points = np.concatenate(rest)
            polygons.append(
                points[ConvexHull(points, qhull_options="QJ").vertices] if len(points) > 3 else points
            )
        image = Image.new("1", (self.warps.shape[1],) * 2)
        for polygon in polygons:
            ImageDraw.Draw(image).polygon(
                as_polyline(polygon, True).round().ravel().tolist(), fill=1, outline=1
            )
        return distance_transform_edt(~np.asarray(image)) <= _MASK_MARGIN * np.hypot(
            *np.ptp(self.reference.points, axis=0)
        )

    def save(self, path: PathLike) -> None:
        """Write an .npz file. It records where the outlines' files are, relative to itself.

        Args:
            path: The file to write.
        """
        folder = Path(path).resolve().parent
        sources = [_relative(outline.path, folder) if outline.path else "" for outline in self.outlines]
        arrays = {"warps": self.warps, "similarities": self.similarities, "sources": sources}
        write_archive(path, _KIND, _VERSION, arrays | pack_outlines([self.reference, *self.outlines]))

    @classmethod
    def load(cls, path: PathLike) -> "ShapeFlow":
        """Read a saved flow.

        Args:
            path: A file that `save` wrote.
        """
        arrays = read_archive(path, _KIND, _VERSION)
        reference, *outlines = unpack_outlines(arrays)
        warps, similarities = arrays["warps"], arrays["similarities"]
        if warps.ndim != 4 or not len(outlines) == len(warps) == len(similarities) == len(arrays["sources"]):
            raise InputError(f"{path}: damaged: its arrays do not agree in size")
        for outline, source in zip(outlines, arrays["sources"], strict=True):
            outline.path = (Path(path).resolve().parent / source).resolve() if source else None
        return cls(reference, tuple(outlines), warps, similarities)


def _relative(path: Path, folder: Path) -> str:
    path = path.absolute()
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()
