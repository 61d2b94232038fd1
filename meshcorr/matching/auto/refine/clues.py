"""What the corrector is told of a map around each sample: by how much, and which way, its shapes disagree."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from meshcorr._support.threads import in_threads
from meshcorr.geometry.procrustes import turned
from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.geometry.sampling import bell
from meshcorr.geometry.tangent_fields import Stencil
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.refine.corrector import Clues
from meshcorr.matching.auto.refine.elastic import Maps, OneWay, shell_scale, sizes
from meshcorr.mesh.topology import lengths

# Over which distances are compared, and over which a rigid motion is fitted; the last takes in everything.
RANGES, RIGID_RANGES = (0.08, 0.18, 0.5), (0.15, 9.0)
Columns = tuple[list[np.ndarray], list[np.ndarray]]
"""Of scalars and of tangents. Their factors and offsets only bring each to about unit size."""


class Sighting(NamedTuple):
    """One direction of a map between the surfaces."""

    shape: Pyramid
    way: OneWay
    size: float  # of the common unit
    stencil: Stencil  # on the coarse mesh
    marks: np.ndarray  # (n, 4) relief and grain
    places: np.ndarray  # (s, 3) the images of the samples
    distances: np.ndarray  # (s, t) from those to the other shape's samples


def sightings(pair: Pair, maps: Maps) -> list[Sighting]:
    """Both directions of a map between the surfaces."""

    def seen(a: Pyramid, b: Pyramid, way: OneWay, size: float) -> Sighting:
        feet = a.coarsened.projected.closest(a.coarsened.vertices[a.sketch.samples], a.sample_vertices)
        places = a.surface.sample(b.surface.sample(b.coarsened.projected.vertices, way.points), feet)
        seeds = b.coarse_vertex[b.surface.vertex_near(way.points)[a.sample_vertices]]
        distances = b.coarsened.sample(b.sketch.to_vertices.T, b.coarsened.closest(places, seeds))
        near, (u, v) = np.c_[a.sketch.cell, a.sketch.neighbours[a.sketch.cell, :8]], a.sketch.tangents
        reaches = np.take_along_axis(a.sketch.to_vertices.T, near, 1)
        stencil = Stencil.of(a.coarsened.normals, u + 1j * v, near, reaches)
        marks = np.hstack([a.fine.relief(size), 0.3 * a.grain(size)])
        return Sighting(a, way, size, stencil, marks, places.astype(np.float32), distances.astype(np.float32))

    units = sizes(shell_scale(pair, pair.a.fine, pair.b.fine, maps))
    return in_threads(seen, list(zip(pair[:2], pair[1::-1], maps, units, strict=True)))


def clues(own: Sighting, other: Sighting) -> Clues:
    a, groups = own.shape, (_flows(own, other), _beacons(own, other), _rigid_gaps(own))
    traits = _shares(bell(a.sketch.distances, 0.045)) @ a.invariants.traits
    found = _shares(bell(own.distances, 0.045)) @ other.shape.invariants.traits
    scalars, vectors = ([column for group in groups for column in group[k]] for k in (0, 1))
    scalars += [
        (traits + found) / 2,
        3 * (traits - found),
        np.full(len(found), 3 * np.log(own.size / other.size)),
    ]
    table = np.column_stack(scalars).clip(-5, 5).astype("f4"), np.column_stack(vectors).astype("c8")
    return Clues(a.sketch.distances, a.invariants.bearings, a.sketch.area, *table)


def _flows(own: Sighting, other: Sighting) -> Columns:
    """Where each mark would draw the map (Lucas and Kanade 1981), how clear it is, and the map's strain."""
    a, b, stencil, springs = own.shape, other.shape.surface, own.stencil, own.shape.fine.springs
    carried = b.sample(np.hstack([other.marks, b.vertices * own.size / other.size]), own.way.points)
    marks, (tail, head) = carried[:, :4], springs.edges.T
    # Lengths are in fiftieths, over which a mark changes by about itself.
    table = np.hstack(
        [(own.marks + marks) / 2, own.marks - marks, 50 * springs.vertices, 50 * carried[:, 4:]]
    )
    tails, heads = (table.T.astype("f4", order="C").take(each, axis=1) for each in (tail, head))
    means, (rise, _, edge, image) = (tails[:8] + heads[:8]) / 2, np.vsplit(heads - tails, [4, 8, 11])
    gap, length = means[4:], lengths(edge.T) + 1e-6
    strain, area = np.log(((lengths(image.T) + 1e-6) / length).clip(0.3, 3)), length**2 / 2
    # With cotangent weights, sums over edges are integrals of products with the gradient.
    weights = springs.stiffness.astype("f4") * (own.way.shared[tail] & own.way.shared[head])
    cell, values = a.coarse_vertex[tail], area * np.vstack([gap**2, means, strain, strain**2])
    cells = sp.csc_array((weights, cell, np.arange(len(cell) + 1)), (len(stencil.frames), len(cell)))
    totals = cells @ np.vstack([*(gap * rise)[:, None] * edge, rise**2, values, area]).T
    flows, sums = totals[:, :12], stencil.bumps.T @ totals[:, 12:]
    whole = stencil.bumps.T @ np.bincount(cell, springs.stiffness * area, cells.shape[0])
    shared = sums[:, -1:] + 1e-3
    squares, plain = np.hsplit(sums[:, :-1] / shared, [8])
    scalars = [np.log(squares + 1e-4) / 2 + 2.2, plain * np.repeat([4, 8, 6, 20], [4, 4, 1, 1])]
    pulls = 4 * stencil.gathered(flows.reshape(-1, 4, 3)) / shared / (squares[:, :4] + squares[:, 4:] + 1e-3)
    return [*scalars, shared[:, 0] / (whole + 1e-3)], [pulls]


