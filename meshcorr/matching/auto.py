"""The default matcher: propose many maps, register each, and refine the most plausible."""

from dataclasses import replace
from functools import partial

import numpy as np

from meshcorr.geometry.surface import Points, Surface, Triangulation
from meshcorr.matching.defects import reverses_orientation
from meshcorr.matching.guidance import Guidance, guidance
from meshcorr.matching.lifting import Matching
from meshcorr.matching.prepared import FINE_VERTICES, Prepared, prepare
from meshcorr.matching.refinement import refine
from meshcorr.matching.registration import Candidates, unpinned
from meshcorr.matching.search import search
from meshcorr.matching.vote import Finalist, Verdict, finalist, overall_score, vertex_confidence, vote
from meshcorr.mesh import MeshLike
from meshcorr.parallel import in_threads, serial_blas

Arrays = tuple[np.ndarray, np.ndarray]

NO_LANDMARKS = np.zeros((0, 2), np.int64)
# A map that was given has no rivals, and counts as having beaten them by this much.
UNCONTESTED = 3.0


def working_copy(mesh: MeshLike) -> Surface:
    return Surface.from_mesh(mesh, FINE_VERTICES, even=True)


def match(
    a: Surface,
    b: Surface,
    *,
    landmarks: np.ndarray = NO_LANDMARKS,
    initial: Arrays | None = None,
    features: Arrays | None = None,
) -> Matching:
    """The map between two working copies.

    `landmarks` (L, 2) are pairs of their vertices. `initial`, vertex maps forward and backward, replaces the
    search. `features` are unit descriptors (n, d) of each one's vertices, which a good map preserves.
    """
    source, target = in_threads(prepare, [(a,), (b,)])
    return match_prepared(source, target, landmarks, initial, features)


@serial_blas()
def match_prepared(
    a: Prepared,
    b: Prepared,
    landmarks: np.ndarray = NO_LANDMARKS,
    initial: Arrays | None = None,
    features: Arrays | None = None,
) -> Matching:
    """`match`, for shapes that serve in several pairs."""
    if b.rank > a.rank:
        initial, features = (pair and (pair[1], pair[0]) for pair in (initial, features))
        return match_prepared(b, a, landmarks[:, ::-1], initial, features).reversed()
    known = guidance(a, b, landmarks, features)
    if initial is None:
        verdict = vote(a, b, *search(a, b, known), known)
        matching = finish(a, b, verdict.winner, verdict.margin, known)
        return replace(matching, make_alternatives=partial(_alternatives, a, b, verdict, known))
    start = unpinned(_between_samples(a, b, initial[0])[None], _between_samples(b, a, initial[1])[None])
    if reverses_orientation(a.sketch, b.sketch, start):
        mirror = _mirrored(b)
        start = unpinned(
            _between_samples(a, mirror, initial[0])[None], _between_samples(mirror, a, initial[1])[None]
        )
        known = guidance(a, mirror, landmarks, features)
        return _unmirrored(finish(a, mirror, finalist(a, mirror, start, known), UNCONTESTED, known))
    return finish(a, b, finalist(a, b, start, known), UNCONTESTED, known)


def finish(a: Prepared, b: Prepared, chosen: Finalist, margin: float, known: Guidance) -> Matching:
    """A map between the coarse meshes, refined on the surfaces and given its confidence."""
    forward, backward = refine(a, b, chosen.maps, known, chosen.defect)
    confidence = vertex_confidence(a.fine, b.fine, forward, backward)
    return Matching(forward.points, backward.points, confidence, overall_score(chosen.defect, margin))


@serial_blas()
def _alternatives(a: Prepared, b: Prepared, verdict: Verdict, known: Guidance) -> tuple[Matching, ...]:
    """The runners-up and, unless landmarks rule it out, the best map onto b's mirror image."""

    def beaten(b: Prepared, rival: Finalist, known: Guidance) -> Matching:
        return finish(a, b, rival, min(verdict.winner.defect - rival.defect, 0), known)

    rivals: list[Candidates] = [verdict.runners_up.take([row]) for row in range(len(verdict.runners_up.pins))]
    found = in_threads(
        lambda rival: beaten(b, finalist(a, b, rival, known), known), [(each,) for each in rivals]
    )
    if not len(known.on_surfaces):
        mirror = _mirrored(b)
        nothing = guidance(a, mirror, NO_LANDMARKS)
        found.append(
            _unmirrored(beaten(mirror, vote(a, mirror, *search(a, mirror, nothing), nothing).winner, nothing))
        )
    return tuple(sorted(found, key=lambda matching: -matching.score))


def _mirrored(shape: Prepared) -> Prepared:
    return prepare(Triangulation(shape.surface.vertices * [1, 1, -1], shape.surface.faces[:, ::-1]))


def _unmirrored(matching: Matching) -> Matching:
    """A map into a mirrored shape, as one into the shape itself."""
    return replace(
        matching, forward=Points(matching.forward.faces, matching.forward.barycentric[:, ::-1].copy())
    )


def _between_samples(a: Prepared, b: Prepared, vertex_map: np.ndarray) -> np.ndarray:
    return b.sketch.cell[b.coarse_vertex[vertex_map[a.reduction.fine_vertex[a.sketch.samples]]]]
