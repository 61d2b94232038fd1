"""A shape model, and what can be asked of it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from meshcorr._support.options import whole_number
from meshcorr._support.storage import PathLike
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.shape_statistics import REFLECTION, in_tangent_space, is_mirror_image
from meshcorr.io import MeshLike, as_mesh
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import are_finite, distinct_points
from meshcorr.mesh.moving import moved
from meshcorr.shape_model.archive import read_model, write_model
from meshcorr.shape_model.collection import lies_within
from meshcorr.shape_model.completion import Completion, complete
from meshcorr.shape_model.continuation import Sheet
from meshcorr.shape_model.group_tables import group_labels
from meshcorr.shape_model.groups import PERMUTATIONS, Difference, differences
from meshcorr.shape_model.measures import radii
from meshcorr.shape_model.quality import Quality, quality


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A scan in the terms of a model of n vertices and k modes.

    Attributes:
        scores: (k,) of the completed mesh, like the rows of the model's own.
        mesh: The mean's vertices and faces in the scan's coordinates: on the scan, and estimated beyond it.
        seen: (n,) whether each vertex is on the scan.
        uncertainty: (n,) the root-mean-square error to expect of each vertex, in the scan's units.
        size: The root-mean-square radius of the completed mesh, like the model's `sizes`.
        match: The map from the mean into the scan. If it is `doubtful`, so is all of the above.
    """

    scores: np.ndarray
    mesh: Mesh
    seen: np.ndarray
    uncertainty: np.ndarray
    size: float
    match: Correspondence

    def __repr__(self) -> str:
        return f"<Fit to {self.mesh.name}, score {self.match.score:.2f}>"


