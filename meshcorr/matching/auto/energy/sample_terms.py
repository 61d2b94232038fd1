"""The terms that need only the samples, and are quick enough to rank many proposals.

Each term is taken in both directions, and averaged over the part that the shapes share.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from meshcorr.geometry.procrustes import best_rotation
from meshcorr.matching.auto.prepare.sketch import MODES, Sketch
from meshcorr.matching.auto.proposals.registration import applied, in_modes, matched_values, spanned_normals
from meshcorr.matching.auto.proposals.sample_maps import SampleMaps, round_trips, shared_part, unpinned
from meshcorr.matching.auto.settings import Settings, Weights


class Sampled(NamedTuple):
    """One direction of c maps, with what several terms need."""

    a: Sketch
    b: Sketch
    maps: SampleMaps
    shared: np.ndarray  # (c, s)
    before: np.ndarray  # (12, s) distances to the nearest samples, over the shape's mean distance
    after: np.ndarray  # (c, 12, s) the same between their images
    scale: np.ndarray  # (c, 1) their ratio where a shape is open, and otherwise 1
    coefficients: np.ndarray  # (c, k, 3) of the nearest smooth map
    positions: np.ndarray  # (c, 3, s) of the images
    normals: np.ndarray  # (c, 3, s) of b there


def stretch(view: Sampled) -> np.ndarray:
    """Change of the distances to nearby samples."""
    return np.abs(view.after / view.scale[..., None] - view.before).mean(axis=1)


def round_trip(view: Sampled) -> np.ndarray:
    return round_trips(view.a, view.maps.forward, view.maps.backward) / view.a.mean_distance


def handedness(view: Sampled) -> np.ndarray:
    """About 2 where the map turns the surface over; it rejects mirror images."""
    tangents = applied(view.a.slopes.reshape(-1, view.coefficients.shape[1]), view.coefficients)
    return 1 - _dots(spanned_normals(tangents), view.normals)


def change_of_pose(view: Sampled) -> np.ndarray:
    turn = best_rotation(np.asfortranarray(view.a.positions), view.positions.mT, view.shared)
    return 1 - _dots(applied(view.a.normals, turn), view.normals)


def unevenness(view: Sampled) -> np.ndarray:
    """Distance from the nearest smooth map."""
    offsets = applied(view.a.basis, view.coefficients) - view.positions
    return np.sqrt(_dots(offsets, offsets)) / view.scale


def _trait(column: int) -> Callable[[Sampled], np.ndarray]:
    return lambda view: np.abs(view.a.traits[:, column] - view.b.traits[:, column].take(view.maps.forward))


TERMS: dict[str, Callable[[Sampled], np.ndarray]] = {
    "stretch": stretch,
    "round trip": round_trip,
    "handedness": handedness,
    "change of pose": change_of_pose,
    "unevenness": unevenness,
    "fine relief": _trait(1),
    "broad relief": _trait(2),
    "roughness": _trait(3),
}
"""Each gives a value (c, s) for every sample under every map."""


def sample_terms(a: Sketch, b: Sketch, maps: SampleMaps, settings: Settings) -> dict[str, np.ndarray]:
    """Each term (c,), summed over both directions."""
    views = _sampled(a, b, maps, settings), _sampled(b, a, maps.reversed(), settings)
    shares = [view.shared / view.shared.sum(axis=1, keepdims=True) for view in views]
    return {
        name: np.vecdot(term(views[0]), shares[0]) + np.vecdot(term(views[1]), shares[1])
        for name, term in TERMS.items()
    }


def weighted(terms: dict, weights: Weights) -> np.ndarray:
    """The sum of the terms that have a weight. One that does not apply is absent, and counts as 0."""
    return np.sum([weight * terms[name] for name, weight in weights.items() if name in terms], axis=0)


def _sampled(a: Sketch, b: Sketch, maps: SampleMaps, settings: Settings) -> Sampled:
    forward, backward, _ = maps
    shared = shared_part(a, b, forward, backward, settings)
    before = np.take_along_axis(a.distances, a.neighbours, axis=1).T.copy() / a.mean_distance
    images = forward.astype(np.intp)
    pairs = images.take(a.neighbours.T, axis=1)
    pairs += images[:, None] * len(b.samples)
    after = b.distances.take(pairs) / b.mean_distance
    scale = np.ones((len(forward), 1), np.float32)
    if a.on_rim.any() or b.on_rim.any():
        scale = (np.vecdot(shared, after.mean(axis=1)) / (shared @ before.mean(axis=0)))[:, None].clip(0.3, 3)
    hits, targets = matched_values(a, b, unpinned(forward, backward), b.positions, settings)
    coefficients = in_modes(a, hits, targets, MODES, settings)
    positions, normals = (x.T.take(images, axis=1).swapaxes(0, 1) for x in (b.positions, b.normals))
    return Sampled(a, b, maps, shared, before, after, scale, coefficients, positions, normals)


def _dots(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.einsum("cxs,cxs->cs", x, y)
