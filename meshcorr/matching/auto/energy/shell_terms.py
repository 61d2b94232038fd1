"""How implausible a map is, once it has been relaxed on the coarse meshes.

Each term is taken in both directions, over the part that the shapes share, and in a unit of length that lies
half way between theirs. So maps of different scale and overlap are judged alike.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.shell import SCALE_REACH, ElasticShell, moved_normals
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.refine.elastic import Maps, OneWay, overlap_scale, sizes
from meshcorr.matching.lifting import round_trip
from meshcorr.mesh.topology import area_vectors, lengths, sum_at_vertices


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
    mismatches: tuple[float, float]  # of fine and of broad relief: see `_mismatch`
    twist: np.ndarray  # (n,) between the rotations of neighbouring vertices
    log_scale: np.ndarray  # (n,) smoothly varying
    distances: tuple[np.ndarray, np.ndarray]  # (s, t) in the common unit: own samples to the other's images
    pairs: np.ndarray  # (s, t) their weights
    girths: tuple[np.ndarray, np.ndarray]  # (n,) own, and at the images


def returns(view: Relaxed) -> np.ndarray:
    """How far each vertex lands from itself, there and back."""
    return round_trip(view.own.shape, view.other.shape, view.there.points, view.back.points) / view.size


def folds(view: Relaxed) -> np.ndarray:
    """The share of the faces around each vertex whose image is turned over."""
    shape = view.own.shape
    around = view.normals.take(shape.faces.T, axis=0).sum(axis=0)
    facing = np.einsum("fx,fx->f", area_vectors(view.images, shape.faces), around)
    return sum_at_vertices((facing <= 0) * 1.0, shape.faces, len(view.images)) / np.diff(shape.rings[0])


def normals(view: Relaxed) -> np.ndarray:
    return 1 - np.vecdot(moved_normals(view.there.moved, view.own.shape.faces), view.normals)


def change_of_pose(view: Relaxed) -> np.ndarray:
    shape = view.own.shape
    return 1 - np.vecdot(
        shape.normals @ best_rotation(shape.vertices, view.there.moved, view.weights), view.normals
    )


def twist(view: Relaxed) -> np.ndarray:
    return view.twist


def spread_of_twist(view: Relaxed) -> np.ndarray:
    """Low for a body that bends at its joints and is rigid between them."""
    return np.log(view.twist + 0.02)


def spread_of_scale(view: Relaxed) -> np.ndarray:
    return np.abs(view.log_scale - view.weights @ view.log_scale)


def girth(view: Relaxed) -> np.ndarray:
    """Difference in the shared area within a short walk, which tells a limb from a trunk."""
    return np.abs(view.girths[0] - view.girths[1])


def tears(view: Relaxed) -> float:
    """The share of nearby pairs of points whose images lie far apart."""
    own, other = view.distances
    return _mean(other > own + 0.15, view.pairs * (own < 0.15))


def lacking(view: Relaxed) -> float:
    """The share of the area that has no counterpart."""
    return float(1 - np.average(view.there.shared, weights=view.own.shape.mass))


def scant_overlap(view: Relaxed) -> float:
    """Rises steeply with what the better covered shape lacks: a small enough patch fits almost anywhere."""
    return min(lacking(view), 1 - np.average(view.back.shared, weights=view.other.shape.mass)) ** 4


def _relief_gap(column: int) -> Callable[[Relaxed], np.ndarray]:
    return lambda view: np.abs(view.reliefs[0][:, column] - view.reliefs[1][:, column])


TERMS: dict[str, Callable[[Relaxed], np.ndarray | float]] = {
    "shell round trip": returns,
    "folds": folds,
    "normals": normals,
    "shell fine relief": _relief_gap(0),
    "shell broad relief": _relief_gap(1),
    "fine mismatch": lambda view: view.mismatches[0],
    "broad mismatch": lambda view: view.mismatches[1],
    "shell change of pose": change_of_pose,
    "twist": twist,
    "spread of twist": spread_of_twist,
    "spread of scale": spread_of_scale,
    "shared girth": girth,
    "tears": tears,
    "lacking": lacking,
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
    scale = pair.scale if pair.scale and pair.is_open else overlap_scale(pair, a.coarse, b.coarse, maps)
    size_a, size_b = sizes(scale)
    on_a, on_b = _Seen.of(a, b, maps[0], scale**-0.5), _Seen.of(b, a, maps[1], scale**0.5)
    return (
        _view(a, b, *maps, size_a, size_b, on_a, on_b),
        _view(b, a, *maps[::-1], size_b, size_a, on_b, on_a),
    )


class _Seen(NamedTuple):
    """A shape's distances, in the common unit."""

    to_vertices: np.ndarray  # (s, n)
    girth: np.ndarray  # (n,)
    area: np.ndarray  # (s,) of each sample, if it is shared
    images: np.ndarray  # (s,) a coarse vertex of the other shape for each sample

    @classmethod
    def of(cls, own: Pyramid, other: Pyramid, there: OneWay, size: float) -> "_Seen":
        sketch = own.sketch
        to_vertices = sketch.to_vertices / np.float32(size)
        area = np.bincount(sketch.cell, own.coarsened.mass * there.shared, len(to_vertices)).astype(
            np.float32
        )
        bumps = np.square(to_vertices)  # becomes (1/16 - d²)² within a quarter, without more large arrays
        np.subtract(1 / 16, bumps, out=bumps).clip(0, 1, out=bumps)
        girth = np.log(256 * (area @ np.square(bumps, out=bumps)) / size**2 + 1e-3)
        return cls(to_vertices, girth, area, other.coarsened.vertex_near(there.points)[sketch.samples])


