"""Reading a Rig from a glTF document, and putting one into it."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from meshcorr.io.editing.gltf import GltfEditor
from meshcorr.io.editing.gltf_clips import Tracks, read_tracks, write_tracks
from meshcorr.io.editing.gltf_nodes import (
    drop_idle_nodes,
    move_to_roots,
    parents,
    pose_of,
    put_under,
    scenes_with,
    set_pose,
    with_ancestors,
    with_descendants,
)
from meshcorr.io.editing.gltf_shapes import add_shapes, merged_weights, read_shapes, replace_shapes
from meshcorr.io.formats.gltf_document import Json, invalid_as_input_error
from meshcorr.io.formats.gltf_frame import metres
from meshcorr.io.formats.gltf_inline import UNSIGNED_SHORT, Accessor, appended
from meshcorr.mesh.rig import PATHS, Animation, Rig, Track


def read_rig(editor: GltfEditor) -> Rig:
    """The rig of a document, in its mesh's units. What hangs from a moving node counts as skinned to it."""
    with invalid_as_input_error():
        content, (order, joints, weights) = editor.content, _skeleton(editor)
        number = {node: place for place, node in enumerate(order)}
        shapes, owners = read_shapes(editor)
        played = []
        for k, animation in enumerate(content.get("animations", [])):
            tracks = read_tracks(animation)
            own, blend = _on_nodes(tracks, number), merged_weights(editor, tracks, owners, len(shapes))
            if own or blend:
                played.append(Animation(animation.get("name", f"animation {k}"), own, blend))
        poses = [pose_of(content["nodes"][node]) for node in order]
        return Rig(
            [content["nodes"][node].get("name", f"node {node}") for node in order],
            np.array([number.get(parent, -1) for parent in parents(content)[order].tolist()], int),
            {
                path: np.reshape([pose[path] for pose in poses], (-1, len(value)))
                for path, value in pose_of({}).items()
            },
            sorted(number[joint] for joint in joints),
            weights,
            shapes,
            played,
        ).scaled(1 / metres(editor.mesh.units))


def set_rig(editor: GltfEditor, rig: Rig) -> None:
    """Put a rig, made for the mesh as it is now, into a document.

    A skeleton replaces any that is there, with its animations. Blend shapes are added to those there.
    """
    rig = rig.scaled(metres(editor.result.units))
    if rig.joints:
        with editor.rearranging():
            _drop_skeleton(editor)
            _add_skeleton(editor, rig)
    first = len(editor.content["nodes"]) - len(rig.names)
    if rig.shapes:
        add_shapes(editor, rig.shapes)
    for name, tracks, shapes in rig.animations:
        targets = {(first + node, path): track for (node, path), track in tracks.items()}
        for node in (block.node for block in editor.blocks if shapes):
            assert shapes
            shown = np.array(editor.shape_weights(node))
            keys = np.pad(shapes.keys, [(0, 0), (0, 0), (len(shown) - len(rig.shapes), 0)])
            targets[node, "weights"] = Track(shapes.times, keys, shapes.interpolation).shifted(shown)
        if targets:
            appended(editor.content, "animations", write_tracks({"name": name}, targets))


def add_sequence(
    editor: GltfEditor,
    shapes: Sequence[np.ndarray] | np.ndarray,
    names: list[str],
    seconds: float,
    title: str,
) -> None:
    """Animate the mesh, which has the first of the shapes (n, 3), through the others, which have `names`.

    Players blend morph targets along straight lines, so the animation passes from each to the next.
    """
    steps = {name: shape - shapes[0] for name, shape in zip(names, shapes[1:], strict=True)}
    track = Track(np.linspace(0, seconds, len(shapes)), np.eye(len(shapes))[:, None, 1:])
    weights = sp.csr_array((len(shapes[0]), 0))
    set_rig(editor, Rig([], np.zeros(0, int), {}, [], weights, steps, [Animation(title, {}, track)]))


def make_still(editor: GltfEditor) -> None:
    """Take the skeleton and all animations out of a document. The mesh keeps its pose."""
    editor.content.pop("animations", None)
    with editor.rearranging():
        _drop_skeleton(editor)


def move_with_rig(editor: GltfEditor, vertices: np.ndarray, mirrored: bool, rig: Rig) -> None:
    """Set the vertices, and change the document's own nodes, channels and blend shapes to fit them.

    `rig` is that of `read_rig` with other values, and if it has joints one more node: a root, first.
    """
    content, before, after = editor.content, metres(editor.mesh.units), metres(editor.result.units)
    if rig.joints:
        order, own = _skeleton(editor)[0], rig.scaled(before)
        number = {node: place for place, node in enumerate(order, 1)}
        clips = [clip for clip in content.get("animations", []) if _on_nodes(read_tracks(clip), number)]
        for clip, animation in zip(clips, (one for one in own.animations if one.tracks), strict=True):
            old = read_tracks(clip)
            new = {(order[node - 1], path): track for (node, path), track in animation.tracks.items()}
            write_tracks(
                clip, {key: track for key, track in new.items() if not _is_same(track, old.get(key))}
            )
        with editor.rearranging():
            keyed = {place for animation in own.animations for place, _ in animation.tracks}
            for node, place in number.items():
                if place in keyed:  # which a node with a matrix may not be
                    content["nodes"][node].pop("matrix", None)
                set_pose(content["nodes"][node], {path: own.rest[path][place] for path in PATHS})
            put_under(content, order, rig.names[0], np.diag([*[after / before] * 3, 1]) @ own.world()[0])
    editor.set_vertices(vertices, mirrored)
    if rig.shapes:
        replace_shapes(editor, {name: steps * after for name, steps in rig.shapes.items()})


