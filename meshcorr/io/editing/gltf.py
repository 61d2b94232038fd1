"""Editing a glTF file's own document, so that its scene, rig, animations and materials stay."""

import copy
import tempfile
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from meshcorr._support.storage import atomic_path
from meshcorr.io.editing.editor import Editor, Images, Layer
from meshcorr.io.editing.gltf_block import Block, direction, times
from meshcorr.io.editing.gltf_images import add_images, image_paint, layout, own_materials, whiten
from meshcorr.io.editing.gltf_nodes import bind_skins, parents, put_under, with_ancestors
from meshcorr.io.files import load, save
from meshcorr.io.formats import gltf, materials
from meshcorr.io.formats.glb import FAR
from meshcorr.io.formats.gltf_document import Document, Json, invalid_as_input_error, root_nodes, walk
from meshcorr.io.formats.gltf_frame import metres, read_frame, write_frame
from meshcorr.io.formats.gltf_inline import Accessor, appended, inlined, write_inlined
from meshcorr.io.formats.gltf_materials import Painter, material_of, texture_uv
from meshcorr.io.formats.gltf_skins import influences
from meshcorr.mesh.mesh import Mesh
from meshcorr.mesh.moving import deformation_gradients, moved_normals


class GltfEditor(Editor):
    """`content` is the inlined document, and `transforms` has each node's 4 × 4 place in the scene at rest.

    `vertices` are the mesh's in the scene, which is in metres if the mesh has units.
    With `written`, the mesh comes from another format or from none, and that is a GLB file made of it.
    """

    def __init__(self, mesh: Mesh, written: Mesh | None = None) -> None:
        super().__init__(mesh)
        path, vertices, faces = mesh.path, np.arange(len(mesh.vertices)), np.arange(len(mesh.faces))
        if written:  # it lacks the faces that are not finite, and has copies of the vertices on seams
            path, faces, vertices = written.path, mesh.finite_faces, np.arange(len(written.vertices))
            vertices[written.faces] = mesh.faces[faces]
        assert path
        with invalid_as_input_error():
            self._document = Document(path)
            self.transforms, self._parts = gltf.parts(self._document)
            self.content = content = inlined(self._document)
            content["scenes"] = content.get("scenes") or [{"nodes": root_nodes(content["nodes"])}]
            self._faces: list[np.ndarray] = []
            self.blocks = self._find_blocks(vertices, faces)
            stored = [primitive for *_, primitive in self._parts]
            numbers = [primitive.get("material", len(content.get("materials", []))) for primitive in stored]
            self._layouts: dict[int, Json] = {}
            for number in set(numbers):
                users = [primitive for primitive, own in zip(stored, numbers, strict=True) if own == number]
                self._layouts[number] = layout(self._document, users, material_of(self._document, users[0]))
            self.own_uv = self._corner_uv([self._layouts[number] for number in numbers], missing=np.nan)
            if (factor := metres(mesh.units) / read_frame(content.setdefault("asset", {}))[1]) != 1:
                put_under(content, self.transforms, "metres", np.diag([factor, factor, factor, 1]))
                self._find_transforms()
        if np.isnan(self.own_uv).any():
            self.own_uv = None
        for number, own in zip(numbers, self._faces, strict=True):
            self.material[own] = number
        self.vertices = mesh.vertices * metres(mesh.units)

    @classmethod
    def of(cls, editor: Editor) -> "GltfEditor":
        """The editor itself if it is one of these, or else one for its mesh as a GLB file."""
        if isinstance(editor, cls):
            return editor
        with tempfile.TemporaryDirectory() as folder:
            save(editor.result, scratch := Path(folder, "mesh.glb"))
            converted = cls(editor.result, load(scratch, textures=False))
        converted.content["nodes"][0]["name"] = Path(editor.mesh.name).stem
        return converted

    def layer(self, name: str) -> Layer:
        painter, part = Painter(self._document), np.zeros(len(self.material), np.int64)
        for number, faces in enumerate(self._faces):
            part[faces] = number
        with invalid_as_input_error():
            used = [material_of(self._document, primitive) for *_, primitive in self._parts]
            found = {key: image_paint(painter, own, name) for key, own in {id(m): m for m in used}.items()}
            paints, references = zip(*(found[id(material)] for material in used), strict=True)
            return Layer.of(
                self._corner_uv(list(references), 0) if any(references) else None, part, list(paints)
            )

    def set_colours(self, colours: np.ndarray) -> None:
        for block in self.blocks:
            linear = materials.to_linear(colours[block.vertices])
            for table in block.tables(shapes=False):
                opacity = table["COLOR_0"].values[:, 3:] if "COLOR_0" in table else linear[:, :0]
                table["COLOR_0"] = Accessor(np.hstack([linear, opacity]))
        for _, material in self._materials(lambda number: None):
            whiten(material)

    def set_images(self, images: dict[int, Images], uv: np.ndarray | None = None) -> None:
        number = 0
        if uv is not None:
            # Materials are shared, so the new set has one number everywhere. None before it may be missing.
            tables = [table for block in self.blocks for table in block.tables(shapes=False)]
            number = max(sum(name.startswith("TEXCOORD_") for name in table) for table in tables)
            if not any(images.values()) and not self.content.get("textures"):
                number = 0  # the UVs themselves are what is given, and no image needs the old ones
            for block in self.blocks:
                block.add_uv(f"TEXCOORD_{number}", uv)
            for table in tables:
                for earlier in range(number):
                    table.setdefault(f"TEXCOORD_{earlier}", table[f"TEXCOORD_{number}"])
        if not any(images.values()):
            return
        textures: dict[tuple, int] = {}
        placed = self._layouts if uv is None else dict.fromkeys(images, {})  # noqa: RUF024
        for index, material in self._materials(lambda index: (id(images[index]), str(placed[index]))):
            add_images(self.content, material, images[index], {"texCoord": number} | placed[index], textures)
        for block in self.blocks:  # vertex colours would tint the image
            block.change("COLOR_0", lambda old: np.hstack([np.ones((len(old), 3)), old[:, 3:]]))

    def set_vertices(self, vertices: np.ndarray, mirrored: bool = False) -> None:
        """As for any editor. The nodes stay where they are, and skins are bound anew."""
        vertices = vertices * metres(self.result.units)
        gradients = deformation_gradients(self.vertices, vertices, self.mesh.faces, mirrored)
        normals = self.normals_at(vertices, mirrored)
        with self.rearranging():
            self.vertices = vertices
            for block in self.blocks:
                block.turn(gradients[block.vertices])
                if normals is not None:
                    block.set("NORMAL", Accessor(direction(normals[block.vertices])), add=False)
                if mirrored:
                    block.triangles = [triangles[:, [0, 2, 1]] for triangles in block.triangles]
                    block.write_triangles()
            rigid = [block.node for block in self.blocks if "skin" not in self.content["nodes"][block.node]]
            if rigid:
                frame, motion = self.transforms[rigid[0]], np.eye(4)
                motion[:3, 3] = self._near_frames([frame])[0][:3, 3] - frame[:3, 3]
                put_under(self.content, rigid if motion[:3, 3].any() else [], "origin", motion)

    def save(self, path: Path) -> None:
        # Some exporters name a root that is not one. It is only a hint, but makes the file invalid.
        parent = parents(self.content)
        for skin in self.content.get("skins", []):
            if any(skin.get("skeleton") not in with_ancestors({joint}, parent) for joint in skin["joints"]):
                skin.pop("skeleton", None)
        write_frame(self.content["asset"], self.result)
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            write_inlined(self.content, file, binary=path.suffix.lower() == ".glb")

    def influences(self, block: Block) -> tuple[sp.csr_array, list[int], np.ndarray]:
        """What places a block: weights (k, j) on these nodes, and each one's 4 × 4 matrix into the scene."""
        return influences(self.content, block.node, next(block.tables()), self.transforms, lambda a: a.values)

    def placement(self, block: Block) -> np.ndarray:
        """The matrices (k, 3, 3), or one for all, that take steps of a block's vertices into the scene."""
        weights, nodes, matrices = self.influences(block)
        linear = matrices[:, :3, :3]
        return linear if len(nodes) == 1 else (weights @ linear.reshape(-1, 9)).reshape(-1, 3, 3)

    def shape_weights(self, node: int) -> list[float]:
        """How much of each of its blend shapes a node shows at rest."""
        entry = self.content["nodes"][node]
        mesh = self.content["meshes"][entry["mesh"]]
        return entry.get(
            "weights", mesh.get("weights", [0.0] * len(mesh["primitives"][0].get("targets", [])))
        )

    def normals_at(self, vertices: np.ndarray, mirrored: bool = False) -> np.ndarray | None:
        """The file's normals (n, 3) in the scene, for the mesh with these vertices; None if it has none."""
        normals = np.zeros(vertices.shape)
        for block in self.blocks:
            for table in [table for table in block.tables(shapes=False) if "NORMAL" in table][:1]:
                across = np.linalg.pinv(self.placement(block)).mT
                normals[block.vertices] = direction(times(across, table["NORMAL"].values))
        return (
            moved_normals(self.vertices, vertices, self.mesh.faces, normals, mirrored)
            if normals.any()
            else None
        )

    @contextmanager
    def rearranging(self) -> Iterator[None]:
        """Keeps the mesh where it is at rest, whatever is done to the nodes and skins in the meantime.

        Until the end, normals, tangents and blend shapes are in the scene's axes.
        """
        for block in self.blocks:
            block.turn(self.placement(block))
            if "skin" in self.content["nodes"][block.node]:
                self.set_aside_lines(block.node)
        yield
        self._find_transforms()
        nodes = self.content["nodes"]
        own = [self.transforms[block.node] for block in self.blocks]
        finite = np.isfinite(self.vertices).all(axis=1)
        points = np.where(finite[:, None], self.vertices, self.vertices[finite.argmax()])
        frames = {}
        for block, frame, near in zip(self.blocks, own, self._near_frames(own), strict=True):
            # A skin passes over its node's place. Using that all the same suits programs that ignore skins.
            frames[block.node] = near if "skin" in nodes[block.node] else frame
            back = np.linalg.pinv(frame[None, :3, :3])
            block.turn(back)
            local = times(back, points[block.vertices] - frames[block.node][:3, 3])
            shapes = block.primitives[0].get("targets", [])
            for weight, shape in zip(self.shape_weights(block.node), shapes, strict=False):
                local = local - weight * shape["POSITION"].values if "POSITION" in shape else local
            block.set("POSITION", Accessor(local))
            if block.inside_out != (np.linalg.det(frame) < 0):
                block.inside_out = not block.inside_out
                block.write_triangles()
        bind_skins(self.content, frames, self.transforms)

    def set_aside_lines(self, node: int) -> None:
        """Give the lines and points beside a surface to a child, as they get no new skin or shapes."""
        content, entry = self.content, self.content["nodes"][node]
        mesh = content["meshes"][entry["mesh"]]
        own = [primitive for block in self.blocks if block.node == node for primitive in block.primitives]
        if others := [primitive for primitive in mesh["primitives"] if id(primitive) not in map(id, own)]:
            mesh["primitives"] = [
                primitive for primitive in mesh["primitives"] if id(primitive) in map(id, own)
            ]
            apart = {"mesh": appended(content, "meshes", {"primitives": others})}
            apart |= {"skin": entry["skin"]} if "skin" in entry else {}
            appended(entry, "children", appended(content, "nodes", apart))

    def _find_transforms(self) -> None:
        self.transforms = dict(walk(self.content["nodes"], root_nodes(self.content["nodes"])))

    def _near_frames(self, frames: list[np.ndarray]) -> list[np.ndarray]:
        """The matrices (4, 4), with those whose origins are far from the mesh moved to its centre."""
        finite = self.vertices[np.isfinite(self.vertices).all(axis=1)]
        centre, size = (finite.min(axis=0) + finite.max(axis=0)) / 2, np.ptp(finite, axis=0).max()
        near = np.array(frames)
        near[np.abs(near[:, :3, 3] - centre).max(axis=1) > FAR * size, :3, 3] = centre
        return list(near)

    def _find_blocks(self, vertices: np.ndarray, faces: np.ndarray) -> list[Block]:
        content, blocks, vertex_count, face_count = self.content, {}, 0, 0
        users = Counter(node["mesh"] for node in content["nodes"] if "mesh" in node)
        for index in dict.fromkeys(node for node, *_ in self._parts):
            node = content["nodes"][index]
            if users[node["mesh"]] > 1:  # each copy in the scene is about to become different
                users[node["mesh"]] -= 1
                node["mesh"] = appended(content, "meshes", copy.deepcopy(content["meshes"][node["mesh"]]))
        for node, key, stored in self._parts:
            siblings = self._document.json["meshes"][self._document.json["nodes"][node]["mesh"]]["primitives"]
            place = [other is stored for other in siblings].index(True)
            primitive = content["meshes"][content["nodes"][node]["mesh"]]["primitives"][place]
            count, inside_out = (
                len(primitive["attributes"]["POSITION"].values),
                np.linalg.det(self.transforms[node]) < 0,
            )
            if key not in blocks:
                blocks[key] = Block(
                    node, vertices[vertex_count : vertex_count + count], [], [], [], inside_out
                )
                vertex_count += count
            triangles = gltf.triangles(self._document, stored, count)
            self._faces.append(faces[face_count : face_count + len(triangles)])
            face_count += len(triangles)
            blocks[key].primitives.append(primitive)
            blocks[key].faces.append(self._faces[-1])
            blocks[key].triangles.append(triangles[:, [0, 2, 1]] if inside_out else triangles)
        return list(blocks.values())

    def _corner_uv(self, references: list[Json], missing: float) -> np.ndarray:
        """(m, 3, 2) in each part's texture, as the file was."""
        corner_uv = np.full((len(self.material), 3, 2), float(missing))
        for (node, _, primitive), reference, faces in zip(self._parts, references, self._faces, strict=True):
            if (uv := texture_uv(self._document, primitive, reference)) is not None:
                corners = uv[gltf.triangles(self._document, primitive, len(uv))]
                corner_uv[faces] = (
                    corners[:, [0, 2, 1]] if np.linalg.det(self.transforms[node]) < 0 else corners
                )
        return corner_uv

    def _materials(self, kind: Callable[[int], Hashable]) -> list[tuple[int, Json]]:
        """The materials to change, each with its number in `material`. Numbers of one kind may share one."""
        own = [primitive for block in self.blocks for primitive in block.primitives]
        numbers = [primitive.get("material", len(self.content.get("materials", []))) for primitive in own]
        found = own_materials(self.content, own, [kind(number) for number in numbers])
        return [(numbers[place], material) for place, material in found]
