"""Fitting a rig to its own mesh once that has been wrapped onto another shape.

The work is done in the rig's own frame, and a new root takes the result to the other shape's. Each bone is
bound where its part of the skin went, turned as that was turned. Its keyframed rotations stay as they are.
"""

from dataclasses import replace

import igl
import numpy as np
import scipy.sparse as sp

from meshcorr.geometry.cage import blend_matrix
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.procrustes import best_rotation, best_similarity, level_similarity, transformed, turned
from meshcorr.geometry.surface import SurfacePoints, Triangulation
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import welded_surface
from meshcorr.mesh.clutter import spread_points
from meshcorr.mesh.moving import deformation_gradients
from meshcorr.mesh.rig import PATHS, Animation, Rig, Track, composed, decomposed
from meshcorr.mesh.topology import area_vectors, unit
from meshcorr.mesh.winding import wind_outwards

SAMPLES = 12_000
FRAME_RATE, MOST_FRAMES = 30, 3000
_FLIP = {"translation": [-1, 1, 1], "rotation": [1, -1, -1, 1], "scale": [1, 1, 1]}


def fitted_rig(
    rig: Rig, mesh: Mesh, wrapped: np.ndarray, mirrored: bool = False, keep_pose: bool = False
) -> Rig:
    """The rig of a mesh, for the same mesh on the vertices `wrapped` (n, 3).

    Its animations take the new shape into the same poses as the old, whatever pose it is in now. With
    `keep_pose` they add their movement to its present pose. With `mirrored` they are mirror images.
    """
    if rig.shapes:
        gradients = deformation_gradients(mesh.vertices, wrapped, mesh.faces, mirrored)
        rig = replace(rig, shapes={name: turned(gradients, steps) for name, steps in rig.shapes.items()})
    if not rig.joints:
        return rig
    welded = welded_surface(mesh)
    old, new = welded.vertices * (_FLIP["translation"] if mirrored else 1), wrapped[welded.origin]
    rig, faces = _reflected(rig) if mirrored else rig, wind_outwards(old, welded.faces)
    samples, _, under = spread_points(old, faces, SAMPLES)[:3]
    weights = ClosestPoints(Mesh(old, faces)).in_plane(under, samples)
    blend = blend_matrix(Triangulation(old, faces), SurfacePoints(under, weights))
    root = level_similarity(samples, blend @ new, np.ones(SAMPLES))
    new = transformed(np.linalg.inv(root), new)
    skin = samples, blend @ new, (blend @ rig.weights[welded.origin]).toarray().clip(0)

    before = rig.world()
    turns, places = _bones(rig.parents, before[:, :3, 3], *skin, keep_pose)
    joints = rig.joints
    places[joints] = _kept_inside(before[joints, :3, 3], places[joints], old, new, faces)
    result = _bound(rig, turns @ before[:, :3, :3], places)
    links = _loose_links(rig.parents, skin[2])
    contacts = [(skin[2][:, bone] * skin[2][:, holder]) for bone, holder in links]
    contacts = [(share @ skin[0] / share.sum(), share @ skin[1] / share.sum()) for share in contacts]
    animations = [
        _relinked(rig, result, _retargeted(rig, result, one), one, links, contacts) for one in rig.animations
    ]
    return _under_root(replace(result, animations=animations), root)


def _reflected(rig: Rig) -> Rig:
    def reflect(tracks: dict[tuple[int, str], Track]) -> dict[tuple[int, str], Track]:
        return {key: replace(track, keys=track.keys * _FLIP[key[1]]) for key, track in tracks.items()}

    animations = [animation._replace(tracks=reflect(animation.tracks)) for animation in rig.animations]
    return replace(rig, rest={path: rig.rest[path] * _FLIP[path] for path in PATHS}, animations=animations)


