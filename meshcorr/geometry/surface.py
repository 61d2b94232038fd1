"""The clean working copy of a mesh, its operators, and the way back to the user's vertices."""

import warnings
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from meshcorr.errors import InputError
from meshcorr.geometry.downhill import walk_to_nearest, walking_order
from meshcorr.geometry.laplacian import stiffness_and_mass
from meshcorr.geometry.projection import heaviest_corner, interpolate, walk_to_closest
from meshcorr.geometry.spectrum import lowest_eigenpairs
from meshcorr.io import MeshLike, as_mesh
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import FARTHEST, are_finite, distinct_points, join_pieces, standardise
from meshcorr.mesh.debris import are_attached
from meshcorr.mesh.reconstruction import reconstruct
from meshcorr.mesh.reduce import decimate, split_long_edges
from meshcorr.mesh.topology import (
    ON_RIM,
    compact,
    components,
    face_areas,
    lengths,
    proper_faces,
    side_partners,
    sides,
    vertex_normals,
    vertex_rings,
)

# How many rings of vertices without a place can follow their neighbours.
MOST_HOPS = 32
# On more vertices than this, walks are long enough to gain by going from vertex to vertex first.
DENSE = 50_000


class SurfacePoints(NamedTuple):
    """Points on a triangulation: the face (p,) of each, and its weights (p, 3) on that face's corners."""

    faces: np.ndarray
    barycentric: np.ndarray


class Triangulation:
    """Welded vertices (n, 3) and faces (m, 3), with what is derived from them computed once."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self.vertices, self.faces = np.ascontiguousarray(vertices), np.ascontiguousarray(faces)
        self.rings = vertex_rings(faces, len(vertices))
        self.derived: dict[str, Any] = {}

    @property
    def _operators(self) -> tuple[sp.csr_array, np.ndarray]:
        if "operators" not in self.derived:
            self.derived["operators"] = stiffness_and_mass(self.vertices, self.faces)
        return self.derived["operators"]

    @property
    def stiffness(self) -> sp.csr_array:
        return self._operators[0]

    @property
    def mass(self) -> np.ndarray:
        return self._operators[1]

    @cached_property
    def normals(self) -> np.ndarray:
        return vertex_normals(self.vertices, self.faces)

    @cached_property
    def on_boundary(self) -> np.ndarray:
        rim = sides(self.faces)[side_partners(self.faces) == ON_RIM]
        return np.bincount(rim.ravel(), minlength=len(self.vertices)) > 0

    def eigenpairs(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The lowest min(count, n) eigenvalues and mass-orthonormal eigenvectors (n, k)."""
        values, vectors = self.derived.get("eigenpairs", ((), ()))
        if len(values) < min(count, len(self.vertices)):
            values, vectors = self.derived["eigenpairs"] = lowest_eigenpairs(*self._operators, count)
        return values[:count], vectors[:, :count]

    def closest(self, positions: np.ndarray, seeds: np.ndarray) -> SurfacePoints:
        """The points closest to the positions (p, 3), walking from the seed vertices (p,)."""
        arrays = self.vertices, self.faces, self.rings
        if len(self.vertices) <= DENSE:
            return SurfacePoints(*walk_to_closest(*arrays, positions, seeds, 3))
        order = walking_order(self.vertices, positions, seeds)
        positions = positions.take(order, axis=0)
        seeds = walk_to_nearest(*arrays, positions, seeds[order])
        found = SurfacePoints(np.empty(len(order), np.int64), np.empty((len(order), 3)))
        found.faces[order], found.barycentric[order] = walk_to_closest(*arrays, positions, seeds, 1)
        return found

    def at_vertices(self, indices: np.ndarray) -> SurfacePoints:
        """The given vertices as points."""
        faces = self.rings[1][self.rings[0][indices]]
        return SurfacePoints(faces, (self.faces[faces] == indices[:, None]).astype(float))

    def sample(self, values: np.ndarray, points: SurfacePoints) -> np.ndarray:
        """Vertex values (n, ...), interpolated at the points."""
        return interpolate(values, self.faces.take(points.faces, axis=0), points.barycentric)

    def vertex_near(self, points: SurfacePoints) -> np.ndarray:
        return heaviest_corner(self.faces.take(points.faces, axis=0), points.barycentric)


