"""Active appearance models: fitting one to a photograph, and its file."""

import os
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from meshcorr._support.photographs import Photograph, read_photograph
from meshcorr._support.storage import PathLike, read_archive, write_archive
from meshcorr.errors import InputError
from meshcorr.outline.curves import (
    Outline,
    apply_similarity,
    as_points,
    best_similarity,
    invert_similarity,
    pack_outlines,
    to_complex,
    unpack_outlines,
)
from meshcorr.outline.features import FEATURES, Pyramid, feature_window
from meshcorr.outline.fitting import Level, descend, lattice_picture
from meshcorr.outline.icp import match_to_template

KINDS = ("dense", "sparse", "patch")
# The name under which a model keeps points that it was given as arrays, and which may form no curve.
BARE_POINTS = "points"
_KIND, _VERSION = "appearance model", 1
_TURN = np.radians(15)
# The prior on a change of pose within one level, as a share of the shape's size.
_POSE_SPREAD = 0.15


@dataclass(frozen=True, eq=False)
class Fit:
    """A model fitted to one photograph, in that photograph's pixels."""

    outline: Outline
    """The model's points, as the curves that it was built from."""
    grid: np.ndarray | None
    """(rows, columns, 2): where a regular grid on the model lies; NaN off the object. None for patches."""
    start: np.ndarray
    """(n, 2): the points before fitting."""
    residual: float
    """The mean squared difference of the features from the model's. Compare it between fits of one model."""

    @property
    def points(self) -> np.ndarray:
        """(n, 2), in the order of the training points."""
        return self.outline.points


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A linear model of shape, and of the appearance within it at each of several scales.

    A shape has r rows: the n points of `outline` and then, in a dense model, the object's pixels.
    """

    kind: str
    features: str
    outline: Outline
    """The mean of the n points, in the model's frame."""
    mean: np.ndarray
    """(r, 2): the mean shape, centred."""
    basis: np.ndarray
    """(4 + k, r, 2), orthonormal: four vectors that make a similarity, then the modes of shape."""
    variances: np.ndarray
    """(k,): the variance of each mode of shape."""
    levels: tuple[Level, ...]
    """Coarsest first."""

    def __repr__(self) -> str:
        return f"Model({self.kind}, {self.features}, {len(self.outline.points)} points)"

    def fit(
        self,
        photograph: Photograph,
        start: Outline | ArrayLike | None = None,
        *,
        box: ArrayLike | None = None,
        iterations: int = 20,
        restarts: int = 4,
    ) -> Fit:
        """Fit a photograph from a rough shape or from a `box` (x0, y0, x1, y1) around the object.

        Args:
            photograph: A path or an array.
            start: The model's points (n, 2), with NaN for any but two that are not known, or an `Outline`
                traced roughly, with any points.
            box: In place of `start`, in pixels.
            iterations: The most at each scale.
            restarts: How many more starts the coarsest scale is fitted from, each turned a little further to
                one side or the other.
        """
        if (start is None) == (box is None):
            raise InputError("give either a rough shape or a box to start from")
        if iterations < 0 or restarts < 0:
            raise InputError("iterations and restarts must not be negative")
        shape = self._shape_in_box(box) if start is None else self._shape_through(start)
        image, count = read_photograph(photograph, grey=True), len(self.outline.points)
        if (shape[:count].max(axis=0) < 0).any() or (shape[:count].min(axis=0) > image.shape[::-1]).any():
            name = photograph if isinstance(photograph, str | os.PathLike) else "the photograph"
            raise InputError(f"the start lies outside {name}, of {image.shape[1]} by {image.shape[0]} pixels")

        pyramid, centre = Pyramid(image), to_complex(shape).mean()
        turns = [np.exp(1j * _TURN * ((n + 1) // 2) * (-1) ** n) for n in range(restarts + 1)]
        candidates = [apply_similarity(np.array([turn, centre * (1 - turn)]), shape) for turn in turns]
        for level in self.levels:
            fits = (self._fit_level(level, pyramid, candidate, iterations) for candidate in candidates)
            cost, fitted, places = min(fits, key=lambda fit: fit[0])
            candidates = [fitted]

        grid = None if self.kind == "patch" else lattice_picture(level.lattice, places)
        return Fit(self.outline.with_points(fitted[:count]), grid, shape[:count], cost)

    def _fit_level(
        self, level: Level, pyramid: Pyramid, shape: np.ndarray, iterations: int
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The residual, shape and sampled places after fitting one level, in a frame set by `shape`."""
        pose = best_similarity(self.mean, shape)
        k, to_photograph = len(level.basis), pose * [1 / level.scale, 1]
        basis = self.basis[:k].reshape(k, -1)
        parameters = basis @ (apply_similarity(invert_similarity(pose), shape) - self.mean).ravel()
        window, corner = feature_window(pyramid, to_photograph, level.places_at(parameters), self.features)
        precisions = (
            1 / np.r_[np.full(4, (_POSE_SPREAD * np.linalg.norm(self.mean)) ** 2), self.variances[: k - 4]]
        )
        parameters, cost = descend(level, window, corner, parameters, precisions, iterations)
        shape = apply_similarity(pose, self.mean + (parameters @ basis).reshape(-1, 2))
        return cost, shape, apply_similarity(to_photograph, level.places_at(parameters))

    def _shape_in_box(self, box: ArrayLike | None) -> np.ndarray:
        try:
            corners = np.array(box, dtype=np.float64).reshape(2, 2)
        except (TypeError, ValueError):
            raise InputError("a box is four numbers: x0, y0, x1, y1") from None
        if not (np.isfinite(corners).all() and (corners[1] > corners[0]).all()):
            raise InputError(
                f"a box is x0, y0, x1, y1 with x0 < x1 and y0 < y1, not {corners.ravel().tolist()}"
            )
        low, high = self.outline.points.min(axis=0), self.outline.points.max(axis=0)
        scale = np.hypot(*(corners[1] - corners[0])) / np.hypot(*(high - low))
        return (self.mean - (low + high) / 2) * scale + corners.mean(axis=0)

    def _shape_through(self, start: Outline | ArrayLike) -> np.ndarray:
        """The most probable whole shape, given that its known points are each about a pixel out."""
        if isinstance(start, Outline):
            if self.outline.curves.keys() == {BARE_POINTS}:
                raise InputError(f"{start.label}: this model has no curves to match; start from its points")
            start = match_to_template(self.outline, start)
        points, count = as_points(start, "the start", missing=True), len(self.outline.points)
        if len(points) != count:
            raise InputError(f"the start has {len(points)} points, but the model has {count}")
        known = np.flatnonzero(~np.isnan(points).any(axis=1))
        if len(known) < 2 or not np.ptp(points[known], axis=0).any():
            raise InputError("the start needs at least two distinct points")
        pose = best_similarity(self.mean[known], points[known])
        offsets = (apply_similarity(invert_similarity(pose), points[known]) - self.mean[known]).ravel()
        k = len(self.levels[-1].basis)
        rows = self.basis[:k, known].reshape(k, -1)
        parameters = np.linalg.solve(
            rows @ rows.T + np.diag(np.r_[np.full(4, 1e-12), 1 / self.variances[: k - 4]]), rows @ offsets
        )
        return apply_similarity(pose, self.mean + np.tensordot(parameters, self.basis[:k], 1))

    def save(self, path: PathLike) -> None:
        """Write an .npz file of plain arrays.

        Args:
            path: The file to write.
        """
        arrays = {"model": self.kind, "features": self.features, "levels": len(self.levels)}
        arrays |= {
            "mean": self.mean,
            "basis": self.basis,
            "variances": self.variances,
            **pack_outlines([self.outline]),
        }
        for n, level in enumerate(self.levels):
            arrays |= {f"level_{n}_{field.name}": getattr(level, field.name) for field in fields(Level)}
        write_archive(path, _KIND, _VERSION, arrays)

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        """Read a saved model.

        Args:
            path: A file that `save` wrote.
        """
        arrays = read_archive(path, _KIND, _VERSION)
        saved: list[list[Any]] = [
            [arrays[f"level_{n}_{field.name}"][()] for field in fields(Level)]
            for n in range(arrays["levels"])
        ]
        levels = tuple(Level(*values) for values in saved)
        kind, features = str(arrays["model"]), str(arrays["features"])
        if kind not in KINDS or features not in FEATURES or not levels or not all(map(_consistent, levels)):
            raise InputError(f"{path}: damaged: its arrays do not make a model")
        return cls(
            kind,
            features,
            unpack_outlines(arrays)[0],
            arrays["mean"],
            arrays["basis"],
            arrays["variances"],
            levels,
        )


def _consistent(level: Level) -> bool:
    """Whether the compiled kernels, which check no bounds, can index this level's arrays."""
    return level.lattice.shape == level.places.shape == level.basis.shape[1:] and level.lattice.min() >= 0
