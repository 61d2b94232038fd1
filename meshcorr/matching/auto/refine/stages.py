"""From a map between samples to a smooth one between the surfaces."""

import numpy as np

from meshcorr.geometry.neighbours import nearest_both_ways
from meshcorr.geometry.shell import moved_normals
from meshcorr.geometry.surface import SurfacePoints
from meshcorr.matching.auto.prepare.shape import Prepared
from meshcorr.matching.auto.prepare.sketch import SLOPED_MODES
from meshcorr.matching.auto.refine.elastic import Deformed, relax
from meshcorr.matching.auto.search.guidance import Guidance
from meshcorr.matching.auto.search.registration import Candidates, deformation, join, unpinned
from meshcorr.matching.lifting import to_finer

# Steps of `relax` at each reach: for every finalist, for the winner, and twice on the fine meshes.
TRIAL = {0.07: 6, 0.04: 4, 0.02: 2}
SETTLE = {0.07: 14, 0.04: 6}
POLISH = {0.02: 8}
FINISH, FINISH_DETAIL = {0.015: 2}, 0.4
# A map with a smaller defect is near enough to an isometry for the shapes' spectra to agree.
ISOMETRIC = 77.0
ZOOM_LEVELS, ZOOM_WEIGHT = range(20, 101, 10), 0.2


def on_samples(a: Prepared, b: Prepared, maps: tuple[Deformed, Deformed]) -> Candidates:
    """Maps between the coarse meshes, as one candidate."""
    forward = b.sketch.cell[b.reduction.vertex_near(maps[0].points)[a.sketch.samples]]
    backward = a.sketch.cell[a.reduction.vertex_near(maps[1].points)[b.sketch.samples]]
    return unpinned(forward[None], backward[None])


def on_coarse_meshes(
    a: Prepared, b: Prepared, candidate: Candidates, known: Guidance
) -> tuple[Deformed, Deformed]:
    """One candidate, carried to the coarse meshes and briefly relaxed."""
    (moved_a, rest_b), (moved_b, rest_a) = (
        _smoothly_moved(a, b, candidate),
        _smoothly_moved(b, a, candidate.reversed()),
    )
    forward, backward = nearest_both_ways(np.hstack([moved_a, rest_a]), np.hstack([rest_b, moved_b]))
    maps = b.reduction.at_vertices(forward), a.reduction.at_vertices(backward)
    return relax(a.coarse, b.coarse, maps, TRIAL, known.on_coarse_meshes)


def spectrally_sharpened(
    a: Prepared, b: Prepared, maps: tuple[Deformed, Deformed]
) -> tuple[SurfacePoints, SurfacePoints]:
    """Rematch on ever more eigenfunctions, which untwists the limbs of near-isometric shapes."""
    forward, backward = b.reduction.vertex_near(maps[0].points), a.reduction.vertex_near(maps[1].points)
    mass_a, mass_b = (shape.reduction.mass.astype(np.float32) for shape in (a, b))
    for modes in ZOOM_LEVELS:
        u, v = a.sketch.vertex_basis[:, :modes], b.sketch.vertex_basis[:, :modes]
        onto_u, onto_v = u.T * mass_a, v.T * mass_b
        spectral = (onto_u @ v[forward] + (onto_v @ u[backward]).T) / 2
        weight = ZOOM_WEIGHT / modes**0.5
        low_a = [
            _with_normals(u @ (onto_u @ x), a) for x in (b.reduction.vertices[forward], a.reduction.vertices)
        ]
        low_b = [
            _with_normals(v @ (onto_v @ x), b) for x in (b.reduction.vertices, a.reduction.vertices[backward])
        ]
        forward, backward = nearest_both_ways(
            join(weight * u @ spectral, weight * u, *low_a), join(weight * v, weight * v @ spectral.T, *low_b)
        )
    return b.reduction.at_vertices(forward), a.reduction.at_vertices(backward)


def refine(
    a: Prepared, b: Prepared, maps: tuple[Deformed, Deformed], known: Guidance, defect: float
) -> tuple[Deformed, Deformed]:
    """Maps between the coarse meshes, relaxed to the end and carried to the surfaces."""
    points = (
        spectrally_sharpened(a, b, maps)
        if defect < ISOMETRIC and not a.is_open
        else (maps[0].points, maps[1].points)
    )
    forward, backward = relax(a.coarse, b.coarse, points, SETTLE, known.on_coarse_meshes)
    points = (
        to_finer(a.reduction, b.reduction, forward.points),
        to_finer(b.reduction, a.reduction, backward.points),
    )
    return polish(a, b, points, known.on_surfaces)


def polish(
    a: Prepared, b: Prepared, maps: tuple[SurfacePoints, SurfacePoints], landmarks: np.ndarray
) -> tuple[Deformed, Deformed]:
    """Maps between the surfaces, with small features brought together and then folds smoothed out."""
    forward, backward = relax(a.fine, b.fine, maps, POLISH, landmarks)
    return relax(a.fine, b.fine, (forward.points, backward.points), FINISH, landmarks, FINISH_DETAIL)


def _with_normals(moved: np.ndarray, shape: Prepared) -> np.ndarray:
    return join(moved, 0.05 * moved_normals(moved.astype(float), shape.reduction.faces))


def _smoothly_moved(a: Prepared, b: Prepared, candidate: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """Position, normal and spectrum on b: as the candidate carries them to a's vertices, and at b's own."""
    spectrum = 0.015 * b.sketch.vertex_basis[:, :SLOPED_MODES]
    turn, coefficients = deformation(a.sketch, b.sketch, candidate, spectrum[b.sketch.samples], SLOPED_MODES)
    carried = a.sketch.vertex_basis[:, :SLOPED_MODES] @ coefficients[0]
    moved = _with_normals(carried[:, :3] + a.reduction.vertices @ turn[0], a)
    return join(moved, carried[:, 3:]), join(_with_normals(b.reduction.vertices, b), spectrum)
