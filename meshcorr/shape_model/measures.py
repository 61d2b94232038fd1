"""How shapes of one connectivity are weighed and measured."""

import numpy as np

from meshcorr.errors import InputError
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import vertex_areas

WHOLE_SHARE = 0.99


def area_shares(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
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


def measured_shares(meshes: list[Mesh]) -> np.ndarray:
    """The share (N,) that each mesh has, as finite vertices, of the area of the most complete one."""
    measured = np.array([np.isfinite(mesh.vertices).all(axis=1) for mesh in meshes])
    fullest = meshes[measured.sum(axis=1).argmax()]
    return measured @ area_shares(fullest.vertices[None], fullest.faces)


def radii(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The root-mean-square distance (...) of shapes (..., n, 3) from their centroids. Weights sum to 1."""
    return np.sqrt(np.square(points - (weights @ points)[..., None, :]).sum(axis=-1) @ weights)


def modes_from_scores(scores: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The modes (k, n, 3) that have these scores (N, k) in deviations (N, n, 3), also where no weight is."""
    return np.tensordot((scores / np.square(scores).sum(axis=0)).T, deviations, 1)
