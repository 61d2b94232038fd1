"""What can be said of a map without ground truth. All of it is measured with both meshes at unit area."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from meshcorr.correspondence import Correspondence
from meshcorr.geometry.areas import area_of_vertices
from meshcorr.geometry.geodesics import Geodesics
from meshcorr.geometry.laplacian import SLIVER, cotangents
from meshcorr.geometry.projection import interpolate
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import welded_surface
from meshcorr.mesh.topology import area_vectors, face_areas, side_lengths, sides, vertex_areas, vertex_normals
from meshcorr.mesh.winding import wind_outwards

# A triangle whose image has less than this share of its area has no side that it could be said to face.
COLLAPSED = 1e-3
DETOUR_SAMPLES = 400


@dataclass(frozen=True, eq=False)
class _Shape:
    """A mesh welded, wound outwards and scaled to unit area."""

    vertices: np.ndarray
    faces: np.ndarray
    mass: np.ndarray
    index: np.ndarray  # as in `Welded`
    origin: np.ndarray
    size: float

    @classmethod
    def of(cls, mesh: Mesh) -> "_Shape":
        welded = welded_surface(mesh)
        size = float(np.sqrt(face_areas(welded.vertices, welded.faces).sum()))
        vertices = welded.vertices / size
        faces = wind_outwards(vertices, welded.faces)
        return cls(vertices, faces, vertex_areas(vertices, faces), welded.index, welded.origin, size)


def quality(match: Correspondence, *, distance: str = "exact", round_trip: bool = True) -> dict[str, float]:
    """Measures of the map from A into B, taken at `match.points`, so inside triangles where it has them.

    - coverage: percentage of B's area within one of A's edge lengths of a match.
    - vertex_coverage: percentage of B's area at vertices in `vertex_map`. This is the figure that papers
      give; it cannot be high where B has many more vertices than A.
    - dirichlet: the Dirichlet energy, halved so that an isometry has 1. Smoother maps have less.
    - conformal: the harmonic mean, by area, of a triangle's greatest stretch over its least. It is 1 if
      angles are kept.
    - flipped: percentage of A's area whose image triangle faces against B's outward normal there.
    - collapsed: percentage of A's area whose image is a point or a line, and so is not counted as flipped.
    - round_trip: mean distance on A, times 100, from a point to where `match.inverse` brings it back. Leave
      it out for a map whose inverse was derived from it. Only this depends on `distance`.

    All but the round trip need triangles. With a cloud on either side there is only that, in a straight line.

    Args:
        match: The map from A, the source, into B, the target.
        distance: The method of `geodesic_distances` by which the round trip is measured.
        round_trip: Whether to measure it.
    """
    if match.source.is_cloud or match.target.is_cloud:
        return {"round_trip": 100 * _straight_round_trip(match)} if round_trip else {}
    a, b = _Shape.of(match.source), _Shape.of(match.target)
    image = np.nan_to_num(match.points[a.origin] / b.size)
    reached = b.index[match.vertex_map[a.origin]]
    normals = (match.matrix @ np.vstack([vertex_normals(b.vertices, b.faces), np.zeros(3)])[b.index])[
        a.origin
    ]
    areas, image_areas = face_areas(a.vertices, a.faces), area_vectors(image, a.faces)
    collapsed = np.linalg.norm(image_areas, axis=1) <= COLLAPSED * areas
    against = (image_areas * normals[a.faces].sum(axis=1)).sum(axis=1) < 0
    measures = {
        "coverage": 100 * _coverage(a, b, image),
        "vertex_coverage": 100 * b.mass[np.unique(reached[reached >= 0])].sum(),
        "dirichlet": _dirichlet(a, image),
        "conformal": areas.sum() / (areas @ _roundness(a, image)),
        "flipped": 100 * areas[against & ~collapsed].sum(),
        "collapsed": 100 * areas[collapsed].sum(),
    }
    if round_trip:
        measures["round_trip"] = 100 * _round_trip(match, a, distance)
    return {name: float(value) for name, value in measures.items()}


def _coverage(a: _Shape, b: _Shape, image: np.ndarray) -> float:
    tail, head = sides(a.faces).T
    lengths = np.linalg.norm(a.vertices[tail] - a.vertices[head], axis=1)
    reach = np.bincount(tail, lengths) / np.bincount(tail)
    # Many matches on one point would make the tree slow, and its answer depend on their order.
    places, place = np.unique(image, axis=0, return_inverse=True)
    longest = np.zeros(len(places))
    np.maximum.at(longest, place.ravel(), reach)
    gap, closest = KDTree(places).query(b.vertices)
    return b.mass[gap <= longest[closest]].sum()


def _dirichlet(a: _Shape, image: np.ndarray) -> float:
    weights = cotangents(a.vertices, a.faces)
    sound = np.abs(weights).max(axis=1) < SLIVER
    tail, head = sides(a.faces[sound]).T
    return weights[sound].ravel() @ np.square(image[tail] - image[head]).sum(axis=1) / 4


def _roundness(a: _Shape, image: np.ndarray) -> np.ndarray:
    """Each face's least stretch over its greatest (m,), and no less than COLLAPSED."""
    squares = (
        cotangents(a.vertices, a.faces).clip(-1e12, 1e12) * np.square(side_lengths(image, a.faces))
    ).sum(axis=1)
    # With stretches s and t, these are s² + t² and 2 s t, times twice the face's area.
    products = 4 * face_areas(image, a.faces)
    greatest = squares + np.sqrt(np.maximum(squares**2 - products**2, 0))
    return np.divide(products, greatest, out=np.zeros(len(greatest)), where=greatest > 0).clip(COLLAPSED, 1)


def _straight_round_trip(match: Correspondence) -> float:
    areas = area_of_vertices(match.source.vertices, match.source.faces)
    gap = np.linalg.norm(match.pull(match.inverse.points, extend=True) - match.source.vertices, axis=1)
    return float(areas @ np.nan_to_num(gap) / areas.sum() ** 1.5)


def _round_trip(match: Correspondence, a: _Shape, distance: str) -> float:
    """The mean straight gap over all vertices, plus what the surface adds to it at a sample of them."""
    if match.bijective:
        back = match.inverse.map_points(match.faces[a.origin], match.barycentric[a.origin])
        returned = interpolate(match.source.vertices, match.source.faces[back[0]], back[1]) / a.size
        return a.mass @ np.linalg.norm(returned - a.vertices, axis=1)
    returned = np.nan_to_num(match.pull(match.inverse.points, extend=True)[a.origin] / a.size)
    gap = np.linalg.norm(returned - a.vertices, axis=1)
    sample = np.searchsorted(np.cumsum(a.mass), (np.arange(DETOUR_SAMPLES) + 0.5) / DETOUR_SAMPLES)
    landing = match.inverse.vertex_map[match.vertex_map[a.origin[sample]]]
    geodesics = Geodesics(match.source, distance)
    along = geodesics.between(a.origin[sample], landing)
    if np.isinf(along).any():
        along[np.isinf(along)] = geodesics.diameter
    straight = np.linalg.norm(match.source.vertices[landing] / a.size - a.vertices[sample], axis=1)
    return a.mass @ gap + np.mean(along / a.size - np.nan_to_num(straight))