class Coarsened(Triangulation):
    """A triangulation of at most `count` vertices, tied to the finer one that it stands for.

    `feet` is where each fine vertex stands on it, `projected` the fine mesh with its vertices there, and
    `fine_vertex` the fine vertex at each of its own. With `connect`, pieces are pinned where they meet.
    """

    def __init__(self, vertices: np.ndarray, faces: np.ndarray, count: int, connect: bool = True) -> None:
        few, few_faces, cluster = decimate(vertices, faces, count)
        merged = join_pieces(few, few_faces) if connect else np.arange(len(few))
        few_faces = merged[few_faces]
        used, few_faces, renumber = compact(few_faces[proper_faces(few_faces)], len(few))
        super().__init__(few[used], few_faces)
        cluster = np.append(renumber[merged], -1)[cluster]
        if (lost := cluster < 0).any():
            cluster[lost] = KDTree(self.vertices).query(vertices[lost])[1]
        self.feet = self.closest(vertices, cluster)
        self.projected = Triangulation(self.sample(self.vertices, self.feet), faces)
        gaps = lengths(self.projected.vertices - self.vertices.take(cluster, axis=0))
        least, self.fine_vertex = np.full(len(used), np.inf), np.empty(len(used), np.int64)
        np.minimum.at(least, cluster, gaps)
        nearest = np.flatnonzero(gaps == least[cluster])
        self.fine_vertex[cluster[nearest]] = nearest