class _Distinct(NamedTuple):
    """A model on its mean's d distinct vertices: `first` (d,) picks them, and `position` (n,) goes back."""

    first: np.ndarray
    position: np.ndarray
    sheet: Sheet
    modes: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class ShapeModel:
    """The variation among N shapes of n vertices once position, rotation, size and side are taken out.

    Vertices are weighted by the mean's area, so that the model does not depend on where the mesh is dense.

    Attributes:
        mean: The Procrustes mean, at the shapes' mean size.
        modes: (k, n, 3) displacements, orthogonal and each of root-mean-square length 1; k < N.
        variances: (k,) of the scores, decreasing, in the mean's units squared.
        scores: (N, k); aligned shape i is `mean.vertices + np.tensordot(scores[i], modes, 1)`.
        sizes: (N,) each shape's root-mean-square distance from its centroid, in its own units.
        left_out: The shapes, by position, that are doubtful or fragments. Their scores and sizes are NaN.
        incomplete: Those that lack a part, which was estimated.
        reflected: Those that entered as their mirror images.
        names: (N,) of the shapes.
    """

    mean: Mesh
    modes: np.ndarray
    variances: np.ndarray
    scores: np.ndarray
    sizes: np.ndarray
    left_out: tuple[int, ...] = ()
    incomplete: tuple[int, ...] = ()
    reflected: tuple[int, ...] = ()
    names: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<ShapeModel of {len(self.members)} shapes, with {len(self.modes)} modes>"

    @property
    def members(self) -> list[int]:
        """The shapes, by position, that are not left out."""
        return [k for k in range(len(self.scores)) if k not in self.left_out]

    def shape(self, scores: Any) -> Mesh:
        """The shape that has these scores, placed like the mean.

        Args:
            scores: (m,) on the first m modes, in the mean's units.
        """
        scores = np.asarray(scores, float)
        if scores.ndim != 1 or len(scores) > len(self.modes) or not np.isfinite(scores).all():
            raise InputError(f"scores must be a row of at most {len(self.modes)} finite numbers")
        vertices = self.mean.vertices + np.tensordot(scores, self.modes[: len(scores)], 1)
        return replace(self.mean, vertices=vertices, name="shape")

    def along(self, mode: int, deviations: float) -> Mesh:
        """The mean, moved along one mode.

        Args:
            mode: Its number, counted from 0.
            deviations: How far to move, in standard deviations.
        """
        step = deviations * np.sqrt(self.variances[mode]) * self.modes[mode]
        return replace(self.mean, vertices=self.mean.vertices + step, name=f"mode {mode}")

    def sample(self, count: int, seed: Any = None) -> list[Mesh]:
        """Random shapes, whose scores are normal with the model's variances.

        Args:
            count: How many to make.
            seed: Anything that NumPy's `default_rng` takes.
        """
        size = whole_number("count", count, 0, 10**6), len(self.modes)
        scores = np.random.default_rng(seed).normal(size=size) * np.sqrt(self.variances)
        return [replace(self.shape(row), name=f"sample {k}") for k, row in enumerate(scores)]

    def project(self, meshes: MeshLike | Iterable[MeshLike], *, mirror: bool | None = None) -> np.ndarray:
        """The scores (M, k) of meshes in the mean's vertex order, or those (k,) of one Mesh, path or array.

        For any other scan, use `fit`.

        Args:
            meshes: They may have any pose and size. Vertices that are not finite are estimated first.
            mirror: False never reflects a mesh. By default one of the other side is reflected.
        """
        given: Any = meshes
        is_pair = isinstance(given, tuple) and len(given) == 2 and _holds_indices(given[1])
        is_single = hasattr(given, "vertices") or getattr(given, "ndim", 3) < 3
        if is_pair or is_single or isinstance(given, str | os.PathLike):
            return self._scores(as_mesh(given), mirror)
        rows = [self._scores(as_mesh(mesh), mirror) for mesh in given]
        return np.reshape(rows, (len(rows), len(self.modes)))

    def fit(self, scan: MeshLike | Correspondence, **options: Any) -> Fit:
        """The scores, completed mesh and uncertainty of a new scan: whole, broken or a cloud, in any pose.

        Args:
            scan: A shape, with which the mean is aligned, or a map from `mean` into one.
            **options: Those of `align`, such as `mirror`, `scale` and `landmarks`.
        """
        match = self._map_into(scan, options)
        (first, position, sheet, _), target = self._distinct, match.target
        seen, side = lies_within(match), REFLECTION if match.mirrored else 1
        # The wrap has even edges, lies between the points of a cloud, and goes on rigidly over a gap.
        wrapped = None if self.mean.is_cloud else side * match.wrap().vertices[first]
        points = side * match.points[first] if wrapped is None else wrapped
        whole = self._completion(np.where(seen[first, None], points, np.nan), target.name, wrapped)
        mesh = moved(self.mean, side * whole.points[position], match.mirrored)
        return Fit(
            self.project(whole.points[position], mirror=False),
            replace(mesh, name=target.name, space=target.space, units=target.units),
            seen,
            whole.uncertainty()[position],
            float(radii(whole.points, sheet.weights)),
            match,
        )

    def quality(self) -> Quality:
        """Compactness, generalisation and specificity, for each number of modes."""
        return quality(self.scores[self.members])

    def compare(
        self, groups: PathLike | Mapping[str, Any] | Sequence[Any], permutations: int = PERMUTATIONS
    ) -> list[Difference]:
        """The mean difference at each vertex between every two groups, with a permutation test.

        Args:
            groups: A table's file, a dictionary from `names` to groups, or a group for each shape in order. A
                shape whose group is None or empty takes no part.
            permutations: The largest number of regroupings to test against.
        """
        permutations = whole_number("permutations", permutations, 1, 10**6)
        labels, (_, position, sheet, modes) = group_labels(groups, self.names), self._distinct
        found = differences(
            self.scores[self.members], modes, sheet, [labels[k] for k in self.members], permutations
        )
        return [each.at(position) for each in found]

    def to_html(self, path: PathLike, differences: Sequence[Difference] = ()) -> None:
        """Write a web page, which works offline, with a slider for each mode.

        Args:
            path: The file to write.
            differences: Results of `compare`, which get a slider each too.
        """
        from meshcorr.viewer.model_page import write_model_page

        write_model_page(self, differences, path)

    def save(self, path: PathLike) -> None:
        """Write the whole model to one .npz file.

        Args:
            path: The file to write.
        """
        write_model(path, self)

    @classmethod
    def load(cls, path: PathLike) -> "ShapeModel":
        """Read a saved model.

        Args:
            path: A file that `save` wrote, or the output folder of `meshcorr align FOLDER`.
        """
        return cls(**read_model(path))

    @cached_property
    def _distinct(self) -> _Distinct:
        """The model without repeated vertices, of which a template from an STL file has many."""
        first, position = distinct_points(self.mean.vertices)
        sheet = Sheet(self.mean.vertices[first], position[self.mean.faces])
        return _Distinct(first, position, sheet, self.modes[:, first])

    @cached_property
    def _prepared(self) -> Any:
        from meshcorr.api import prepare  # a model that is only read or sampled need not load the matcher

        return prepare(self.mean)

    def _map_into(self, scan: MeshLike | Correspondence, options: dict[str, Any]) -> Correspondence:
        if not isinstance(scan, Correspondence):
            from meshcorr.api import align

            return align(self._prepared, scan, **options)
        if options:
            raise InputError(f"{', '.join(options)} would steer a new alignment, but the map is given")
        scan.check_meshes(self.mean, scan.target)
        return scan

    def _completion(self, points: np.ndarray, name: str, guess: np.ndarray | None = None) -> Completion:
        """`complete` for points (d, 3) in the order of `_distinct`, with the model's shapes as examples."""
        _, _, sheet, modes = self._distinct
        counted = points[are_finite(points) & (sheet.weights > 0)]
        if len(counted) < 3 or np.linalg.matrix_rank(counted - counted[0]) < 2:
            raise InputError(f"{name}: has too little of the model's shape to be placed on it")
        return complete(points, sheet.mean + np.tensordot(self.scores[self.members], modes, 1), sheet, guess)

    def _scores(self, mesh: Mesh, mirror: bool | None) -> np.ndarray:
        if len(mesh.vertices) != len(self.mean.vertices) or _has_other_faces(mesh, self.mean):
            raise InputError(
                f"{mesh.name}: does not have the model's {len(self.mean.vertices):,} vertices in the "
                "model's order; use `fit` for a new scan"
            )
        first, _, sheet, modes = self._distinct
        points, mean, weights = mesh.vertices[first], sheet.mean, sheet.weights
        if mirror is not False and is_mirror_image(points, mean):
            points = points * REFLECTION
        if not are_finite(points).all() or not np.ptp(points, axis=0).any():
            points = self._completion(points, mesh.name).points
        return np.tensordot(modes, weights[:, None] * (in_tangent_space(points, mean, weights) - mean), 2)


def _holds_indices(value: Any) -> bool:
    return value is None or np.asarray(value).dtype.kind in "iu"


def _has_other_faces(mesh: Mesh, mean: Mesh) -> bool:
    """Whether most faces differ. Some may be missing from either, and they may be wound either way."""
    if mesh.is_cloud or mean.is_cloud:
        return False
    own, wanted = (np.sort(each.faces) @ [2**42, 2**21, 1] for each in (mesh, mean))
    return bool(2 * np.isin(own, wanted).sum() < min(len(own), len(wanted)))
