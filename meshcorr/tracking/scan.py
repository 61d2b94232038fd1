"""One frame as the tracker sees it: a clean surface, and samples of it near where the subject should be."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from meshcorr.correspondence import Correspondence
from meshcorr.geometry.neighbours import nearest
from meshcorr.geometry.projection import heaviest_corner, interpolate
from meshcorr.geometry.surface import Triangulation
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import welded_surface
from meshcorr.mesh.clutter import spread_points
from meshcorr.mesh.objects import find_scenes
from meshcorr.mesh.reconstruction import reconstruct
from meshcorr.mesh.topology import edge_table, face_areas, unit
from meshcorr.mesh.winding import wind_outwards

SAMPLES = 4000
MARGIN = 0.3  # around the subject's box, in roots of its area


class Samples(NamedTuple):
    """Points on a frame, in the coordinates of the subject, where that has unit area."""

    points: np.ndarray  # (s, 3)
    normals: np.ndarray  # (s, 3)
    vertices: np.ndarray  # (s,) the frame's vertex beside each
    area: float  # of them all


def has_support(match: Correspondence) -> bool:
    """Whether the frame that a map leads into has a floor or a stand which the template lacks."""
    supports = find_scenes(match.target)[-1].supports
    return any(match.inverse.overlap[support.vertices].mean() < 0.5 for support in supports)


def surface_of(frame: Mesh, supported: bool) -> Triangulation:
    """The frame welded and wound outwards, with all its pieces: a limb may show apart from its body.

    If it is `supported`, its floor is left out, which would otherwise draw the feet along it.
    """
    frame = find_scenes(frame)[-1].core.mesh if supported else frame
    welded = welded_surface(reconstruct(frame) if frame.is_cloud else frame)
    return Triangulation(welded.vertices, wind_outwards(welded.vertices, welded.faces))


def samples_near(surface: Triangulation, positions: np.ndarray, normals: np.ndarray) -> Samples | None:
    """Even samples of what lies around a subject's positions (c, 3), if anything does."""
    low, high = positions.min(axis=0) - MARGIN, positions.max(axis=0) + MARGIN
    is_near = ((surface.vertices > low) & (surface.vertices < high)).all(axis=1)
    faces = surface.faces[is_near[surface.faces].all(axis=1)]
    if not (area := float(face_areas(surface.vertices, faces).sum())):
        return None
    points, _, corners, weights = spread_points(surface.vertices, faces, SAMPLES)
    own = unit(interpolate(surface.normals, corners, weights))
    # Which side of a sheet counts as its outside changes as it bends.
    if surface.on_boundary.any() and np.vdot(own[::10], normals[nearest(points[::10], positions)]) < 0:
        own = -own
    return Samples(points, own, heaviest_corner(corners, weights), area)


def rim_points(surface: Triangulation) -> KDTree | None:
    """Points close together along a surface's boundary, if it has one."""
    edges, _, uses = edge_table(surface.faces)
    tails, heads = surface.vertices[edges[uses == 1].T]
    return KDTree(np.linspace(tails, heads, 8).reshape(-1, 3)) if len(tails) else None
