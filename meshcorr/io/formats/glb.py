"""Writing GLB: one node, one primitive in metres, and the texture inside the file."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meshcorr.errors import InputError
from meshcorr.io.formats import materials
from meshcorr.io.formats.gltf_document import Json
from meshcorr.io.formats.gltf_frame import metres, write_frame
from meshcorr.io.formats.gltf_inline import UNSIGNED_INT, Accessor, write_inlined
from meshcorr.io.formats.gltf_materials import alpha_mode
from meshcorr.io.formats.polygons import split_seams
from meshcorr.mesh.mesh import Mesh

FAR = 200  # times its size: a mesh so far from its origin is stored about its centre
_LARGEST = float(np.finfo(np.float32).max) / 2


def write(mesh: Mesh, file: BinaryIO, paths: list[Path]) -> None:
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
        attributes["TEXCOORD_0"] = Accessor(uv * [1, -1] + [0, 1])
    if mesh.colours is not None:
        attributes["COLOR_0"] = Accessor(materials.to_linear(mesh.colours[original]))
    if mesh.normals is not None and (lengths := np.linalg.norm(mesh.normals, axis=1, keepdims=True)).all():
        attributes["NORMAL"] = Accessor((mesh.normals / lengths)[original])

    # Positions are float32, so a mesh far from the origin is stored about its centre and moved by its node.
    # Quantiles give the centre and the size of the bulk, wherever debris lies.
    lower, centre, upper = np.quantile(points[:: 1 + len(points) // 10_000], [0.25, 0.5, 0.75], axis=0)
    origin = centre if np.abs(centre).max() > FAR * (upper - lower).max() > 0 else np.zeros(3)
    attributes["POSITION"] = Accessor(points[original] - origin)

    primitive = {"attributes": attributes, "material": 0}
    primitive |= {"mode": 0} if mesh.is_cloud else {"indices": Accessor(faces.reshape(-1, 1), UNSIGNED_INT)}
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
        document["images"] = [{"bufferView": materials.png_bytes(mesh.texture), "mimeType": "image/png"}]
    write_inlined(document, file, binary=True)
