"""A study's specimens, and the Procrustes statistics of their landmarks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from meshcorr.geometry.shape_statistics import (
    REFLECTION,
    filled_from_mean,
    generalised_procrustes,
    principal_modes,
)
from meshcorr.mesh import Mesh
from meshcorr.study.consensus import radius
from meshcorr.transfer.landmark_set import Landmarks


@dataclass(frozen=True, eq=False)
class Specimen:
    """One mesh of a study with its L landmarks, placed from T templates.

    Attributes:
        name: What it is called in the study's tables and files.
        landmarks: On the mesh, in its own coordinates. `landmarks.unplaced` names those that it lacks.
        estimates: (T, L, 3) where each template put them; NaN where it found no place.
        disagreement: (L,) the mean distance from their median of the sure estimates on its side, in the
            mesh's units; NaN if there were not two, and for a corrected landmark.
        score: The mean score of the maps that counted; NaN if every landmark is corrected.
        reflected: Whether it is of the other side from the first template.
        doubt: Why its landmarks are not to be trusted; empty if they are.
        source: "placed" from the templates, a "template" itself, or "corrected" in the output folder.
        corrected: The rows of the landmarks that were moved, placed or taken away there.
    """

    name: str
    mesh: Mesh
    landmarks: Landmarks
    estimates: np.ndarray
    disagreement: np.ndarray
    score: float
    reflected: bool
    doubt: str
    source: Literal["placed", "template", "corrected"]
    corrected: tuple[int, ...] = ()

    @property
    def doubtful(self) -> bool:
        return bool(self.doubt)

    @property
    def broken(self) -> bool:
        """Whether any landmark has no place on it."""
        return not self.landmarks.placed.all()

    @property
    def mean_disagreement(self) -> float:
        known = self.disagreement[np.isfinite(self.disagreement)]
        return float(known.mean()) if len(known) else np.nan


@dataclass(frozen=True, eq=False)
class Statistics:
    """Generalised Procrustes analysis and principal components of N specimens' L landmarks.

    Reflected specimens enter as their mirror images. Doubtful ones, and those with fewer than three
    landmarks or than half as many as the median specimen, are not `included`, and their rows are NaN.

    Attributes:
        included: (N,) bool.
        centroid_sizes: (N,) in each mesh's units. That of a broken specimen is an estimate: the
            landmarks that it lacks are those of the mean, laid on those that it has.
        coordinates: (N, L, 3) at unit centroid size, in the mean's principal axes; NaN where not placed.
        mean: (L, 3) over the specimens that have each landmark.
        distances: (N,) each one's Procrustes distance from the mean, over the landmarks that it has.
        components: (k, L, 3) orthonormal. A landmark that a specimen lacks adds no variation.
        variances: (k,) decreasing.
        scores: (N, k).
    """

    included: np.ndarray
    centroid_sizes: np.ndarray
    coordinates: np.ndarray
    mean: np.ndarray
    distances: np.ndarray
    components: np.ndarray
    variances: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The result of `landmark_study`: its specimens in the order given, and its templates' names."""

    specimens: tuple[Specimen, ...]
    templates: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Study of {len(self.specimens)} specimens and {len(self.labels)} landmarks>"

    @property
    def labels(self) -> list[str]:
        """The names of the landmarks."""
        return self.specimens[0].landmarks.labels

    @property
    def points(self) -> np.ndarray:
        """All landmarks (N, L, 3), each in its mesh's own coordinates; NaN where not placed."""
        return np.array([specimen.landmarks.points for specimen in self.specimens])

    @property
    def one_side(self) -> np.ndarray:
        """`points`, with x negated for reflected specimens."""
        return (
            self.points
            * np.array([REFLECTION if one.reflected else np.ones(3) for one in self.specimens])[:, None]
        )

    @cached_property
    def statistics(self) -> Statistics:
        return _statistics(self.one_side, np.array([specimen.doubtful for specimen in self.specimens]))

    @cached_property
    def left_out(self) -> tuple[str, ...]:
        """Why each specimen is not in the statistics; empty for those that are."""
        return tuple(
            ""
            if included
            else one.doubt
            or f"too few landmarks have a place on it, {one.landmarks.placed.sum()} of {len(one.landmarks)}"
            for one, included in zip(self.specimens, self.statistics.included, strict=True)
        )

    @property
    def worst_first(self) -> list[Specimen]:
        """Those left out, then broken ones, then the rest, each by the templates' disagreement."""

        def concern(k: int) -> tuple:
            one = self.specimens[k]
            spread = np.nan_to_num(one.mean_disagreement / (radius(one.landmarks.positions()) or 1))
            return (
                one.doubtful,
                bool(self.left_out[k]),
                one.source == "placed",
                one.broken,
                spread,
                -np.nan_to_num(one.score, nan=1),
            )

        return [self.specimens[k] for k in sorted(range(len(self.specimens)), key=concern, reverse=True)]


def _statistics(points: np.ndarray, is_doubtful: np.ndarray) -> Statistics:
    placed = np.isfinite(points).all(axis=2)
    counts, radii = placed.sum(axis=1), np.array([radius(own) for own in points])
    included = ~is_doubtful & (counts >= max(3, np.median(counts) / 2)) & (radii > 0)
    sizes = np.where(placed.all(axis=1) & ~is_doubtful, radii * np.sqrt(counts), np.nan)
    coordinates, mean = np.full(points.shape, np.nan), np.full(points.shape[1:], np.nan)
    deviations, components, variances = np.zeros(points.shape), np.zeros((0, *mean.shape)), np.zeros(0)
    if included.any():
        known = placed[included].any(axis=0)
        own = points[included][:, known]
        filled = filled_from_mean(own, np.ones(known.sum()))
        sizes[included] = np.linalg.norm(filled - filled.mean(axis=1, keepdims=True), axis=(1, 2))
        aligned, centre = generalised_procrustes(filled)
        axes = np.linalg.svd(centre, full_matrices=False)[2]
        axes *= np.where(((centre @ axes.T) ** 3).sum(axis=0) < 0, -1, 1)[
            :, None
        ]  # signs that no pose changes
        axes[2] = np.cross(axes[0], axes[1])
        aligned = aligned @ axes.T / np.linalg.norm(aligned, axis=(1, 2), keepdims=True)
        coordinates[np.ix_(included, known)] = np.where(np.isnan(own), np.nan, aligned)
        mean[known] = np.nanmean(coordinates[np.ix_(included, known)], axis=0)
        deviations = np.nan_to_num(coordinates - mean)
        _, components, variances = principal_modes(deviations[included])
        components, variances = components[variances > 1e-14], variances[variances > 1e-14]
    scores = np.where(included[:, None], np.tensordot(deviations, components, ((1, 2), (1, 2))), np.nan)
    distances = np.where(included, np.linalg.norm(deviations, axis=(1, 2)), np.nan)
    return Statistics(included, sizes, coordinates, mean, distances, components, variances, scores)
