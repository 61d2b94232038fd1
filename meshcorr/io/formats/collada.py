"""COLLADA 1.4 and 1.5, plain (.dae) or zipped (.zae), as a viewer shows them at rest.

Vertices come in the order of the scene's nodes, depth first, and then of each geometry's positions.
"""

import posixpath
import re
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from html import unescape
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from meshcorr.errors import InputError
from meshcorr.io.formats import materials
from meshcorr.io.formats.assembly import (
    Node,
    Package,
    Part,
    assembled,
    check_indices,
    joined,
    malformed_as_input_error,
    transformed,
)
from meshcorr.io.formats.collada_document import Document, child, local_matrix, names, number_rows, numbers
from meshcorr.io.formats.collada_materials import bound_paint
from meshcorr.io.formats.frame import unit_of_size
from meshcorr.io.formats.polygons import ranges, unstrip
from meshcorr.io.formats.text import whole_numbers
from meshcorr.mesh.mesh import check_size
from meshcorr.mesh.skinning import skinned

_SURFACES = "triangles", "polylist", "polygons", "tristrips", "trifans"


def read(path: Path, textures: bool) -> dict[str, Any]:
    with malformed_as_input_error("COLLADA"):
        if path.suffix.lower() == ".dae":
            return _Scene(path, path.read_bytes(), textures, lambda uri: _beside(path, uri)).fields()
        with zipfile.ZipFile(path) as archive:
            package = Package(archive)
            name = _root_name(package)

            def packed(uri: str) -> bytes | None:
                namesakes = (one for one in package.entries if Path(one).name == Path(package.name(uri)).name)
                return package.read(posixpath.join(posixpath.dirname(name), uri)) or package.read(
                    next(namesakes, "")
                )

            with package.open(name) as file:
                return _Scene(path, file.read(), textures, packed).fields()


def references(path: Path) -> list[Path | None]:
    """The images of a .dae file."""
    uris = re.findall(rb"<(?:init_from|ref)>([^<]+)<", path.read_bytes())
    return [_beside(path, unescape(uri.decode(errors="replace"))) for uri in uris]


def _beside(path: Path, uri: str) -> Path | None:
    return materials.companion(path, unquote(uri).removeprefix("file://"))


def _root_name(package: Package) -> str:
    manifest = fromstring(package.read("manifest.xml") or "<dae_root/>")
    stated = "".join(root.text or "" for root in manifest.iter("dae_root")).partition("#")[0].strip()
    return stated or min((name for name in package.entries if name.endswith(".dae")), key=len, default=".dae")


