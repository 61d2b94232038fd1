"""Each landmark's neighbourhood, matched again by itself on the user's own surface.

A map is stiff, so it leaves a cusp short of where the specimen has it, on the side of the template. Here the
template's patch around one landmark slides freely over the specimen to where their normals agree best.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from meshcorr.correspondence import Correspondence
from meshcorr.geometry.procrustes import best_similarity, transformed
from meshcorr.geometry.projection import interpolate
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import are_finite, standardise
from meshcorr.mesh.clutter import spread_points
from meshcorr.mesh.reconstruction import reconstruct
from meshcorr.mesh.topology import face_areas, lengths, unit, vertex_normals

REACH = 0.15  # of √area, over which the map tells how a neighbourhood is turned and scaled
MAP_SAMPLES, SURFACE_SAMPLES, PATCH_SAMPLES, PLACES = 4000, 3000, 64, 80
CUT_OFF = 2.5  # standard deviations
SHARPNESS = 8  # half the number of independent normals that a patch is taken to have
FLOOR = 0.03  # the squared difference of two normals that is as good as none


class Patch(NamedTuple):
    """Points (p, 3) spread by area, in random order, and the unit normals there."""

    points: np.ndarray
    normals: np.ndarray

    def drawn(self, centre: np.ndarray, deviation: float, most: int) -> "Patch":
        """Some of the points, with a normal distribution about the centre."""
        limits = np.random.default_rng(1).rayleigh(deviation, len(self.points))
        chosen = np.flatnonzero(lengths(self.points - centre) < np.minimum(limits, CUT_OFF * deviation))[
            :most
        ]
        return Patch(self.points[chosen], self.normals[chosen])


class Skin:
    """A mesh, or the surface of a cloud, in full detail and in its own coordinates. `size` is √area."""

    def __init__(self, mesh: Mesh) -> None:
        body, frame, _ = standardise(reconstruct(mesh) if mesh.is_cloud else mesh)
        self.vertices, self.faces, self.size = frame.undo(body.vertices), body.faces, frame.size
        corners = self.vertices[self.faces]
        self._normals, self._centres = vertex_normals(self.vertices, self.faces), corners.mean(axis=1)
        self._radii = lengths(corners - self._centres[:, None]).max(axis=1)

    def patch(self, centre: np.ndarray, radius: float) -> Patch:
        """The surface within a ball. It has few points if the ball is small beside the faces."""
        faces = self.faces[lengths(self._centres - centre) < radius + self._radii]
        if not len(faces):
            return Patch(np.zeros((0, 3)), np.zeros((0, 3)))
        random, totals = np.random.default_rng(0), face_areas(self.vertices, faces).cumsum()
        shares = (random.permutation(SURFACE_SAMPLES) + 0.5) / SURFACE_SAMPLES
        corners, weights = (
            faces[np.searchsorted(totals, shares * totals[-1])],
            random.dirichlet([1] * 3, len(shares)),
        )
        points, normals = (interpolate(values, corners, weights) for values in (self.vertices, self._normals))
        inside = lengths(points - centre) < radius
        return Patch(points[inside], unit(normals[inside]))


def local_steps(
    match: Correspondence, template: Skin, specimen: Skin, landmarks: np.ndarray, carried: np.ndarray
) -> np.ndarray:
    """Steps (L, 3) from where a map has `carried` the template's `landmarks` to where their patches fit best.

    The further the map is from a similarity around a landmark, the wider the search. A landmark that has
    no place gets no step.
    """
    source, side = match.source, -1 if match.mirrored else 1
    finite = source.corners[are_finite(source.vertices)[source.corners].all(axis=1)]
    here, _, corners, weights = spread_points(source.vertices, finite, MAP_SAMPLES)
    there, is_shared = interpolate(match.points, corners, weights), match.overlap[corners].all(axis=1)
    nearest, reach, steps = KDTree(here), REACH * template.size, np.zeros(carried.shape)
    for k in np.flatnonzero(are_finite(carried)):
        closeness = is_shared * np.exp(-np.square(lengths(here - landmarks[k]) / reach) / 2)
        if np.count_nonzero(closeness) < 3:
            continue
        motion = best_similarity(side * here, there, closeness)
        linear, scale = side * motion[:3, :3].T, np.linalg.norm(motion[:3, 0])
        misfit = np.sqrt(
            closeness @ np.square(lengths(transformed(motion, side * here) - there)) / closeness.sum()
        )
        # The patch is larger than the step that it is to find, and smaller than what the map has settled.
        width = np.sqrt(misfit / scale * reach) / 2
        own = template.patch(landmarks[k], CUT_OFF * width).drawn(landmarks[k], width, PATCH_SAMPLES)
        kept = is_shared[nearest.query(own.points)[1]]
        around = specimen.patch(carried[k], CUT_OFF * (misfit + scale * width))
        places = around.drawn(carried[k], misfit, PLACES).points
        if kept.any() and len(places):
            laid = Patch((own.points[kept] - landmarks[k]) @ linear, unit(own.normals[kept] @ linear))
            steps[k] = _expected_step(places - carried[k], _mismatches(laid, around, places))
    return steps


def best_gain(steps: np.ndarray, wanted: np.ndarray) -> float:
    """The share of the steps (p, 3), from 0 to 1, that comes nearest to the `wanted` ones on average."""
    gains, known = np.linspace(0, 1, 11), are_finite(wanted)
    return float(gains[lengths(gains[:, None, None] * steps[known] - wanted[known]).sum(axis=1).argmin()])


def _mismatches(patch: Patch, surface: Patch, places: np.ndarray) -> np.ndarray:
    """The mean squared difference of normals (c,) with the patch, about the origin, moved to each place."""
    under = KDTree(surface.points).query(places[:, None] + patch.points, eps=0.5)[1]
    agreement = np.einsum("cpx,px->c", surface.normals[under], patch.normals) / len(patch.points)
    # An open surface has no sure outside, so the two may be wound either way.
    return 2 - 2 * np.copysign(1, agreement.mean()) * agreement


def _expected_step(steps: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The posterior mean (3,) of steps (c, 3) that were drawn from the prior, given their costs (c,)."""
    posterior = (costs + FLOOR) ** -SHARPNESS
    posterior /= posterior.sum()
    # The draws do not quite average to no step, and where all fit alike the landmark must stay.
    return posterior @ steps - np.minimum(posterior, 1 / len(steps)).sum() * steps.mean(axis=0)
