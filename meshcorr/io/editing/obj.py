"""Editing an OBJ file line by line, so that its polygons, groups, normals and materials stay."""

import os
import re
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from meshcorr._support.storage import atomic_path
from meshcorr.io.companions import written_files
from meshcorr.io.editing.editor import NEUTRAL, Editor, Images, Layer
from meshcorr.io.formats import materials, mtl, obj
from meshcorr.io.formats.atlas import CLAMP, REPEAT, Paint
from meshcorr.io.formats.frame import frame_comment, named_frame
from meshcorr.mesh.mesh import Mesh
from meshcorr.mesh.moving import moved_normals, reversed_corners

# Blender keeps a normal map under map_Bump, where older programs keep heights.
_MAPS = {
    "colour": ("map_kd",),
    "normal": ("norm", "map_bump", "bump"),
    "roughness": ("map_pr",),
    "metalness": ("map_pm",),
}
_NUMBERS = {"roughness": "pr", "metalness": "pm"}
_CAPITALISED = re.compile(r"^(map_)?(k[adse]|n[si]|t[rf]|p[rms]|pcr?|(?<=_)bump)$")


class ObjEditor(Editor):
    """Lines that are replaced keep their place, and those that are removed are left empty."""

    def __init__(self, mesh: Mesh) -> None:
        super().__init__(mesh)
        assert mesh.path
        self._path, self._lines = mesh.path, obj.read_statements(mesh.path).splitlines(keepends=True)
        self._rows: dict[bytes, list[int]] = {
            key: [] for key in (b"v", b"vt", b"vn", b"f", b"usemtl", b"mtllib")
        }
        for row, line in enumerate(self._lines):
            if (words := line.split(maxsplit=1)) and words[0] in self._rows:
                self._rows[words[0]].append(row)
        self._files = mtl.library_files(mesh.path, map(self._rest, self._rows[b"mtllib"]))
        self._library = {
            name: entry for file in self._files for name, entry in mtl.read_library(file).items()
        }
        self._new_images: dict[int, Images] = {}
        self._heading = b""

        uses = [mtl.name_in(self._rest(row)) for row in self._rows[b"usemtl"]]
        alone = len(self._library) == 1 and not uses
        first = (
            next(iter(self._library)) if alone else max(["texture", *(f"{use}_" for use in uses)], key=len)
        )
        self._names = list(dict.fromkeys([first, *uses]))
        sizes = self._sizes = np.array([len(self._words(row)) for row in self._rows[b"f"]], np.int64)
        numbers = np.array([self._names.index(name) for name in (first, *uses)])
        self.material = numbers[np.searchsorted(self._rows[b"usemtl"], self._rows[b"f"])].repeat(
            np.maximum(sizes - 2, 0)
        )
        self.own_uv = None
        if self._rows[b"vt"] and len(sizes) and ((uv := self._corner_numbers(1, b"vt")) >= 0).all():
            self.own_uv = self._table(b"vt", 2)[uv[self._corners]]

    def layer(self, name: str) -> Layer:
        read = cache(lambda file: materials.read_image(file, self._path))
        paints, uv = [], None if self.own_uv is None else self.own_uv.copy()
        for number, material in enumerate(map(self._library.get, self._names)):
            paint = Paint(np.array(NEUTRAL[name]) if material is None else _plain(material, name))
            maps = material.maps() if material and uv is not None and name != "colour" else {}
            for placed in (maps[keyword] for keyword in _MAPS[name] if keyword in maps):
                image = read(placed.file)
                if uv is not None and image is not None and (name != "normal" or _holds_normals(image)):
                    wrap = CLAMP if placed.options.get("clamp") == "on" else REPEAT
                    paint, own = Paint(image[..., :3], (wrap, wrap)), self.material == number
                    uv[own] = uv[own] * placed.scale + placed.offset
                    break
            paints.append(paint)
        return Layer.of(uv, self.material, paints)

    def set_colours(self, colours: np.ndarray) -> None:
        self._lines = [b"" if line.startswith(b"#MRGB") else line for line in self._lines]
        for row, colour in zip(self._rows[b"v"], colours.tolist(), strict=True):
            self._lines[row] = b" ".join([b"v", *self._words(row)[:3], b"%.6f %.6f %.6f\n" % tuple(colour)])

    def set_images(self, images: dict[int, Images], uv: np.ndarray | None = None) -> None:
        self._new_images = {number: own for number, own in images.items() if own}
        if uv is not None:
            # Images that the materials keep would not fit the new UVs.
            for name, material in self._library.items():
                kept = {key: rest for key, rest in material.statements.items() if key not in material.maps()}
                self._library[name] = material._replace(statements=kept)
            self._replace_table(b"vt", 1, uv)

    def set_vertices(self, vertices: np.ndarray, mirrored: bool = False) -> None:
        for row, point in zip(self._rows[b"v"], vertices.tolist(), strict=True):
            self._lines[row] = b" ".join([b"v %r %r %r" % tuple(point), *self._words(row)[3:]]) + b"\n"
        if self._rows[b"vn"]:
            old = np.vstack([self._table(b"vn", 3), np.zeros(3)])[
                self._corner_numbers(2, b"vn")[self._corners]
            ]
            corners, faces = self.mesh.faces.ravel(), np.arange(self.mesh.faces.size).reshape(-1, 3)
            ends = self.mesh.vertices[corners], vertices[corners]
            self._replace_table(b"vn", 2, moved_normals(*ends, faces, old.reshape(-1, 3), mirrored))
        if mirrored:
            self._set_faces([self._face_words[corner] for corner in reversed_corners(self._sizes)])

    def set_frame(self, space: str | None, units: str | None) -> None:
        super().set_frame(space, units)
        for row, line in enumerate(self._lines if self.mesh.space or self.mesh.units else []):
            if line.startswith(b"#") and any(named_frame(line.decode(errors="replace")).values()):
                self._lines[row] = b"#\n"
        self._heading = frame_comment(self.result, "# {}\n").encode()

    def save(self, path: Path) -> None:
        names: dict[int, str] = {}
        files = {}
        for number, images in self._new_images.items():
            for kind, image in images.items():
                tag = names.setdefault(id(images), "" if not names else f".{len(names) + 1}")
                files[number, kind] = (tag + ("" if kind == "colour" else f".{kind}") + ".png", image)
        images = dict(files.values())
        paths = written_files(path, suffixes=[*images, ".mtl"] if images else [])
        libraries = paths[-1:] if images else self._files
        for row in self._rows[b"mtllib"] if libraries else ():
            self._lines[row] = b""
        head = "".join(f"mtllib {_relative(library, path)}\n" for library in libraries)
        if 0 in self._new_images:
            head += f"usemtl {self._names[0]}\n"
        text = self._heading + b"".join(self._lines)
        start = re.match(rb"(#[^\r\n]*[\r\n]+)*", text).end()  # type: ignore[union-attr]
        contents = [text[:start] + head.encode() + text[start:]]
        if images:
            beside = dict(zip(images, paths[1:], strict=False))
            new = {key: beside[suffix].name for key, (suffix, _) in files.items()}
            contents += [*map(materials.png_bytes, images.values()), self._library_text(path, new).encode()]
        with ExitStack() as stack:  # nothing is replaced until all is written
            for file, content in zip(paths, contents, strict=True):
                stack.enter_context(atomic_path(file)).write_bytes(content)

    def _library_text(self, path: Path, new: dict[tuple[int, str], str]) -> str:
        """The library with the new images by (material, kind), and the others as seen from `path`."""
        library = {name: dict(material.statements) for name, material in self._library.items()}
        for name, material in self._library.items():
            for keyword, placed in material.maps().items():
                options = "".join(f"-{option} {value} " for option, value in placed.options.items())
                if placed.file:
                    library[name][keyword] = options + _relative(placed.file, path)
        for (number, kind), file in new.items():
            statements = library.setdefault(self._names[number], {"ks": "0 0 0", "illum": "1"})
            statements.pop("bump" if kind == "normal" else "", None)
            statements |= dict.fromkeys(_MAPS[kind][:2], file)
            if kind in ("normal", "roughness") and statements.get("illum") == "1":  # which has no highlights
                statements |= {"illum": "2", "ks": "0.5 0.5 0.5"}
            if kind == "colour":
                statements["kd"] = "1 1 1"
                if materials.is_transparent(self._new_images[number][kind]):
                    statements["map_d"] = file
        lines = []
        for name, statements in library.items():
            spelt = (_CAPITALISED.sub(lambda key: (key[1] or "") + key[2].title(), key) for key in statements)
            lines += [f"newmtl {name}", *map(" ".join, zip(spelt, statements.values(), strict=True)), ""]
        return "\n".join(lines)

    def _rest(self, row: int) -> bytes:
        return b"".join(self._lines[row].split(maxsplit=1)[1:])

    def _words(self, row: int) -> list[bytes]:
        return self._lines[row].partition(b"#")[0].split()[1:]

    def _table(self, keyword: bytes, width: int) -> np.ndarray:
        return np.array([(self._words(row) + [b"0"] * width)[:width] for row in self._rows[keyword]], float)

    @cached_property
    def _face_words(self) -> list[list[bytes]]:
        """The vertex, UV and normal numbers of every polygon's corners, end to end."""
        return [[*word.split(b"/"), b"", b""][:3] for row in self._rows[b"f"] for word in self._words(row)]

    @cached_property
    def _corners(self) -> np.ndarray:
        """(m, 3) where the triangles' corners are among `_face_words`."""
        proper = np.flatnonzero((self._sizes > 2).repeat(self._sizes))
        return proper.reshape(-1, 3) if self.mesh.polygons is None else proper[self.mesh.polygons.corners]

    def _corner_numbers(self, column: int, keyword: bytes) -> np.ndarray:
        """Which UV or normal each of `_face_words` has, from 0; -1 for none."""
        numbers = np.array([int(word[column] or 0) for word in self._face_words])
        so_far = np.searchsorted(self._rows[keyword], self._rows[b"f"]).repeat(self._sizes)
        numbers = np.where(numbers < 0, numbers + so_far, numbers - 1)
        return np.where(numbers < len(self._rows[keyword]), np.maximum(numbers, -1), -1)

    def _replace_table(self, keyword: bytes, column: int, values: np.ndarray) -> None:
        """Replace all UVs or normals by those of the triangles' corners."""
        each = np.zeros((len(self._face_words), values.shape[-1]))
        each[self._corners.ravel()] = values.reshape(-1, values.shape[-1])
        table, numbers = np.unique(each.round(8), axis=0, return_inverse=True)
        for word, number in zip(self._face_words, numbers.tolist(), strict=True):
            word[column] = b"%d" % (number + 1)
        self._set_faces(self._face_words)
        for row in self._rows[keyword]:
            self._lines[row] = b""
        line = keyword + b" %r" * table.shape[1] + b"\n"
        last = max(row for row in self._rows[b"v"] if row < self._rows[b"f"][0] or row == self._rows[b"v"][0])
        self._lines[last] += line * len(table) % tuple(table.ravel().tolist())

    def _set_faces(self, corners: list[list[bytes]]) -> None:
        words, ends = [b"/".join(corner).rstrip(b"/") for corner in corners], np.cumsum(self._sizes).tolist()
        for row, start, end in zip(self._rows[b"f"], [0, *ends], ends, strict=False):
            self._lines[row] = b"f " + b" ".join(words[start:end]) + b"\n"


def _plain(material: mtl.Material, name: str) -> np.ndarray:
    if name == "colour":
        return material.colour()
    number = re.match(r"\d*\.?\d+", material.statements.get(_NUMBERS.get(name, ""), ""))
    return np.full(3, float(number[0])) if number else np.array(NEUTRAL[name])


def _holds_normals(image: np.ndarray) -> bool:
    """Normals point out of the surface, so their image is blue where one of heights is grey."""
    red, green, blue = image[::4, ::4, :3].mean(axis=(0, 1))
    return bool(blue > max(min(red, green) + 30, 150))


def _relative(file: Path, mesh_path: Path) -> str:
    return Path(os.path.relpath(os.path.realpath(file), os.path.realpath(mesh_path.parent))).as_posix()
