"""A shape as small overlapping patches, which can be recognised on another shape at any scale."""

from typing import NamedTuple

import numpy as np

from meshcorr.geometry.sampling import farthest_points, path_graph
from meshcorr.geometry.shell import ElasticShell
from meshcorr.geometry.sliding import NORMAL, Osculating, osculating, trace_rays
from meshcorr.geometry.surface import Coarsened
from meshcorr.mesh.topology import unit

SITES, NODES, PATCH, RAYS = 512, 128, 16, 12
# Rings grow by the same factor as the scales that are tried, so a change of scale is a shift of rings.
SCALE_STEP = 1.2
RADII = 0.024 * SCALE_STEP ** np.arange(15)


class Lattice(NamedTuple):
    """p farthest-point sites, of which the first are the sketch's samples and the very first are nodes."""

    surface: Osculating  # of the fine mesh
    vertices: np.ndarray  # (p,) of the fine mesh
    points: np.ndarray  # (p, 6) position and normal
    distances: np.ndarray  # (p, p) along the surface
    nearest: np.ndarray  # (nodes, p) the sites in order of distance from each node
    directions: np.ndarray  # (p, rays, 3) tangents, evenly spaced anticlockwise
    stars: np.ndarray  # (p, rays, rings, 7) see `trace_rays`


def lattice(shell: ElasticShell, coarse: Coarsened, first: int) -> Lattice:
    """The lattice whose sites start at the coarse mesh's vertex `first`."""
    fine = shell.shape
    sites, to_coarse = farthest_points(path_graph(coarse.vertices, coarse.faces), SITES, first)
    surface, vertices = osculating(fine), coarse.fine_vertex[sites]
    normals = surface.table[vertices, NORMAL : NORMAL + 3]
    across = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    angles = np.arange(RAYS)[:, None] * 2 * np.pi / RAYS
    directions = np.cos(angles) * across[:, None] + np.sin(angles) * np.cross(normals, across)[:, None]
    distances = np.ascontiguousarray(to_coarse[:, sites])
    return Lattice(
        surface,
        vertices,
        np.ascontiguousarray(surface.table[vertices, :6], dtype=float),
        distances,
        np.argsort(distances[:NODES], axis=1),
        directions,
        trace_rays(surface, vertices, directions, RADII, 0.016),
    )
