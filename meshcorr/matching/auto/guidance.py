"""What is known of a map beforehand, from landmarks or descriptors, in the terms that the search uses."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from meshcorr.matching.auto.prepare.limbs import distance_profiles
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.settings import Settings

NO_LANDMARKS = np.zeros((0, 2), np.int64)
MOST_PROFILES = 32


class Guidance(NamedTuple):
    """Landmarks (L, 2) at each resolution, and descriptors of the samples that a good map preserves."""

    on_surfaces: np.ndarray
    on_coarse_meshes: np.ndarray
    on_samples: np.ndarray
    hints: tuple[np.ndarray, np.ndarray]  # (s, h) and (t, h); h may be 0
    hint_gaps: np.ndarray  # (s, t)
    misses: tuple[np.ndarray, np.ndarray]  # (L, s) and (L, t) what each place costs a landmark
    descriptors: tuple[np.ndarray, np.ndarray]  # the part of the hints that comes from features
    settings: Settings

    def without_landmarks(self) -> "Guidance":
        none, misses = NO_LANDMARKS, (self.misses[0][:0], self.misses[1][:0])
        return Guidance(
            none,
            none,
            none,
            self.descriptors,
            cdist(*self.descriptors),
            misses,
            self.descriptors,
            self.settings,
        )

    def swapped(self) -> "Guidance":
        fine, coarse, samples = (each[:, ::-1] for each in self[:3])
        return Guidance(
            fine,
            coarse,
            samples,
            self.hints[::-1],
            self.hint_gaps.T,
            self.misses[::-1],
            self.descriptors[::-1],
            self.settings,
        )

    def missed(self, forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
        """How many landmarks each of c maps between samples leaves far from their partners."""
        outright = self.settings.far_miss * self.settings.miss_weight
        return (self._miss_costs(forward, backward) > outright).sum(axis=1)

    def _miss_costs(self, forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
        (on_a, on_b), each = self.on_samples.T, np.arange(len(self.on_samples))
        return self.misses[0][each, backward[:, on_b]] + self.misses[1][each, forward[:, on_a]]

    def defect(self, forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
        """How far each of c maps between samples is from the hints and the landmarks."""
        s, t = map(np.arange, self.hint_gaps.shape)
        there, back = self.hint_gaps[s, forward], self.hint_gaps[backward, t]
        missed = self._miss_costs(forward, backward).sum(axis=1) / max(len(self.on_samples), 1)
        return self.settings.hint_weight * (there.mean(axis=1) + back.mean(axis=1)) + missed


def guidance(
    a: Pyramid,
    b: Pyramid,
    settings: Settings,
    landmarks: np.ndarray,
    features: tuple[np.ndarray, np.ndarray] | None,
) -> Guidance:
    """From pairs (L, 2) of the surfaces' vertices, and perhaps descriptors (n, d) of those vertices."""
    coarse = np.stack([a.coarse_vertex[landmarks[:, 0]], b.coarse_vertex[landmarks[:, 1]]], axis=1)
    samples = np.stack([a.sketch.cell[coarse[:, 0]], b.sketch.cell[coarse[:, 1]]], axis=1)
    few = samples[:: len(samples) // MOST_PROFILES + 1]
    descriptors = _descriptors(a, b, features, settings.feature_weight)
    hints, misses = [], []
    for side, shape in enumerate((a, b)):
        nearness = np.exp(-distance_profiles(shape.sketch, few[:, side]) / settings.landmark_reach)
        hints.append(np.hstack([nearness / np.sqrt(max(len(few), 1)), descriptors[side]], dtype=np.float32))
        beyond = np.maximum(shape.sketch.distances[samples[:, side]] - settings.near_miss, 0)
        misses.append(settings.miss_weight * beyond)
    gaps = cdist(*hints)
    return Guidance(
        landmarks, coarse, samples, (hints[0], hints[1]), gaps, (misses[0], misses[1]), descriptors, settings
    )


def _descriptors(
    a: Pyramid, b: Pyramid, features: tuple[np.ndarray, np.ndarray] | None, weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """The features' means over each sample's cell, in units of their spread over both shapes."""
    if features is None:
        return np.zeros((len(a.sketch.samples), 0), np.float32), np.zeros(
            (len(b.sketch.samples), 0), np.float32
        )
    means = []
    for shape, values in zip((a, b), features, strict=True):
        members = shape.sample_of(np.arange(len(values))) == np.arange(len(shape.sketch.samples))[:, None]
        members[np.arange(len(members)), shape.sample_vertices] = True
        means.append(members @ values / members.sum(axis=1, keepdims=True))
    both = np.vstack(means)
    both = (weight * (both - both.mean(axis=0)) / np.sqrt(both.var(axis=0).sum() + 1e-300)).astype(np.float32)
    return both[: len(means[0])], both[len(means[0]) :]
