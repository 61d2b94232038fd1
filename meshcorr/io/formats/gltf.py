"""Reading glTF 2.0 and GLB as a viewer shows them at rest: morphed, skinned and placed in the scene.

Vertices come in the order of the scene's nodes (depth first), then of each node's primitives.
Primitives of one node that share their positions share their vertices. A scene with points
and no faces is a cloud.
"""

from pathlib import Path
from typing import Any

import numpy as np

from meshcorr.errors import InputError
from meshcorr.io.formats import materials
from meshcorr.io.formats.atlas import single_texture
from meshcorr.io.formats.gltf_document import Document, Json, invalid_as_input_error, root_nodes, walk
from meshcorr.io.formats.gltf_frame import read_frame
from meshcorr.io.formats.gltf_materials import Painter, base_colour, material_of, texture_uv
from meshcorr.io.formats.polygons import unstrip
from meshcorr.mesh.mesh import check_cloud_size, check_size
from meshcorr.mesh.skinning import skinned

_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6


def read(path: Path, textures: bool) -> dict[str, Any]:
    with invalid_as_input_error():
        document = Document(path)
        fields, (frame, unit) = _mesh(document, textures), read_frame(document.json.get("asset", {}))
        fields["vertices"] /= unit
        return fields | frame


def parts(document: Document) -> tuple[dict[int, np.ndarray], list[tuple[int, tuple, Json]]]:
    """All nodes' transforms, and each primitive on show with its node and a key for its vertices."""
    content = document.json
    if not content.get("nodes"):
        content["nodes"] = [{"mesh": index} for index in range(len(content.get("meshes", [])))]
    nodes, accessors = content["nodes"], content.get("accessors", [])
    roots = root_nodes(nodes)
    scenes = content.get("scenes") or [{"nodes": roots}]
    surfaces, clouds, face_count = [], [], 0
    for node, _ in walk(nodes, scenes[content.get("scene", 0)].get("nodes", [])):
        for primitive in (
            content["meshes"][nodes[node]["mesh"]]["primitives"] if "mesh" in nodes[node] else []
        ):
            mode, points = primitive.get("mode", _TRIANGLES), primitive["attributes"].get("POSITION")
            if points is not None and mode == _POINTS:
                clouds.append((node, (node, points), primitive))
            elif points is not None and mode in (_TRIANGLES, _STRIP, _FAN):
                surfaces.append((node, (node, points), primitive))
                corners = accessors[primitive.get("indices", points)]["count"]
                face_count += corners // 3 if mode == _TRIANGLES else max(corners - 2, 0)
    shown = surfaces if face_count else clouds
    if not shown:
        raise InputError("has no faces or points in its scene")
    vertex_count = sum(accessors[points]["count"] for _, points in {key for _, key, _ in shown})
    check_size(vertex_count, face_count)
    if not face_count:
        check_cloud_size(vertex_count)
    return dict(walk(nodes, roots)), shown


def positions(
    document: Document, node: int, primitive: Json, transforms: dict[int, np.ndarray]
) -> np.ndarray:
    """(n, 3): a primitive's vertices in the scene."""
    entry, attributes = document.json["nodes"][node], primitive["attributes"]
    points = document.accessor(attributes["POSITION"])
    morph = entry.get("weights", document.json["meshes"][entry["mesh"]].get("weights", []))
    for weight, target in zip(morph, primitive.get("targets", []), strict=False):
        if weight and "POSITION" in target:
            points = points + weight * document.accessor(target["POSITION"])
    if "skin" not in entry:
        return points @ transforms[node][:3, :3].T + transforms[node][:3, 3]
    from meshcorr.io.formats.gltf_skins import influences  # SciPy takes longer to load than most files do

    weights, _, matrices = influences(document.json, node, attributes, transforms, document.accessor)
    return skinned(points, weights, matrices)


def triangles(document: Document, primitive: Json, vertex_count: int) -> np.ndarray:
    """(m, 3): a primitive's faces, as indices of its own vertices."""
    if primitive.get("mode") == _POINTS:
        return np.empty((0, 3), dtype=np.int64)
    indices = (
        document.accessor(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(vertex_count)
    )
    if len(outside := indices[(indices < 0) | (indices >= vertex_count)]):
        raise InputError(f"a face uses vertex {outside[0]}, outside 0..{vertex_count - 1}")
    if primitive.get("mode", _TRIANGLES) == _TRIANGLES:
        return indices.reshape(-1, 3)
    if primitive["mode"] == _STRIP:
        return unstrip(indices, np.array([len(indices)]))
    k = np.arange(len(indices) - 2)
    return indices[np.column_stack([k + 1, k + 2, 0 * k])]


def _mesh(document: Document, textures: bool) -> dict[str, Any]:
    transforms, shown = parts(document)
    firsts: dict[tuple, int] = {}
    blocks: dict[tuple, np.ndarray] = {}
    faces, count = [], 0
    for node, key, primitive in shown:
        if key not in blocks:
            firsts[key], blocks[key] = count, positions(document, node, primitive, transforms)
            count += len(blocks[key])
        own = triangles(document, primitive, len(blocks[key]))
        faces.append(own[:, [0, 2, 1]] if np.linalg.det(transforms[node]) < 0 else own)

    fields: dict[str, Any] = {"vertices": np.vstack(list(blocks.values()))}
    fields["faces"] = np.vstack([firsts[key] + own for (_, key, _), own in zip(shown, faces, strict=True)])
    primitives = [primitive for *_, primitive in shown]
    if len(fields["faces"]):
        fields["uv"], fields["texture"] = _texture(document, primitives, faces, textures)
    elif all("NORMAL" in primitive["attributes"] for primitive in primitives):
        turned = {
            key: document.accessor(primitive["attributes"]["NORMAL"])
            @ np.linalg.pinv(transforms[node][:3, :3])
            for node, key, primitive in shown
        }
        fields["normals"] = np.vstack(list(turned.values()))

    # A texture has its material's colour in it already.
    bases = [base_colour(material_of(document, primitive)) for primitive in primitives]
    plain = np.array([np.ones(3) if reference else colour[:3] for colour, reference in bases])
    painted = any("COLOR_0" in primitive["attributes"] for primitive in primitives)
    if painted or (fields.get("texture") is None and np.ptp(plain, axis=0).any()):
        linear: dict[tuple, np.ndarray] = {}
        for (_, key, primitive), own, colour in zip(shown, faces, plain, strict=True):
            rows = own.ravel() if key in linear else slice(None)
            colours = linear.setdefault(key, np.empty(blocks[key].shape))
            colours[rows] = colour
            if "COLOR_0" in primitive["attributes"]:
                colours[rows] *= document.accessor(primitive["attributes"]["COLOR_0"])[rows, :3]
        fields["colours"] = materials.to_srgb(np.vstack(list(linear.values())))
    return fields


def _texture(
    document: Document, primitives: list[Json], faces: list[np.ndarray], textures: bool
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The corner UVs of all the primitives' faces, and the one image that they point into."""
    painter, paints, uvs, mapped = Painter(document), [], [], False
    for primitive, own in zip(primitives, faces, strict=True):
        material = material_of(document, primitive)
        uv = texture_uv(document, primitive, base_colour(material)[1])
        mapped |= uv is not None
        uvs.append(np.broadcast_to(0.0, (len(own), 3, 2)) if uv is None else uv.take(own, axis=0))
        paints.append(painter(material, textures and uv is not None))
    if not mapped:
        return None, None
    return single_texture(np.vstack(uvs), np.repeat(np.arange(len(faces)), list(map(len, faces))), paints)
