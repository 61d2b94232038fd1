"""Fitting a rig to its own mesh once that has been wrapped onto another shape.

The work is done in the rig's own frame, and a new root takes the result to the other shape's. Each bone is
bound where its part of the skin went, turned as that was turned. So the same rotations give the same poses.
"""

from dataclasses import replace
from typing import NamedTuple

import igl
import numpy as np
import scipy.sparse as sp

from meshcorr.geometry.cage import blend_matrix
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.procrustes import best_similarity, level_similarity, transformed
from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.geometry.surface import SurfacePoints, Triangulation
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import welded_surface
from meshcorr.mesh.clutter import spread_points
from meshcorr.mesh.rig import PATHS, Rig, composed, decomposed, inverted
from meshcorr.mesh.topology import area_vectors, unit
from meshcorr.mesh.winding import wind_outwards
from meshcorr.transfer.floor import find_stance, flat_feet, standing_similarity
from meshcorr.transfer.limbs import linked, loose_links
from meshcorr.transfer.planting import Planter
from meshcorr.transfer.retargeting import Retargeting

SAMPLES = 12_000
LIKENESS = 0.15  # the misfit of a bone's skin at which its neighbours have as much say in its turn as it has
SOLE = 100.0  # how much more say than its neighbours the floor has in the turn of a foot that stands on it


class Skin(NamedTuple):
    """The vertices (m, 3) that a rig is to move and their weights (m, j).

    `is_body` (m,) marks those that have a counterpart on the rig's own mesh, and `covers` (n,) the reverse.
    """

    vertices: np.ndarray
    weights: sp.csr_array
    is_body: np.ndarray
    covers: np.ndarray


def fitted_skeleton(
    rig: Rig, mesh: Mesh, wrapped: np.ndarray, skin: Skin, mirrored: bool = False, keep_pose: bool = False
) -> Rig:
    """The rig of a mesh, for a skin on which that mesh lies with the vertices `wrapped` (n, 3).

    Its animations take the new shape into the same poses as the old, whatever pose it is in now. With
    `keep_pose` they add their movement to its present pose. With `mirrored` they are mirror images. The
    result has one more node, first, and no blend shapes.
    """
    welded, flip = welded_surface(mesh), np.array([-1 if mirrored else 1, 1, 1])
    old, new, rig = welded.vertices * flip, wrapped[welded.origin], replace(rig, shapes={}).scaled(flip)
    faces = wind_outwards(old, welded.faces)
    samples, under, *_ = spread_points(old, faces, SAMPLES)
    within = ClosestPoints(Mesh(old, faces)).in_plane(under, samples)
    blend = blend_matrix(Triangulation(old, faces), SurfacePoints(under, within))
    weights = (blend @ rig.weights[welded.origin]).toarray().clip(0)
    links = loose_links(rig.parents, weights)
    parents = linked(rig.parents, links)

    root, body = level_similarity(samples, blend @ new, np.ones(SAMPLES)), skin.vertices[skin.is_body]
    covered = blend @ skin.covers[welded.origin] > 0.5
    if stance := find_stance(rig, parents, samples, weights, covered):
        stance = stance._replace(level=(old @ stance.up).min())
        root = standing_similarity(stance, samples[covered], (blend @ new)[covered], weights[covered])
        heights = transformed(inverted(root), body) @ stance.up - stance.level
        root[:3, 3] += root[:3, :3] @ stance.up * heights.min()
    new, body = transformed(inverted(root), new), transformed(inverted(root), body)
    moved = blend @ new

    before, joints = rig.world(), rig.joints
    turns = np.tile(np.eye(3), (len(parents), 1, 1))
    if not keep_pose:
        upright = (
            np.outer(flat_feet(stance, samples, moved, weights), stance.up) if stance else 0 * turns[:, 0]
        )
        turns = _turns(rig.parents, samples, moved, weights, upright)
    places = _places(rig.parents, before[:, :3, 3], turns, samples, moved, weights)
    places[joints] = _kept_inside(before[joints, :3, 3], places[joints], old, new, faces)
    result = replace(_bound(rig, turns @ before[:, :3, :3], places), weights=skin.weights)

    shares = [weights[:, bone] * weights[:, holder] for bone, holder in links]
    contacts = [
        (*link, share @ samples / share.sum(), share @ moved / share.sum())
        for link, share in zip(links, shares, strict=True)
    ]
    retarget, planter = Retargeting(rig, result, np.ptp(old, axis=0).max(), contacts), None
    if stance:
        skins = (old, rig.weights[welded.origin]), (body, skin.weights[skin.is_body])
        planter = Planter(stance, (rig, result), skins, retarget.neutral(), keep_pose)
    return _under_root(replace(result, animations=[retarget(one, planter) for one in rig.animations]), root)


def _has_skin(weights: np.ndarray) -> np.ndarray:
    return weights.sum(axis=0) > 3


