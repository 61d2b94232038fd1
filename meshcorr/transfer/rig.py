"""Skeletons with their skin weights, blend shapes and animations."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from meshcorr.correspondence import Correspondence
from meshcorr.geometry.deformation_transfer import transfer_deformation
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import are_finite
from meshcorr.mesh.rig import Rig
from meshcorr.transfer.skeleton import Skin, fitted_skeleton
from meshcorr.transfer.skin import carried_weights


def transfer_rig(match: Correspondence, rig: Rig, *, keep_pose: bool = False) -> Rig:
    """A rig of the source, as one of the target. What the source lacks moves rigidly with its root."""
    back, target = match.inverse, match.target
    lacking, fitted = ~back.overlap, replace(rig, weights=sp.csr_array((len(target.vertices), 0)))
    if rig.joints:
        weights, lacking = carried_weights(match, rig.weights)
        skin = Skin(target.vertices, weights, back.overlap, match.overlap)
        fitted = fitted_skeleton(rig, match.source, match.wrap().vertices, skin, match.mirrored, keep_pose)
    shapes = _carried_shapes(
        rig, match.source, target.vertices, target.faces, back.matrix, ~lacking, match.mirrored
    )
    return replace(fitted, shapes=shapes)


def fitted_rig(rig: Rig, mesh: Mesh, wrapped: np.ndarray, mirrored: bool = False) -> Rig:
    """The rig of a mesh, for the same mesh on the vertices `wrapped` (n, 3)."""
    finite, same = are_finite(mesh.vertices), sp.eye_array(len(wrapped), format="csr")
    shapes = _carried_shapes(rig, mesh, wrapped, mesh.faces, same, finite, mirrored)
    if rig.joints:
        rig = fitted_skeleton(rig, mesh, wrapped, Skin(wrapped, rig.weights, finite, finite), mirrored)
    return replace(rig, shapes=shapes)


def _carried_shapes(
    rig: Rig,
    mesh: Mesh,
    vertices: np.ndarray,
    faces: np.ndarray,
    pull: sp.csr_array,
    overlap: np.ndarray,
    mirrored: bool,
) -> dict[str, np.ndarray]:
    if not rig.shapes:
        return {}
    source, posed = (mesh.vertices, mesh.faces), mesh.vertices + np.array(list(rig.shapes.values()))
    moved = transfer_deformation(source, posed, (vertices, faces), pull, overlap, mirrored, hold_still=True)
    with np.errstate(invalid="ignore"):
        return dict(zip(rig.shapes, np.nan_to_num(moved - vertices), strict=True))