def _skeleton(editor: GltfEditor) -> tuple[list[int], set[int], sp.csr_array]:
    """The nodes of the rig, parents first; those that are joints; and the vertices' weights on the former."""
    content, count, parent = editor.content, len(editor.mesh.vertices), parents(editor.content)
    clips = content.get("animations", [])
    moving = {node for clip in clips for node, path in read_tracks(clip) if path in PATHS}
    rows, columns, shares, bones = [], [], [], set()
    for block in editor.blocks:
        weights, nodes, _ = editor.influences(block)
        entries = weights.tocoo()
        rows += [block.vertices[entries.row]]
        columns += [np.array(nodes)[entries.col]]
        shares += [entries.data]
        bones |= set(nodes[1:])
    held = set(np.unique(np.concatenate(columns)).tolist())
    if not bones and not moving & with_ancestors(held, parent):
        return [], set(), sp.csr_array((count, 0))
    wanted = with_ancestors(with_descendants(bones | held, content), parent)
    order = [node for node in editor.transforms if node in wanted]
    where = np.concatenate(rows), np.concatenate(columns)
    return order, bones | held, sp.csr_array((np.concatenate(shares), where), (count, len(parent)))[:, order]


def _on_nodes(tracks: Tracks, number: dict[int, int]) -> Tracks:
    """The tracks that move some of the nodes, by their new numbers."""
    return {(number[node], path): t for (node, path), t in tracks.items() if node in number and path in PATHS}


def _is_same(track: Track, other: Track | None) -> bool:
    return (
        other is not None
        and np.array_equal(track.times, other.times)
        and track.keys.shape == other.keys.shape
        and np.allclose(track.keys, other.keys, rtol=1e-9, atol=0)
    )


def _drop_skeleton(editor: GltfEditor) -> None:
    """Put each mesh at the top of its scenes, and take out what only moved it."""
    nodes = list(dict.fromkeys(block.node for block in editor.blocks))
    for node in nodes:
        editor.set_aside_lines(node)
    number = move_to_roots(editor.content, nodes)
    kept = drop_idle_nodes(editor.content)
    for block in editor.blocks:
        block.node = kept[number[block.node]]
        for table in block.tables(shapes=False):
            for name in [name for name in table if name.startswith(("JOINTS_", "WEIGHTS_"))]:
                del table[name]


def _add_skeleton(editor: GltfEditor, rig: Rig) -> None:
    content, first = editor.content, len(editor.content["nodes"])
    scenes = scenes_with(content, (block.node for block in editor.blocks), parents(content))
    for index, (name, parent) in enumerate(zip(rig.names, rig.parents.tolist(), strict=True)):
        entry: Json = set_pose({"name": name}, {path: rig.rest[path][index] for path in PATHS})
        node = appended(content, "nodes", entry)
        if parent >= 0:
            appended(content["nodes"][first + parent], "children", node)
        for scene in scenes if parent < 0 else ():
            scene["nodes"].append(node)
    number = appended(content, "skins", {"joints": [first + joint for joint in rig.joints]})
    joints, weights = _strongest(rig.weights[:, rig.joints])
    for block in editor.blocks:
        content["nodes"][block.node]["skin"] = number
        for k in range(joints.shape[1] // 4):
            block.set(f"JOINTS_{k}", Accessor(joints[block.vertices, 4 * k : 4 * k + 4], UNSIGNED_SHORT))
            block.set(f"WEIGHTS_{k}", Accessor(weights[block.vertices, 4 * k : 4 * k + 4]))


def _strongest(weights: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each row's columns and weights (n, a multiple of 4), largest first and summing to exactly 1."""
    entries, width = weights.tocoo(), -(-np.diff(weights.indptr).max() // 4) * 4
    order = np.lexsort((-entries.data, entries.row))
    where = entries.row, np.arange(len(order)) - weights.indptr[entries.row]
    joints, shares = np.zeros((weights.shape[0], width), int), np.zeros((weights.shape[0], width))
    joints[where], shares[where] = entries.col[order], entries.data[order]
    shares = np.round(shares * 2**20) / 2**20  # sums of these are exact in float32
    shares[:, 0] += 1 - shares.sum(axis=1)
    return joints * (shares > 0), shares
