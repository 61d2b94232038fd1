"""A glTF document whose arrays and images stand in its JSON, in the place of their indices.

It can be changed like any other nested data. Writing lays out one new buffer with just what is still in use.
"""

import base64
import copy
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.storage import atomic_path
from meshcorr.mesh.formats.glb import write_container
from meshcorr.mesh.formats.gltf_document import COMPONENTS, Document, Json

FLOAT, UNSIGNED_SHORT, UNSIGNED_INT = 5126, 5123, 5125
_VERTEX_BUFFER, _INDEX_BUFFER = 34962, 34963
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
_MEDIA = {b"\x89PNG": "png", b"\xff\xd8": "jpeg", b"RIFF": "webp", b"\xabKTX": "ktx2"}


@dataclass(frozen=True, eq=False)
class Accessor:
    """Values (count, width) as they are meant, and how they are stored."""

    values: np.ndarray
    component: int = FLOAT
    normalized: bool = False
    notes: Json = field(default_factory=dict)

    def __deepcopy__(self, memo: dict) -> "Accessor":
        return self


def inlined(document: Document) -> Json:
    """A copy of the JSON, with an Accessor for each index of one, and bytes for each bufferView."""

    @cache
    def accessor(index: int) -> Accessor:
        entry = document.json["accessors"][index]
        notes = {key: entry[key] for key in ("name", "extras") if key in entry}
        return Accessor(
            document.accessor(index), entry["componentType"], entry.get("normalized", False), notes
        )

    stored = ("accessors", "bufferViews", "buffers")
    content = copy.deepcopy({key: value for key, value in document.json.items() if key not in stored})
    for holder in _objects(content):
        if "bufferView" in holder:
            holder["bufferView"] = bytes(document.view(holder["bufferView"]))
    for image in content.get("images", []):
        if "uri" in image and (data := document.resource(image["uri"])):
            kinds = (f"image/{kind}" for start, kind in _MEDIA.items() if data.startswith(start))
            if media := next(kinds, image.get("mimeType")):
                del image["uri"]
                image |= {"bufferView": data, "mimeType": media}
    for holder, key, _ in _accessor_slots(content):
        holder[key] = accessor(holder[key])
    return content


def write_inlined(content: Json, path: Path) -> None:
    """Write .glb, or .gltf with its buffer inside it. The content is used up."""
    _drop_unused_images(content)
    buffer, written = _Buffer(), {}
    for holder, key, role in _accessor_slots(content):
        # Accessors hash by identity, so one that was shared stays shared.
        if (use := (holder[key], role, key in ("POSITION", "input"))) not in written:
            written[use] = buffer.add_accessor(*use)
        holder[key] = written[use]
    for holder in _objects(content):
        if "bufferView" in holder:
            holder["bufferView"] = buffer.add_view(holder["bufferView"])
    entry: Json = {"byteLength": len(buffer.data)}
    content |= {"accessors": buffer.accessors, "bufferViews": buffer.views, "buffers": [entry]}
    content = {key: value for key, value in content.items() if value != []}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        if path.suffix.lower() == ".glb":
            write_container(file, content, buffer.data)
        else:
            entry["uri"] = "data:application/octet-stream;base64," + base64.b64encode(buffer.data).decode()
            file.write(json.dumps(content).encode())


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


def _drop_unused_images(content: Json) -> None:
    if any(not name.startswith(("KHR_", "EXT_texture_")) for name in content.get("extensionsUsed", [])):
        return  # a vendor's extension may refer to them in a way of its own
    materials = _objects(content.get("materials", []))
    uses = [(use, "index") for holder in materials for key, use in holder.items() if key.endswith("Texture")]
    keep_only(content, "textures", uses)
    keep_only(
        content, "images", [(use, "source") for use in _objects(content["textures"]) if "source" in use]
    )


def _objects(item: Any) -> Iterator[Json]:
    """Every JSON object within an item, but for users' own `extras`."""
    if isinstance(item, dict):
        yield item
        item = [value for key, value in item.items() if key != "extras"]
    if isinstance(item, list):
        for value in item:
            yield from _objects(value)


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


class _Buffer:
    def __init__(self) -> None:
        self.data = bytearray()
        self.views: list[Json] = []
        self.accessors: list[Json] = []

    def add_view(self, content: bytes, **extra: int) -> int:
        self.views.append({"buffer": 0, "byteOffset": len(self.data), "byteLength": len(content), **extra})
        self.data += content + bytes(-len(content) % 4)
        return len(self.views) - 1

    def add_accessor(self, accessor: Accessor, role: str, bounded: bool) -> int:
        values, kind = accessor.values, np.dtype(COMPONENTS[accessor.component])
        entry = {"componentType": accessor.component, "count": len(values), "type": _TYPES[values.shape[1]]}
        if accessor.normalized:
            values, entry["normalized"] = np.round(values * np.iinfo(kind).max), True
        values = np.ascontiguousarray(values, kind)
        if bounded:
            entry |= {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()}
        if role == "shape" and len(rows := np.flatnonzero(values.any(axis=1))) < len(values) / 2:
            rows = rows if len(rows) else np.zeros(1, int)
            indices = {
                "bufferView": self.add_view(rows.astype("<u4").tobytes()),
                "componentType": UNSIGNED_INT,
            }
            changed = {"bufferView": self.add_view(values[rows].tobytes())}
            entry["sparse"] = {"count": len(rows), "indices": indices, "values": changed}
        elif role in ("vertex", "shape"):
            raw = values.view(np.uint8)
            raw = np.pad(raw, [(0, 0), (0, -raw.shape[1] % 4)])  # each vertex starts on a multiple of four
            entry["bufferView"] = self.add_view(raw.tobytes(), target=_VERTEX_BUFFER, byteStride=raw.shape[1])
        else:
            target = {"target": _INDEX_BUFFER} if role == "index" else {}
            entry["bufferView"] = self.add_view(values.tobytes(), **target)
        self.accessors.append(entry | accessor.notes)
        return len(self.accessors) - 1
