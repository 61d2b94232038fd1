"""Fingers, toes and faces, matched again on the user's own surface.

A working copy has a handful of vertices on a finger. So each region of detail is cut out with its image, and
the two are matched as small shapes, by the stages that match whole ones.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from meshcorr._support.threads import in_threads
from meshcorr.geometry.surface import Surface, SurfacePoints
from meshcorr.matching.auto.hypothesis import hypotheses, ranked
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import reversed_corners
from meshcorr.matching.auto.proposals.race import race
from meshcorr.matching.auto.proposals.sample_maps import concatenate
from meshcorr.matching.auto.proposals.sources import limb_starts
from meshcorr.matching.auto.refine.detail_regions import CloseUp, cut_out, find_regions
from meshcorr.matching.auto.refine.elastic import Maps, OneWay, relax
from meshcorr.matching.auto.refine.stages import has_detail
from meshcorr.matching.auto.refine.starts import on_samples
from meshcorr.matching.auto.settings import Settings
from meshcorr.matching.lifting import to_finer
from meshcorr.matching.method import Finer, WorkingMap


def with_detail(a: Surface, b: Surface, pair: Pair, found: WorkingMap) -> WorkingMap:
    """The map, with finer points wherever both shapes have like detail that their working copies lack."""
    settings, landmarks = pair.settings, pair.known.on_surfaces
    if not (settings.detail_regions and has_detail(pair)) or a.mesh.is_cloud or b.mesh.is_cloud:
        return found
    regions = find_regions(a, b, found, settings)
    on_a, on_b = in_threads(cut_out, [(a, regions[0]), (b, regions[1])])

    def rematched(rows_a: np.ndarray, rows_b: np.ndarray) -> tuple[Finer, Finer] | None:
        here, there = CloseUp(a, rows_a), CloseUp(b, rows_b)
        maps = _best_maps(here, there, found, settings)
        if maps is None or not _meets(here, there, maps, landmarks, settings):
            return None
        return (
            _blended(here, there, maps[0].points, found.forward, regions[0].outwardness),
            _blended(there, here, maps[1].points, found.backward, regions[1].outwardness),
        )

    # Two species have no detail in common, which the neediest regions show for a third of the work.
    cuts = [(on_a[k], on_b[k]) for k in on_a if k in on_b]
    both = list(filter(None, in_threads(rematched, cuts[:2])))
    if both:
        both += filter(None, in_threads(rematched, cuts[2:]))
    return replace(found, finer=(tuple(each[0] for each in both), tuple(each[1] for each in both)))


def _best_maps(a: CloseUp, b: CloseUp, found: WorkingMap, settings: Settings) -> Maps | None:
    """The map between two close-ups, or None if they are too unlike to better that of the whole shapes."""
    pair = Pair.of(a, b, settings, scale=1.0)
    pair = pair.reflected() if found.mirrored else pair
    present = _present(a, b, found.forward), _present(b, a, found.backward)
    if found.mirrored:
        present = present[0]._replace(points=reversed_corners(present[0].points)), present[1]
    starts = concatenate([on_samples(pair, present), limb_starts(pair).take(slice(settings.finalists))])
    best = ranked(hypotheses(pair, [present, race(pair, starts, 3)[0].take([0])]))[0]
    if best.terms["broad mismatch"] > settings.like_detail:
        return None
    forward, backward = relax(pair, best.maps, settings.trial[:2])
    return forward._replace(points=reversed_corners(forward.points)) if found.mirrored else forward, backward


def _present(a: CloseUp, b: CloseUp, forward: SurfacePoints) -> OneWay:
    """The whole shapes' map, between the close-ups. What it takes past the cut stays at the rim."""
    images = _images(a.whole, b.whole, forward, a.detail_vertices)
    nearest = KDTree(b.whole.projected.vertices[b.detail_vertices]).query(images)[1]
    return OneWay(b.coarsened.at_vertices(nearest), np.ones(len(nearest), bool))


def _meets(a: CloseUp, b: CloseUp, maps: Maps, landmarks: np.ndarray, settings: Settings) -> bool:
    """Whether maps between the close-ups agree with the landmarks (L, 2) of the working copies."""
    ends = np.column_stack([a.vertex_for(landmarks[:, 0]), b.vertex_for(landmarks[:, 1])])
    within = ends[(ends >= 0).any(axis=1)]
    if (within < 0).any():
        return False
    pair = Pair.of(a, b, settings, landmarks=within)
    return bool((pair.known.missed(on_samples(pair, maps)[:2], settings) < settings.near_miss).all())


def _images(a: Surface, b: Surface, forward: SurfacePoints, vertices: np.ndarray) -> np.ndarray:
    """Where on b (p, 3) a map between the working copies takes some vertices of a's detail."""
    return a.sample(b.sample(b.vertices, forward), _feet(a, vertices))


def _feet(shape: Surface, vertices: np.ndarray) -> SurfacePoints:
    return SurfacePoints(shape.feet.faces[vertices], shape.feet.barycentric[vertices])


def _blended(
    a: CloseUp, b: CloseUp, close: SurfacePoints, far: SurfacePoints, outwardness: np.ndarray
) -> Finer:
    """The close-ups' map on the detail, giving way to the working copies' in the outer half of the margin."""
    faces, barycentric = to_finer(a.reduced, b.reduced, to_finer(a.coarsened, b.coarsened, close))
    points, pressed = SurfacePoints(b.rows[faces], barycentric), b.whole.projected
    share = (2 * a.whole.sample(outwardness, _feet(a.whole, a.members)) - 1).clip(0, 1)
    mixed = np.flatnonzero(share)
    new = pressed.sample(pressed.vertices, points)[mixed]
    old = _images(a.whole, b.whole, far, a.members[mixed])
    points.faces[mixed], points.barycentric[mixed] = pressed.closest(
        new + share[mixed, None] * (old - new), pressed.vertex_near(points)[mixed]
    )
    return Finer(a.members, points)
