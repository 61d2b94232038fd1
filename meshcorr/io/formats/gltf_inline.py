"""A glTF document whose arrays stand in its JSON, in the place of their indices.

It can be changed like any other nested data. What is not changed is written as it was stored.
"""

import base64
import copy
import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, BinaryIO

import numpy as np

from meshcorr.io.formats.gltf_document import (
    COMPONENTS,
    INDEX_BUFFER,
    VERTEX_BUFFER,
    WIDTHS,
    Document,
    Json,
    bounds,
    stored,
)

FLOAT, UNSIGNED_SHORT, UNSIGNED_INT = 5126, 5123, 5125
_TYPES = {width: name for name, width in WIDTHS.items()}
_TARGETS = {"vertex": VERTEX_BUFFER, "shape": VERTEX_BUFFER, "index": INDEX_BUFFER}
_NOTES = "name", "extras", "extensions"
_MEDIA = {b"\x89PNG": "png", b"\xff\xd8": "jpeg", b"RIFF": "webp", b"\xabKTX": "ktx2"}


@dataclass(frozen=True, eq=False)
class Accessor:
    """Values (count, width) as they are meant, and how they are stored."""

    values: np.ndarray
    component: int = FLOAT
    normalized: bool = False
    notes: Json = field(default_factory=dict)
    index: int | None = field(default=None, init=False)  # in the document; a changed copy has none

    def __deepcopy__(self, memo: dict) -> "Accessor":
        return self


def inlined(document: Document) -> Json:
    """A copy of the JSON, with an Accessor for each index of one, and each bufferView's bytes as its "data".

    Bytes may also stand for the index of a bufferView.
    """

    @cache
    def accessor(index: int) -> Accessor:
        entry = document.json["accessors"][index]
        notes = {key: entry[key] for key in _NOTES if key in entry}
        read = Accessor(
            document.accessor(index), entry["componentType"], entry.get("normalized", False), notes
        )
        object.__setattr__(read, "index", index)
        return read

    content = copy.deepcopy(document.json)
    for index, view in enumerate(content.setdefault("bufferViews", [])):
        view["data"] = document.view(index)
    for image in content.get("images", []):
        if "uri" in image and (data := document.resource(image["uri"])):
            kinds = (f"image/{kind}" for start, kind in _MEDIA.items() if data.startswith(start))
            if media := next(kinds, image.get("mimeType")):
                del image["uri"]
                image |= {"bufferView": data, "mimeType": media}
    for holder, key, _ in _accessor_slots(content):
        holder[key] = accessor(holder[key])
    return content


def write_inlined(content: Json, file: BinaryIO, binary: bool) -> None:
    """Write GLB, or glTF with its buffer inside it. The content is used up."""
    slots, added = list(_accessor_slots(content)), {}
    for holder, key, role in slots:
        # Accessors hash by identity, so one that was shared stays shared.
        if (
            holder[key].index is None
            and (use := (holder[key], role, key in ("POSITION", "input"))) not in added
        ):
            added[use] = _add_accessor(content, *use)
        holder[key] = added[use] if holder[key].index is None else holder[key].index
    for holder in list(json_objects(content)):
        if isinstance(holder.get("bufferView"), bytes):
            holder["bufferView"] = appended(content, "bufferViews", {"data": holder["bufferView"]})
    if not has_unknown_references(content):
        _drop_unused_images(content)
        keep_only(content, "accessors", [slot[:2] for slot in slots])
        keep_only(
            content,
            "bufferViews",
            [(use, "bufferView") for use in json_objects(content) if "bufferView" in use],
        )
    pieces, length = [], 0
    for view in content["bufferViews"]:
        data = view.pop("data")
        view |= {"buffer": 0, "byteOffset": length, "byteLength": len(data)}
        pieces += [data, bytes(-len(data) % 4)]
        length += len(data) + len(pieces[-1])
    entry = {key: buffer[key] for buffer in content.get("buffers", [])[:1] for key in _NOTES if key in buffer}
    content["buffers"], entry["byteLength"] = [entry], length
    content = {key: value for key, value in content.items() if value != []}
    if binary:
        write_container(file, content, *pieces)
    else:
        entry["uri"] = "data:application/octet-stream;base64," + base64.b64encode(b"".join(pieces)).decode()
        file.write(json.dumps(content).encode())


