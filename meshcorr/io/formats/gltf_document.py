"""The container of a glTF 2.0 or GLB file: its JSON, buffers and accessors, with any compression undone."""

import base64
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from meshcorr._support.extras import needs_extra
from meshcorr.errors import InputError
from meshcorr.io.formats import materials
from meshcorr.mesh.mesh import MAX_FILE_BYTES, MAX_VERTICES, check_size

Json = dict[str, Any]

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
VERTEX_BUFFER, INDEX_BUFFER = 34962, 34963
_DRACO, _MESHOPT = "KHR_draco_mesh_compression", ("EXT_meshopt_compression", "KHR_meshopt_compression")
_MOST_SHRINKAGE = 1024  # meshopt's codecs make nothing smaller by more than this


@contextmanager
def invalid_as_input_error() -> Iterator[None]:
    """Wraps work on a document, so that the code can take its JSON to be as the specification says."""
    try:
        yield
    except InputError:
        raise
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        RecursionError,
        struct.error,
    ) as error:
        raise InputError(f"truncated or not valid glTF ({type(error).__name__}: {error})") from None


def read_json(path: Path) -> tuple[Json, int | None]:
    """The JSON of a glTF or GLB file, and where the binary chunk of a GLB starts."""
    with path.open("rb") as file:
        head = file.read(20)
        if not head.startswith(b"glTF"):
            return json.loads(head + file.read()), None
        version, total, length = struct.unpack("<4x3I4x", head)
        if version != 2:
            raise InputError(f"is glTF {version}; export it as glTF 2.0")
        if (promised := max(total, length)) > path.stat().st_size:
            raise InputError(f"truncated: the header promises {promised:,} bytes")
        return json.loads(file.read(length)), file.tell() + 8


def references(path: Path) -> list[Path | None]:
    with invalid_as_input_error():
        content = read_json(path)[0]
        uris = [
            entry.get("uri", "data:") for kind in ("buffers", "images") for entry in content.get(kind, [])
        ]
        return [_beside(path, uri) for uri in uris if not uri.startswith("data:")]


def _beside(path: Path, uri: str) -> Path | None:
    return materials.companion(path, unquote(uri)) or materials.companion(path, uri)


