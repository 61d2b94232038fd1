"""One map after another."""

from typing import TYPE_CHECKING

import numpy as np

from meshcorr.correspondence.point_maps import PointMap, closest_from, jointly, point_map, positions_of
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.projection import interpolate
from meshcorr.geometry.surface import SurfacePoints
from meshcorr.mesh.topology import lengths, side_lengths

if TYPE_CHECKING:
    from meshcorr.correspondence import Correspondence

TORN = 3.0
"""How many times the size of their faces two corners of one face may land apart, without a tear between."""


def composed(first: "Correspondence | PointMap", second: "Correspondence") -> PointMap:
    """The map from the source of `first` into the target of `second`, through the mesh that they share.

    A match inside a face goes on to the same blend of its corners' matches, put back on the surface,
    unless `second` is one-to-one and so has an exact place for it.
    """
    between, target = second.source, second.target
    if second.bijection:
        points = SurfacePoints(first.faces, first.barycentric)
        onwards = interpolate(second.confidence, between.faces[points.faces], points.barycentric).clip(max=1)
        return point_map(target, *second.bijection.carry(between, points), jointly(first.confidence, onwards))
    corners, rows = between.corners[first.faces], np.arange(len(first.faces))
    weights = first.barycentric * second.overlap[corners]
    goes_on = weights.sum(axis=1) > 0.5
    weights = np.where(goes_on[:, None], weights, first.barycentric)

    # Between the two sides of a tear lies skin that belongs to neither, so each point takes a side.
    heaviest, images = weights.argmax(axis=1), positions_of(second.forward, target)[corners]
    lead = corners[rows, heaviest]
    sizes = np.fmax(
        second.scale * side_lengths(between.vertices, corners).max(axis=1),
        side_lengths(target.vertices, target.corners[second.faces[lead]]).max(axis=1),
    )
    weights[lengths(images - images[rows, heaviest, None]) > TORN * sizes[:, None]] = 0
    weights /= weights.sum(axis=1, keepdims=True)

    faces, barycentric = second.faces[lead], second.barycentric[lead]
    if (inside := weights.max(axis=1) < 1).any():
        points, seeds = np.einsum("nc,ncd->nd", weights, images)[inside], second.vertex_map[lead[inside]]
        faces[inside], barycentric[inside] = (
            ClosestPoints(target)(points) if target.is_cloud else closest_from(target, seeds, points)
        )
    onwards = goes_on * (weights * second.confidence[corners]).sum(axis=1).clip(max=1)
    return point_map(target, faces, barycentric, jointly(first.confidence, onwards))
