"""The channels of a glTF document's animations, whether they name a node plainly or by a pointer."""

import re
from collections.abc import Callable

from meshcorr.io.formats.gltf_document import Json
from meshcorr.io.formats.gltf_inline import Accessor, appended, keep_only
from meshcorr.mesh.rig import PATHS, Track
from meshcorr.mesh.topology import unit

Tracks = dict[tuple[int, str], Track]

_POINTER = "KHR_animation_pointer"


def target_of(channel: Json) -> tuple[int, str] | None:
    """The node that a channel changes and the path within it, or None if it changes something else."""
    target = channel["target"]
    if "node" in target:
        return target["node"], target["path"]
    found = re.fullmatch(
        r"/nodes/(\d+)/(.+)", target.get("extensions", {}).get(_POINTER, {}).get("pointer", "")
    )
    return (int(found[1]), found[2]) if found else None


def set_channel_node(channel: Json, node: int) -> None:
    if "node" in channel["target"]:
        channel["target"]["node"] = node
    else:
        holder = channel["target"]["extensions"][_POINTER]
        holder["pointer"] = re.sub(r"\d+", str(node), holder["pointer"], count=1)


def keep_channels(content: Json, keep: Callable[[Json], bool]) -> None:
    """Cut the animations down to some of their channels. One that is left with none goes."""
    for animation in content.get("animations", []):
        animation["channels"] = list(filter(keep, animation["channels"]))
        _drop_unused_samplers(animation)
    content["animations"] = [one for one in content.get("animations", []) if one["channels"]]


def read_tracks(animation: Json) -> Tracks:
    """An animation's tracks by (node, one of PATHS or "weights")."""
    tracks = {}
    for channel in animation["channels"]:
        if (target := target_of(channel)) and target[1] in (*PATHS, "weights"):
            sampler = animation["samplers"][channel["sampler"]]
            times, kind = sampler["input"].values[:, 0], sampler.get("interpolation", "LINEAR")
            keys = sampler["output"].values.reshape(len(times), 3 if kind == "CUBICSPLINE" else 1, -1)
            tracks[target] = Track(times, keys.astype(float), kind)
    return tracks


def write_tracks(animation: Json, tracks: Tracks) -> Json:
    """The animation with these tracks, in the channels that it has for them or else in new ones."""
    channels = {target_of(channel): channel for channel in animation.setdefault("channels", [])}
    inputs: dict[bytes, Accessor] = {}
    for (node, path), track in tracks.items():
        keys = unit(track.keys) if path == "rotation" and track.keys.shape[1] == 1 else track.keys
        sampler = {
            "input": inputs.setdefault(track.times.tobytes(), Accessor(track.times[:, None])),
            "output": Accessor(keys.reshape(-1, 1 if path == "weights" else keys.shape[2])),
            "interpolation": track.interpolation,
        }
        if channel := channels.get((node, path)):
            sampler = animation["samplers"][channel["sampler"]] | sampler  # other channels may share the old
        else:
            animation["channels"].append(channel := {"target": {"node": node, "path": path}})
        channel["sampler"] = appended(animation, "samplers", sampler)
    if tracks:
        _drop_unused_samplers(animation)
    return animation


def _drop_unused_samplers(animation: Json) -> None:
    keep_only(animation, "samplers", [(channel, "sampler") for channel in animation["channels"]])
