"""The blend shapes of a glTF document, which it calls morph targets. Steps (n, 3) are in the scene."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from meshcorr.io.editing.gltf import GltfEditor
from meshcorr.io.editing.gltf_block import direction, times
from meshcorr.io.editing.gltf_clips import Tracks, read_tracks, write_tracks
from meshcorr.io.formats.gltf_document import Json
from meshcorr.io.formats.gltf_inline import Accessor, appended
from meshcorr.mesh.rig import Track


def read_shapes(editor: GltfEditor) -> tuple[dict[str, np.ndarray], dict[int, list[int]]]:
    """The blend shapes, and which of them each node has. Those of one name on several nodes are one."""
    shapes: dict[str, np.ndarray] = {}
    owners = {}
    for block in editor.blocks:
        names, placement = _names(editor, block.node), editor.placement(block)
        for name, target in zip(names, block.primitives[0].get("targets", []), strict=False):
            steps = shapes.setdefault(name, np.zeros(editor.mesh.vertices.shape))
            if "POSITION" in target:
                steps[block.vertices] = times(placement, target["POSITION"].values)
        owners[block.node] = [list(shapes).index(name) for name in names]
    return shapes, owners


def merged_weights(
    editor: GltfEditor, tracks: Tracks, owners: dict[int, list[int]], count: int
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


def add_shapes(editor: GltfEditor, shapes: dict[str, np.ndarray]) -> None:
    """Put these after the blend shapes that the mesh has. Its animations leave them at 0."""
    content, nodes = editor.content, dict.fromkeys(block.node for block in editor.blocks)
    for node in nodes:
        editor.set_aside_lines(node)
        entry = content["nodes"][node]
        mesh = content["meshes"][entry["mesh"]]
        if isinstance(mesh.setdefault("extras", {}), dict):
            mesh["extras"]["targetNames"] = (_given_names(editor, node) or _names(editor, node)) + list(
                shapes
            )
        mesh["weights"] = editor.shape_weights(node) + [0.0] * len(shapes)
        entry.pop("weights", None)
    for animation in content.get("animations", []):
        padded = {
            (node, path): replace(track, keys=np.pad(track.keys, [(0, 0), (0, 0), (0, len(shapes))]))
            for (node, path), track in read_tracks(animation).items()
            if path == "weights" and node in nodes
        }
        write_tracks(animation, padded)
    for targets in _targets(editor, shapes.values()):
        for block, target in zip(editor.blocks, targets, strict=True):
            for primitive in block.primitives:
                appended(
                    primitive, "targets", {k: v for k, v in target.items() if k in primitive["attributes"]}
                )


def replace_shapes(editor: GltfEditor, shapes: dict[str, np.ndarray]) -> None:
    """Give new steps to the blend shapes that `read_shapes` calls so. The mesh at rest stays as it is."""
    for name, targets in zip(shapes, _targets(editor, shapes.values()), strict=True):
        for block, target in zip(editor.blocks, targets, strict=True):
            if name in (names := _names(editor, block.node)):
                for own in (primitive["targets"][names.index(name)] for primitive in block.primitives):
                    own |= {key: accessor for key, accessor in target.items() if key in own}
    with editor.rearranging():
        pass  # the stored positions are those without the shapes that show at rest


def _targets(editor: GltfEditor, shapes: Iterable[np.ndarray]) -> Iterator[list[Json]]:
    """For each blend shape, every block's morph target."""
    placements = [editor.placement(block) for block in editor.blocks]
    inverses, at_rest = [np.linalg.pinv(own) for own in placements], editor.normals_at(editor.vertices)
    for steps in shapes:
        steps, targets = np.nan_to_num(steps, posinf=0, neginf=0), []
        normals = None if at_rest is None else editor.normals_at(editor.vertices + steps)
        for block, placement, inverse in zip(editor.blocks, placements, inverses, strict=True):
            targets.append({"POSITION": Accessor(times(inverse, steps[block.vertices]))})
            if normals is not None and at_rest is not None:
                new, old = (direction(times(placement.mT, x[block.vertices])) for x in (normals, at_rest))
                targets[-1]["NORMAL"] = Accessor(new - old)
        yield targets


def _given_names(editor: GltfEditor, node: int) -> list[str]:
    extras = editor.content["meshes"][editor.content["nodes"][node]["mesh"]].get("extras")
    names = extras.get("targetNames") if isinstance(extras, dict) else None
    fit = isinstance(names, list) and len(names) == len(editor.shape_weights(node))
    return list(map(str, names or [])) if fit else []


def _names(editor: GltfEditor, node: int) -> list[str]:
    """A different name for each of a node's blend shapes."""
    names, count = _given_names(editor, node), len(editor.shape_weights(node))
    mesh = editor.content["meshes"][editor.content["nodes"][node]["mesh"]]
    return (
        names
        if len(set(names)) == count
        else [f"{mesh.get('name', f'shape {node}')} {k}" for k in range(count)]
    )
