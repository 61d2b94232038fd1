"""Writing GLB: one node, one primitive in metres, and the texture inside the file."""

import json
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meshcorr.errors import InputError
from meshcorr.io.formats import materials
from meshcorr.io.formats.gltf_document import Json
from meshcorr.io.formats.gltf_frame import metres, write_frame
from meshcorr.io.formats.gltf_materials import alpha_mode
from meshcorr.io.formats.polygons import split_seams
from meshcorr.mesh.mesh import Mesh

_LARGEST = float(np.finfo(np.float32).max) / 2


def write(mesh: Mesh, file: BinaryIO, paths: list[Path]) -> None:
    binary = bytearray()
    views: list[Json] = []
    accessors: list[Json] = []

    def add_view(content: bytes, **extra: Any) -> int:
        views.append({"buffer": 0, "byteOffset": len(binary), "byteLength": len(content), **extra})
        binary.extend(content)
        binary.extend(bytes(-len(content) % 4))
        return len(views) - 1

    def add_accessor(values: np.ndarray, **extra: Any) -> int:
        if values.ndim == 1:
            entry = {"type": "SCALAR", "componentType": 5125}
            view = add_view(values.astype("<u4").tobytes(), target=34963)
        else:
            entry = {"type": f"VEC{values.shape[1]}", "componentType": 5126}
            view = add_view(values.astype("<f4").tobytes(), target=34962)
        accessors.append({"bufferView": view, "count": len(values), **entry, **extra})
        return len(accessors) - 1

    # glTF forbids non-finite numbers: such vertices keep their place in the order but lose their faces.
    with np.errstate(over="ignore", invalid="ignore"):
        points, faces = mesh.vertices * metres(mesh.units), mesh.faces
    usable = np.abs(points) < _LARGEST
    kept: Any = slice(None)
    if not usable.all():
        finite = usable.all(axis=1)
        if mesh.is_cloud:
            raise InputError(f"{mesh.name}: has points that are not finite, which GLB cannot hold; use .ply")
        kept = finite[faces].all(axis=1)
        if not kept.any():
            raise InputError(f"{mesh.name}: has no face with finite coordinates, which GLB needs")
        points, faces = np.where(finite[:, None], points, points[finite].mean(axis=0)), faces[kept]

    original: Any = slice(None)
    attributes = {}
    if mesh.uv is not None and not mesh.is_cloud:
        corner_uv = mesh.uv[kept].reshape(-1, 2).clip(-_LARGEST, _LARGEST).astype(np.float32)
        faces, original, uv = split_seams(faces.ravel(), corner_uv, len(points))
        attributes["TEXCOORD_0"] = add_accessor(uv * [1, -1] + [0, 1])
    if mesh.colours is not None:
        attributes["COLOR_0"] = add_accessor(materials.to_linear(mesh.colours[original]))
    if mesh.normals is not None and (lengths := np.linalg.norm(mesh.normals, axis=1, keepdims=True)).all():
        attributes["NORMAL"] = add_accessor((mesh.normals / lengths)[original])

    # Positions are float32, so a mesh far from the origin is stored about its centre and moved by its node.
    low, high = np.array([(axis.min(), axis.max()) for axis in points.T]).T
    # Quantiles give the centre and the size of the bulk, wherever debris lies.
    lower, centre, upper = np.quantile(points[:: 1 + len(points) // 10_000], [0.25, 0.5, 0.75], axis=0)
    origin = centre if np.abs(centre).max() > 200 * (upper - lower).max() > 0 else np.zeros(3)
    low, high = (np.array([low, high]) - origin).astype(np.float32).tolist()
    attributes["POSITION"] = add_accessor(points[original] - origin, min=low, max=high)

    primitive = {"attributes": attributes, "material": 0}
    primitive |= {"mode": 0} if mesh.is_cloud else {"indices": add_accessor(faces.ravel())}
    material: Json = {"pbrMetallicRoughness": {"metallicFactor": 0}, "doubleSided": True}
    document: Json = {
        "asset": {"version": "2.0", "generator": "meshcorr"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, "name": paths[0].stem, "translation": origin.tolist()}],
        "meshes": [{"primitives": [primitive]}],
        "materials": [material],
    }
    write_frame(document["asset"], mesh)
    if "TEXCOORD_0" in attributes and mesh.texture is not None:
        material["pbrMetallicRoughness"]["baseColorTexture"] = {"index": 0}
        material["alphaMode"] = alpha_mode(mesh.texture)
        document["textures"] = [{"source": 0}]
        image = add_view(materials.png_bytes(mesh.texture))
        document["images"] = [{"bufferView": image, "mimeType": "image/png"}]
    document |= {"accessors": accessors, "bufferViews": views, "buffers": [{"byteLength": len(binary)}]}
    write_container(file, document, binary)


def write_container(file: BinaryIO, document: Json, binary: bytes | bytearray) -> None:
    """Write a GLB file of this JSON and the bytes of its first buffer."""
    text = json.dumps(document).encode()
    text, padding = text + b" " * (-len(text) % 4), bytes(-len(binary) % 4)
    length = len(binary) + len(padding)
    file.write(struct.pack("<4s3I4s", b"glTF", 2, 28 + len(text) + length, len(text), b"JSON") + text)
    file.writelines([struct.pack("<I4s", length, b"BIN\0"), binary, padding])
