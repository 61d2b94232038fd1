"""The one-to-one map that lies nearest to a given map between two spheres or two discs."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from meshcorr.correspondence import Correspondence, PointMap, corner_points, point_map, round_trip_confidence
from meshcorr.correspondence.point_maps import LEAST_CONFIDENCE, closest_from, positions_of
from meshcorr.errors import InputError
from meshcorr.geometry.bijection.chart import Bijection, Chart, Crossing
from meshcorr.geometry.bijection.embedding import eased, embedded, fitted
from meshcorr.geometry.bijection.patch import Patch, patches
from meshcorr.geometry.projection import heaviest_corner, interpolate
from meshcorr.geometry.surface import SurfacePoints
from meshcorr.matching.landmarks import pin
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import are_finite, distinct_points
from meshcorr.mesh.topology import lengths, vertex_areas

GUESSED = 0.05  # the trust in the match of a vertex that halves a long edge


def checked_patches(a: Mesh, b: Mesh, landmarks: np.ndarray) -> tuple[Patch, Patch]:
    """The patches of two meshes, given that a one-to-one map can meet the landmarks (L, 2)."""
    both = patches(a, b)
    on_rim = [
        np.isin(landmarks[:, side], _rim_vertices(mesh, patch))
        for side, (mesh, patch) in enumerate(zip((a, b), both, strict=True))
    ]
    for number in np.flatnonzero(on_rim[0] != on_rim[1]):
        raise InputError(
            f"landmark {number} ({landmarks[number, 0]}, {landmarks[number, 1]}) is on the rim of "
            f"{(a if on_rim[0][number] else b).name} only, and a one-to-one map takes rim to rim"
        )
    return both


def one_to_one(match: Correspondence, a: Patch, b: Patch, landmarks: np.ndarray) -> Correspondence:
    """A bijection near the match, whose meshes have these patches. It meets the landmarks (L, 2) exactly.

    Confidence falls where it leaves the match, and so does the score, by the mean of that over the area.
    """
    # The patch that is fitted follows the match at each of its vertices, so that is the finer one.
    if _fineness(a) >= _fineness(b):
        bijection = _bijection(match, a, b, landmarks)
    else:
        bijection = _bijection(match.inverse, b, a, landmarks[:, ::-1]).inverse()
    (forward, kept), (backward, kept_back) = _way(match, bijection), _way(match.inverse, bijection.inverse())
    score = match.score * min(kept, kept_back)
    found = pin(replace(match, forward=forward, backward=backward, score=score), landmarks)
    return replace(found, bijection=bijection, make_alternatives=partial(_alternatives, match, landmarks))


def _fineness(patch: Patch) -> tuple[int, float]:
    """The number of the user's faces, and a tie-break that does not depend on which mesh comes first."""
    return len(np.unique(patch.parents)), patch.vertices.std()


def _alternatives(match: Correspondence, landmarks: np.ndarray) -> tuple[Correspondence, ...]:
    both, found = patches(match.source, match.target), []
    for other in match.alternatives:
        with suppress(InputError):  # the landmarks may rule it out
            found.append(one_to_one(other, *both, landmarks))
    return tuple(sorted(found, key=lambda each: -each.score))


def _rim_vertices(mesh: Mesh, patch: Patch) -> np.ndarray:
    corners = mesh.faces[patch.parents[:, None], patch.corners.argmax(axis=2)]
    rim = corners[patch.on_rim[patch.faces] & (patch.corners.max(axis=2) == 1)]
    position = distinct_points(mesh.vertices)[1]
    return np.flatnonzero(np.isin(position, position[rim]))


def _bijection(match: Correspondence, a: Patch, b: Patch, landmarks: np.ndarray) -> Bijection:
    a, there = a.reversed() if match.mirrored else a, embedded(b)
    corners, weights = a.in_mesh(match.source)
    near, is_added = heaviest_corner(corners, weights), weights.max(axis=1) < 1
    images = SurfacePoints(match.faces[near], match.barycentric[near])
    between = interpolate(positions_of(match.forward, match.target), corners[is_added], weights[is_added])
    images.faces[is_added], images.barycentric[is_added] = closest_from(
        match.target, match.vertex_map[near[is_added]], between
    )
    goals = there.to_sphere(there.from_mesh(there.covered(match.target, images)))
    trust = np.where(is_added, GUESSED, 1) * match.overlap[near]
    pinned = _own_vertices(Chart(a.faces, a.parents, a.corners, goals), match.source, landmarks[:, 0])
    partners = _own_vertices(there, match.target, landmarks[:, 1])
    goals[pinned] = pins = there.sphere[partners]
    is_pinned = np.isin(np.arange(len(a.vertices)), pinned)
    here = fitted(a, b, there, goals, trust, is_pinned)
    if len(missed := np.flatnonzero((here.sphere[pinned] != pins).any(axis=1))):
        raise InputError(
            f"no one-to-one map was found that meets landmark {missed[0]} along with the others; "
            "check that it is not swapped with one of them"
        )
    # So far only a's faces have had a say in the map.
    there = eased(b, there, a, here, np.isin(np.arange(len(b.vertices)), partners))
    here = eased(a, here, b, there, is_pinned)
    if not (here.is_sound and there.is_sound):
        raise InputError(f"{match.source.name} and {match.target.name} are too thin for a one-to-one map")
    return Bijection((Crossing(here, there),))


def _own_vertices(chart: Chart, mesh: Mesh, vertices: np.ndarray) -> np.ndarray:
    """The chart's vertex at each of these of the user's."""
    faces, weights = chart.from_mesh(chart.covered(mesh, SurfacePoints(*corner_points(mesh, vertices))))
    return heaviest_corner(chart.faces[faces], weights)


def _way(match: Correspondence, bijection: Bijection) -> tuple[PointMap, float]:
    """The bijection at the source's vertices, and about what share of the area it leaves where it was."""
    source, target = match.source, match.target
    vertices = SurfacePoints(*corner_points(source, np.arange(len(source.vertices))))
    found = point_map(target, *bijection.carry(source, vertices), match.confidence)
    own, other = (vertex_areas(each.vertices, each.faces[each.finite_faces]) for each in (source, target))
    gaps = lengths(positions_of(found, target) - positions_of(match.forward, target)) / np.sqrt(other.sum())
    kept = round_trip_confidence(gaps) * match.overlap
    confidence = np.maximum(match.confidence * kept, LEAST_CONFIDENCE) * are_finite(source.vertices)
    return found._replace(confidence=confidence), float(own @ kept / own.sum())
