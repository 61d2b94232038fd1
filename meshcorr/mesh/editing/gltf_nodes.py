"""Rearranging the nodes of an inlined glTF document."""

import numpy as np

from meshcorr.mesh.editing.inline import appended, keep_only
from meshcorr.mesh.formats.gltf_document import Json


def parents(content: Json) -> np.ndarray:
    """Each node's parent, or -1."""
    parent = np.full(len(content["nodes"]), -1)
    for index, node in enumerate(content["nodes"]):
        parent[node.get("children", [])] = index
    return parent


def with_ancestors(nodes: set[int], parent: np.ndarray) -> set[int]:
    found: set[int] = set()
    for node in nodes:
        while node >= 0 and node not in found:
            found.add(node)
            node = int(parent[node])
    return found


def with_descendants(nodes: set[int], content: Json) -> set[int]:
    found, waiting = set(), list(nodes)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += content["nodes"][node].get("children", [])
    return found


def scene_roots(content: Json) -> list[int]:
    return content["scenes"][content.get("scene", 0)].setdefault("nodes", [])


def move_to_roots(content: Json, nodes: list[int]) -> dict[int, int]:
    """Move these nodes' meshes to new nodes at the top of the scene, in order. Returns their numbers."""
    number = {}
    for index in nodes:
        node = content["nodes"][index]
        moved = {key: node.pop(key) for key in ("mesh", "weights", "name", "extras") if key in node}
        number[index] = appended(content, "nodes", moved)
    scene_roots(content).extend(number.values())
    for animation in content.get("animations", []):
        for target in (channel["target"] for channel in animation["channels"]):
            if target["path"] == "weights":
                target["node"] = number.get(target["node"], target["node"])
    return number


def drop_rig(content: Json) -> dict[int, int]:
    """Take out the skins, the animation of nodes, and idle nodes. Returns the others' new numbers."""
    nodes = content["nodes"]
    skeleton = with_descendants(
        {joint for skin in content.pop("skins", []) for joint in skin["joints"]}, content
    )
    for node in nodes:
        node.pop("skin", None)
    for table in (primitive["attributes"] for mesh in content["meshes"] for primitive in mesh["primitives"]):
        for name in [name for name in table if name.startswith(("JOINTS_", "WEIGHTS_"))]:
            del table[name]
    for animation in content.get("animations", []):
        animation["channels"] = [c for c in animation["channels"] if c["target"]["path"] == "weights"]
        keep_only(animation, "samplers", [(channel, "sampler") for channel in animation["channels"]])
    content["animations"] = [
        animation for animation in content.get("animations", []) if animation["channels"]
    ]

    useful = {k for k, node in enumerate(nodes) if node.keys() & {"mesh", "camera", "extensions"}}
    markers = {k for k, node in enumerate(nodes) if "name" in node and "children" not in node} - skeleton
    kept = sorted(with_ancestors(useful | markers, parents(content)))
    number = {old: new for new, old in enumerate(kept)}
    content["nodes"] = [nodes[old] for old in kept]
    for holders, key in (content["nodes"], "children"), (content["scenes"], "nodes"):
        for holder in holders:
            if left := [number[old] for old in holder.pop(key, []) if old in number]:
                holder[key] = left
    for channel in (channel for animation in content["animations"] for channel in animation["channels"]):
        channel["target"]["node"] = number[channel["target"]["node"]]
    return number
