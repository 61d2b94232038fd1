"""A dense map between two meshes, in both directions."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from meshcorr._support.storage import PathLike, check_writable
from meshcorr.correspondence import spectral
from meshcorr.correspondence.archive import SavedMap, read_maps, write_maps
from meshcorr.correspondence.composing import composed
from meshcorr.correspondence.point_maps import PointMap, corner_points, point_map, round_trip_confidence
from meshcorr.correspondence.pulling import Kind, pulled
from meshcorr.errors import InputError
from meshcorr.io import MeshLike, as_mesh
from meshcorr.mesh import Mesh
from meshcorr.mesh.moving import moved

if TYPE_CHECKING:
    from meshcorr.geometry.bijection.chart import Bijection
    from meshcorr.geometry.morph import Morph

__all__ = ["Correspondence", "Deferred", "PointMap", "corner_points", "point_map", "round_trip_confidence"]

DOUBTFUL_BELOW = 0.5

Alternatives = tuple["Correspondence", ...]


@dataclass(frozen=True, eq=False, repr=False)
class Correspondence:
    """A map from `source` (A, n vertices) into `target` (B), indexed by the user's own vertices.

    `score` in [0, 1] says how far to trust the map as a whole. Instances come from `align`, `load`,
    `then`, `from_vertex_map` and `from_functional_map`.
    """

    source: Mesh
    target: Mesh
    forward: PointMap
    backward: PointMap
    score: float
    make_alternatives: Callable[[], Alternatives] = tuple
    mirrored: bool = False
    """Whether the map reverses orientation, as from a left bone to a right one."""
    scale: float = 1.0
    """Length on B for each unit of length on A, over the overlap."""
    bijection: "Bijection | None" = None

    def __repr__(self) -> str:
        return f"<Correspondence from {self.source.name} into {self.target.name}, score {self.score:.2f}>"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out what is quick to derive again, and keeps alternatives that were computed."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        if at_hand := self._alternatives_at_hand():
            state["make_alternatives"] = _Held(at_hand)
        return state

    @property
    def vertex_map(self) -> np.ndarray:
        """For each vertex of A, the vertex of B nearest to its match, (n,)."""
        return self.forward.vertex_map

    @property
    def faces(self) -> np.ndarray:
        """For each vertex of A, the face of B that its match lies in, (n,); in a cloud, the point."""
        return self.forward.faces

    @property
    def barycentric(self) -> np.ndarray:
        """The weights (n, 3) of each match on the corners of its face."""
        return self.forward.barycentric

    @property
    def confidence(self) -> np.ndarray:
        """For each vertex of A, in [0, 1]; low where the map is strained, 0 where B has no counterpart."""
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
        """`pull` with `extend` as a sparse matrix: a row for each vertex of A, a column for each of B."""
        rows, corners = np.nonzero(self.barycentric)
        columns = self.target.corners[self.faces[rows], corners]
        shape = (len(self.source.vertices), len(self.target.vertices))
        return sp.csr_array((self.barycentric[rows, corners], (rows, columns)), shape)

    @cached_property
    def inverse(self) -> "Correspondence":
        """The Correspondence from B into A."""
        maps = self.target, self.source, self.backward, self.forward
        back = self.bijection and self.bijection.inverse()
        return Correspondence(*maps, self.score, _Inverted(self), self.mirrored, 1 / self.scale, back)

    @property
    def bijective(self) -> bool:
        """Whether the map is one-to-one: `inverse.map_points` then undoes `map_points`, but for rounding."""
        return self.bijection is not None

    @cached_property
    def alternatives(self) -> Alternatives:
        """Clearly different maps that lost the vote, best first. They are computed on first use."""
        return self.make_alternatives()

    def _alternatives_at_hand(self) -> Alternatives:
        """The alternatives if they cost nothing, and otherwise none."""
        make = self.make_alternatives
        is_free = isinstance(make, _Held) or (
            isinstance(make, _Inverted) and make.match._alternatives_at_hand()
        )
        return self.alternatives if is_free or "alternatives" in vars(self) else ()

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
        return int(np.where(finite & (self.overlap | ~self.overlap.any()), outlying * doubt, -1).argmax())

    def pull(self, values: Any, kind: Kind = "value", *, fill: Any = None, extend: bool = False) -> Any:
        """Values (m, ...) on B's vertices, carried to A's.

        A torch tensor gives a tensor on its device, with its gradient and, unless integers are blended, its
        dtype. Anything else gives an array.

        Args:
            values: An array or tensor with a row for each vertex of B.
            kind: "value" blends the values over the matched face, and gives floats. With "label", each vertex
                takes the entry of its `vertex_map` vertex as it is, whatever the dtype.
            fill: What vertices outside `overlap` get. By default that is NaN; among labels that are not
                floats it is -1 (the largest value, if they are unsigned), False, "" or None.
            extend: Give those vertices the value at `points`, the nearest that B has to a counterpart.
        """
        return pulled(self, values, kind, fill, extend)

    def push(self, values: Any, kind: Kind = "value", *, fill: Any = None, extend: bool = False) -> Any:
        """Values (n, ...) on A's vertices, carried to B's: `inverse.pull`.

        Args:
            values: An array or tensor with a row for each vertex of A.
            kind: "value" to blend, or "label" to copy.
            fill: What B's vertices get if they have no counterpart, as for `pull`.
            extend: Give them the nearest value instead.
        """
        return self.inverse.pull(values, kind, fill=fill, extend=extend)

    def then(self, other: "Correspondence") -> "Correspondence":
        """The map from A into C, given `other` from B into C. Scores, confidences and scales multiply.

        Args:
            other: A map that starts on the mesh where this one ends.
        """
        if not isinstance(other, Correspondence):
            raise InputError(f"a map is followed by a Correspondence, not by {type(other).__name__}")
        if not _is_same(other.source, self.target):
            hint = "; pass its inverse" if _is_same(other.target, self.target) else ""
            raise InputError(
                f"this map ends on {self.target.name}, and the next starts on a different mesh, "
                f"{other.source.name}{hint}"
            )
        ways = composed(self, other), composed(other.inverse, self.inverse)
        score = self.score * other.score if ways[0].confidence.any() else 0.0
        side, scale = self.mirrored != other.mirrored, self.scale * other.scale
        both = self.bijection.then(other.bijection) if self.bijection and other.bijection else None
        return Correspondence(self.source, other.target, *ways, score, tuple, side, scale, both)

    def map_points(self, faces: Any, barycentric: Any) -> tuple[np.ndarray, np.ndarray]:
        """Points of A, given as faces (p,) and weights (p, 3) on their corners, as such points of B.

        Unless the map is `bijective`, points inside faces follow their corners.

        Args:
            faces: The face of A that each point is in. In these and in the result, -1 is no counterpart.
            barycentric: The weights of that face's corners.
        """
        from meshcorr.correspondence.given_maps import given_points

        found = composed(given_points(faces, barycentric, self.source), self)
        return np.where(found.confidence > 0, found.faces, -1), found.barycentric

    def functional_map(self, count: int, target_count: int | None = None) -> np.ndarray:
        """`pull` in the bases of `spectrum`: C (count, target_count) takes coefficients on B to those on A.

        Args:
            count: The number of A's eigenvectors.
            target_count: The number of B's; by default the same.
        """
        return spectral.functional_map(self, count, count if target_count is None else target_count)

    def deform(self, posed: Any, *, keep_pose: bool = False) -> np.ndarray:
        """B's vertices (..., m, 3), in B's frame and units, in the poses that A's vertices (..., n, 3) have.

        All poses of one call share one factorisation.

        Args:
            posed: One pose or a batch of them. A pose may also be a mesh or its file.
            keep_pose: Add A's movement to the pose that B has. By default B is first bent into A's own pose.
        """
        from meshcorr.correspondence.posing import deformed

        return deformed(self, posed, keep_pose)

    def wrap(self) -> Mesh:
        """A's own vertices, polygons and UVs, laid on B with even edges. What B lacks keeps A's shape."""
        wrapped = moved(self.source, self._wrapped, self.mirrored)
        return replace(wrapped, space=self.target.space, units=self.target.units)

    def morph(self, t: float) -> Mesh:
        """The shape at `t` on the way from A, at 0, to `wrap()`, at 1. Limbs turn and keep their length.

        Args:
            t: How far along the way the shape is.
        """
        return moved(self.source, self.morphing(t), self.mirrored)

    @cached_property
    def morphing(self) -> "Morph":
        """`morph` as a function from t to vertices (n, 3); with `travel=False` they stay in A's place."""
        from meshcorr.geometry.morph import Morph

        return Morph(self.source, self._wrapped, self.mirrored)

    @cached_property
    def _wrapped(self) -> np.ndarray:
        from meshcorr.geometry.wrap import Matches, wrap_vertices

        there, back = (Matches(way.points, way.vertex_map, way.confidence) for way in (self, self.inverse))
        return wrap_vertices(self.source, self.target, there, back, self.mirrored)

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
        """Write a picture of the map; needs no display.

        Args:
            path: A .png, .jpg, .webp or .tif file.
        """
        from meshcorr import viewer

        viewer.screenshot(self, path)

    def to_html(self, path: PathLike | None = None) -> str | None:
        """Write a web page on the map, as one file that works offline.

        Args:
            path: The file to write. Without it, the text of the page is returned.
        """
        from meshcorr import viewer

        return viewer.to_html(self, path)

    def _repr_html_(self) -> str:
        from meshcorr import viewer

        return viewer.notebook_html(self)

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        from meshcorr import viewer

        return viewer.notebook_outputs(self)

    def save(self, path: PathLike, *, alternatives: bool = False) -> None:
        """Write both directions and the two meshes, without their colours, to one .npz file.

        Args:
            path: The file to write.
            alternatives: Compute the alternatives first. Those that have been computed are always saved.
        """
        check_writable(path)
        others = self.alternatives if alternatives else self._alternatives_at_hand()
        maps = [SavedMap(*(getattr(each, field) for field in SavedMap._fields)) for each in (self, *others)]
        write_maps(path, self.source, self.target, maps)

    @classmethod
    def load(cls, path: PathLike, source: MeshLike = None, target: MeshLike = None) -> "Correspondence":
        """Read a saved map.

        Args:
            path: A file that `save` wrote.
            source: A, to bring its colours and texture. It must be the mesh that the map was made for.
            target: The same for B.
        """
        *saved, (best, *others) = read_maps(path)
        a, b = (
            own if mesh is None else _informed(as_mesh(mesh), own)
            for mesh, own in zip((source, target), saved, strict=True)
        )
        cls(saved[0], saved[1], **best._asdict()).check_meshes(a, b, subject=str(path))
        held = _Held(tuple(cls(a, b, **other._asdict()) for other in others))
        return cls(a, b, **best._asdict(), make_alternatives=held)

    @classmethod
    def from_vertex_map(
        cls, source: MeshLike, target: MeshLike, indices: Any, inverse: Any = None
    ) -> "Correspondence":
        """The map that takes vertex i of A to vertex indices[i] of B, counted from 0; -1 is no counterpart.

        `mirrored` and `scale` are measured. The default matcher judges the map when `score` or `confidence`
        is first read, which takes about as long as an alignment.

        Args:
            source: Shape A, in any form that `align` takes.
            target: Shape B, in any form that `align` takes.
            indices: Vertices (n,) of B; or a pair of faces (n,) of B and weights (n, 3) on their corners; or
                a soft matrix (n, m), dense or sparse, whose rows are read around their peaks, and are empty
                for no counterpart.
            inverse: The same from B into A. Without it, each vertex of B goes to what lands nearest to it.
        """
        from meshcorr.correspondence.unjudged import unjudged
        from meshcorr.correspondence.vertex_maps import from_vertex_maps

        a, b = as_mesh(source), as_mesh(target)
        forward, backward, (mirrored, scale) = from_vertex_maps(a, b, indices, inverse)
        return unjudged(
            cls(a, b, forward, backward, 0.0, mirrored=mirrored, scale=scale), inverse is not None
        )

    @classmethod
    def from_functional_map(
        cls, source: MeshLike, target: MeshLike, c: Any, *, bases: Any = None
    ) -> "Correspondence":
        """The map of a matrix (k, l) that takes coefficients on B to those on A, as `functional_map` does.

        Args:
            source: Shape A, in any form that `align` takes.
            target: Shape B, in any form that `align` takes.
            c: The matrix, as an array or a tensor.
            bases: Eigenvectors (n, k) of A and (m, l) of B; by default those of `spectrum`. Another tool's
                differ in sign, so pass them along with its matrix.
        """
        a, b = as_mesh(source), as_mesh(target)
        return cls.from_vertex_map(a, b, spectral.vertex_map(a, b, c, bases))


