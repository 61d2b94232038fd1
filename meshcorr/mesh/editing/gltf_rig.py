"""Reading a Rig from a glTF document, and putting one into it."""

import numpy as np
import scipy.sparse as sp

from meshcorr.mesh.editing.gltf import GltfEditor
from meshcorr.mesh.editing.gltf_block import direction, times
from meshcorr.mesh.editing.gltf_nodes import parents, scene_roots, with_ancestors, with_descendants
from meshcorr.mesh.editing.inline import UNSIGNED_SHORT, Accessor, appended
from meshcorr.mesh.formats.gltf_document import Json, invalid_as_input_error, local_transform
from meshcorr.mesh.rig import PATHS, Animation, Rig, Track, decomposed
from meshcorr.mesh.topology import unit

_AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


def read_rig(editor: GltfEditor) -> Rig:
    """The rig of a document. A mesh that hangs from a moving node counts as skinned to that node."""
    with invalid_as_input_error():
        content, count = editor.content, len(editor.mesh.vertices)
        parent, animations = parents(content), content.get("animations", [])
        found = [_tracks(animation) for animation in animations]
        moving = {node for tracks in found for node, path in tracks if path in PATHS}
        rows, columns, shares, bones = [], [], [], set()
        for block in editor.blocks:
            weights, nodes, _ = editor.influences(block)
            entries = weights.tocoo()
            rows += [block.vertices[entries.row]]
            columns += [np.array(nodes)[entries.col]]
            shares += [entries.data]
            bones |= set(nodes[1:])
        held = set(np.unique(np.concatenate(columns)).tolist())
        joints = bones | held if bones or moving & with_ancestors(held, parent) else set()
        wanted = with_ancestors(with_descendants(joints, content), parent)
        order = [node for node in editor.transforms if node in wanted]  # parents come first
        number = np.full(len(parent) + 1, -1)
        number[order] = np.arange(len(order))
        weights = sp.csr_array((count, 0))
        if joints:
            where = np.concatenate(rows), number[np.concatenate(columns)]
            weights = sp.csr_array((np.concatenate(shares), where), (count, len(order)))

        shapes, owners = _read_shapes(editor)
        poses = [_pose(content["nodes"][node]) for node in order]
        played = []
        for k, (animation, tracks) in enumerate(zip(animations, found, strict=True)):
            own = {
                (int(number[n]), path): t for (n, path), t in tracks.items() if n in wanted and path in PATHS
            }
            blend = _merged_weights(editor, tracks, owners, len(shapes))
            if own or blend:
                played.append(Animation(animation.get("name", f"animation {k}"), own, blend))
        return Rig(
            [content["nodes"][node].get("name", f"node {node}") for node in order],
            number[parent[order]],
            {path: np.reshape([pose[path] for pose in poses], (-1, len(_AT_REST[path]))) for path in PATHS},
            sorted(number[list(joints)].tolist()),
            weights,
            shapes,
            played,
        )


def _pose(node: Json) -> dict[str, np.ndarray]:
    if "matrix" in node:
        return decomposed(local_transform(node))
    return {path: np.array(node.get(path, default), float) for path, default in _AT_REST.items()}


def _tracks(animation: Json) -> dict[tuple[int, str], Track]:
    channels = (channel for channel in animation["channels"] if "node" in channel["target"])
    return {
        (channel["target"]["node"], channel["target"]["path"]): _track(
            animation["samplers"][channel["sampler"]]
        )
        for channel in channels
    }


def _track(sampler: Json) -> Track:
    moments, kind = sampler["input"].values[:, 0], sampler.get("interpolation", "LINEAR")
    keys = sampler["output"].values.reshape(len(moments), 3 if kind == "CUBICSPLINE" else 1, -1)
    return Track(moments, keys.astype(float), kind)