class Document:
    """A glTF file. Its `json` and `view` together are an uncompressed document, whatever the file was."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.json, self._binary_start = read_json(path)
        self._buffers: dict[int, memoryview] = {}
        self._decoded: dict[int, bytes] = {}
        if "EXT_mesh_gpu_instancing" in self.json.get("extensionsRequired", []):
            raise InputError("needs the extension EXT_mesh_gpu_instancing; export it without instancing")
        for index, view in enumerate(self.json.get("bufferViews", [])):
            for name in _MESHOPT:
                if packed := _take_extension(view, name):
                    self._decoded[index] = self._from_meshopt(packed)
        for mesh in self.json.get("meshes", []):
            for primitive in mesh["primitives"]:
                if packed := _take_extension(primitive, _DRACO):
                    self._from_draco(primitive, packed)
        for listing in "extensionsUsed", "extensionsRequired":
            if names := [name for name in self.json.pop(listing, []) if name not in (_DRACO, *_MESHOPT)]:
                self.json[listing] = names
        counts = (entry["count"] for entry in self.json.get("accessors", []) if "bufferView" in entry)
        self._longest_stored = max(counts, default=0)

    def resource(self, uri: str) -> bytes | None:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        file = _beside(self.path, uri)
        if file is not None and file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"its file {file.name} is over the limit of {MAX_FILE_BYTES // 2**30} GiB")
        return None if file is None else file.read_bytes()

    def view(self, index: int) -> memoryview:
        """The bytes of a bufferView."""
        if index in self._decoded:
            return memoryview(self._decoded[index])
        return self._stretch(self.json["bufferViews"][index])

    def _stretch(self, place: Json) -> memoryview:
        if place["buffer"] not in self._buffers:
            uri = self.json["buffers"][place["buffer"]].get("uri")
            if uri is None and self._binary_start is None:
                raise InputError("not valid glTF: a buffer names no file")
            data = self.path.read_bytes() if uri is None else self.resource(uri)
            if data is None:
                raise InputError(f"its data file {uri[:200]!r} is not beside it, and nothing is downloaded")
            self._buffers[place["buffer"]] = memoryview(data)[self._binary_start if uri is None else 0 :]
        return self._buffers[place["buffer"]][place.get("byteOffset", 0) :][: place["byteLength"]]

    def _from_meshopt(self, packed: Json) -> bytes:
        with needs_extra("formats", "meshopt compression"):
            from meshopt import decode_gltf_buffer

        data, count, stride = bytes(self._stretch(packed)), packed["count"], packed["byteStride"]
        if not 0 < count * stride <= min(_MOST_SHRINKAGE * len(data), MAX_FILE_BYTES):
            raise InputError("truncated or damaged: its meshopt data cannot hold what it claims")
        try:
            return decode_gltf_buffer(data, count, stride, packed["mode"], packed.get("filter")).tobytes()
        except (RuntimeError, ValueError) as error:
            raise InputError(f"its meshopt data is damaged ({error})") from None

    def _from_draco(self, primitive: Json, packed: Json) -> None:
        accessors, attributes = self.json["accessors"], primitive["attributes"]
        positions = accessors[attributes["POSITION"]]
        if (
            "bufferView" in positions
            and "bufferView" in accessors[primitive.get("indices", attributes["POSITION"])]
        ):
            return  # there is an uncompressed copy, or another primitive shares this one
        with needs_extra("formats", "Draco compression"):
            import DracoPy

        check_size(positions["count"])
        data = bytes(self.view(packed["bufferView"]))
        try:
            decoded = DracoPy.decode(data)
        except Exception as error:  # the library's errors have no common class
            raise InputError(f"its Draco data is damaged ({error})") from None
        for name, number in packed["attributes"].items():
            self._store(
                accessors[attributes[name]], decoded.get_attribute_by_unique_id(number)["data"], VERTEX_BUFFER
            )
        if hasattr(decoded, "faces"):
            primitive.pop("mode", None)  # a strip is decoded as triangles
            primitive["indices"] = primitive.get("indices", len(accessors))
            if primitive["indices"] == len(accessors):
                accessors.append({"type": "SCALAR"})
            accessors[primitive["indices"]]["componentType"] = 5125
            self._store(accessors[primitive["indices"]], decoded.faces.reshape(-1, 1), INDEX_BUFFER)

    def _store(self, accessor: Json, values: np.ndarray, target: int) -> None:
        """Make an accessor hold these values, in a new bufferView."""
        values = np.ascontiguousarray(values, COMPONENTS[accessor["componentType"]]).reshape(len(values), -1)
        index = len(self.json["bufferViews"])
        self._decoded[index], view = stored(values, target)
        self.json["bufferViews"].append(view | {"buffer": 0, "byteLength": len(self._decoded[index])})
        accessor |= {"bufferView": index, "byteOffset": 0, "count": len(values)}
        if "min" in accessor:
            accessor |= bounds(values)

    def _table(self, place: Json, component: int, count: int, width: int) -> np.ndarray:
        kind = np.dtype(COMPONENTS[component])
        if "bufferView" not in place:
            if count > self._longest_stored:  # zeros take no room in the file, so nothing else bounds them
                raise InputError("not valid glTF: an accessor without data is longer than all that have any")
            return np.zeros((count, width), kind)
        stride = self.json["bufferViews"][place["bufferView"]].get("byteStride") or width * kind.itemsize
        data, offset = self.view(place["bufferView"]), place.get("byteOffset", 0)
        if min(offset, stride) < 0 or offset + (count - 1) * stride + width * kind.itemsize > len(data):
            raise InputError("truncated or damaged: an accessor reaches past the end of its data")
        return np.ndarray((count, width), kind, data, offset, (stride, kind.itemsize)).copy()

    def accessor(self, index: int) -> np.ndarray:
        """(count, width) int64 or float64."""
        entry = self.json["accessors"][index]
        component, width = entry["componentType"], WIDTHS[entry["type"]]
        check_size(entry["count"])
        values = self._table(entry, component, entry["count"], width)
        if sparse := entry.get("sparse"):
            count = min(sparse["count"], MAX_VERTICES)
            rows = self._table(sparse["indices"], sparse["indices"]["componentType"], count, 1)
            values[rows[:, 0]] = self._table(sparse["values"], component, count, width)
        if entry.get("normalized") and values.dtype.kind != "f":
            return np.maximum(values / np.iinfo(values.dtype).max, -1)
        return values.astype(np.float64 if values.dtype.kind == "f" else np.int64)


def stored(values: np.ndarray, target: int | None) -> tuple[bytes, Json]:
    """The bytes of contiguous values (count, width), and what their bufferView must say of them."""
    if target != VERTEX_BUFFER:
        return values.tobytes(), {"target": target} if target else {}
    rows = values.view(np.uint8)
    if missing := -rows.shape[1] % 4:  # each vertex starts on a multiple of four bytes
        rows = np.pad(rows, [(0, 0), (0, missing)])
    return rows.tobytes(), {"target": target, "byteStride": rows.shape[1]}


def bounds(values: np.ndarray) -> Json:
    """The `min` and `max` of an accessor with these values (count, width)."""
    return {"min": [axis.min().item() for axis in values.T], "max": [axis.max().item() for axis in values.T]}


def walk(nodes: list[Json], roots: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Each node under the roots, depth first, with its 4 × 4 transform into the scene."""
    stack, seen = [(root, np.eye(4)) for root in reversed(roots)], set()
    while stack:
        index, parent = stack.pop()
        if index in seen:
            raise InputError(f"not valid glTF: node {index} occurs twice in the scene")
        seen.add(index)
        transform = parent @ local_transform(nodes[index])
        yield index, transform
        stack += [(child, transform) for child in reversed(nodes[index].get("children", []))]


def root_nodes(nodes: list[Json]) -> list[int]:
    children = {child for node in nodes for child in node.get("children", [])}
    return [index for index in range(len(nodes)) if index not in children]


def _take_extension(entry: Json, name: str) -> Json | None:
    found = entry.get("extensions", {}).pop(name, None)
    if not entry.get("extensions", True):
        del entry["extensions"]
    return found


def local_transform(node: Json) -> np.ndarray:
    """The 4 × 4 transform from a node into its parent."""
    if "matrix" in node:
        return np.array(node["matrix"], dtype=float).reshape(4, 4).T
    quaternion = np.array(node.get("rotation", [0, 0, 0, 1]), dtype=float)
    x, y, z, w = quaternion / (np.linalg.norm(quaternion) or 1)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    transform = np.eye(4)
    transform[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * node.get("scale", 1)
    transform[:3, 3] = node.get("translation", 0)
    return transform
