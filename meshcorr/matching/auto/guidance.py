"""What is known of a map beforehand, from landmarks or descriptors, and the terms for straying from it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.settings import Settings
from meshcorr.matching.method import Arrays

NO_LANDMARKS = np.zeros((0, 2), np.int64)
MOST_HINTS, SOFTENING = 32, 0.15
DISCORD = 0.6  # the length of miss that a discord of 1 counts as


class Guidance(NamedTuple):
    """Landmarks (L, 2) at each resolution, and how the samples differ in what a good map preserves."""

    on_surfaces: np.ndarray
    on_coarse_meshes: np.ndarray
    on_samples: np.ndarray
    descriptors: Arrays  # (s, d) and (t, d) from the caller's features; d may be 0
    unlikeness: np.ndarray  # (s, t) in those
    gaps: np.ndarray  # (s, t) the same, plus the difference in the log distance to a landmark
    distances: Arrays  # (L, s) and (L, t) from each landmark

    def swapped(self) -> "Guidance":
        fine, coarse, samples = (each[:, ::-1] for each in self[:3])
        tables = self.descriptors[::-1], self.unlikeness.T, self.gaps.T, self.distances[::-1]
        return Guidance(fine, coarse, samples, *tables)

    def missed(self, maps: Arrays, settings: Settings) -> np.ndarray:
        """The length (c, L) by which each of c maps between samples misses each landmark in both directions.

        A swapped limb does. A trunk or a horn that the other shape lacks misses in only one.
        """
        (on_a, on_b), each = self.on_samples.T, np.arange(len(self.on_samples))
        gaps = np.minimum(
            self.distances[0][each, maps[1][:, on_b]], self.distances[1][each, maps[0][:, on_a]]
        )
        return (gaps - settings.near_miss).clip(0)

    def discord(self, maps: Arrays, shared: Arrays) -> np.ndarray:
        """For each landmark (L,), 1 less the correlation of the distances to it before and after one map.

        It is near 0 if only the landmark's own ear is too long, and near 1 if the map is turned about it.
        """
        found = []
        for own, other, images, has in zip(self.distances, self.distances[::-1], maps, shared, strict=True):
            x, y = (
                each - each.sum(axis=1, keepdims=True) / max(has.sum(), 1)
                for each in (own[:, has], other[:, images[0, has]])
            )
            found.append(1 - np.vecdot(x, y) / (np.sqrt(np.vecdot(x, x) * np.vecdot(y, y)) + 1e-12))
        return np.mean(found, axis=0)

    def estimate(self, maps: Arrays, settings: Settings) -> np.ndarray:
        """What it costs (c,) rough maps between samples to stray. One pinned sample may meet a landmark."""
        misses = self.missed(maps, settings).sum(axis=1)
        return settings.hint_weight * _mean_gap(self.gaps, maps) + settings.miss_weight * misses

    def energy(self, maps: Arrays, shared: Arrays, settings: Settings) -> float:
        """The same for one relaxed map, given which samples (s,) and (t,) have a counterpart."""
        # Many landmarks all say the same of a map's turn, so only two count.
        discord = self.discord(maps, shared) / max(len(self.on_samples) / 2, 1)
        # The right map can miss one by any length, as on a fused hand, so one alone has a limited say.
        astray = np.minimum(self.missed(maps, settings) + DISCORD * discord, 1).sum()
        return float(
            settings.hint_weight * _mean_gap(self.unlikeness, maps)[0] + settings.miss_weight * astray
        )


def _mean_gap(gaps: np.ndarray, maps: Arrays) -> np.ndarray:
    (s, t), (forward, backward) = map(np.arange, gaps.shape), maps
    return gaps[s, forward].mean(axis=1) + gaps[backward, t].mean(axis=1)


def guidance(
    a: Pyramid, b: Pyramid, settings: Settings, landmarks: np.ndarray, descriptors: Arrays
) -> Guidance:
    """From pairs (L, 2) of the surfaces' vertices, and descriptors of the samples."""
    coarse = np.stack([a.coarse_vertex[landmarks[:, 0]], b.coarse_vertex[landmarks[:, 1]]], axis=1)
    samples = np.stack([a.sketch.cell[coarse[:, 0]], b.sketch.cell[coarse[:, 1]]], axis=1)
    on_a, on_b = a.sketch.distances[samples[:, 0]], b.sketch.distances[samples[:, 1]]
    # Proportions differ, so a match may be somewhat nearer to a landmark than its sample is, or farther.
    logs = [np.log(each[:: len(samples) // MOST_HINTS + 1].T + SOFTENING) for each in (on_a, on_b)]
    ratios, unlikeness = cdist(*logs, "chebyshev") if len(samples) else 0, cdist(*descriptors)
    gaps = np.maximum(ratios - np.log(settings.landmark_stretch), 0) + unlikeness
    return Guidance(landmarks, coarse, samples, descriptors, unlikeness, gaps, (on_a, on_b))


def sample_descriptors(a: Pyramid, b: Pyramid, features: Arrays | None, settings: Settings) -> Arrays:
    """The means of features (n, d) over each sample's cell, in units of their spread over both shapes."""
    if features is None:
        return np.zeros((len(a.sketch.samples), 0)), np.zeros((len(b.sketch.samples), 0))
    means = []
    for shape, values in zip((a, b), features, strict=True):
        members = shape.sample_of(np.arange(len(values))) == np.arange(len(shape.sketch.samples))[:, None]
        members[np.arange(len(members)), shape.sample_vertices] = True
        means.append(members @ values / members.sum(axis=1, keepdims=True))
    both = np.vstack(means)
    both = settings.feature_weight * (both - both.mean(axis=0)) / np.sqrt(both.var(axis=0).sum() + 1e-300)
    return both[: len(means[0])], both[len(means[0]) :]
