"""A map that the user gives: as a start, and as something to keep where it cannot be bettered."""

from functools import partial

import numpy as np

from meshcorr.geometry.shell import ElasticShell, moved_normals
from meshcorr.matching.auto.energy.sample_terms import sample_terms
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.proposals.sample_maps import SampleMaps, inverses, unpinned
from meshcorr.matching.auto.refine.elastic import Maps, OneWay, overlap_scale, sizes
from meshcorr.matching.method import Arrays
from meshcorr.mesh.topology import lengths


def given_on_samples(pair: Pair, there: np.ndarray, back: np.ndarray | None) -> SampleMaps:
    """Vertex maps between the surfaces, with -1 for none, as one map between the samples."""
    a, b, rim_gap = pair.a.sketch, pair.b.sketch, pair.settings.rim_gap
    forward = _medoids(pair.a, pair.b, there)
    backward = inverses(a, b, forward[None], forward[None] >= 0, rim_gap / 2)[0]
    if back is not None:
        # The inverse of a map with strays has strays of its own, even where it should have no match at all.
        given, gaps = _medoids(pair.b, pair.a, back), b.distances[forward]
        is_stray = gaps[given, np.arange(len(given))] > gaps.min(axis=0) + rim_gap
        backward = np.where(is_stray, backward, given)
    return unpinned(forward[None], backward[None])


def reverses_orientation(pair: Pair, candidate: SampleMaps) -> bool:
    """Whether a single map is nearer to keeping orientation once b is reflected."""
    direct, mirrored = (
        sample_terms(pair.a.sketch, each.sketch, candidate, pair.settings)["handedness"][0]
        for each in (pair.b, pair.b.mirror_image)
    )
    return bool(mirrored < direct)


def worth_keeping(pair: Pair, given: Arrays, refined: Maps) -> Arrays:
    """The vertices of a and of b around which the refined map fits no better than the given one."""
    a, b = pair.a.fine, pair.b.fine
    size_a, size_b = sizes(overlap_scale(pair, a, b, refined))
    keep = partial(_keep, tolerance=pair.settings.benefit_of_doubt)
    return keep(a, b, given[0], refined[0], size_a, size_b), keep(b, a, given[1], refined[1], size_b, size_a)


def _medoids(own: Pyramid, other: Pyramid, given: np.ndarray) -> np.ndarray:
    """For each sample, the most central among the matches of the vertices near it, as a sample."""
    matched = np.flatnonzero(given >= 0)
    nearest = np.argsort(own.sketch.to_vertices[:, own.coarse_vertex[matched]], axis=1, kind="stable")[:, :16]
    images = other.sample_of(given[matched[nearest]])
    spread = other.sketch.distances[images[:, :, None], images[:, None]].sum(axis=2)
    return images[np.arange(len(images)), spread.argmin(axis=1)]


def _keep(
    a: ElasticShell,
    b: ElasticShell,
    given: np.ndarray,
    refined: OneWay,
    size: float,
    other_size: float,
    tolerance: float,
) -> np.ndarray:
    rounded = b.shape.vertex_near(refined.points)  # as the given map is, so that they compare fairly
    given, has = np.where(given >= 0, given, rounded), given >= 0

    def misfit(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        smooth = a.smooth(b.shape.vertices[images], 0.015 * size)
        normals = moved_normals(smooth, a.shape.faces)
        offset = b.shape.vertices[images] - smooth
        jitter = lengths(np.cross(offset, normals)) / other_size
        relief = np.abs(a.relief(size) - b.relief(other_size)[images]).sum(axis=1)
        return relief + 10 * jitter, jitter

    (old, jitter), (new, usual) = misfit(given), misfit(rounded)
    is_stray = jitter > usual + 0.02
    old, new = (a.local_mean(each, has, 0.07 * size) for each in (old, new))
    return has & ~is_stray & (old < tolerance * new)
