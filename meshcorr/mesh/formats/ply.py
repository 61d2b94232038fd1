"""Stanford PLY, text or binary, with the colour and texture conventions of MeshLab and Blender."""

import codecs
import re
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meshcorr.errors import InputError
from meshcorr.mesh.formats import materials
from meshcorr.mesh.formats.polygons import faces_to_write, own_polygons, ranges, triangulate
from meshcorr.mesh.formats.text import Rows, content_lines, parse_rows, whole_numbers
from meshcorr.mesh.mesh import Mesh, check_size

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"float": "f4", "double": "f8", "int64": "i8", "uint64": "u8"}
_TYPES |= {np.dtype(code).name: code for code in _TYPES.values()}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass
class _Element:
    """A table in the file. Each property has a type and, if it is a list, the type of its length."""

    name: str
    count: int
    properties: dict[str, tuple[np.dtype, np.dtype | None]] = field(default_factory=dict)
    data: dict[str, Rows] = field(default_factory=dict)

    def table(self, *choices: str) -> np.ndarray | None:
        """The first of several space-separated sets of properties that is present, as columns."""
        for names in map(str.split, choices):
            if all(name in self.data and self.properties[name][1] is None for name in names):
                return np.column_stack([self.data[name].values for name in names])
        return None

    def colours(self) -> np.ndarray | None:
        for names in "red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b":
            if (values := self.table(names)) is not None:
                kind = self.properties[names.split()[0]][0]
                if kind.kind == "f":
                    return materials.unit_colours(values)
                return values / (65535 if kind.itemsize == 2 and (values > 255).any() else 255)
        return None

    def truncated(self) -> InputError:
        return InputError(f"truncated or damaged: it lacks some of the {self.count:,} '{self.name}' entries")


def read(path: Path, textures: bool) -> dict[str, Any]:
    with path.open("rb") as file:
        head = file.read(2**16)
        end = re.search(rb"(?m)(?:^|\r)[ \t]*end_header[ \t]*(\r\n|\n|\r)", head)
        if end is None or not head.removeprefix(codecs.BOM_UTF8).lstrip().lower().startswith(b"ply"):
            raise InputError("truncated or not a PLY file: it must start with `ply` and have `end_header`")
        binary, elements, images = _header(head[: end.start()])
        vertex, face = (elements.get(name, _Element(name, 0)) for name in ("vertex", "face"))
        check_size(vertex.count, face.count)
        file.seek(end.end())
        data = file.read()

    lines, position = [] if binary else content_lines(data), 0
    for element in elements.values():
        if vertex.data and face.data:
            break
        if element.count and element.properties:
            position = _binary(element, data, position) if binary else _text(element, lines, position)

    vertices = vertex.table("x y z")
    if vertices is None:
        raise InputError("has no vertices with x, y and z")
    polygons = face.data.get("vertex_indices", face.data.get("vertex_index"))
    if polygons is None and face.count:
        raise InputError("its faces have no `vertex_indices`")
    if polygons is None:
        return {"vertices": vertices, "colours": vertex.colours(), "normals": vertex.table("nx ny nz")}
    indices = whole_numbers(polygons.values, "an index in a face")
    corners, polygon = triangulate(vertices, indices, polygons.counts)
    faces, colours = indices[corners], vertex.colours()
    if colours is None and (face_colours := face.colours()) is not None:
        colours = materials.vertex_colours(face_colours[polygon], faces, len(vertices))

    uv, texture = vertex.table("s t", "u v", "texture_u texture_v"), None
    if "texcoord" in face.data and (face.data["texcoord"].counts == 2 * polygons.counts).all():
        uv = face.data["texcoord"].values.reshape(-1, 2)[corners]
    elif uv is not None:
        uv = uv[faces]
    if uv is not None and images and textures:
        found = [materials.read_image(materials.companion(path, name), path) for name in images]
        paints = [np.full(3, 0.8) if image is None else image for image in [*found, None]]
        numbers = face.table("texnumber")
        material = np.zeros(len(faces), dtype=int) if numbers is None else numbers[polygon, 0].astype(int)
        uv, texture = materials.single_texture(uv, np.clip(material, -1, len(images)), paints)
    fields = {"vertices": vertices, "faces": faces, "colours": colours, "uv": uv, "texture": texture}
    return fields | {"polygons": own_polygons(indices, polygons.counts, corners)}


