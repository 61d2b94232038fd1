"""Writing GLB: one node, one primitive, and the texture inside the file."""

import json
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meshcorr.errors import InputError
from meshcorr.mesh.formats import materials
from meshcorr.mesh.mesh import Mesh


def write(mesh: Mesh, file: BinaryIO, path: Path) -> None:
    binary = bytearray()
    views: list[dict[str, Any]] = []
    accessors: list[dict[str, Any]] = []

    def add_view(content: bytes, **extra: Any) -> int:
        views.append({"buffer": 0, "byteOffset": len(binary), "byteLength": len(content), **extra})
        binary.extend(content + bytes(-len(content) % 4))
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
    kept, finite = mesh.finite_faces, np.isfinite(mesh.vertices).all(axis=1)
    if len(kept) == 0:
        raise InputError(f"{mesh.name}: has no face with finite coordinates, which GLB needs")
    faces, original, attributes = mesh.faces[kept], np.arange(len(mesh.vertices)), {}
    if mesh.uv is not None:
        faces, original, uv = _split_seams(faces, mesh.uv[kept], len(mesh.vertices))
        attributes["TEXCOORD_0"] = add_accessor(uv * [1, -1] + [0, 1])
    if mesh.colours is not None:
        attributes["COLOR_0"] = add_accessor(materials.to_linear(mesh.colours[original]))

    # Positions are float32, so a mesh far from the origin is stored about its centre and moved by its node.
    centre, extent = mesh.vertices[finite].mean(axis=0), np.ptp(mesh.vertices[finite], axis=0).max()
    origin = centre if np.abs(centre).max() > 100 * extent else np.zeros(3)
    points = (np.where(finite[:, None], mesh.vertices, centre) - origin)[original].astype(np.float32)
    attributes["POSITION"] = add_accessor(points, min=points.min(0).tolist(), max=points.max(0).tolist())

    surface: dict[str, Any] = {"metallicFactor": 0}
    primitive = {"attributes": attributes, "indices": add_accessor(faces.ravel()), "material": 0}
    document: dict[str, Any] = {
        "asset": {"version": "2.0", "generator": "meshcorr"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, "name": path.stem, "translation": origin.tolist()}],
        "meshes": [{"primitives": [primitive]}],
        "materials": [{"pbrMetallicRoughness": surface, "doubleSided": True}],
    }
    if mesh.uv is not None and mesh.texture is not None:
        surface["baseColorTexture"] = {"index": 0}
        document["textures"] = [{"source": 0}]
        image = add_view(materials.png_bytes(mesh.texture))
        document["images"] = [{"bufferView": image, "mimeType": "image/png"}]
    document |= {"accessors": accessors, "bufferViews": views, "buffers": [{"byteLength": len(binary)}]}

    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    file.write(struct.pack("<4s3I4s", b"glTF", 2, 28 + len(text) + len(binary), len(text), b"JSON") + text)
    file.write(struct.pack("<I4s", len(binary), b"BIN\0") + binary)


def _split_seams(faces: np.ndarray, uv: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Faces over vertices that have one UV each, the vertex that each of those copies, and their UVs."""
    corners = np.column_stack([faces.ravel(), uv.reshape(-1, 2).astype(np.float32)])
    distinct, corner_to_distinct = np.unique(corners, axis=0, return_inverse=True)
    vertex = distinct[:, 0].astype(np.int64)
    copies = np.flatnonzero(np.diff(vertex, prepend=-1) == 0)
    index = vertex.copy()
    index[copies] = count + np.arange(len(copies))
    vertex_uv = np.zeros((count + len(copies), 2))
    vertex_uv[index] = distinct[:, 1:]
    return index[corner_to_distinct].reshape(-1, 3), np.append(np.arange(count), vertex[copies]), vertex_uv