def _bones(
    parents: np.ndarray,
    places: np.ndarray,
    old: np.ndarray,
    new: np.ndarray,
    weights: np.ndarray,
    keep_pose: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """How each node turned (j, 3, 3) and where it went (j, 3), from samples of the skin and their weights."""
    turns, moved = np.tile(np.eye(3), (len(parents), 1, 1)), places.copy()
    below = np.zeros(weights.shape)  # the weights of each node's nearest descendants that have any
    has_skin = weights.sum(axis=0) > 3
    for node in np.flatnonzero(parents >= 0)[::-1]:
        below[:, parents[node]] += weights[:, node] if has_skin[node] else below[:, node]
    for node, parent in enumerate(parents):
        above = weights[:, parent] if parent >= 0 else 0
        if parent >= 0:
            turns[node] = turns[parent]
            moved[node] = moved[parent] + turns[parent] @ (places[node] - places[parent])
        if has_skin[node] and not keep_pose:
            # The neighbours have a small say, which steadies a short bone.
            near = below[:, node] + above
            share = weights[:, node] + 0.1 * near * min(1, weights[:, node].sum() / (near.sum() + 1e-9))
            turns[node] = best_rotation(old, new, share).T
        if has_skin[node] or (parent >= 0 and has_skin[parent]):
            around = weights[:, node] + above + 0.1 * below[:, node]
            moved[node] = _followed(places[node], old[around > 0], new[around > 0], around[around > 0])
    return turns, moved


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
        poses.append(decomposed(np.linalg.pinv(world[parent]) @ wanted) | {"scale": rig.rest["scale"][node]})
        if (poses[-1]["scale"] <= 0).any():  # a reflection can be split among the axes in several ways
            poses[-1]["rotation"] = rig.rest["rotation"][node]
        world[node] = world[parent] @ composed(**poses[-1])
    return replace(rig, rest={path: np.array([pose[path] for pose in poses]) for path in PATHS})


def _retargeted(old: Rig, new: Rig, animation: Animation) -> Animation:
    """The animation on bones of other lengths. A bone that it leaves at rest takes the old rig's rest."""
    steps = new.rest["translation"] - old.rest["translation"]
    tracks = {
        key: t.shifted(steps[key[0]]) if key[1] == "translation" else t for key, t in animation.tracks.items()
    }
    alike = np.abs((unit(old.rest["rotation"]) * new.rest["rotation"]).sum(axis=1))
    for node in np.flatnonzero(alike < 1 - 1e-10).tolist() if tracks else ():
        tracks.setdefault((node, "rotation"), Track(np.zeros(1), old.rest["rotation"][node, None, None]))
    return animation._replace(tracks=tracks)


def _loose_links(parents: np.ndarray, weights: np.ndarray) -> list[tuple[int, int]]:
    """(bone, holder) where the skin joins two bones that the skeleton does not, as a foot posed by IK is.

    A holder's own link, if it has one, comes before those that it holds.
    """
    shared, size = weights.T @ weights, weights.sum(axis=0)
    np.fill_diagonal(shared, 0)
    # A chain is a bone with the descendants that are joined to it in the skin too.
    chain, lineage = np.arange(len(parents)), np.eye(len(parents), dtype=bool)
    for node, parent in enumerate(parents):
        lineage[node] |= lineage[parent] if parent >= 0 else False
        ties = shared[node] * lineage[node]
        if ties.max() > 0.05 * shared[node].max():
            chain[node] = chain[ties.argmax()]
    placed, links = chain == np.bincount(chain, size).argmax(), []
    placed |= lineage[placed].any(axis=0)
    free = (chain == np.arange(len(chain))) & ~placed
    while (ties := shared * free[:, None] * placed * ~lineage.T).any():
        bone, holder = map(int, np.unravel_index(ties.argmax(), ties.shape))
        links.append((bone, holder))
        placed |= chain == bone
        free &= ~lineage[placed].any(axis=0)
    return links


def _relinked(
    old: Rig,
    new: Rig,
    animation: Animation,
    original: Animation,
    links: list[tuple[int, int]],
    contacts: list,
) -> Animation:
    """The animation with each loosely linked bone moved so that it stays at its holder as it did before."""
    if not links or not animation.tracks:
        return animation
    keyed = np.concatenate([track.times for track in animation.tracks.values()])
    count = min(round(FRAME_RATE * np.ptp(keyed)), MOST_FRAMES) + 1
    times = np.unique(np.append(keyed, np.linspace(keyed.min(), keyed.max(), count)).round(4))
    was = old.world(original, times) @ np.linalg.pinv(old.world())[:, None]
    unbind = np.linalg.pinv(new.world())[:, None]
    for (bone, holder), (before, after) in zip(links, contacts, strict=True):
        world = new.world(animation, times)
        now = world[[bone, holder]] @ unbind[[bone, holder]]
        gap = (was[bone] - was[holder]) @ np.append(before, 1) - (now[0] - now[1]) @ np.append(after, 1)
        place = world[bone, :, :, 3] + gap
        if (parent := new.parents[bone]) >= 0:
            place = (np.linalg.pinv(world[parent]) @ place[..., None])[..., 0]
        animation.tracks[bone, "translation"] = Track(times, place[:, None, :3])
    return animation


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