def _shape_names(editor: GltfEditor, node: int) -> list[str]:
    mesh = editor.content["meshes"][editor.content["nodes"][node]["mesh"]]
    extras, count = mesh.get("extras"), len(editor.shape_weights(node))
    names = extras.get("targetNames", []) if isinstance(extras, dict) else []
    is_named = isinstance(names, list) and len(set(map(str, names))) == count
    return (
        list(map(str, names))
        if is_named
        else [f"{mesh.get('name', f'shape {node}')} {k}" for k in range(count)]
    )


def _read_shapes(editor: GltfEditor) -> tuple[dict[str, np.ndarray], dict[int, list[int]]]:
    """The blend shapes in the scene, and which of them each node has. Those of one name are one."""
    shapes: dict[str, np.ndarray] = {}
    owners = {}
    for block in editor.blocks:
        names, placement = _shape_names(editor, block.node), editor.placement(block)
        for name, target in zip(names, block.primitives[0].get("targets", []), strict=False):
            steps = shapes.setdefault(name, np.zeros(editor.mesh.vertices.shape))
            if "POSITION" in target:
                steps[block.vertices] = times(placement, target["POSITION"].values)
        owners[block.node] = [list(shapes).index(name) for name in names]
    return shapes, owners


def _merged_weights(
    editor: GltfEditor, tracks: dict[tuple[int, str], Track], owners: dict[int, list[int]], count: int
) -> Track | None:
    """One track for all blend shapes, counted from how much of each the mesh shows at rest."""
    own = {node: tracks[node, "weights"] for node in owners if (node, "weights") in tracks}
    if not own:
        return None
    first = next(iter(own.values()))
    alike = all(
        t.interpolation == first.interpolation and np.array_equal(t.times, first.times) for t in own.values()
    )
    moments = np.unique(np.concatenate([track.times for track in own.values()]))
    keys = np.zeros((*first.keys.shape[:2], count) if alike else (len(moments), 1, count))
    for node, track in own.items():
        track = track.shifted(-np.array(editor.shape_weights(node)))
        keys[..., owners[node]] = track.keys if alike else track.at(moments)[:, None]
    return Track(first.times, keys, first.interpolation) if alike else Track(moments, keys)


def set_rig(editor: GltfEditor, rig: Rig) -> None:
    """Put a rig, made for the mesh as it is now, into a document.

    A skeleton replaces any that is there, with its animations. Blend shapes are added to those there.
    """
    content = editor.content
    if rig.joints:
        editor.flatten()
    nodes = list(dict.fromkeys(block.node for block in editor.blocks))
    for node in nodes:
        _set_aside_lines(editor, node)
    first = len(content["nodes"])
    before = {node: len(editor.shape_weights(node)) for node in nodes}
    if rig.shapes:
        _add_shapes(editor, rig.shapes, before)
    if rig.joints:
        _add_skeleton(editor, rig)
    for name, tracks, shapes in rig.animations:
        targets = {(first + node, path): track for (node, path), track in tracks.items()}
        for node in nodes if shapes else ():
            assert shapes
            keys = np.pad(shapes.keys, [(0, 0), (0, 0), (before[node], 0)])
            shown = np.array(editor.shape_weights(node))
            targets[node, "weights"] = Track(shapes.times, keys, shapes.interpolation).shifted(shown)
        if targets:
            appended(content, "animations", _animation(name, targets))


def _animation(name: str, tracks: dict[tuple[int, str], Track]) -> Json:
    entry: Json = {"name": name}
    inputs: dict[bytes, Accessor] = {}
    for (node, path), track in tracks.items():
        keys = unit(track.keys) if path == "rotation" and track.keys.shape[1] == 1 else track.keys
        sampler = {
            "input": inputs.setdefault(track.times.tobytes(), Accessor(track.times[:, None])),
            "output": Accessor(keys.reshape(-1, 1 if path == "weights" else keys.shape[2])),
            "interpolation": track.interpolation,
        }
        target = {"node": node, "path": path}
        appended(entry, "channels", {"sampler": appended(entry, "samplers", sampler), "target": target})
    return entry


