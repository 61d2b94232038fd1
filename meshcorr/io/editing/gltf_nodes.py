"""Rearranging the nodes and skins of an inlined glTF document. Every scene goes on showing what it did."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from meshcorr.io.editing.gltf_clips import keep_channels, set_channel_node, target_of
from meshcorr.io.formats.gltf_document import Json, local_transform
from meshcorr.io.formats.gltf_inline import Accessor, appended, has_unknown_references, keep_only
from meshcorr.mesh.rig import PATHS, decomposed, inverted
from meshcorr.mesh.topology import unit

_AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


def parents(content: Json) -> np.ndarray:
    """Each node's parent, or -1."""
    parent = np.full(len(content["nodes"]), -1)
    for index, node in enumerate(content["nodes"]):
        parent[node.get("children", [])] = index
    return parent


def with_ancestors(nodes: Iterable[int], parent: np.ndarray) -> set[int]:
    found: set[int] = set()
    for node in nodes:
        while node >= 0 and node not in found:
            found.add(node)
            node = int(parent[node])
    return found


def with_descendants(nodes: Iterable[int], content: Json) -> set[int]:
    found, waiting = set(), list(nodes)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += content["nodes"][node].get("children", [])
    return found


def pose_of(node: Json) -> dict[str, np.ndarray]:
    """A node's value for each of PATHS."""
    if "matrix" in node:
        return decomposed(local_transform(node))
    return {path: np.array(node.get(path, default), float) for path, default in _AT_REST.items()}


def set_pose(node: Json, pose: dict[str, np.ndarray]) -> Json:
    """The node, with this value for each of PATHS. What is so already stays as it is written."""
    own = pose_of({} if "matrix" in node else node)
    if "matrix" in node and all(np.allclose(pose_of(node)[path], pose[path], atol=0) for path in PATHS):
        return node
    node.pop("matrix", None)
    for path in PATHS:
        if np.abs(pose[path] - own[path]).max() > 1e-12 * np.abs(own[path]).max():
            node[path] = (unit(pose[path]) if path == "rotation" else pose[path]).tolist()
    return node


def scenes_with(content: Json, nodes: Iterable[int], parent: np.ndarray) -> list[Json]:
    """The scenes that show any of these nodes."""
    above = with_ancestors(nodes, parent)
    return [scene for scene in content["scenes"] if above.intersection(scene.get("nodes", []))]


def put_under(content: Json, nodes: Iterable[int], name: str, motion: np.ndarray) -> None:
    """Move the trees that hold these nodes by a similarity (4, 4), which a new root has."""
    parent = parents(content)
    groups: dict[tuple, list[int]] = {}
    for root in sorted(node for node in with_ancestors(nodes, parent) if parent[node] < 0):
        # A skinned mesh goes where its joints go.
        if "skin" not in content["nodes"][root] or "children" in content["nodes"][root]:
            groups.setdefault(tuple(map(id, scenes_with(content, [root], parent))), []).append(root)
    for roots in groups.values():
        new = appended(content, "nodes", set_pose({"name": name, "children": roots}, decomposed(motion)))
        for scene in scenes_with(content, roots, parent):
            scene["nodes"] = list(dict.fromkeys(new if old in roots else old for old in scene["nodes"]))


def bind_skins(content: Json, frames: dict[int, np.ndarray], transforms: dict[int, np.ndarray]) -> None:
    """Make the skins of some nodes place their vertices by their `frames` (4, 4), with the joints at rest.

    A skin that other nodes use otherwise is copied.
    """
    nodes, groups = content["nodes"], defaultdict(list)
    users = Counter(node.get("skin") for node in nodes)
    for node, frame in frames.items():
        if "skin" in nodes[node]:
            groups[nodes[node]["skin"], frame.tobytes()].append(node)
    for (index, _), group in groups.items():
        users[index] -= len(group)
        if users[index]:
            index = appended(content, "skins", copy.deepcopy(content["skins"][index]))
        skin = content["skins"][index]
        binds = inverted(np.array([transforms[joint] for joint in skin["joints"]])) @ frames[group[0]]
        skin["inverseBindMatrices"] = Accessor(binds.mT.reshape(-1, 16))
        for node in group:
            nodes[node]["skin"] = index


def move_to_roots(content: Json, nodes: list[int]) -> dict[int, int]:
    """Move these nodes' meshes, unskinned, to new nodes at the top of their scenes. Returns their numbers."""
    number, parent = {}, parents(content)
    for index in nodes:
        node = content["nodes"][index]
        node.pop("skin", None)
        own = "mesh", "weights", "name", "extras"
        number[index] = appended(content, "nodes", {key: node.pop(key) for key in own if key in node})
        for scene in scenes_with(content, [index], parent):
            scene["nodes"].append(number[index])
    for animation in content.get("animations", []):
        for channel in animation["channels"]:
            if (target := target_of(channel)) and target[0] in number and target[1] not in PATHS:
                set_channel_node(channel, number[target[0]])
    return number


def drop_idle_nodes(content: Json) -> dict[int, int]:
    """Take out unused skins, and the nodes and channels that move nothing. Returns the others' numbers."""
    nodes, skins = content["nodes"], content.get("skins", [])
    skinned = [(node, "skin") for node in nodes if "skin" in node]
    skeleton = with_descendants((joint for skin in skins for joint in skin["joints"]), content)
    useful = {k for k, node in enumerate(nodes) if node.keys() & {"mesh", "camera", "extensions"}}
    useful |= {joint for node, _ in skinned for joint in skins[node["skin"]]["joints"]}
    markers = {
        k for k, node in enumerate(nodes) if node.keys() & {"name", "extras"} and "children" not in node
    }
    kept = with_ancestors(useful | (markers - skeleton), parents(content))
    keep_channels(content, lambda channel: (target := target_of(channel)) is None or target[0] in kept)
    if has_unknown_references(content):
        return {node: node for node in range(len(nodes))}

    number = {old: new for new, old in enumerate(sorted(kept))}
    content["nodes"] = [nodes[old] for old in number]
    content.setdefault("skins", [])
    keep_only(content, "skins", skinned)
    lists = (content["nodes"], "children"), (content["scenes"], "nodes"), (content["skins"], "joints")
    for holders, key in lists:
        for holder in holders:
            if left := [number[old] for old in holder.pop(key, []) if old in number]:
                holder[key] = left
    for skin in content["skins"]:
        skin.pop("skeleton", None)
    for channel in (channel for animation in content["animations"] for channel in animation["channels"]):
        if target := target_of(channel):
            set_channel_node(channel, number[target[0]])
    return number