def _beacons(own: Sighting, other: Sighting) -> Columns:
    """A true match is as far from each sample of the other shape as its source is from that one's image."""
    here, b, scalars, pulls = other.distances.T.copy(), other.shape, [], []
    bearings = own.shape.invariants.bearings.take(other.distances.argmin(axis=1), axis=2)
    excess = 0.08 * np.tanh((here - own.size / other.size * own.distances) / 0.08)
    area = b.sketch.area * other.way.shared[b.sample_vertices]
    for reach in RANGES:
        square = np.square(here / reach)
        weights = _shares(square / (1 + square * square * square) * area)
        mean = np.vecdot(weights, excess)
        scalars += [15 * mean / reach**0.5, np.log(np.vecdot(weights, excess * excess) + 1e-6) / 2 + 4]
        pulls += [150 * weights * (excess - mean[:, None]), 2 * weights]
    return scalars, [(bearings @ each[..., None])[..., 0] @ [1, 1j] for each in pulls]


def _rigid_gaps(own: Sighting) -> Columns:
    """Each sample less its image, once the similarity that fits around it is undone."""
    a, x, y, scalars, vectors = own.shape, own.shape.sketch.positions, own.places, [], []
    area = a.sketch.area * (own.way.shared[a.sample_vertices] + 1e-3)
    for reach in RIGID_RANGES:
        weights = _shares(bell(a.sketch.distances, reach) * area)
        mean_x, mean_y, outer = weights @ x, weights @ y, (x[:, :, None] * y[:, None]).reshape(-1, 9)
        products = (weights @ outer).reshape(-1, 3, 3) - mean_x[:, :, None] * mean_y[:, None]
        turns, spread = nearest_rotation(products), weights @ np.vecdot(x, x) - np.vecdot(mean_x, mean_x)
        scales = ((turns * products).sum(axis=(1, 2)) / (spread + 1e-9)).clip(0.3)
        gaps = turned(a.invariants.frames, x - mean_x - turned(turns, y - mean_y) / scales[:, None])
        usual = np.sqrt(weights @ np.vecdot(gaps, gaps) + 1e-6)
        scalars += [np.log(usual) + 4, 2 * gaps[:, 2] / (usual + 0.01)]
        vectors.append(gaps[:, :2] @ [2, 2j] / (usual + 0.01))
    return scalars, vectors


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / (weights.sum(axis=1, keepdims=True) + 1e-30)
