"""From shapes in one connectivity to their mean and principal modes."""

from collections.abc import Sequence

import numpy as np

from meshcorr.errors import InputError
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.shape_statistics import (
    REFLECTION,
    filled_from_mean,
    generalised_procrustes,
    in_tangent_space,
    is_mirror_image,
    principal_modes,
)
from meshcorr.io import MeshLike, as_mesh
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import distinct_points
from meshcorr.shape_model.collection import Remeshed
from meshcorr.shape_model.completion import complete
from meshcorr.shape_model.continuation import Sheet
from meshcorr.shape_model.measures import WHOLE_SHARE, area_shares, measured_shares, modes_from_scores, radii
from meshcorr.shape_model.model import ShapeModel

LEAST_SHARE = 0.5  # of what the median shape has; one with less is a fragment
ROUNDS = 3  # of estimating each shape's gaps from the others, whose own gaps are estimates too
MOST_EXAMPLES = 50  # for each estimate, which keeps the work linear in the number of shapes


def shape_model(shapes: Sequence[MeshLike], reference: int = 0, *, mirror: bool | None = None) -> ShapeModel:
    """Generalised Procrustes analysis and principal modes of meshes that share their faces, or of clouds.

    Args:
        shapes: Vertices that are not finite are estimated from the rest of their shape and from the others.
        reference: The shape whose position, orientation and side the mean takes. If it is left out, the first
            shape in the model stands in.
        mirror: False never reflects a shape. By default one that comes from a map is reflected if that was
            mirrored, and any other if that fits it far better.
    """
    meshes = [as_mesh(shape) for shape in shapes]
    if len(meshes) < 2:
        raise InputError("a shape model needs at least two shapes")
    if not -len(meshes) <= reference < len(meshes):
        raise InputError(f"reference must be the number of a shape, from 0 to {len(meshes) - 1}")
    first = meshes[reference]
    for mesh in meshes:
        if mesh.vertices.shape != first.vertices.shape or not np.array_equal(mesh.faces, first.faces):
            raise InputError(
                f"{mesh.name} and {first.name} differ in connectivity; see in_template_connectivity"
            )
    members, shares = _members(meshes)
    own = members.index(reference % len(meshes)) if reference % len(meshes) in members else 0
    first = meshes[members[own]]
    points = np.stack([meshes[k].vertices for k in members])
    points[~np.isfinite(points).all(axis=2)] = np.nan
    sides = np.array([mirror is not False and _is_other_side(meshes[k], first) for k in members])
    points[sides] *= REFLECTION

    distinct, position = _distinct_vertices(points)
    faces = first.faces[(position[first.faces] >= 0).all(axis=1)]
    position = position.clip(0)  # what no shape has is on no face, and hides at another vertex
    points = _with_gaps_estimated(points[:, distinct], position[faces])
    aligned, mean, weights = _superimposed(points, position[faces])
    sizes = radii(points, weights)
    placement = sizes.mean() * best_rotation(mean, points[own], weights)
    mean, deviations = mean @ placement + weights @ points[own], (aligned - mean) @ placement

    weighted = deviations * np.sqrt(weights)[:, None]
    _, directions, variances = principal_modes(weighted)
    scores = np.tensordot(weighted, directions[variances > (1e-7 * sizes.mean()) ** 2], ((1, 2), (1, 2)))
    all_scores, all_sizes = np.full((len(meshes), scores.shape[1]), np.nan), np.full(len(meshes), np.nan)
    all_scores[members], all_sizes[members] = scores, sizes
    return ShapeModel(
        Mesh(mean[position], faces, name="mean", space=first.space, units=first.units),
        modes_from_scores(scores, deviations)[:, position],
        scores.var(axis=0, ddof=1),
        all_scores,
        all_sizes,
        left_out=tuple(k for k in range(len(meshes)) if k not in members),
        incomplete=tuple(k for k in members if shares[k] < WHOLE_SHARE),
        reflected=tuple(k for k, side in zip(members, sides, strict=True) if side),
        names=tuple(mesh.name for mesh in meshes),
    )


def _members(meshes: list[Mesh]) -> tuple[list[int], np.ndarray]:
    """The shapes that may enter a model, and the share (N,) that each has of the most complete one."""
    shares = measured_shares(meshes)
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


def _distinct_vertices(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`distinct_points` of the vertices that coincide in all the shapes (N, n, 3), as those of STL do."""
    blend = sum(np.sqrt(k + 2) * np.nan_to_num(shape) for k, shape in enumerate(points))
    return distinct_points(np.where(np.isnan(points).all(axis=0), np.nan, blend))


def _with_gaps_estimated(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Shapes (N, n, 3), each in its own frame, with their NaN points filled in."""
    lacks, weights = np.isnan(points[..., 0]), area_shares(points, faces)
    if not lacks.any():
        return points
    whole = filled_from_mean(points, weights)
    aligned, mean, weights = _superimposed(whole, faces)
    sheet, fullest_first = Sheet(mean, faces), np.argsort(lacks @ weights, kind="stable")
    for _ in range(ROUNDS):
        for k in fullest_first[lacks[fullest_first].any(axis=1)]:
            others = fullest_first[fullest_first != k][:MOST_EXAMPLES]
            whole[k] = complete(points[k], aligned[others], sheet).points
            aligned[k] = in_tangent_space(whole[k], mean, weights)
    return whole


def _superimposed(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shapes (N, n, 3) in the tangent space of their mean, that mean at unit radius, and its area shares."""
    aligned, mean = generalised_procrustes(points, area_shares(points, faces))
    for _ in range(100):
        weights = area_shares(mean[None], faces)
        previous = (mean - weights @ mean) / radii(mean, weights)
        aligned = in_tangent_space(aligned, previous, weights)
        mean = aligned.mean(axis=0)
        if np.abs(mean - previous).max() < 1e-9:
            break
    return aligned, mean, weights