def _view(
    a: Pyramid,
    b: Pyramid,
    there: OneWay,
    back: OneWay,
    size: float,
    other_size: float,
    on_a: _Seen,
    on_b: _Seen,
) -> Relaxed:
    own, other = a.coarse, b.coarse
    weights = own.weights * (there.shared + 1e-6)
    rotations, log_scale = own.local_similarities(there.moved, moved_normals(there.moved, own.shape.faces))
    values = np.column_stack(
        [other.shape.vertices, other.shape.normals, other.relief(other_size), on_b.girth]
    )
    carried = other.shape.sample(values, there.points)
    weights, reliefs = weights / weights.sum(), (own.relief(size), carried[:, 6:8])
    fine, broad = (np.column_stack([each[:, column] for each in reliefs]) for column in (0, 1))
    return Relaxed(
        own,
        other,
        there,
        back,
        size,
        other_size,
        weights,
        carried[:, :3],
        carried[:, 3:6],
        reliefs,
        (_mismatch(own, weights, fine, 0.02 * size), _mismatch(own, weights, broad, 0.07 * size)),
        _at_vertices(own, _across_edges(own, rotations.reshape(-1, 9))),
        own.local_mean(log_scale, there.shared, SCALE_REACH * size),
        (on_a.to_vertices.take(on_b.images, axis=1), on_b.to_vertices.T[on_a.images]),
        np.outer(on_a.area, on_b.area),
        (on_a.girth, carried[:, 8]),
    )


def _mismatch(shell: ElasticShell, weights: np.ndarray, reliefs: np.ndarray, reach: float) -> float:
    """One less the correlation of two reliefs (n, 2), in the bumps and hollows smaller than `reach`."""
    x, y = (reliefs - shell.smooth(reliefs, reach)).T
    return 1 - weights @ (x * y) / np.sqrt((weights @ x**2) * (weights @ y**2) + 1e-12)


def _across_edges(shell: ElasticShell, values: np.ndarray) -> np.ndarray:
    """The length (e,) of the change in vertex values (n, d) along each edge."""
    tails, heads = values.take(shell.springs.edges.T, axis=0)
    return lengths(tails - heads)


def _at_vertices(shell: ElasticShell, on_edges: np.ndarray) -> np.ndarray:
    ends = shell.springs.edges.ravel()
    return np.bincount(ends, on_edges.repeat(2)) / np.bincount(ends)


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.vdot(values, weights) / (weights.sum() + 1e-12))