def _header(text: bytes) -> tuple[bool, dict[str, _Element], list[str]]:
    order, images = "=", []
    elements: list[_Element] = []
    for raw in content_lines(text):
        line = raw.decode(errors="surrogateescape")
        try:
            match line.lower().split():
                case ["format", encoding, *_]:
                    order = _BYTE_ORDERS[encoding]
                case ["comment", "texturefile", _, *_]:
                    images.append(line.split(maxsplit=2)[2])
                case ["element", name, count] if count.isdecimal():
                    elements.append(_Element(name, int(count)))
                case ["property", "list", length, kind, name] if _TYPES[length][0] != "f":
                    types = np.dtype(order + _TYPES[kind]), np.dtype(order + _TYPES[length])
                    elements[-1].properties[name] = types
                case ["property", kind, name] if name not in elements[-1].properties:
                    elements[-1].properties[name] = np.dtype(order + _TYPES[kind]), None
                case ["element" | "property", *_]:
                    raise LookupError
        except LookupError:
            raise InputError(f"the header line {line[:80]!r} is not valid PLY") from None
    return order != "=", {element.name: element for element in elements}, images


def _text(element: _Element, lines: list[bytes], position: int) -> int:
    """Fill in an element from the lines at `position`; returns where the next one starts."""
    if position + element.count > len(lines):
        raise element.truncated()
    rows = parse_rows(lines[position : position + element.count], element.name)
    cursor, ends = rows.starts, rows.starts + rows.counts
    for name, (_, length) in element.properties.items():
        counts = np.ones(element.count, dtype=np.int64)
        if length is not None and (cursor < ends).all():
            counts = whole_numbers(rows.values[cursor], "the length of a list")
            cursor = cursor + 1
        if (counts < 0).any() or (counts > ends - cursor).any():
            raise element.truncated()
        element.data[name] = Rows(rows.values[ranges(cursor, counts)], counts)
        cursor = cursor + counts
    if np.ptp(ends - cursor):  # the header's counts have put rows of another element here
        raise element.truncated()
    return position + element.count


def _binary(element: _Element, data: bytes, position: int) -> int:
    """Fill in an element from the bytes at `position`; returns where the next one starts."""
    # Nearly always each list is as long as in the first entry, which makes the element a plain table.
    layout: list[tuple[str, np.dtype, tuple[int]]] = []
    first = _list_lengths(element, data, position, 1)[0].tolist()
    for (name, (kind, length)), count in zip(element.properties.items(), first, strict=True):
        layout += [] if length is None else [(f"{name} length", length, (1,))]
        layout += [(name, kind, (count,))]
    entry = np.dtype(layout)
    if position + element.count * entry.itemsize <= len(data):
        table = np.frombuffer(data, entry, element.count, position)
        if not any(np.ptp(table[name]) for name, *_ in layout if name.endswith(" length")):
            for name, count in zip(element.properties, first, strict=True):
                element.data[name] = Rows(table[name].ravel(), np.broadcast_to(count, element.count))
            return position + table.nbytes

    lengths = _list_lengths(element, data, position, element.count)
    prefixes = np.array(
        [0 if length is None else length.itemsize for _, length in element.properties.values()]
    )
    sizes = lengths * [kind.itemsize for kind, _ in element.properties.values()]
    ends = position + np.cumsum(sizes + prefixes).reshape(sizes.shape)
    for column, (name, (kind, _)) in enumerate(element.properties.items()):
        raw = np.frombuffer(data, np.uint8)[ranges(ends[:, column] - sizes[:, column], sizes[:, column])]
        element.data[name] = Rows(raw.view(kind), lengths[:, column])
    return int(ends[-1, -1])


