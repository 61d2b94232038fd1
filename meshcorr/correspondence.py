"""A dense map between two meshes, in both directions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from meshcorr._support.storage import PathLike, read_archive, write_archive
from meshcorr.errors import InputError
from meshcorr.geometry.laplacian import laplacian
from meshcorr.geometry.projection import heaviest_corner
from meshcorr.geometry.spectrum import spectrum
from meshcorr.mesh import Mesh, MeshLike, as_mesh
from meshcorr.mesh.clean import welded_surface
from meshcorr.mesh.topology import face_areas, vertex_rings

FORMAT_VERSION = 1
DOUBTFUL_BELOW = 0.5


class PointMap(NamedTuple):
    """One direction of a map: for each vertex of one mesh, a point on the other."""

    vertex_map: np.ndarray
    faces: np.ndarray
    barycentric: np.ndarray
    confidence: np.ndarray


def round_trip_confidence(gap: np.ndarray) -> np.ndarray:
    """Confidence in [0, 1] from how far a point lands from itself, there and back, at unit area."""
    return np.exp(-np.square(gap / 0.05))


@dataclass(frozen=True, eq=False, repr=False)
class Correspondence:
    """A map from `source` (A, n vertices) into `target` (B), indexed by the user's own vertices.

    `score` in [0, 1] says how far to trust the map as a whole. Instances come from `align`, `load` and
    `from_vertex_map`.
    """

    source: Mesh
    target: Mesh
    forward: PointMap
    backward: PointMap
    score: float
    make_alternatives: Callable[[], tuple["Correspondence", ...]] = tuple
    mirrored: bool = False
    """Whether the map reverses orientation, as from a left bone to a right one."""
    scale: float = 1.0
    """Length on B for each unit of length on A, over the overlap."""

    def __repr__(self) -> str:
        return f"<Correspondence from {self.source.name} into {self.target.name}, score {self.score:.2f}>"

    @property
    def vertex_map(self) -> np.ndarray:
        """For each vertex of A, the vertex of B nearest to its match, (n,)."""
        return self.forward.vertex_map

    @property
    def faces(self) -> np.ndarray:
        """For each vertex of A, the face of B that its match lies in, (n,)."""
        return self.forward.faces

    @property
    def barycentric(self) -> np.ndarray:
        """The weights (n, 3) of each match on the corners of its face."""
        return self.forward.barycentric

    @property
    def confidence(self) -> np.ndarray:
        """For each vertex of A, in [0, 1]; low where the map is strained or B has no counterpart."""
        return self.forward.confidence

    @property
    def overlap(self) -> np.ndarray:
        """Whether each vertex of A has a counterpart on B, (n,). The others have a confidence of 0."""
        return self.forward.confidence > 0

    @cached_property
    def points(self) -> np.ndarray:
        """The matches as positions (n, 3) on B's surface, in B's coordinates."""
        return self.matrix @ self.target.vertices

    @cached_property
    def matrix(self) -> sp.csr_array:
        """`pull` as a sparse matrix, with a row for each vertex of A and a column for each of B."""
        rows, corners = np.nonzero(self.barycentric)
        columns = self.target.faces[self.faces[rows], corners]
        shape = (len(self.source.vertices), len(self.target.vertices))
        return sp.csr_array((self.barycentric[rows, corners], (rows, columns)), shape)

    @cached_property
    def inverse(self) -> "Correspondence":
        """The Correspondence from B into A."""
        alternatives = partial(_inverse_alternatives, self)
        maps = self.target, self.source, self.backward, self.forward
        return Correspondence(*maps, self.score, alternatives, self.mirrored, 1 / self.scale)

    @cached_property
    def alternatives(self) -> tuple["Correspondence", ...]:
        """Clearly different maps that lost the vote, best first. They are computed on first use."""
        return self.make_alternatives()

    @property
    def doubtful(self) -> bool:
        """Whether the map should be looked at before it is used."""
        return self.score < DOUBTFUL_BELOW

    @property
    def suggested_landmark(self) -> int:
        """A vertex of A whose true match would settle the most: an outlying one where the maps disagree."""
        finite = np.isfinite(self.source.vertices).all(axis=1)
        outlying = np.linalg.norm(self.source.vertices - self.source.vertices[finite].mean(axis=0), axis=1)
        gaps = [np.linalg.norm(other.points - self.points, axis=1) for other in self.alternatives]
        doubt = np.prod(gaps, axis=0) ** (1 / len(gaps)) if gaps else 1 - self.confidence
        return int(np.where(finite, outlying * doubt, -1).argmax())

    def pull(self, values: Any, kind: Literal["value", "label"] = "value") -> np.ndarray:
        """Values (m, ...) on B's vertices, carried to A's.

        Values are blended over the matched face and come back as floats. With kind="label" each vertex
        takes the entry of its `vertex_map` vertex as it is, whatever the dtype.
        """
        values = np.asarray(values)
        if kind not in ("value", "label"):
            raise InputError(f"kind must be 'value' or 'label', not {kind!r}")
        if values.shape[:1] != (len(self.target.vertices),):
            raise InputError(
                f"expected a value for each of the {len(self.target.vertices)} vertices of "
                f"{self.target.name}, not an array of shape {values.shape}"
            )
        if kind == "label":
            return values[self.vertex_map]
        if values.dtype.kind not in "biufc":
            raise InputError(f"values of type {values.dtype} cannot be blended; pass kind='label'")
        return (self.matrix @ values.reshape(len(values), -1)).reshape(len(self.faces), *values.shape[1:])

    def push(self, values: Any, kind: Literal["value", "label"] = "value") -> np.ndarray:
        """Values (n, ...) on A's vertices, carried to B's: `inverse.pull`."""
        return self.inverse.pull(values, kind)

    def functional_map(self, count: int) -> np.ndarray:
        """`pull` in the bases of `spectrum(mesh, count)`: C (k, k) takes coefficients on B to those on A."""
        on_source, on_target = spectrum(self.source, count)[1], spectrum(self.target, count)[1]
        return on_source.T @ (laplacian(self.source)[1] @ self.pull(on_target))

    def check_meshes(self, source: Mesh, target: Mesh, subject: str = "the map") -> None:
        """Refuse meshes other than those that the map was made for."""
        for given, own, other in ((source, self.source, self.target), (target, self.target, self.source)):
            if not _is_same(given, own):
                hint = "; the two meshes are the wrong way round" if _is_same(given, other) else ""
                raise InputError(
                    f"{subject} was made for {own.name} ({len(own.vertices)} vertices), and {given.name} "
                    f"({len(given.vertices)} vertices) is a different mesh{hint}"
                )

    def show(self) -> "Correspondence":
        """Open the viewer. Returns the map on show when the window closes, which may be a realigned one."""
        from meshcorr import viewer

        return viewer.show(self)

    def screenshot(self, path: PathLike) -> None:
        """Write a picture of the map; needs no display."""
        from meshcorr import viewer

        viewer.screenshot(self, path)

    def save(self, path: PathLike) -> None:
        """Write both directions, the alternatives and the two meshes' geometry to one .npz file."""
        matches = (self, *self.alternatives)
        arrays: dict[str, Any] = {"scores": [match.score for match in matches]}
        for role, mesh in (("source", self.source), ("target", self.target)):
            arrays |= {f"{role}_{field}": getattr(mesh, field) for field in ("vertices", "faces", "name")}
        for direction in ("forward", "backward"):
            for field in PointMap._fields:
                arrays[f"{direction}_{field}"] = [
                    getattr(getattr(match, direction), field) for match in matches
                ]
        write_archive(path, "correspondence", FORMAT_VERSION, arrays)

    @classmethod
    def load(cls, path: PathLike, source: MeshLike = None, target: MeshLike = None) -> "Correspondence":
        """Read a saved map. A mesh that is given must be the one it was made for, and brings its colours."""
        arrays = read_archive(path, "correspondence", FORMAT_VERSION)
        a, b = (
            Mesh(arrays[f"{role}_vertices"], arrays[f"{role}_faces"], name=str(arrays[f"{role}_name"]))
            for role in ("source", "target")
        )
        scores = arrays["scores"]
        forward = _read_maps(
            path, [arrays[f"forward_{field}"] for field in PointMap._fields], a, b, scores.size
        )
        backward = _read_maps(
            path, [arrays[f"backward_{field}"] for field in PointMap._fields], b, a, scores.size
        )
        given = (a if source is None else as_mesh(source), b if target is None else as_mesh(target))
        cls(a, b, forward[0], backward[0], 0).check_meshes(*given, subject=str(path))
        a, b = given
        best, *others = zip(forward, backward, map(float, scores.ravel()), strict=True)
        return cls(a, b, *best, partial(tuple, [cls(a, b, *other) for other in others]))

    @classmethod
    def from_vertex_map(cls, source: MeshLike, target: MeshLike, indices: Any) -> "Correspondence":
        """The map that takes vertex i of A to vertex indices[i] of B, counted from 0.

        The inverse takes each vertex of B to the vertex of A that lands nearest to it, and confidence
        comes from that round trip.
        """
        a, b, indices = as_mesh(source), as_mesh(target), np.array(indices)
        if indices.shape != (len(a.vertices),) or indices.dtype.kind not in "iu":
            raise InputError(
                f"a vertex map needs one integer for each of the {len(a.vertices)} vertices of {a.name}, "
                f"not {indices.dtype} of shape {indices.shape}"
            )
        if len(bad := np.flatnonzero((indices < 0) | (indices >= len(b.vertices)))):
            raise InputError(
                f"vertex {bad[0]} maps to {indices[bad[0]]}, "
                f"but {b.name} has vertices 0 to {len(b.vertices) - 1}"
            )
        on_a, on_b = _usable_vertex(a), _usable_vertex(b)
        reached, first = np.unique(on_b[indices], return_index=True)
        back = first[KDTree(b.vertices[reached]).query(b.vertices[on_b])[1]]
        forward = _vertex_points(a, b, on_a, on_b, indices.astype(np.int64), back)
        backward = _vertex_points(b, a, on_b, on_a, back, indices)
        return cls(a, b, forward, backward, float(forward.confidence.mean() + backward.confidence.mean()) / 2)


