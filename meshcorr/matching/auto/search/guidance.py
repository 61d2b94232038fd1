"""What is known of a map beforehand, from landmarks or descriptors, in the terms that the search uses."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from meshcorr.matching.auto.prepare.limbs import distance_profiles
from meshcorr.matching.auto.prepare.shape import Prepared
from meshcorr.matching.auto.search.registration import Candidates
from meshcorr.mesh.topology import unit

NO_LANDMARKS = np.zeros((0, 2), np.int64)
MOST_PROFILES = 32
LANDMARK_REACH = 0.35
FEATURE_WEIGHT = 0.5
HINT_WEIGHT = 60.0
# A map that leaves a landmark farther than this from its partner is another map, however little it strains.
NEAR_MISS, MISS_WEIGHT = 0.15, 200.0


class Guidance(NamedTuple):
    """Landmarks (L, 2) at each resolution, and descriptors of the samples that a good map preserves."""

    on_surfaces: np.ndarray
    on_coarse_meshes: np.ndarray
    on_samples: np.ndarray
    hints: tuple[np.ndarray, np.ndarray]  # (s, h) and (t, h); h may be 0
    hint_gaps: np.ndarray  # (s, t)
    misses: tuple[np.ndarray, np.ndarray]  # (L, s) and (L, t) what each place costs a landmark

    def defect(self, maps: Candidates) -> np.ndarray:
        """How far each of the maps (c,) is from the hints and the landmarks."""
        s, t = map(np.arange, self.hint_gaps.shape)
        there, back = self.hint_gaps[s, maps.forward], self.hint_gaps[maps.backward, t]
        (on_a, on_b), each = self.on_samples.T, np.arange(len(self.on_samples))
        missed = self.misses[0][each, maps.backward[:, on_b]] + self.misses[1][each, maps.forward[:, on_a]]
        return HINT_WEIGHT * (there.mean(axis=1) + back.mean(axis=1)) + missed.sum(axis=1) / max(len(each), 1)


def guidance(
    a: Prepared, b: Prepared, landmarks: np.ndarray, features: tuple[np.ndarray, np.ndarray] | None = None
) -> Guidance:
    """From pairs (L, 2) of the surfaces' vertices, and perhaps unit descriptors (n, d) of those vertices."""
    coarse = np.stack([a.coarse_vertex[landmarks[:, 0]], b.coarse_vertex[landmarks[:, 1]]], axis=1)
    samples = np.stack([a.sketch.cell[coarse[:, 0]], b.sketch.cell[coarse[:, 1]]], axis=1)
    few = samples[:: len(samples) // MOST_PROFILES + 1]
    hints, misses = [], []
    for side, shape in enumerate((a, b)):
        # A landmark says much about its own limb, and little about the far end of another species.
        nearness = np.exp(-distance_profiles(shape.sketch, few[:, side]) / LANDMARK_REACH)
        blocks = [nearness / np.sqrt(max(len(few), 1))]
        if features is not None:
            sums = np.zeros((len(shape.sketch.samples), features[side].shape[1]))
            np.add.at(sums, shape.sketch.cell[shape.coarse_vertex], features[side])
            blocks.append(FEATURE_WEIGHT * unit(sums))
        hints.append(np.hstack(blocks, dtype=np.float32))
        misses.append(MISS_WEIGHT * np.maximum(shape.sketch.distances[samples[:, side]] - NEAR_MISS, 0))
    return Guidance(landmarks, coarse, samples, (hints[0], hints[1]), cdist(*hints), (misses[0], misses[1]))
