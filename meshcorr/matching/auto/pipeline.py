"""The default matcher: propose many maps, register each, and refine the most plausible."""

from dataclasses import replace
from functools import partial

import numpy as np

from meshcorr._support.threads import in_threads, serial_blas
from meshcorr.geometry.surface import Surface, SurfacePoints, Triangulation
from meshcorr.matching.auto.prepare.shape import FINE_VERTICES, Prepared, prepare
from meshcorr.matching.auto.refine.stages import refine
from meshcorr.matching.auto.search.guidance import NO_LANDMARKS, Guidance, guidance
from meshcorr.matching.auto.search.race import search
from meshcorr.matching.auto.search.registration import Candidates, concatenate, unpinned
from meshcorr.matching.auto.select.closing import reconsider
from meshcorr.matching.auto.select.defects import reverses_orientation
from meshcorr.matching.auto.select.vote import (
    Finalist,
    Verdict,
    aided_margin,
    finalist,
    overall_score,
    vertex_confidence,
    vote,
)
from meshcorr.matching.lifting import WorkingMap
from meshcorr.mesh import MeshLike

Arrays = tuple[np.ndarray, np.ndarray]


def working_copy(mesh: MeshLike) -> Surface:
    return Surface.from_mesh(mesh, FINE_VERTICES, even=True)


def match(
    a: Surface,
    b: Surface,
    *,
    landmarks: np.ndarray = NO_LANDMARKS,
    initial: Arrays | None = None,
    features: Arrays | None = None,
) -> WorkingMap:
    """The map between two working copies.

    `landmarks` (L, 2) are pairs of their vertices. `initial`, vertex maps forward and backward, is the map
    to refine. `features` are unit descriptors (n, d) of each one's vertices, which a good map preserves.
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
) -> WorkingMap:
    """`match`, for shapes that serve in several pairs."""
    if b.rank > a.rank:
        initial, features = (pair and (pair[1], pair[0]) for pair in (initial, features))
        return match_prepared(b, a, landmarks[:, ::-1], initial, features).reversed()
    free = guidance(a, b, NO_LANDMARKS, features)
    maps, defects = search(a, b, free)
    verdict = reconsider(a, b, vote(a, b, maps, defects, free), free)
    if initial is not None:
        return _refine_given(a, b, initial, landmarks, features, verdict.winner)
    known = free
    if len(landmarks):
        known, unaided = guidance(a, b, landmarks, features), verdict.winner
        steered, steered_defects = search(a, b, known)
        defects = np.concatenate([steered_defects, defects - free.defect(maps) + known.defect(maps)])
        verdict = vote(a, b, concatenate([steered, maps]), defects, known)
        verdict = verdict._replace(margin=min(verdict.margin, aided_margin(verdict.winner, unaided)))
    matching = finish(a, b, verdict.winner, verdict.margin, known)
    return replace(matching, make_alternatives=partial(_alternatives, a, b, verdict, known))


def _refine_given(
    a: Prepared,
    b: Prepared,
    initial: Arrays,
    landmarks: np.ndarray,
    features: Arrays | None,
    unaided: Finalist,
) -> WorkingMap:
    """The given map, refined; if it is a mirror image it stays one."""

    def on_samples(b: Prepared) -> Candidates:
        forward, backward = initial[0][a.sample_vertices], initial[1][b.sample_vertices]
        return unpinned(b.sample_of(forward)[None], a.sample_of(backward)[None])

    target = _mirrored(b) if reverses_orientation(a.sketch, b.sketch, on_samples(b)) else b
    known = guidance(a, target, landmarks, features)
    chosen = finalist(a, target, on_samples(target), known)
    matching = finish(a, target, chosen, aided_margin(chosen, unaided), known)
    return matching if target is b else _unmirrored(matching)


def finish(a: Prepared, b: Prepared, chosen: Finalist, margin: float, known: Guidance) -> WorkingMap:
    """A map between the coarse meshes, refined on the surfaces and given its confidence."""
    forward, backward = refine(a, b, chosen.maps, known, chosen.defect)
    confidence = vertex_confidence(a.fine, b.fine, forward, backward)
    return WorkingMap(forward.points, backward.points, confidence, overall_score(chosen.defect, margin))


@serial_blas()
def _alternatives(a: Prepared, b: Prepared, verdict: Verdict, known: Guidance) -> tuple[WorkingMap, ...]:
    """The runners-up and, unless landmarks rule it out, the best map onto b's mirror image."""

    def beaten(b: Prepared, rival: Finalist, known: Guidance) -> WorkingMap:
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


def _unmirrored(matching: WorkingMap) -> WorkingMap:
    """A map into a mirrored shape, as one into the shape itself."""
    return replace(
        matching, forward=SurfacePoints(matching.forward.faces, matching.forward.barycentric[:, ::-1].copy())
    )