def point_map(target: Mesh, faces: np.ndarray, barycentric: np.ndarray, confidence: np.ndarray) -> PointMap:
    """The map to the given points on the target's faces."""
    return PointMap(heaviest_corner(target.faces[faces], barycentric), faces, barycentric, confidence)


def corner_points(mesh: Mesh, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vertices as faces (p,) and weights (p, 3). One that is on no face becomes the nearest that is."""
    indices = _usable_vertex(mesh)[indices]
    start, ring = vertex_rings(mesh.faces, len(mesh.vertices))
    faces = ring[start[indices]]
    return faces, np.eye(3)[(mesh.faces[faces] == indices[:, None]).argmax(axis=1)]


def _usable_vertex(mesh: Mesh) -> np.ndarray:
    """Each vertex itself if it is finite and on a face; otherwise the nearest such."""
    usable = np.isfinite(mesh.vertices).all(axis=1)
    usable &= np.bincount(mesh.faces.ravel(), minlength=len(usable)) > 0
    index = np.arange(len(usable))
    if not usable.all():
        strays = np.nan_to_num(mesh.vertices[~usable], nan=0, posinf=0, neginf=0)
        index[~usable] = index[usable][KDTree(mesh.vertices[usable]).query(strays)[1]]
    return index


def _vertex_points(
    a: Mesh, b: Mesh, on_a: np.ndarray, on_b: np.ndarray, there: np.ndarray, back: np.ndarray
) -> PointMap:
    welded = welded_surface(a)
    size = np.sqrt(face_areas(welded.vertices, welded.faces).sum())
    gap = np.linalg.norm(a.vertices[on_a[back[there]]] - a.vertices[on_a], axis=1) / size
    confidence = round_trip_confidence(gap) * np.isfinite(a.vertices).all(axis=1)
    return PointMap(there, *corner_points(b, on_b[there]), confidence)


def _inverse_alternatives(match: Correspondence) -> tuple[Correspondence, ...]:
    return tuple(other.inverse for other in match.alternatives)


def _is_same(given: Mesh, saved: Mesh) -> bool:
    """Equal but for the rounding of a text file."""
    if given.vertices.shape != saved.vertices.shape or not np.array_equal(given.faces, saved.faces):
        return False
    size = np.ptp(saved.vertices[np.isfinite(saved.vertices).all(axis=1)], axis=0).max()
    return np.allclose(given.vertices, saved.vertices, rtol=0, atol=1e-4 * size, equal_nan=True)


def _read_maps(path: PathLike, fields: list[np.ndarray], a: Mesh, b: Mesh, count: int) -> list[PointMap]:
    limits = (len(b.vertices) - 1, len(b.faces) - 1, 1 + 1e-6, 1)
    for field, limit, kind, tail in zip(fields, limits, "iiff", ((), (), (3,), ()), strict=True):
        fits = count and field.shape == (count, len(a.vertices), *tail) and field.dtype.kind == kind
        if not fits or not ((field >= 0) & (field <= limit)).all():
            raise InputError(f"{path}: damaged: the map does not fit its meshes")
    return [PointMap(*one) for one in zip(*fields, strict=True)]