def _list_lengths(element: _Element, data: bytes, position: int, count: int) -> np.ndarray:
    """(count, properties): how many values each property has in each of the first entries."""
    steps = [
        (
            kind.itemsize,
            None if length is None else struct.Struct(length.str[0].replace("|", "<") + length.char),
        )
        for kind, length in element.properties.values()
    ]
    if position + count * sum(size if prefix is None else prefix.size for size, prefix in steps) > len(data):
        raise element.truncated()
    lengths = []
    try:
        for _ in range(count):
            for size, prefix in steps:
                length = 1 if prefix is None else prefix.unpack_from(data, position)[0]
                position += length * size + (0 if prefix is None else prefix.size)
                lengths.append(length)
    except struct.error:
        raise element.truncated() from None
    if position > len(data) or min(lengths) < 0:
        raise element.truncated()
    return np.reshape(lengths, (count, -1))


def write(mesh: Mesh, file: BinaryIO, path: Path) -> None:
    header = ["ply", "format binary_little_endian 1.0"]
    if mesh.space:
        header += [f"comment SPACE={mesh.space}"]
    if mesh.uv is not None and mesh.texture is not None:
        image = materials.write_companion(path, ".png", materials.png_bytes(mesh.texture))
        header += [f"comment TextureFile {image}"]

    with np.errstate(over="ignore"):
        exact = np.array_equal(mesh.vertices.astype(np.float32), mesh.vertices, equal_nan=True)
    kind = "float" if exact else "double"
    header += [f"element vertex {len(mesh.vertices)}", *(f"property {kind} {axis}" for axis in "xyz")]
    vertex_bytes = [mesh.vertices.astype("<" + _TYPES[kind]).view(np.uint8)]
    if mesh.normals is not None:
        header += [f"property float n{axis}" for axis in "xyz"]
        vertex_bytes += [mesh.normals.astype("<f4").view(np.uint8)]
    if mesh.colours is not None:
        header += [f"property uchar {channel}" for channel in ("red", "green", "blue")]
        vertex_bytes += [materials.colour_bytes(mesh.colours)]

    indices, sizes, uv = faces_to_write(mesh)
    length = "uchar" if sizes.max(initial=0) < 128 else "int"
    lists = [(sizes, indices.astype("<i4"))]
    if not mesh.is_cloud:
        header += [f"element face {len(sizes)}", f"property list {length} int vertex_indices"]
    if uv is not None and not mesh.is_cloud:
        header += [f"property list {length} float texcoord"]
        lists += [(2 * sizes, uv.astype("<f4", order="C").ravel())]
    file.write("\n".join([*header, "end_header\n"]).encode())
    file.write(np.hstack(vertex_bytes).data)
    if not mesh.is_cloud:
        file.write(_list_bytes(lists, np.dtype("<" + _TYPES[length])).data)


def _list_bytes(lists: list[tuple[np.ndarray, np.ndarray]], length: np.dtype) -> np.ndarray:
    """The bytes of an element whose properties are all lists, each given as its lengths and its values."""
    count, parts, widths = len(lists[0][0]), [], []
    for lengths, values in lists:
        parts += [lengths.astype(length).view(np.uint8), values.view(np.uint8)]
        widths += [np.broadcast_to(length.itemsize, count), lengths * values.itemsize]
    if not np.ptp(lists[0][0]):
        return np.hstack([part.reshape(count, -1) for part in parts])
    owner = np.repeat(np.tile(np.arange(len(parts), dtype=np.uint8), count), np.column_stack(widths).ravel())
    raw = np.empty(len(owner), dtype=np.uint8)
    for k, part in enumerate(parts):
        raw[owner == k] = part
    return raw
