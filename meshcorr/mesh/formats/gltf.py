"""Reading glTF 2.0 and GLB as a viewer shows them at rest: morphed, skinned and placed in the scene.

Vertices come in the order of the scene's nodes (depth first), then of each node's primitives.
Primitives of one node that share their positions share their vertices.
"""

import base64
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from meshcorr.errors import InputError
from meshcorr.mesh.formats import materials
from meshcorr.mesh.mesh import MAX_VERTICES, check_size

Json = dict[str, Any]

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_UNSUPPORTED = ("draco", "meshopt", "instancing")  # extensions without which the geometry is wrong


def read(path: Path, textures: bool) -> dict[str, Any]:
    try:
        return _Document(path).mesh(textures)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError, struct.error) as error:
        raise InputError(f"truncated or not valid glTF ({type(error).__name__}: {error})") from None


class _Document:
    """The JSON of a glTF file, with the buffers and images that have been read for it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.buffers: dict[int, bytes] = {}
        self.paints: dict[tuple, np.ndarray] = {}
        with path.open("rb") as file:
            head = file.read(20)
            if head.startswith(b"glTF"):
                version, total, length = struct.unpack("<4x3I4x", head)
                if version != 2:
                    raise InputError(f"is glTF {version}; export it as glTF 2.0")
                if total > path.stat().st_size:
                    raise InputError(f"truncated: the header promises {total:,} bytes")
                self.json: Json = json.loads(file.read(length))
                self.binary_start = file.tell() + 8
            else:
                self.json = json.loads(head + file.read())
        for name in self.json.get("extensionsRequired", []):
            if any(word in name for word in _UNSUPPORTED):
                raise InputError(f"needs the extension {name}; export it without compression or instancing")

    def resource(self, uri: str) -> bytes | None:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        file = materials.companion(self.path, unquote(uri))
        return None if file is None else file.read_bytes()

    def view(self, index: int) -> memoryview:
        view = self.json["bufferViews"][index]
        if view["buffer"] not in self.buffers:
            uri = self.json["buffers"][view["buffer"]].get("uri")
            data = self.path.read_bytes()[self.binary_start :] if uri is None else self.resource(uri)
            if data is None:
                raise InputError(f"its data file {uri[:200]!r} is not beside it, and nothing is downloaded")
            self.buffers[view["buffer"]] = data
        return memoryview(self.buffers[view["buffer"]])[view.get("byteOffset", 0) :][: view["byteLength"]]

    def table(self, place: Json, component: int, count: int, width: int) -> np.ndarray:
        kind = np.dtype(_COMPONENTS[component])
        if "bufferView" not in place:
            return np.zeros((count, width), kind)
        stride = self.json["bufferViews"][place["bufferView"]].get("byteStride") or width * kind.itemsize
        data, offset = self.view(place["bufferView"]), place.get("byteOffset", 0)
        if min(offset, stride) < 0 or offset + (count - 1) * stride + width * kind.itemsize > len(data):
            raise InputError("truncated or damaged: an accessor reaches past the end of its data")
        return np.ndarray((count, width), kind, data, offset, (stride, kind.itemsize)).copy()

    def accessor(self, index: int) -> np.ndarray:
        """(count, width) int64 or float64."""
        entry = self.json["accessors"][index]
        component, width = entry["componentType"], _WIDTHS[entry["type"]]
        check_size(entry["count"])
        values = self.table(entry, component, entry["count"], width)
        if sparse := entry.get("sparse"):
            count = min(sparse["count"], MAX_VERTICES)
            rows = self.table(sparse["indices"], sparse["indices"]["componentType"], count, 1)
            values[rows[:, 0]] = self.table(sparse["values"], component, count, width)
        if entry.get("normalized") and values.dtype.kind != "f":
            return np.maximum(values / np.iinfo(values.dtype).max, -1)
        return values.astype(np.float64 if values.dtype.kind == "f" else np.int64)

    def walk(self, roots: list[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Each node under the roots, depth first, with its 4 × 4 transform into the scene."""
        stack, seen = [(root, np.eye(4)) for root in reversed(roots)], set()
        while stack:
            index, parent = stack.pop()
            if index in seen:
                raise InputError(f"not valid glTF: node {index} occurs twice in the scene")
            seen.add(index)
            node = self.json["nodes"][index]
            transform = parent @ _local_transform(node)
            yield index, transform
            stack += [(child, transform) for child in reversed(node.get("children", []))]

    def positions(self, node: int, primitive: Json, transforms: dict[int, np.ndarray]) -> np.ndarray:
        entry, attributes = self.json["nodes"][node], primitive["attributes"]
        points = self.accessor(attributes["POSITION"])
        morph = entry.get("weights", self.json["meshes"][entry["mesh"]].get("weights", []))
        for weight, target in zip(morph, primitive.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                points = points + weight * self.accessor(target["POSITION"])
        points = np.column_stack([points, np.ones(len(points))])
        placed = points @ transforms[node][:3].T
        if "skin" not in entry or "JOINTS_0" not in attributes:
            return placed

        # The joints alone place a skinned vertex; its own node's transform does not apply.
        skin = self.json["skins"][entry["skin"]]
        joints = np.array([transforms[joint][:3] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            joints = joints @ self.accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT[: len(joints)]
        skinned, total = np.zeros_like(placed), np.zeros((len(points), 1))
        for name in filter(lambda name: name.startswith("JOINTS_"), attributes):
            weights = self.accessor(attributes[name.replace("JOINTS", "WEIGHTS")])
            for joint, weight in zip(self.accessor(attributes[name]).T, weights.T, strict=True):
                skinned += np.einsum("n,nij,nj->ni", weight, joints[joint * (weight > 0)], points)
                total += weight[:, None]
        return np.where(total > 0, skinned / total, placed)

    def triangles(self, primitive: Json, vertex_count: int) -> np.ndarray:
        indices = (
            self.accessor(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(vertex_count)
        )
        if len(indices) and indices.max() >= vertex_count:
            raise InputError(f"a face uses vertex {indices.max()}, outside 0..{vertex_count - 1}")
        if primitive.get("mode", _TRIANGLES) == _TRIANGLES:
            return indices.reshape(-1, 3)
        k = np.arange(len(indices) - 2)
        corners = (k, k + 1 + k % 2, k + 2 - k % 2) if primitive["mode"] == _STRIP else (k + 1, k + 2, 0 * k)
        return indices[np.column_stack(corners)]

    def base_colour(self, primitive: Json) -> tuple[np.ndarray, Json]:
        """The material's linear colour (3,), and its reference to a texture, which may be empty."""
        material = self.json["materials"][primitive["material"]] if "material" in primitive else {}
        glossy = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness")
        model, key = (
            (glossy, "diffuse") if glossy else (material.get("pbrMetallicRoughness", {}), "baseColor")
        )
        return np.array(model.get(f"{key}Factor", [1, 1, 1])[:3], dtype=float), model.get(f"{key}Texture", {})

    def paint(self, colour: np.ndarray, reference: Json) -> np.ndarray:
        """The texture image tinted by the linear colour or, without an image, that colour in sRGB."""
        texture = self.json["textures"][reference["index"]] if reference else {}
        source = texture.get("extensions", {}).get("EXT_texture_webp", texture).get("source")
        key = source, *colour
        if key not in self.paints:
            image = None
            if source is not None:
                entry = self.json["images"][source]
                data = (
                    self.resource(entry["uri"]) if "uri" in entry else bytes(self.view(entry["bufferView"]))
                )
                image = materials.read_image(data, self.path)
            if image is not None and (colour != 1).any():
                tinted = materials.to_srgb(materials.to_linear(np.arange(256)[:, None] / 255) * colour)
                image = np.dstack([materials.colour_bytes(tinted)[image[..., :3], [0, 1, 2]], image[..., 3:]])
            self.paints[key] = materials.to_srgb(colour) if image is None else image
        return self.paints[key]

    def uv(self, primitive: Json, reference: Json) -> np.ndarray | None:
        """(n, 2), with v turned to point up."""
        placing = reference.get("extensions", {}).get("KHR_texture_transform", {})
        name = f"TEXCOORD_{placing.get('texCoord', reference.get('texCoord', 0))}"
        if name not in primitive["attributes"]:
            return None
        uv = self.accessor(primitive["attributes"][name]) * placing.get("scale", 1)
        cos, sin = np.cos(placing.get("rotation", 0)), np.sin(placing.get("rotation", 0))
        return (uv @ [[cos, -sin], [sin, cos]] + placing.get("offset", 0)) * [1, -1] + [0, 1]

    def parts(self) -> tuple[dict[int, np.ndarray], list[tuple[int, tuple, Json]]]:
        """All nodes' transforms, and each primitive on show with its node and a key for its vertices."""
        if not self.json.get("nodes"):
            self.json["nodes"] = [{"mesh": index} for index in range(len(self.json.get("meshes", [])))]
        nodes, accessors = self.json["nodes"], self.json.get("accessors", [])
        children = {child for node in nodes for child in node.get("children", [])}
        roots = [index for index in range(len(nodes)) if index not in children]
        scenes = self.json.get("scenes") or [{"nodes": roots}]
        parts, vertex_counts, face_count = [], {}, 0
        for node, _ in self.walk(scenes[self.json.get("scene", 0)].get("nodes", [])):
            if "mesh" not in nodes[node]:
                continue
            for primitive in self.json["meshes"][nodes[node]["mesh"]]["primitives"]:
                mode, positions = primitive.get("mode", _TRIANGLES), primitive["attributes"].get("POSITION")
                if mode in (_TRIANGLES, _STRIP, _FAN) and positions is not None:
                    parts.append((node, (node, positions), primitive))
                    vertex_counts[node, positions] = accessors[positions]["count"]
                    corners = accessors[primitive.get("indices", positions)]["count"]
                    face_count += corners // 3 if mode == _TRIANGLES else max(corners - 2, 0)
        check_size(sum(vertex_counts.values()), face_count)
        if not face_count:
            raise InputError("has no faces in its scene")
        return dict(self.walk(roots)), parts

    def mesh(self, textures: bool) -> dict[str, Any]:
        transforms, parts = self.parts()
        blocks: dict[tuple, tuple[int, np.ndarray, np.ndarray]] = {}  # first index, positions, colours
        faces, uvs, paints, count, mapped = [], [], [], 0, False
        for node, key, primitive in parts:
            fresh = key not in blocks
            if fresh:
                points = self.positions(node, primitive, transforms)
                blocks[key] = count, points, np.ones_like(points)
                count += len(points)
            first, points, colours = blocks[key]
            triangles = self.triangles(primitive, len(points))
            if np.linalg.det(transforms[node]) < 0:
                triangles = triangles[:, [0, 2, 1]]
            faces.append(first + triangles)

            colour, reference = self.base_colour(primitive)
            uv = self.uv(primitive, reference)
            mapped |= uv is not None
            uvs.append(np.zeros((len(triangles), 3, 2)) if uv is None else uv[triangles])
            paints.append(self.paint(colour, reference if textures and uv is not None else {}))
            own = slice(None) if fresh else triangles.ravel()
            colours[own] = 1 if reference else colour
            if "COLOR_0" in primitive["attributes"]:
                colours[own] *= self.accessor(primitive["attributes"]["COLOR_0"])[own, :3]

        _, positions, linear = zip(*blocks.values(), strict=True)
        fields: dict[str, Any] = {"vertices": np.vstack(positions), "faces": np.vstack(faces)}
        if mapped:
            material = np.repeat(np.arange(len(parts)), [len(triangles) for triangles in faces])
            fields["uv"], fields["texture"] = materials.single_texture(np.vstack(uvs), material, paints)
        painted = any("COLOR_0" in primitive["attributes"] for *_, primitive in parts)
        if painted or (fields.get("texture") is None and np.ptp(np.vstack(linear), axis=0).any()):
            fields["colours"] = materials.to_srgb(np.vstack(linear))
        return fields


def _local_transform(node: Json) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], dtype=float).reshape(4, 4).T
    quaternion = np.array(node.get("rotation", [0, 0, 0, 1]), dtype=float)
    x, y, z, w = quaternion / (np.linalg.norm(quaternion) or 1)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    transform = np.eye(4)
    transform[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * node.get("scale", 1)
    transform[:3, 3] = node.get("translation", 0)
    return transform
