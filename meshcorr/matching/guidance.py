"""What is known of a map beforehand, from landmarks or descriptors, in the terms that the search uses."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from meshcorr.matching.limbs import distance_profiles
from meshcorr.matching.prepared import Prepared
from meshcorr.matching.registration import Candidates
from meshcorr.mesh.topology import unit

MOST_PROFILES = 32
LANDMARK_REACH = 0.35
FEATURE_WEIGHT = 0.5
HINT_WEIGHT = 60.0


class Guidance(NamedTuple):
    """Landmarks (L, 2) at each resolution, and descriptors of the samples that a good map preserves."""

    on_surfaces: np.ndarray
    on_coarse_meshes: np.ndarray
    on_samples: np.ndarray
    hints: tuple[np.ndarray, np.ndarray]  # (s, h) and (t, h); h may be 0
    hint_gaps: np.ndarray  # (s, t)

    def defect(self, maps: Candidates) -> np.ndarray:
        """How far each of the maps (c,) is from the hints."""
        s, t = map(np.arange, self.hint_gaps.shape)
        there, back = self.hint_gaps[s, maps.forward], self.hint_gaps[maps.backward, t]
        return HINT_WEIGHT * (there.mean(axis=1) + back.mean(axis=1))


def guidance(
    a: Prepared, b: Prepared, landmarks: np.ndarray, features: tuple[np.ndarray, np.ndarray] | None = None
) -> Guidance:
    """From pairs (L, 2) of the surfaces' vertices, and perhaps unit descriptors (n, d) of those vertices."""
    coarse = np.stack([a.coarse_vertex[landmarks[:, 0]], b.coarse_vertex[landmarks[:, 1]]], axis=1)
    samples = np.stack([a.sketch.cell[coarse[:, 0]], b.sketch.cell[coarse[:, 1]]], axis=1)
    few = samples[:: len(samples) // MOST_PROFILES + 1]
    hints = []
    for side, shape in enumerate((a, b)):
        # A landmark says much about its own limb, and little about the far end of another species.
        nearness = np.exp(-distance_profiles(shape.sketch, few[:, side]) / LANDMARK_REACH)
        blocks = [nearness / np.sqrt(max(len(few), 1))]
        if features is not None:
            sums = np.zeros((len(shape.sketch.samples), features[side].shape[1]))
            np.add.at(sums, shape.sketch.cell[shape.coarse_vertex], features[side])
            blocks.append(FEATURE_WEIGHT * unit(sums))
        hints.append(np.hstack(blocks, dtype=np.float32))
    return Guidance(landmarks, coarse, samples, (hints[0], hints[1]), cdist(*hints))
