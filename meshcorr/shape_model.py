"""A collection in its template's connectivity: the mean shape, principal modes and shared landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.spatial import KDTree

from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.shape_statistics import (
    REFLECTION,
    filled_from_mean,
    generalised_procrustes,
    is_mirror_image,
    principal_modes,
    seamless,
)
from meshcorr.io import MeshLike, as_mesh
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import distinct_points
from meshcorr.mesh.topology import edge_table, vertex_areas
from meshcorr.transfer.landmark_set import Landmarks
from meshcorr.transfer.landmarks import carry, locate, on_surface

LEAST_SHARE = 0.5  # of what the median shape has; one with less is a fragment
WHOLE_SHARE = 0.99
CLOUD_NEIGHBOURS = 8


class _Collection(Protocol):
    """What is used here of the result of `align_collection`."""

    @property
    def meshes(self) -> Sequence[Mesh]: ...
    @property
    def template(self) -> int: ...
    def __getitem__(self, pair: tuple[int, int], /) -> Correspondence: ...


@dataclass(frozen=True, eq=False, repr=False)
class Remeshed(Mesh):
    """A shape with a template's vertex order and faces. A vertex that has no counterpart on it is NaN.

    Attributes:
        mirrored, doubtful: Those of the map from the template.
    """

    mirrored: bool = False
    doubtful: bool = False


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """The variation among N shapes of n vertices once position, rotation, size and side are taken out.

    Vertices are weighted by area, so that the model does not depend on where the mesh is dense.

    Attributes:
        mean: The Procrustes mean, at the shapes' mean size.
        modes: (k, n, 3) displacements, orthogonal and each of root-mean-square length 1; k < N.
        variances: (k,) of the scores, decreasing, in the mean's units squared.
        scores: (N, k); aligned shape i is `mean.vertices + np.tensordot(scores[i], modes, 1)`.
        sizes: (N,) each shape's root-mean-square distance from its centroid, in its own units.
        left_out: The shapes, by position, that are doubtful or fragments. Their scores and sizes are NaN.
        incomplete: Those that lack a part. It takes the others' mean form, and moves with its border.
        reflected: Those that entered as their mirror images.
    """

    mean: Mesh
    modes: np.ndarray
    variances: np.ndarray
    scores: np.ndarray
    sizes: np.ndarray
    left_out: tuple[int, ...] = ()
    incomplete: tuple[int, ...] = ()
    reflected: tuple[int, ...] = ()

    def along(self, mode: int, deviations: float) -> Mesh:
        """The mean, moved by a number of standard deviations along a mode (counted from 0)."""
        step = deviations * np.sqrt(self.variances[mode]) * self.modes[mode]
        return replace(self.mean, vertices=self.mean.vertices + step, name=f"mode {mode}")


def in_template_connectivity(collection: _Collection) -> list[Remeshed]:
    """Every mesh, in its own coordinates, with the template's vertex order and faces."""
    hub, meshes = collection.template, collection.meshes
    return [remeshed(mesh if k == hub else collection[hub, k]) for k, mesh in enumerate(meshes)]


def remeshed(match: Correspondence | Mesh) -> Remeshed:
    """The target of a map from the template, or the template itself, in the template's connectivity."""
    if isinstance(match, Mesh):
        return Remeshed(match.vertices, match.faces, name=match.name, space=match.space, units=match.units)
    return Remeshed(
        np.where(match.overlap[:, None], match.points, np.nan),
        match.source.faces,
        name=match.target.name,
        space=match.target.space,
        units=match.target.units,
        mirrored=match.mirrored,
        doubtful=match.doubtful,
    )


