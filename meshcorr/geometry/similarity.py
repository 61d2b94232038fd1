"""The scale and the side of a vertex map, from patches so small that a pose leaves them rigid."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

PATCH = 0.12  # the radius of a patch, at unit area
POINTS, CENTRES = 1500, 200


class Similarity(NamedTuple):
    mirrored: bool
    scale: float


def local_similarity(points: np.ndarray, images: np.ndarray, areas: np.ndarray) -> Similarity:
    """Of points (p, 3) that stand for these areas (p,). It needs no normals, and so no faces or winding."""
    drawn = np.searchsorted(np.cumsum(areas), (np.arange(POINTS) + 0.5) * areas.sum() / POINTS)
    x, y = points[drawn], images[drawn]
    before, after = (cdist(each[:: POINTS // CENTRES], each) for each in (x, y))
    distinct = np.where(before > 0, before, np.inf)
    radius = np.maximum(PATCH * np.sqrt(areas.sum()), 2 * distinct.min(axis=1, keepdims=True))
    # The shortest chords would measure only how far apart the vertices are.
    is_chord = (distinct >= radius / 2) & (distinct <= radius) & np.isfinite(distinct)
    scale = np.median(after[is_chord] / before[is_chord]) if is_chord.any() else 0.0
    weights = (before <= radius) / (before <= radius).sum(axis=1, keepdims=True)
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    products = (weights @ (x[:, :, None] * y[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    covariances = products - (weights @ x)[:, :, None] * (weights @ y)[:, None]
    # A patch has a say as far as it is curved.
    singular = np.linalg.svd(covariances, compute_uv=False)
    say = singular[:, 2] / (singular[:, 0] + 1e-300)
    return Similarity(bool(say @ np.sign(np.linalg.det(covariances)) < -1e-4 * len(say)), float(scale))