class Surface(Coarsened):
    """A mesh's working copy: one outward-facing piece of about unit area, in its principal axes.

    It is the same whatever the mesh's pose, scale and vertex order. `frame` takes the user's coordinates
    to these; `nearest` gives each of the user's vertices a working vertex, and `origin` the reverse.
    `is_matched` is false for those that it does not stand for: spikes, far debris, and any not finite.
    `anchors` are points on the copy, and for each of the user's vertices the one at which it stands.
    `body` is the mesh at its own resolution: welded, wound outwards and in the frame.
    """

    def __init__(self, mesh: Mesh, max_vertices: int, even: bool, warn: bool = True) -> None:
        self.mesh = mesh
        meshed = reconstruct(mesh) if mesh.is_cloud else mesh
        body, self.frame, spikes = standardise(meshed)
        vertices, faces, parent = body.vertices, body.faces, np.arange(len(body.faces))
        if even:
            vertices, faces, parent = split_long_edges(vertices, faces, 2 / np.sqrt(max_vertices))
        try:
            super().__init__(vertices, faces, max_vertices)
        except InputError as error:
            raise InputError(f"{mesh.name}: {error}") from None
        self.detail, self.face_origin, self.body = vertices, body.face_origin[parent], body
        self.is_finite = are_finite(mesh.vertices)
        self.fine_index, self.is_matched = self._place_strays(meshed, body.index, spikes)
        self.anchors = self.feet, self.fine_index
        if mesh.is_cloud:
            self._place_points(meshed.vertices)
        self.nearest = self.vertex_near(self.anchors[0])[self.anchors[1]]
        if warn and len(bad := np.flatnonzero(~self.is_finite)):
            named = ", ".join(map(str, bad[:10])) + (", ..." if len(bad) > 10 else "")
            warnings.warn(
                f"{mesh.name}: {len(bad)} vertices are not finite ({named}); "
                "they take a neighbour's match, with zero confidence",
                stacklevel=2,
            )

    @classmethod
    def from_mesh(cls, mesh: MeshLike, max_vertices: int = 12_000, *, even: bool = False) -> "Surface":
        """The working copy, reduced to `max_vertices`; with `even`, large faces are subdivided first."""
        return cls(as_mesh(mesh), max_vertices, even)

    @cached_property
    def origin(self) -> np.ndarray:
        faces, barycentric = self.on_mesh(self.projected.at_vertices(self.fine_vertex))
        return heaviest_corner(self.mesh.corners[faces], barycentric)

    @cached_property
    def matched_share(self) -> float:
        """The share of the user's area, or of a cloud's points, that is not debris."""
        if self.mesh.is_cloud or self.is_matched.all():
            return float(self.is_matched[self.is_finite].mean())
        # A spike has corners on the body, and its area means nothing.
        faces = self.mesh.faces[~self.is_matched[self.mesh.faces].any(axis=1)]
        places, is_placed = self._in_frame(self.mesh.vertices)
        return float(1 / (1 + face_areas(places, faces[is_placed[faces].all(axis=1)]).sum()))

    def on_mesh(self, points: SurfacePoints) -> SurfacePoints:
        """Points of `projected`, as points on the user's faces, or as a cloud's nearest matched points."""
        if self.mesh.is_cloud:
            tree, matched = self._cloud_tree
            found = matched[tree.query(self.projected.sample(self.detail, points))[1]]
            return SurfacePoints(found, np.tile([1.0, 0.0, 0.0], (len(found), 1)))
        faces = self.face_origin[points.faces]
        corners = self.body.index.take(self.mesh.faces.take(faces, axis=0))
        origin, u, v = (self.body.vertices.take(corner, axis=0) for corner in corners.T)
        offset = self.projected.sample(self.detail, points)
        for vector in (offset, u, v):
            vector -= origin
        uu, uv, vv, up, vp = (
            np.einsum("px,px->p", x, y) for x, y in ((u, u), (u, v), (v, v), (u, offset), (v, offset))
        )
        s, t, whole = vv * up - uv * vp, uu * vp - uv * up, uu * vv - uv * uv
        weights = np.maximum(np.stack([whole - s - t, s, t], axis=1), 0)
        # A face without area has no coordinates; its nearest corner serves.
        flat = np.flatnonzero(whole <= 1e-12 * uu * vv)
        gaps = np.stack([np.zeros(len(flat)), uu[flat] - 2 * up[flat], vv[flat] - 2 * vp[flat]], axis=1)
        weights[flat] = np.eye(3)[gaps.argmin(axis=1)]
        return SurfacePoints(faces, weights / weights.sum(axis=1, keepdims=True))

    @cached_property
    def _cloud_tree(self) -> tuple[KDTree, np.ndarray]:
        matched = np.flatnonzero(self.is_matched)
        points = self.frame(self.mesh.vertices.take(matched, axis=0))
        return KDTree(points, 32, balanced_tree=False, compact_nodes=False), matched

    def _in_frame(self, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The vertices in the frame, and which of them are finite and near enough to compute with."""
        with np.errstate(over="ignore", invalid="ignore"):
            places = self.frame(vertices)
            return places, lengths(places) < FARTHEST

    def _gaps(self, places: np.ndarray, fine: np.ndarray) -> tuple[SurfacePoints, np.ndarray]:
        """The closest points to some places (p, 3) near the given fine vertices (p,), and their distances."""
        points = self.closest(places, self.vertex_near(self.feet)[fine])
        return points, lengths(self.sample(self.vertices, points) - places)

    def _place_points(self, samples: np.ndarray) -> None:
        """Hand what is known of the reconstruction's samples (s, 3) on to the cloud's own points."""
        places, is_placed = self._in_frame(self.mesh.vertices)
        # Scanners write neighbours one after another, so a point without a place follows an earlier one.
        index = np.maximum(np.cumsum(is_placed) - 1, 0)
        places = places if is_placed.all() else places[is_placed]
        distance, sample = KDTree(self.frame(samples)).query(places)
        fine = self.fine_index[sample]
        points, gaps = self._gaps(places, fine)
        # Six times the median gap is four standard deviations of the noise.
        spacing = 1 / np.sqrt(len(samples))
        is_on_surface = gaps < max(spacing, 6 * np.median(gaps))
        is_matched = is_on_surface | ((distance < spacing / 2) & self.is_matched[sample])
        self.fine_index, self.anchors, self.is_matched = (
            fine[index],
            (points, index),
            is_matched[index] & is_placed,
        )

    def _place_strays(
        self, mesh: Mesh, index: np.ndarray, spikes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`index` with a fine vertex for each of the user's that is not on the body, and `is_matched`."""
        index, is_matched, faces = index.copy(), index >= 0, mesh.faces
        if is_matched.all():
            return index, is_matched
        places, is_placed = self._in_frame(mesh.vertices)
        is_placed[faces[spikes]] = False
        if (loose := ~is_matched & is_placed).any():
            index[loose] = KDTree(self.detail, balanced_tree=False).query(places[loose])[1]
            gaps = self._gaps(places[loose], index[loose])[1]
            position = distinct_points(places[loose])[1]
            links = (np.cumsum(loose) - 1)[faces[loose[faces].all(axis=1)]]
            is_matched[loose] = are_attached(gaps, components(position[links], len(position))[position])
        # A vertex whose own place says nothing follows a neighbour.
        faces = faces[(index[faces] < 0).any(axis=1)]
        for _ in range(MOST_HOPS):
            if not len(frontier := faces[(index[faces] < 0).any(axis=1) & (index[faces] >= 0).any(axis=1)]):
                break
            missing = index[frontier] < 0
            index[frontier[missing]] = index[frontier].max(axis=1).repeat(missing.sum(axis=1))
        return np.maximum(index, 0), is_matched