@dataclass(frozen=True, eq=False)
class Deferred:
    """Makes a map's alternatives from the matcher's working data, which is too heavy to send to a worker.

    A pickle holds only `afresh`, which makes the same alternatives from the meshes.
    """

    quickly: Callable[[], Alternatives]
    afresh: Callable[[], Alternatives]

    def __call__(self) -> Alternatives:
        return self.quickly()

    def __reduce__(self) -> tuple:
        return partial, (self.afresh,)


@dataclass(frozen=True, eq=False)
class _Held:
    alternatives: Alternatives

    def __call__(self) -> Alternatives:
        return self.alternatives


@dataclass(frozen=True, eq=False)
class _Inverted:
    match: Correspondence

    def __call__(self) -> Alternatives:
        return tuple(other.inverse for other in self.match.alternatives)


def _informed(given: Mesh, saved: Mesh) -> Mesh:
    """The given mesh, with the axes and units of the saved one where it names none itself."""
    lost = {
        key: getattr(saved, key)
        for key in ("space", "units")
        if getattr(saved, key) and not getattr(given, key)
    }
    return replace(given, **lost) if lost else given


def _is_same(given: Mesh, saved: Mesh) -> bool:
    """Equal but for the rounding of a text file."""
    if given.vertices.shape != saved.vertices.shape or not np.array_equal(given.faces, saved.faces):
        return False
    size = np.ptp(saved.vertices[np.isfinite(saved.vertices).all(axis=1)], axis=0).max()
    return np.allclose(given.vertices, saved.vertices, rtol=0, atol=1e-4 * size, equal_nan=True)