class _Scene:
    def __init__(
        self, path: Path, content: bytes, textures: bool, image_at: Callable[[str], Path | bytes | None]
    ) -> None:
        self.path, self.document = path, Document(content)
        self.vertex_count = self.face_count = 0
        self.node, self.corners = cache(self._node), cache(self._corners)
        self.table = cache(self.document.table)

        @cache
        def image(source: str | bytes) -> np.ndarray | None:
            found = source if isinstance(source, bytes) else image_at(source)
            return materials.read_image(found if textures else None, path)

        self.image = image

    def fields(self) -> dict[str, Any]:
        root = self.document.root
        shown = [
            self.document.get(one.get("url"), "visual_scene")
            for one in root.iterfind("scene/instance_visual_scene")
        ]
        if scenes := shown or root.findall("library_visual_scenes/visual_scene"):
            scene = self.node(scenes[0])
        else:
            scene = Node([self._part(mesh, {}) for mesh in root.iterfind("library_geometries/geometry/mesh")])
        metres = next((unit.get("meter", "1") for unit in root.iterfind("asset/unit")), "1")
        return assembled(scene) | {"units": unit_of_size(float(metres.replace(",", ".")))}

    def _node(self, node: Element) -> Node:
        children: list[Node | Part] = []
        for one in node:
            if one.tag in ("node", "instance_node"):
                inner = (
                    one if one.tag == "node" else self.document.get(one.get("url"), "node", "visual_scene")
                )
                children.append(self.node(inner))
            elif one.tag in ("instance_geometry", "instance_controller"):
                children.append(self._instance(one, one.get("url"), one.tag.removeprefix("instance_")))
        return Node(children, local_matrix(node) if children else np.eye(4))

    def _instance(self, instance: Element, url: str | None, *tags: str) -> Node:
        """A geometry, or a controller's result: a node with one part, or with none for a curve."""
        entry = self.document.get(url, *tags)
        if entry.tag == "geometry":
            if entry.find("brep") is not None:
                warnings.warn(f"{self.path}: {url} is left out, as it is not made of polygons", stacklevel=2)
            bindings = {one.get("symbol"): one for one in instance.iter("instance_material")}
            if len(bindings) == 1:  # MakeHuman's primitives do not name their only material
                bindings[None] = next(iter(bindings.values()))
            return Node([self._part(mesh, bindings) for mesh in entry.iterfind("mesh")])
        control = child(entry, "skin" if entry.find("morph") is None else "morph")
        inner = self._instance(instance, control.get("source"), "geometry", "controller")
        (part,) = (one for one in inner.children if isinstance(one, Part))
        if control.tag == "morph":
            return replace(inner, children=[replace(part, vertices=self._morphed(part.vertices, control))])
        # The joints alone place a skinned vertex, so its own node's transform is undone.
        undone = np.linalg.inv(self.document.world_matrix(self.document.parents[instance]))
        return Node([replace(part, vertices=self._skinned(part.vertices, control, instance))], undone)

    def _positions(self, mesh: Element) -> np.ndarray:
        points = self.table(self.document.input(mesh, "vertices/input[@semantic='POSITION']"))
        return points[:, [0, 1, 2]]

    def _part(self, mesh: Element, bindings: dict[str | None, Element]) -> Part:
        indices, sizes, paints, uvs, colours = [], [], [], [], []
        for primitive in (one for one in mesh if one.tag in _SURFACES):
            paint, uv_set = bound_paint(self.document, bindings.get(primitive.get("material")), self.image)
            corners, own_sizes = self.corners(primitive)
            indices.append(corners[:, int(child(primitive, "input[@semantic='VERTEX']").get("offset", 0))])
            sizes.append(own_sizes)
            paints.append(paint)
            uvs.append(self._on_corners(mesh, primitive, "TEXCOORD", 2, uv_set))
            rgb = self._on_corners(mesh, primitive, "COLOR", 3)
            colours.append(None if rgb is None else materials.unit_colours(rgb))
        counts, none = list(map(len, indices)), np.empty(0, np.int64)
        part = Part(
            self._positions(mesh),
            np.concatenate([none, *indices]),
            np.concatenate([none, *sizes]),
            np.repeat(np.arange(len(sizes)), list(map(len, sizes))),
            paints,
            joined(uvs, counts),
            joined(colours, counts),
        )
        # Each instance gets a copy, so the count of the whole scene would come too late.
        self.vertex_count += len(part.vertices)
        self.face_count += part.face_count
        check_size(self.vertex_count, self.face_count)
        return part

    def _corners(self, primitive: Element) -> tuple[np.ndarray, np.ndarray]:
        """For each corner of a primitive's polygons, its index at each offset; and the polygons' sizes."""
        width = 1 + max(int(one.get("offset", 0)) for one in primitive.iterfind("input"))
        if primitive.find("ph/h") is not None:
            warnings.warn(
                f"{self.path}: holes in its polygons are filled; export it as triangles", stacklevel=2
            )
        rows = number_rows(list(primitive.iter("p")))
        corners, sizes = whole_numbers(rows.values, "an index").reshape(-1, width), rows.counts // width
        if primitive.tag == "polylist":
            sizes = whole_numbers(number_rows(primitive.findall("vcount")).values, "a count")
        elif primitive.tag == "triangles":
            sizes = np.full(len(corners) // 3, 3)
        if sizes.sum() != len(corners) or (sizes < 0).any():
            raise InputError(f"truncated: a <{primitive.tag}> does not list as many corners as it announces")
        if primitive.tag == "tristrips":
            triangles = unstrip(np.arange(len(corners)), sizes)
        elif primitive.tag == "trifans":
            starts, pieces = np.cumsum(sizes) - sizes, np.maximum(sizes - 2, 0)
            second = ranges(starts + 1, pieces)
            triangles = np.column_stack([np.repeat(starts, pieces), second, second + 1])
        else:
            return corners, sizes
        return corners[triangles.ravel()], np.full(len(triangles), 3)

    def _on_corners(
        self, mesh: Element, primitive: Element, semantic: str, width: int, wanted_set: str | None = None
    ) -> np.ndarray | None:
        """The values (k, width) of an input, which either the primitive or the mesh's vertices may have."""
        path, vertex = f"input[@semantic='{semantic}']", child(primitive, "input[@semantic='VERTEX']")
        inputs = sorted(primitive.findall(path), key=lambda one: one.get("set") != wanted_set)
        for one in (*inputs, *mesh.iterfind(f"vertices/{path}")):
            source = self.document.find(one.get("source"), "source", near=mesh)
            rows = self.corners(primitive)[0][:, int((one if one in inputs else vertex).get("offset", 0))]
            if source is not None and len(table := self.table(source)) and table.shape[1] >= width:
                # 3ds Max gives -1 for a corner that has no such value.
                check_indices(rows[rows != -1], len(table), f"the {semantic} entry")
                return np.where(rows[:, None] < 0, np.nan, table[rows, :width])
        return None

    def _morphed(self, points: np.ndarray, morph: Element) -> np.ndarray:
        targets = names(self.document.input(morph, "targets/input[@semantic='MORPH_TARGET']"))
        weights = self.table(self.document.input(morph, "targets/input[@semantic='MORPH_WEIGHT']")).ravel()
        origin = 0 if morph.get("method") == "RELATIVE" else points
        for name, weight in zip(targets, weights, strict=True):
            if weight:
                target = self._positions(child(self.document.get(name, "geometry"), "mesh"))
                points = points + weight * (target - origin)
        return points

    def _skinned(self, points: np.ndarray, skin: Element, instance: Element) -> np.ndarray:
        """The positions (n, 3) in the scene, under the joints as they stand."""
        from scipy.sparse import csr_array

        for matrix in skin.iterfind("bind_shape_matrix"):
            points = transformed(points, numbers(matrix).reshape(4, 4))
        joints = names(self.document.input(skin, "joints/input[@semantic='JOINT']"))
        unbind = self.table(self.document.input(skin, "joints/input[@semantic='INV_BIND_MATRIX']"))
        nodes = self._joint_nodes(instance)
        moves = [
            self.document.world_matrix(nodes[name]) @ matrix if name in nodes else np.eye(4)
            for name, matrix in zip(joints, unbind.reshape(-1, 4, 4), strict=True)
        ]
        moves.append(np.eye(4))  # joint -1 is the bind shape itself

        influences = child(skin, "vertex_weights")
        offsets = {one.get("semantic"): int(one.attrib["offset"]) for one in influences.iterfind("input")}
        counts, pairs = (
            whole_numbers(number_rows(influences.findall(tag)).values, "an index") for tag in ("vcount", "v")
        )
        pairs = pairs.reshape(-1, 1 + max(offsets.values()))
        if len(counts) != len(points) or counts.sum() != len(pairs):
            raise InputError("truncated or damaged: a skin's weights do not fit its vertices")
        weights = self.table(self.document.input(skin, "vertex_weights/input[@semantic='WEIGHT']")).ravel()
        weights, vertex = weights[pairs[:, offsets["WEIGHT"]]], np.repeat(np.arange(len(points)), counts)
        total = np.bincount(vertex, weights, len(points))
        places = vertex, np.arange(len(moves))[pairs[:, offsets["JOINT"]]]
        shares = csr_array((weights / np.where(total, total, 1)[vertex], places), (len(points), len(moves)))
        # Blending the steps, and not the places, leaves a mesh in its bind pose exactly as it is.
        return points + skinned(points, shares, np.array(moves) - np.eye(4))

    def _joint_nodes(self, instance: Element) -> dict[str | None, Element]:
        """Nodes by what a skin may call them: at best, by their `sid` within the instance's own skeletons."""
        skeletons = [self.document.find(one.text, "node") for one in instance.iterfind("skeleton")]
        scopes = [(self.document.root, key) for key in ("name", "sid", "id")]
        scopes += [(skeleton, "sid") for skeleton in skeletons if skeleton is not None]
        return {node.get(key): node for scope, key in scopes for node in scope.iter("node")}
