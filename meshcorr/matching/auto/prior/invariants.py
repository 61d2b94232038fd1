"""What the network is told of a shape: nothing of its position, its orientation or its unit."""

from typing import NamedTuple

import numpy as np

from meshcorr.geometry.sampling import bell
from meshcorr.geometry.shell import ElasticShell
from meshcorr.geometry.surface import Coarsened
from meshcorr.matching.auto.prepare.sketch import Sketch

RELIEF_RADII, GIRTH_RADII = (0.008, 0.015, 0.03, 0.06, 0.12), (0.1, 0.2, 0.4)
FLIP = np.array([1, 1, -1], np.float32)


class Invariants(NamedTuple):
    """Of s samples, in float32. Frames and positions enter only through products that no motion changes."""

    traits: np.ndarray  # (s, 12) relief, roughness and girth at several radii, rim, and eccentricity
    positions: np.ndarray  # (s, 3)
    frames: np.ndarray  # (s, 3, 3) rows: two tangents and the normal, right-handed
    distances: np.ndarray  # (s, s) along the surface
    bearings: np.ndarray  # (s, 2, s) in which direction each geodesic sets out, along the two tangents

    def first(self, count: int) -> "Invariants":
        traits, positions, frames, distances, bearings = (each[:count] for each in self)
        return Invariants(traits, positions, frames, distances[:, :count], bearings[..., :count])

    def reflected(self) -> "Invariants":
        return self._replace(
            positions=self.positions * FLIP,
            frames=self.frames[:, [1, 0, 2]] * FLIP,
            bearings=self.bearings[:, ::-1],
        )


def invariants(fine: ElasticShell, coarse: Coarsened, sketch: Sketch) -> Invariants:
    """Of the sketch's samples. Each trait is scaled to be of about unit size."""
    vertices, at = fine.shape.vertices, coarse.fine_vertex[sketch.samples]
    heights = [np.vecdot(vertices - fine.smooth(vertices, r), fine.shape.normals) / r for r in RELIEF_RADII]
    relief = fine.smooth(np.column_stack(heights), 0.015)
    ripples = np.abs(np.column_stack(heights[:2]) - relief[:, :2])
    roughness = np.log(fine.smooth(ripples, 0.02)[at].clip(0) + 0.01)
    # The area within a radius, over that of a flat disc.
    girths = [bell(sketch.distances, r) @ sketch.area / (np.pi * r**2) for r in GIRTH_RADII]
    eccentricity = sketch.distances @ sketch.area
    traits = [
        3 * relief[at],
        roughness - roughness.mean(axis=0),
        *np.log(girths),
        sketch.on_rim,
        3 * eccentricity - 2,
    ]
    return Invariants(
        np.column_stack(traits).astype(np.float32),
        sketch.positions,
        np.stack([*sketch.tangents, sketch.normals], axis=1),
        sketch.distances,
        sketch.bearings,
    )
