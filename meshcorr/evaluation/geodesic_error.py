"""How far a map lands from the ground truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.geodesics.distances import Geodesics, vertex_indices
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import welded_surface
from meshcorr.mesh.topology import face_areas

# Neverova et al. (2021) scale each mesh to this largest geodesic distance, and take DensePose's kappa.
DIAMETER, KAPPA = 2.27, 0.255
PCK_RANGE = 25.0


@dataclass(frozen=True, eq=False)
class Errors:
    """The distance (k,) of each match from its true point, with the target's two measures of size."""

    distances: np.ndarray
    root_area: float
    diameter: float

    @classmethod
    def on(cls, target: Mesh, distances: np.ndarray, diameter: float) -> "Errors":
        """A match on another piece of the target than its true point counts as one diameter off."""
        welded = welded_surface(target)
        root_area = float(np.sqrt(face_areas(welded.vertices, welded.faces).sum()))
        return cls(np.where(np.isinf(distances), diameter, distances).astype(float), root_area, diameter)

    @property
    def normalised(self) -> np.ndarray:
        """100 times the distances on the target at unit area: the scale of published tables."""
        return 100 * self.distances / self.root_area


def geodesic_errors(match: Correspondence, truth: ArrayLike, *, distance: str = "exact") -> Errors:
    """The errors of `match.vertex_map` at the true pairs (k, 2) of a vertex of A and a vertex of B.

    Args:
        match: The map from A, the source, into B, the target.
        truth: Vertices counted from 0, as from `read_truth`. Rows with -1 for B, which has no counterpart
            there, are left out.
        distance: A method of `geodesic_distances`. Most published tables use "edges".
    """
    pairs = _rows(truth)
    if not len(pairs := pairs[pairs[:, 1] != -1]):
        raise InputError("the ground truth gives no vertex a counterpart")
    found = match.vertex_map[vertex_indices(pairs[:, 0], match.source)]
    geodesics = Geodesics(match.target, distance)
    return Errors.on(match.target, geodesics.between(pairs[:, 1], found), geodesics.diameter)


def overlap_iou(match: Correspondence, truth: ArrayLike) -> float:
    """100 times the intersection over union of `match.overlap` and the true overlap.

    Args:
        match: The map from A, the source, into B, the target.
        truth: Rows (k, 2) of a vertex of A and its true vertex of B, or -1 where it has none. Only these
            vertices count.
    """
    pairs = _rows(truth)
    found, true = match.overlap[vertex_indices(pairs[:, 0], match.source)], pairs[:, 1] >= 0
    return 100 * float(np.mean((found & true)[found | true])) if (found | true).any() else 100.0


def _rows(truth: ArrayLike) -> np.ndarray:
    pairs = np.asarray(truth)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise InputError(
            f"ground truth is one or more rows (vertex of A, vertex of B), not shape {pairs.shape}"
        )
    return pairs


def accuracy(errors: Errors) -> dict[str, float]:
    """The usual summaries, each times 100.

    - error: the mean distance on the target at unit area.
    - GErr: the mean distance g on the target at a largest geodesic distance of 2.27.
    - GPS: the mean of exp(-g² / 2κ²), with κ = 0.255; higher is better.
    - AUC: the mean height of the PCK curve up to an error of 25; higher is better.

    Args:
        errors: The result of `geodesic_errors`.
    """
    g = errors.distances * DIAMETER / errors.diameter
    return {
        "error": float(errors.normalised.mean()),
        "GErr": float(100 * g.mean()),
        "GPS": float(100 * np.exp(-(g**2) / (2 * KAPPA**2)).mean()),
        "AUC": float(100 * np.maximum(1 - errors.normalised / PCK_RANGE, 0).mean()),
    }


def pck(errors: Errors, thresholds: ArrayLike) -> np.ndarray:
    """The percentage of points whose error is within each threshold.

    Args:
        errors: The result of `geodesic_errors`.
        thresholds: Distances times 100 at unit area, which is the scale of `accuracy`'s "error".
    """
    return 100 * np.searchsorted(np.sort(errors.normalised), thresholds, side="right") / len(errors.distances)
