"""A collection in its template's connectivity: the mean shape, principal modes and shared landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.shape_statistics import generalised_procrustes, principal_modes
from meshcorr.mesh import Mesh, MeshLike, as_mesh
from meshcorr.mesh.topology import vertex_areas
from meshcorr.transfer.landmark_files import Landmarks
from meshcorr.transfer.landmarks import carry, locate, on_surface


class _Collection(Protocol):
    """What is used here of the result of `align_collection`."""

    @property
    def meshes(self) -> Sequence[Mesh]: ...
    @property
    def template(self) -> int: ...
    def __getitem__(self, pair: tuple[int, int], /) -> Correspondence: ...


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """The variation among N shapes of n vertices once position, rotation and size are taken out.

    Vertices are weighted by area, so that the model does not depend on where the mesh is dense.

    Attributes:
        mean: The Procrustes mean, at the shapes' mean size.
        modes: (k, n, 3) displacements, orthogonal and each of root-mean-square length 1; k < N.
        variances: (k,) of the scores, decreasing, in the mean's units squared.
        scores: (N, k); aligned shape i is `mean.vertices + np.tensordot(scores[i], modes, 1)`.
        sizes: (N,) each shape's root-mean-square distance from its centroid, in its own units.
    """

    mean: Mesh
    modes: np.ndarray
    variances: np.ndarray
    scores: np.ndarray
    sizes: np.ndarray

    def along(self, mode: int, deviations: float) -> Mesh:
        """The mean, moved by a number of standard deviations along a mode (counted from 0)."""
        step = deviations * np.sqrt(self.variances[mode]) * self.modes[mode]
        return replace(self.mean, vertices=self.mean.vertices + step, name=f"mode {mode}")


def in_template_connectivity(collection: _Collection) -> list[Mesh]:
    """Every mesh, in its own coordinates, with the template's vertex order and faces."""
    template = collection.meshes[collection.template]
    return [
        Mesh(
            template.vertices if k == collection.template else collection[collection.template, k].points,
            template.faces,
            name=mesh.name,
            space=mesh.space,
        )
        for k, mesh in enumerate(collection.meshes)
    ]


def shape_model(shapes: Sequence[MeshLike], reference: int = 0) -> ShapeModel:
    """Generalised Procrustes analysis and principal modes of meshes that share their faces.

    The mean takes the position and orientation of `shapes[reference]`. A vertex that is not finite in
    every shape has no weight, and the mean has none of its faces.
    """
    meshes = [as_mesh(shape) for shape in shapes]
    if len(meshes) < 2:
        raise InputError("a shape model needs at least two shapes")
    first = meshes[reference]
    for mesh in meshes:
        if mesh.vertices.shape != first.vertices.shape or not np.array_equal(mesh.faces, first.faces):
            raise InputError(
                f"{mesh.name} and {first.name} differ in connectivity; see in_template_connectivity"
            )
    points = np.stack([mesh.vertices for mesh in meshes])
    finite = np.isfinite(points).all(axis=(0, 2))
    faces = first.faces[finite[first.faces].all(axis=1)]
    points[:, ~finite] = points[:, [finite.argmax()]]
    areas = np.array([vertex_areas(shape, faces) for shape in points])
    if not (areas.sum(axis=1) > 0).all():
        raise InputError(f"{meshes[areas.sum(axis=1).argmin()].name}: has no area")
    weights = (areas / areas.sum(axis=1, keepdims=True)).mean(axis=0)

    centres = weights @ points
    sizes = np.sqrt(np.square(points - centres[:, None]).sum(axis=2) @ weights)
    aligned, mean = generalised_procrustes(points, weights)
    aligned = sizes.mean() * aligned @ best_rotation(mean, points[reference], weights)
    mean = aligned.mean(axis=0)

    weighted = (aligned - mean) * np.sqrt(weights)[:, None]
    _, directions, variances = principal_modes(weighted)
    kept = np.flatnonzero(variances > (1e-7 * sizes.mean()) ** 2)
    scores = np.tensordot(weighted, directions[kept], ((1, 2), (1, 2)))
    # Regressing on the scores gives the modes even at vertices of no weight.
    modes = np.tensordot((scores / np.square(scores).sum(axis=0)).T, aligned - mean, 1)
    mean_mesh = Mesh(mean + centres[reference], faces, name="mean", space=first.space)
    return ShapeModel(mean_mesh, modes, scores.var(axis=0, ddof=1), scores, sizes)


def carry_landmarks(
    collection: _Collection, landmarks: Landmarks, owner: int | None = None
) -> list[Landmarks]:
    """The landmarks of mesh `owner`, by default the template, on every mesh of the collection."""
    owner = collection.template if owner is None else owner
    located = locate(landmarks, collection.meshes[owner])
    return [
        on_surface(mesh, landmarks, *located)
        if k == owner
        else carry(collection[owner, k], landmarks, located)
        for k, mesh in enumerate(collection.meshes)
    ]