def _turns(
    parents: np.ndarray, old: np.ndarray, new: np.ndarray, weights: np.ndarray, upright: np.ndarray
) -> np.ndarray:
    """How each node turned (j, 3, 3), from points of the skin (p, 3) and their weights (p, j).

    Skin of another shape tells little of its pose, so its bone turns rather as its neighbours do. That of a
    standing foot keeps the direction `upright` (j, 3), which is zero for the others.
    """
    has_skin, evidence = _has_skin(weights), SOLE * upright[:, :, None] * upright[:, None]
    for node in np.flatnonzero(has_skin):
        own = weights[:, node] > 0
        share = weights[own, node] / weights[own, node].sum()
        x, y = (points[own] - share @ points[own] for points in (old, new))
        moments = (
            (y.T * share) @ x / np.sqrt((share @ np.square(x)).sum() * (share @ np.square(y)).sum() + 1e-300)
        )
        misfit = 1 - (nearest_rotation(moments) * moments).sum()
        evidence[node] += moments * (LIKENESS / max(misfit, 1e-3)) ** 4
    shared = weights.T @ weights * has_skin * ~np.eye(len(parents), dtype=bool)
    shared /= shared.sum(axis=1, keepdims=True) + 1e-300
    turns = nearest_rotation(evidence + 1e-9 * np.eye(3))
    for _ in range(30):
        turns = nearest_rotation(evidence + 1e-9 * turns + np.tensordot(shared, turns, 1))
    for node in np.flatnonzero(~has_skin):
        turns[node] = turns[parents[node]] if parents[node] >= 0 else np.eye(3)
    return turns


def _places(
    parents: np.ndarray,
    places: np.ndarray,
    turns: np.ndarray,
    old: np.ndarray,
    new: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Where the nodes at `places` (j, 3) went, from points of the skin (p, 3) and their weights (p, j)."""
    moved, has_skin = places.copy(), _has_skin(weights)
    below = np.zeros(weights.shape)  # the weights of each node's nearest descendants that have any
    for node in np.flatnonzero(parents >= 0)[::-1]:
        below[:, parents[node]] += weights[:, node] if has_skin[node] else below[:, node]
    for node, parent in enumerate(parents):
        if has_skin[node] or (parent >= 0 and has_skin[parent]):
            around = weights[:, node] + (weights[:, parent] if parent >= 0 else 0) + 0.1 * below[:, node]
            moved[node] = _followed(places[node], old[around > 0], new[around > 0], around[around > 0])
        elif parent >= 0:
            moved[node] = moved[parent] + turns[parent] @ (places[node] - places[parent])
    return moved


def _followed(point: np.ndarray, old: np.ndarray, new: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Where a point goes with the skin around it, by moving least squares."""
    squares = np.square(old - point).sum(axis=1)
    weights = weights / (squares + np.quantile(squares, 0.1) + 1e-30) ** 2
    weights /= weights.sum()
    x, y = old - weights @ old, new - weights @ new
    # Across a flat piece of skin only a similarity is known.
    spread, similar = (x.T * weights) @ x, best_similarity(old, new, weights)[:3, :3]
    slack = 0.05 * np.trace(spread)
    linear = np.linalg.solve(spread + slack * np.eye(3), (x.T * weights) @ y + slack * similar.T)
    return weights @ new + (point - weights @ old) @ linear


def _kept_inside(
    before: np.ndarray, after: np.ndarray, old: np.ndarray, new: np.ndarray, faces: np.ndarray
) -> np.ndarray:
    """The joints `after` (j, 3), with those that have left the skin put back under it."""

    def inside(vertices: np.ndarray, points: np.ndarray) -> np.ndarray:
        centre, size = vertices.mean(axis=0), np.ptp(vertices, axis=0).max()  # libigl works in float32
        return igl.fast_winding_number((vertices - centre) / size, faces, (points - centre) / size) > 0.5

    after, left = after.copy(), np.flatnonzero(inside(old, before) & ~inside(new, after))
    if len(left):
        depth = ClosestPoints(Mesh(old, faces)).distances(before[left])[:, None]
        under, feet = ClosestPoints(Mesh(new, faces)).points(after[left])
        for share in 0.05, 0.25, 0.5:
            deeper = feet - share * depth * unit(area_vectors(new, faces[under]))
            after[left] = np.where(inside(new, deeper)[:, None], deeper, after[left])
    return after


def _bound(rig: Rig, linear: np.ndarray, places: np.ndarray) -> Rig:
    """The rig at rest with these matrices (j, 3, 3) and positions (j, 3) in the scene."""
    world, poses = np.tile(np.eye(4), (len(places) + 1, 1, 1)), []
    for node, parent in enumerate(rig.parents):
        wanted = np.block([[linear[node], places[node, :, None]], [np.zeros(3), 1]])
        poses.append(decomposed(inverted(world[parent]) @ wanted) | {"scale": rig.rest["scale"][node]})
        if (poses[-1]["scale"] <= 0).any():  # a reflection can be split among the axes in several ways
            poses[-1]["rotation"] = rig.rest["rotation"][node]
        world[node] = world[parent] @ composed(**poses[-1])
    return replace(rig, rest={path: np.array([pose[path] for pose in poses]) for path in PATHS})


def _under_root(rig: Rig, root: np.ndarray) -> Rig:
    """The rig with one more node, first, that has this matrix and holds all the others."""
    pose = decomposed(root)
    return Rig(
        ["rig", *rig.names],
        np.append(-1, rig.parents + 1),
        {path: np.vstack([pose[path], rig.rest[path]]) for path in PATHS},
        [joint + 1 for joint in rig.joints],
        sp.hstack([sp.csr_array((rig.weights.shape[0], 1)), rig.weights], "csr"),
        rig.shapes,
        [
            one._replace(tracks={(node + 1, path): t for (node, path), t in one.tracks.items()})
            for one in rig.animations
        ],
    )