def shape_model(shapes: Sequence[MeshLike], reference: int = 0, *, mirror: bool | None = None) -> ShapeModel:
    """Generalised Procrustes analysis and principal modes of meshes that share their faces, or of clouds.

    The mean takes the position, orientation and side of `shapes[reference]`, or of the first shape in the
    model if that one is left out. Vertices that are not finite count as not measured. Shapes of the other
    side are reflected unless `mirror` is False: those from `in_template_connectivity` if their map was
    mirrored, and any others if that fits them far better.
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
    members, shares = _members(meshes)
    reference = range(len(meshes))[reference] if range(len(meshes))[reference] in members else members[0]
    first, own = meshes[reference], members.index(reference)
    points = np.stack([meshes[k].vertices for k in members])
    measured = np.isfinite(points).all(axis=2)
    points[~measured] = np.nan
    sides = np.array([mirror is not False and _is_other_side(meshes[k], first) for k in members])
    points[sides] *= REFLECTION

    known = measured.any(axis=0)
    faces = first.faces[known[first.faces].all(axis=1)]
    points = filled_from_mean(points, _weights(points, first.faces))
    weights = _weights(points, first.faces)
    points[:, ~known] = points[:, [known.argmax()]]
    centres = weights @ points
    sizes = np.sqrt(np.square(points - centres[:, None]).sum(axis=2) @ weights)
    aligned, mean = generalised_procrustes(points, weights)
    if not measured[:, known].all():
        edges = _edges(np.where(known[:, None], mean, np.nan), faces)
        aligned, mean = generalised_procrustes(seamless(aligned, measured, edges), weights)
    aligned = sizes.mean() * aligned @ best_rotation(mean, points[own], weights)
    mean = aligned.mean(axis=0)
    deviations = (aligned - mean) * known[:, None]

    weighted = deviations * np.sqrt(weights)[:, None]
    _, directions, variances = principal_modes(weighted)
    kept = np.flatnonzero(variances > (1e-7 * sizes.mean()) ** 2)
    scores = np.tensordot(weighted, directions[kept], ((1, 2), (1, 2)))
    # Regressing on the scores gives the modes even at vertices of no weight.
    modes = np.tensordot((scores / np.square(scores).sum(axis=0)).T, deviations, 1)
    all_scores, all_sizes = np.full((len(meshes), len(kept)), np.nan), np.full(len(meshes), np.nan)
    all_scores[members], all_sizes[members] = scores, sizes
    return ShapeModel(
        Mesh(mean + centres[own], faces, name="mean", space=first.space, units=first.units),
        modes,
        scores.var(axis=0, ddof=1),
        all_scores,
        all_sizes,
        left_out=tuple(k for k in range(len(meshes)) if k not in members),
        incomplete=tuple(k for k in members if shares[k] < WHOLE_SHARE),
        reflected=tuple(k for k, side in zip(members, sides, strict=True) if side),
    )


def _members(meshes: list[Mesh]) -> tuple[list[int], np.ndarray]:
    """The shapes that may enter a model, and the share (N,) that each has of the most complete one."""
    measured = np.array([np.isfinite(mesh.vertices).all(axis=1) for mesh in meshes])
    fullest = meshes[measured.sum(axis=1).argmax()]
    shares = measured @ _weights(fullest.vertices[None], fullest.faces)
    sure = [k for k, mesh in enumerate(meshes) if not (isinstance(mesh, Remeshed) and mesh.doubtful)]
    members = [k for k in sure if shares[k] > LEAST_SHARE * np.median(shares[sure])]
    if len(members) < 2:
        names = ", ".join(mesh.name for k, mesh in enumerate(meshes) if k not in members)
        raise InputError(f"a shape model needs two shapes, and these are doubtful or fragments: {names}")
    return members, shares


def _is_other_side(mesh: Mesh, reference: Mesh) -> bool:
    if isinstance(mesh, Remeshed) and isinstance(reference, Remeshed):
        return mesh.mirrored != reference.mirrored
    return is_mirror_image(mesh.vertices, reference.vertices)


def _edges(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """A mesh's edges (e, 2), or links among a cloud's neighbours, and those between copies of a vertex."""
    first, position = distinct_points(vertices)
    finite = np.flatnonzero(position >= 0)
    copies = np.c_[finite, first[position[finite]]]
    if len(faces):
        links = edge_table(faces)[0]
    else:
        count = min(CLOUD_NEIGHBOURS, len(first) - 1)
        near = KDTree(vertices[first]).query(vertices[first], range(2, count + 2))[1]
        links = np.c_[first.repeat(count), first[near].ravel()]
    return np.concatenate([links, copies[copies[:, 0] != copies[:, 1]]])


def _weights(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each vertex's mean share (n,) of the finite area of the shapes (N, n, 3), or of a cloud's points."""
    finite = np.isfinite(points).all(axis=2)
    areas = finite.astype(float)
    if len(faces):
        areas = np.array(
            [vertex_areas(x, faces[has[faces].all(axis=1)]) for x, has in zip(points, finite, strict=True)]
        )
    if not (areas.sum(axis=1) > 0).all():
        raise InputError("a shape model needs shapes that have an area")
    return (areas / areas.sum(axis=1, keepdims=True)).mean(axis=0)


def carry_landmarks(
    collection: _Collection, landmarks: Landmarks, owner: int | None = None
) -> list[Landmarks]:
    """The landmarks of mesh `owner`, by default the template, on every mesh that has their places."""
    owner = collection.template if owner is None else owner
    located = locate(landmarks, collection.meshes[owner])
    return [
        on_surface(mesh, landmarks, located)
        if k == owner
        else carry(collection[owner, k], landmarks, located)
        for k, mesh in enumerate(collection.meshes)
    ]