def write_container(file: BinaryIO, document: Json, *pieces: bytes) -> None:
    """Write a GLB file of this JSON, and the bytes of its first buffer in any number of pieces."""
    text, length = json.dumps(document).encode(), sum(map(len, pieces))
    text, padding = text + b" " * (-len(text) % 4), bytes(-length % 4)
    length += len(padding)
    file.write(struct.pack("<4s3I4s", b"glTF", 2, 28 + len(text) + length, len(text), b"JSON") + text)
    file.writelines([struct.pack("<I4s", length, b"BIN\0"), *pieces, padding])


def appended(content: Json, kind: str, entry: Any) -> int:
    """The index of an entry, once it is added to one of the document's lists."""
    content.setdefault(kind, []).append(entry)
    return len(content[kind]) - 1


def keep_only(content: Json, kind: str, references: list[tuple[Any, Any]]) -> None:
    """Cut one of the document's lists down to what the references (holder, key) use, and renumber them."""
    used = sorted({holder[key] for holder, key in references})
    number = {old: new for new, old in enumerate(used)}
    content[kind] = [content[kind][old] for old in used]
    for holder, key in references:
        holder[key] = number[holder[key]]


def has_unknown_references(content: Json) -> bool:
    """Whether an extension may refer to things by number in a way of its own, so that none may be removed."""
    known = (
        "KHR_animation_pointer",
        "KHR_lights_",
        "KHR_materials_",
        "KHR_mesh_quantization",
        "KHR_texture_",
        "KHR_xmp",
        "EXT_texture_",
    )
    return any(not name.startswith(known) for name in content.get("extensionsUsed", []))


def _drop_unused_images(content: Json) -> None:
    materials = json_objects(content.get("materials", []))
    uses = [(use, "index") for holder in materials for key, use in holder.items() if key.endswith("Texture")]
    keep_only(content, "textures", uses)
    keep_only(
        content, "images", [(use, "source") for use in json_objects(content["textures"]) if "source" in use]
    )


def json_objects(item: Any) -> Iterator[Json]:
    """Every JSON object within an item, but for users' own `extras`."""
    if isinstance(item, dict):
        yield item
        item = [value for key, value in item.items() if key != "extras"]
    if isinstance(item, list):
        for value in item:
            yield from json_objects(value)


def _accessor_slots(content: Json) -> Iterator[tuple[Json, str, str]]:
    """Each place that holds an accessor, with its role."""
    for mesh in content.get("meshes", []):
        for primitive in mesh["primitives"]:
            yield from ((primitive["attributes"], name, "vertex") for name in primitive["attributes"])
            yield from ((target, name, "shape") for target in primitive.get("targets", []) for name in target)
            yield from [(primitive, "indices", "index")] * ("indices" in primitive)
    for skin in content.get("skins", []):
        yield from [(skin, "inverseBindMatrices", "data")] * ("inverseBindMatrices" in skin)
    for animation in content.get("animations", []):
        yield from (
            (sampler, key, "data") for sampler in animation["samplers"] for key in ("input", "output")
        )
    for node in content.get("nodes", []):
        copies = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
        yield from ((copies, name, "data") for name in copies)


def _add_accessor(content: Json, accessor: Accessor, role: str, bounded: bool) -> int:
    values, kind = accessor.values, np.dtype(COMPONENTS[accessor.component])
    entry = {"componentType": accessor.component, "count": len(values), "type": _TYPES[values.shape[1]]}
    if accessor.normalized:
        values, entry["normalized"] = np.round(values * np.iinfo(kind).max), True
    values = np.ascontiguousarray(values, kind)
    if bounded:
        entry |= bounds(values)
    if role == "shape" and len(rows := np.flatnonzero(values.any(axis=1))) < len(values) / 2:
        rows = rows if len(rows) else np.zeros(1, int)
        indices = {"bufferView": rows.astype("<u4").tobytes(), "componentType": UNSIGNED_INT}
        entry["sparse"] = {
            "count": len(rows),
            "indices": indices,
            "values": {"bufferView": values[rows].tobytes()},
        }
    else:
        data, view = stored(values, _TARGETS.get(role))
        entry["bufferView"] = appended(content, "bufferViews", view | {"data": data})
    return appended(content, "accessors", entry | accessor.notes)
