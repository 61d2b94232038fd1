"""How implausible a map is, once it has been relaxed on the coarse meshes.

Each term is taken in both directions, over the part that the shapes share, and in a unit of length that lies
half way between theirs. So maps of different scale and overlap are judged alike.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from meshcorr.geometry.hulls import hull_gap
from meshcorr.geometry.procrustes import best_similarity, transformed
from meshcorr.geometry.shell import SCALE_REACH, ElasticShell, moved_normals
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.refine.elastic import Maps, OneWay, shell_scale, sizes
from meshcorr.matching.lifting import round_trip
from meshcorr.mesh.topology import area_vectors, lengths, sum_at_vertices

CONGRUENT = 0.004  # a gap between hulls that is about twice what coarsening leaves


class Relaxed(NamedTuple):
    """One direction of a relaxed map, with what several terms need."""

    own: ElasticShell
    other: ElasticShell
    there: OneWay
    back: OneWay
    size: float  # of the common unit, on the own shape
    other_size: float
    weights: np.ndarray  # (n,) summing to 1 over the shared vertices
    images: np.ndarray  # (n, 3)
    normals: np.ndarray  # (n, 3) of the other shape, at the images
    reliefs: tuple[np.ndarray, np.ndarray]  # (n, 2) own, and at the images
    rotations: np.ndarray  # (n, 3, 3) of the pressed shell
    log_scale: np.ndarray  # (n,) smoothly varying


def returns(view: Relaxed) -> np.ndarray:
    """How far each vertex lands from itself, there and back."""
    return round_trip(view.own.shape, view.other.shape, view.there.points, view.back.points) / view.size


def folds(view: Relaxed) -> np.ndarray:
    """The share of the faces around each vertex whose image is turned over."""
    shape = view.own.shape
    around = view.normals.take(shape.faces.T, axis=0).sum(axis=0)
    facing = np.einsum("fx,fx->f", area_vectors(view.images, shape.faces), around)
    return sum_at_vertices((facing <= 0) * 1.0, shape.faces, len(view.images)) / np.diff(shape.rings[0])


def twist(view: Relaxed) -> np.ndarray:
    """The mean change of rotation along the edges at each vertex."""
    edges = view.own.springs.edges
    tails, heads = view.rotations.reshape(-1, 9).take(edges.T, axis=0)
    return np.bincount(edges.ravel(), lengths(tails - heads).repeat(2)) / np.bincount(edges.ravel())


def spread_of_scale(view: Relaxed) -> np.ndarray:
    return np.abs(view.log_scale - view.weights @ view.log_scale)


def scant_overlap(view: Relaxed) -> float:
    """Rises steeply with what the better covered shape lacks: a small enough patch fits almost anywhere."""
    ways = (view.there, view.own), (view.back, view.other)
    return float(1 - max(np.average(way.shared, weights=shell.shape.mass) for way, shell in ways)) ** 4


def incongruence(view: Relaxed) -> float:
    """From 0 to 1, how unlike the overall forms of the shared parts are, whatever their folds and dents."""
    own, other = view.own.shape.vertices, view.other.shape.vertices[view.back.shared]
    if min(view.there.shared.sum(), len(other)) < 10:
        return 1.0
    laid = transformed(best_similarity(own, view.images, view.weights), own[view.there.shared])
    return 1 - 1 / (1 + (hull_gap(laid, other) / view.other_size / CONGRUENT) ** 2)


def relief_gap(view: Relaxed, column: int) -> np.ndarray:
    return np.abs(view.reliefs[0][:, column] - view.reliefs[1][:, column])


def mismatch(view: Relaxed, column: int, reach: float) -> float:
    """One less the correlation of the two reliefs, in the bumps and hollows smaller than `reach`."""
    both, weights = np.column_stack([each[:, column] for each in view.reliefs]), view.weights
    x, y = (both - view.own.smooth(both, reach * view.size)).T
    return 1 - weights @ (x * y) / np.sqrt((weights @ x**2) * (weights @ y**2) + 1e-12)


TERMS: dict[str, Callable[[Relaxed], np.ndarray | float]] = {
    "shell round trip": returns,
    "folds": folds,
    "shell fine relief": partial(relief_gap, column=0),
    "shell broad relief": partial(relief_gap, column=1),
    "fine mismatch": partial(mismatch, column=0, reach=0.02),
    "broad mismatch": partial(mismatch, column=1, reach=0.07),
    "twist": twist,
    "spread of scale": spread_of_scale,
    "scant overlap": scant_overlap,
}
"""Each gives a value (n,) at every vertex, or one for the whole map."""


def shell_terms(views: tuple[Relaxed, Relaxed]) -> dict[str, float]:
    """Each term's mean, summed over both directions."""
    return {
        name: sum(float(np.sum(view.weights * term(view))) for view in views) for name, term in TERMS.items()
    }


def relaxed_views(pair: Pair, maps: Maps) -> tuple[Relaxed, Relaxed]:
    """Both directions of a map that has been relaxed on the coarse meshes."""
    a, b = pair.a, pair.b
    size_a, size_b = sizes(shell_scale(pair, a.coarse, b.coarse, maps))
    return (
        _view(a.coarse, b.coarse, *maps, size_a, size_b),
        _view(b.coarse, a.coarse, *maps[::-1], size_b, size_a),
    )


def _view(
    own: ElasticShell, other: ElasticShell, there: OneWay, back: OneWay, size: float, other_size: float
) -> Relaxed:
    weights = own.weights * (there.shared + 1e-6)
    rotations, log_scale = own.local_similarities(there.moved, moved_normals(there.moved, own.shape.faces))
    values = np.column_stack([other.shape.vertices, other.shape.normals, other.relief(other_size)])
    images, normals, relief = np.hsplit(other.shape.sample(values, there.points), [3, 6])
    log_scale = own.local_mean(log_scale, there.shared, SCALE_REACH * size)
    seen = weights / weights.sum(), images, normals, (own.relief(size), relief), rotations, log_scale
    return Relaxed(own, other, there, back, size, other_size, *seen)
