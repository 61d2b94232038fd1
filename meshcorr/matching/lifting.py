"""From maps between working copies to maps between the user's meshes, and back."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp

from meshcorr._support.threads import in_threads
from meshcorr.correspondence import Correspondence, PointMap, point_map
from meshcorr.correspondence.point_maps import LEAST_CONFIDENCE
from meshcorr.geometry.surface import Coarsened, Surface, SurfacePoints, Triangulation
from meshcorr.matching.method import Arrays, Finer, WorkingMap
from meshcorr.matching.unfolding import without_folds
from meshcorr.mesh.topology import lengths, side_lengths

# A map tears a face if it makes a side longer by this much, at unit area.
TEAR = 0.06


def round_trip(
    a: Triangulation, b: Triangulation, forward: SurfacePoints, backward: SurfacePoints
) -> np.ndarray:
    """How far each vertex of a lands from itself, there and back."""
    return lengths(b.sample(a.sample(a.vertices, backward), forward) - a.vertices)


def torn_faces(shape: Triangulation, images: np.ndarray, scale: float) -> np.ndarray:
    """Which faces (m,) have corners whose images (n, 3) lie far apart, as on a fused scan's bridge."""
    gains = side_lengths(images, shape.faces) - scale * side_lengths(shape.vertices, shape.faces)
    return gains.max(axis=1) > TEAR * max(scale, 1)


def carry(a: Triangulation, b: Triangulation, forward: SurfacePoints, at: SurfacePoints) -> Arrays:
    """The images (p, 3) of points of a, and a vertex of b near each from which to project them."""
    return a.sample(b.sample(b.vertices, forward), at), b.vertex_near(forward)[a.vertex_near(at)]


def to_finer(
    a: Coarsened, b: Coarsened, forward: SurfacePoints, at: SurfacePoints | None = None
) -> SurfacePoints:
    """The images on b's finer triangulation of points of a: by default, of its own finer one's vertices."""
    images, seeds = carry(a, b, forward, at or a.feet)
    return b.projected.closest(images, b.fine_vertex[seeds])


def lift(
    a: Surface, b: Surface, found: WorkingMap, initial: Correspondence | None = None, *, unfold: bool = True
) -> Correspondence:
    """The Correspondence between the user's meshes; with `unfold`, without the folds that it has there."""
    forward, backward = in_threads(
        _lift_one_way,
        [
            (a, b, found.forward, found.confidence[0], found.finer[0], found.scale),
            (b, a, found.backward, found.confidence[1], found.finer[1], 1 / found.scale),
        ],
    )
    if unfold:
        forward, backward = without_folds(a, b, forward, backward, found.scale, found.mirrored)
    if initial is not None and found.kept is not None:
        forward = _keeping(forward, initial.forward, found.kept[0][a.nearest])
        backward = _keeping(backward, initial.backward, found.kept[1][b.nearest])
    alternatives = partial(_lift_alternatives, a, b, found.make_alternatives)
    scale = found.scale * b.frame.size / a.frame.size
    # Pieces that both copies had to drop may have belonged together.
    score = found.score * max(a.matched_share, b.matched_share)
    return Correspondence(a.mesh, b.mesh, forward, backward, score, alternatives, found.mirrored, scale)


def lower(a: Surface, b: Surface, match: Correspondence) -> Arrays:
    """A Correspondence as vertex maps between the working copies, with -1 where there is no counterpart."""
    forward, backward = (
        np.where(way.overlap[own.origin], other.nearest[way.vertex_map[own.origin]], -1)
        for way, own, other in ((match, a, b), (match.inverse, b, a))
    )
    return forward, backward


def lower_values(surface: Surface, values: np.ndarray) -> np.ndarray:
    """Values (n, d) on the user's vertices, averaged over those that each working vertex stands for."""
    count, own = len(surface.vertices), np.flatnonzero(surface.is_matched)
    rows, columns = np.r_[surface.nearest[own], :count], np.r_[own, surface.origin]
    members = sp.csr_array((np.ones(len(rows)), (rows, columns)), (count, len(values)))
    return members @ values / members.sum(axis=1)[:, None]


def _lift_one_way(
    a: Surface,
    b: Surface,
    forward: SurfacePoints,
    confidence: np.ndarray,
    finer: tuple[Finer, ...],
    scale: float,
) -> PointMap:
    at, index = a.anchors
    if (is_torn := torn_faces(a, b.sample(b.vertices, forward), scale)).any():
        # Between the two sides of a tear lies skin that belongs to neither, so each point takes a side.
        at, astride = at._replace(barycentric=at.barycentric.copy()), is_torn[at.faces]
        at.barycentric[astride] = np.eye(3)[at.barycentric[astride].argmax(axis=1)]
    points = to_finer(a, b, forward, at)
    for vertices, better in finer:
        points.faces[vertices], points.barycentric[vertices] = better
    faces, barycentric = b.on_mesh(points)
    blended, shared = a.sample(np.column_stack([confidence, confidence > 0]), at).T
    confidence = (blended.clip(LEAST_CONFIDENCE, 1) * (shared > 0.5))[index] * a.is_matched
    return point_map(b.mesh, faces[index], barycentric.take(index, axis=0), confidence)


def _keeping(found: PointMap, given: PointMap, kept: np.ndarray) -> PointMap:
    kept = kept & (given.confidence > 0) & (found.confidence > 0)
    for new, old in zip(found[:3], given[:3], strict=True):
        new[kept] = old[kept]
    return found


def _lift_alternatives(
    a: Surface, b: Surface, make: Callable[[], tuple[WorkingMap, ...]]
) -> tuple[Correspondence, ...]:
    return tuple(lift(a, b, other) for other in make())
