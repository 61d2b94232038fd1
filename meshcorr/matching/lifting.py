"""From maps between working copies to maps between the user's meshes, and back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.correspondence import Correspondence, PointMap, point_map, round_trip_confidence
from meshcorr.geometry.surface import Coarsened, Surface, SurfacePoints, Triangulation


@dataclass(frozen=True, eq=False)
class WorkingMap:
    """A map between two working copies: a point of b for each vertex of a, and the reverse."""

    forward: SurfacePoints
    backward: SurfacePoints
    confidence: tuple[np.ndarray, np.ndarray]  # on the vertices of a, and of b
    score: float
    make_alternatives: Callable[[], tuple["WorkingMap", ...]] = tuple

    def reversed(self) -> "WorkingMap":
        """The same, from b into a."""
        alternatives = partial(_reversed_alternatives, self.make_alternatives)
        return WorkingMap(self.backward, self.forward, self.confidence[::-1], self.score, alternatives)


def round_trip(
    a: Triangulation, b: Triangulation, forward: SurfacePoints, backward: SurfacePoints
) -> np.ndarray:
    """How far each vertex of a lands from itself, there and back."""
    return np.linalg.norm(b.sample(a.sample(a.vertices, backward), forward) - a.vertices, axis=1)


def vertex_matching(a: Surface, b: Surface, forward: np.ndarray, backward: np.ndarray) -> WorkingMap:
    """Vertex maps as a WorkingMap whose confidence and score come from the round trip."""
    there, back = b.at_vertices(np.asarray(forward)), a.at_vertices(np.asarray(backward))
    on_a = round_trip_confidence(round_trip(a, b, there, back))
    on_b = round_trip_confidence(round_trip(b, a, back, there))
    score = np.average(on_a, weights=a.mass) + np.average(on_b, weights=b.mass)
    return WorkingMap(there, back, (on_a, on_b), float(score) / 2)


def carry(
    a: Triangulation, b: Triangulation, forward: SurfacePoints, at: SurfacePoints
) -> tuple[np.ndarray, np.ndarray]:
    """The images (p, 3) of points of a, and a vertex of b near each from which to project them."""
    return a.sample(b.sample(b.vertices, forward), at), b.vertex_near(forward)[a.vertex_near(at)]


def to_finer(a: Coarsened, b: Coarsened, forward: SurfacePoints) -> SurfacePoints:
    """A map between two reductions, as one between the triangulations that they stand for."""
    images, seeds = carry(a, b, forward, a.feet)
    return b.pressed.closest(images, b.fine_vertex[seeds])


def lift(a: Surface, b: Surface, matching: WorkingMap) -> Correspondence:
    """The Correspondence between the user's meshes."""
    forward, backward = in_threads(
        _lift_one_way,
        [(a, b, matching.forward, matching.confidence[0]), (b, a, matching.backward, matching.confidence[1])],
    )
    alternatives = partial(_lift_alternatives, a, b, matching.make_alternatives)
    return Correspondence(a.mesh, b.mesh, forward, backward, matching.score, alternatives)


def lift_vertex_maps(a: Surface, b: Surface, forward: np.ndarray, backward: np.ndarray) -> Correspondence:
    """The Correspondence between the user's meshes, from vertex maps between their working copies."""
    return lift(a, b, vertex_matching(a, b, forward, backward))


def lower(a: Surface, b: Surface, match: Correspondence) -> tuple[np.ndarray, np.ndarray]:
    """A Correspondence as vertex maps between the working copies, forward and backward."""
    return b.nearest[match.vertex_map[a.origin]], a.nearest[match.inverse.vertex_map[b.origin]]


def _lift_one_way(a: Surface, b: Surface, forward: SurfacePoints, confidence: np.ndarray) -> PointMap:
    faces, barycentric = b.on_mesh(to_finer(a, b, forward))
    confidence = a.sample(confidence, a.feet).clip(0, 1)[a.fine_index] * a.is_finite
    return point_map(b.mesh, faces[a.fine_index], barycentric[a.fine_index], confidence)


def _lift_alternatives(
    a: Surface, b: Surface, make: Callable[[], tuple[WorkingMap, ...]]
) -> tuple[Correspondence, ...]:
    return tuple(lift(a, b, matching) for matching in make())


def _reversed_alternatives(make: Callable[[], tuple[WorkingMap, ...]]) -> tuple[WorkingMap, ...]:
    return tuple(matching.reversed() for matching in make())