def _set_aside_lines(editor: GltfEditor, node: int) -> None:
    """Lines and points beside a surface get no weights or shapes, which a mesh's primitives must all have."""
    content, entry = editor.content, editor.content["nodes"][node]
    mesh, own = content["meshes"][entry["mesh"]], {id(p) for block in editor.blocks for p in block.primitives}
    if others := [primitive for primitive in mesh["primitives"] if id(primitive) not in own]:
        mesh["primitives"] = [primitive for primitive in mesh["primitives"] if id(primitive) in own]
        apart = {"mesh": appended(content, "meshes", {"primitives": others})}
        apart |= {"skin": entry["skin"]} if "skin" in entry else {}
        appended(entry, "children", appended(content, "nodes", apart))


def _add_shapes(editor: GltfEditor, shapes: dict[str, np.ndarray], before: dict[int, int]) -> None:
    content = editor.content
    for node in before:
        entry = content["nodes"][node]
        mesh, weights = content["meshes"][entry["mesh"]], editor.shape_weights(node) + [0.0] * len(shapes)
        extras = mesh["extras"] if isinstance(mesh.get("extras"), dict) else {}
        mesh["extras"] = extras | {"targetNames": _shape_names(editor, node) + list(shapes)}
        mesh["weights"] = weights
        entry.pop("weights", None)
    for animation in content.get("animations", []):
        for channel in animation["channels"]:
            if channel["target"]["path"] == "weights" and channel["target"]["node"] in before:
                sampler = animation["samplers"][channel["sampler"]]
                keys = np.pad(_track(sampler).keys, [(0, 0), (0, 0), (0, len(shapes))])
                channel["sampler"] = appended(
                    animation, "samplers", sampler | {"output": Accessor(keys.reshape(-1, 1))}
                )

    placements, at_rest = (
        [editor.placement(block) for block in editor.blocks],
        editor.normals_at(editor.vertices),
    )
    inverses = [np.linalg.pinv(placement) for placement in placements]
    for steps in shapes.values():
        steps = np.nan_to_num(steps, posinf=0, neginf=0)
        normals = None if at_rest is None else editor.normals_at(editor.vertices + steps)
        for block, placement, inverse in zip(editor.blocks, placements, inverses, strict=True):
            target = {"POSITION": Accessor(times(inverse, steps[block.vertices]))}
            if normals is not None and at_rest is not None:
                new, old = (direction(times(placement.mT, x[block.vertices])) for x in (normals, at_rest))
                target["NORMAL"] = Accessor(new - old)
            for primitive in block.primitives:
                appended(
                    primitive, "targets", {k: v for k, v in target.items() if k in primitive["attributes"]}
                )


def _add_skeleton(editor: GltfEditor, rig: Rig) -> None:
    content, first = editor.content, len(editor.content["nodes"])
    for index, (name, parent) in enumerate(zip(rig.names, rig.parents.tolist(), strict=True)):
        pose = {path: rig.rest[path][index] for path in PATHS} | {
            "rotation": unit(rig.rest["rotation"][index])
        }
        node = appended(
            content, "nodes", {"name": name} | {path: value.tolist() for path, value in pose.items()}
        )
        siblings = (
            scene_roots(content)
            if parent < 0
            else content["nodes"][first + parent].setdefault("children", [])
        )
        siblings.append(node)
    # A skin passes over its node's own place, which is the same for all once they are flattened.
    binds = np.linalg.pinv(rig.world()[rig.joints, :3, :3])
    steps = editor.transforms[editor.blocks[0].node][:3, 3] - rig.world()[rig.joints, :3, 3]
    matrices = np.tile(np.eye(4), (len(binds), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = binds, times(binds, steps)
    skin = {
        "joints": [first + joint for joint in rig.joints],
        "inverseBindMatrices": Accessor(matrices.mT.reshape(-1, 16)),
    }
    number, (joints, weights) = appended(content, "skins", skin), _strongest(rig.weights[:, rig.joints])
    for block in editor.blocks:
        content["nodes"][block.node].pop("translation", None)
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
