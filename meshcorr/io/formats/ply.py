"""Stanford PLY, text or binary, with the colour and texture conventions of MeshLab, Blender and Artec."""

import codecs
import re
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from meshcorr._support.decoding import decode
from meshcorr.errors import InputError
from meshcorr.io.formats import materials
from meshcorr.io.formats.atlas import GREY, Paint, single_texture
from meshcorr.io.formats.elements import Element, list_bytes, narrowest_exact
from meshcorr.io.formats.frame import frame_comment, named_frame
from meshcorr.io.formats.polygons import faces_to_write, own_polygons, ranges, triangulate, with_strips
from meshcorr.io.formats.text import Rows, content_lines, read_utf8, whole_numbers
from meshcorr.mesh.mesh import Mesh, check_cloud_size, check_size

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"float": "f4", "double": "f8", "int64": "i8", "uint64": "u8"}
_TYPES |= {np.dtype(code).name: code for code in _TYPES.values()}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_END = re.compile(rb"(?m)(?:^|\r)[ \t]*end_header[ \t]*(\r\n|\n|\r)")
_TABLES = "vertex", "face", "tristrips", "multi_texture_vertex", "multi_texture_face"


class _Header(NamedTuple):
    binary: bool
    elements: list[Element]
    comments: list[str]
    size: int | None  # in bytes; None if the file has to be decoded to find it


def read(path: Path, textures: bool) -> dict[str, Any]:
    header = _header(path)
    named = {element.name: element for element in header.elements}
    vertex, face, strips, artec_uv, artec_faces = (named.get(name, Element(name, 0)) for name in _TABLES)
    check_size(vertex.count, face.count)
    if not face.count and not strips.count:
        check_cloud_size(vertex.count)
    _read_elements(path, header)

    vertices = vertex.table("x y z")
    if vertices is None:
        raise InputError("has no vertices with x, y and z")
    fields: dict[str, Any] = {"vertices": vertices, "colours": _colours(vertex)}
    fields["normals"] = vertex.table("nx ny nz", "normal_x normal_y normal_z")
    fields |= named_frame("\n".join(header.comments))
    indices, sizes = _indices(face)
    if strips.count:
        joined, lengths = _indices(strips)  # -1 starts a new strip, as does a new entry
        kept = np.append(0, np.cumsum(joined != -1))
        ends = kept[np.union1d(np.flatnonzero(joined == -1), np.cumsum(lengths))]
        indices, sizes = with_strips(indices, sizes, joined[joined != -1], np.diff(ends, prepend=0))
        face = Element("face", 0)  # what it says of its faces no longer covers them all
    if len(sizes) == 0:
        return fields

    corners, polygon = triangulate(vertices, indices, sizes)
    faces = indices[corners]
    fields |= {"faces": faces, "polygons": own_polygons(indices, sizes, corners)}
    if fields["colours"] is None and (colours := _colours(face)) is not None:
        fields["colours"] = materials.vertex_colours(colours[polygon], faces, len(vertices))
    if fields["colours"] is None and "material" in named:
        fields["colours"] = _material_colours(named["material"], vertex, face, polygon, faces)
    painted = _for_corners(face.data["color"], sizes, 3) if "color" in face.data else None
    if fields["colours"] is None and painted is not None:  # MeshLab's colours of corners
        fields["colours"] = materials.vertex_colours(
            materials.unit_colours(painted), indices[:, None], len(vertices)
        )

    uv, image = None, face.table("texnumber")
    if artec_faces.count:
        uv, image = _artec_uv(artec_uv, artec_faces, sizes)
    elif "texcoord" in face.data:
        uv = _for_corners(face.data["texcoord"], sizes, 2)
    if uv is not None:
        fields["uv"] = uv.take(corners, axis=0)
    elif (uv := vertex.table("s t", "u v", "texture_u texture_v", "texture_s texture_t")) is not None:
        fields["uv"] = uv.take(faces, axis=0)
    if uv is not None and textures and (files := _image_files(path, header)):
        found = {file: materials.read_image(file, path) for file in dict.fromkeys(files)}
        paints = [Paint(GREY if image is None else image) for image in [*map(found.get, files), None]]
        number = np.zeros(len(faces), dtype=int) if image is None else image[polygon, 0].astype(int)
        material = np.clip(number, -1, len(files))
        fields["uv"], fields["texture"] = single_texture(fields["uv"].astype(float), material, paints)
    return fields


def references(path: Path) -> list[Path | None]:
    return _image_files(path, _header(path))


def _header(path: Path) -> _Header:
    with path.open("rb") as file:
        head = file.read(2**16)
    wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    head = read_utf8(path) if wide else head
    end = _END.search(head)
    if end is None or not head[:99].removeprefix(codecs.BOM_UTF8).lstrip().lower().startswith(b"ply"):
        raise InputError("truncated or not a PLY file: it must start with `ply` and have `end_header`")
    text, order, comments = head[: end.start()], "=", []
    elements: list[Element] = []
    for line in re.split(r"[\r\n]", text.decode() if text.isascii() else decode(text)):
        try:
            match line.lower().split():
                case ["format", encoding, *_]:
                    order = _BYTE_ORDERS[encoding]
                case ["comment" | "obj_info", _, *_]:
                    comments.append(line.split(maxsplit=1)[1].strip())
                case ["element", name, count] if count.isdecimal() and len(count) < 19:
                    elements.append(Element(name, int(count)))
                case ["property", "list", length, kind, name] if _TYPES[length][0] != "f":
                    types = np.dtype(order + _TYPES[kind]), np.dtype(order + _TYPES[length])
                    elements[-1].properties[name] = types
                case ["property", kind, name] if name not in elements[-1].properties:
                    elements[-1].properties[name] = np.dtype(order + _TYPES[kind]), None
                case ["element" | "property", *_]:
                    raise LookupError
        except LookupError:
            raise InputError(f"the header line {line[:80]!r} is not valid PLY") from None
    return _Header(order != "=", elements, comments, None if wide else end.end())


def _read_elements(path: Path, header: _Header) -> None:
    """Fill in the elements, as far as the last one that is of use."""
    if header.size is None:
        data = _END.split(read_utf8(path), maxsplit=1)[-1]
    else:
        with path.open("rb", buffering=0) as file:
            file.seek(header.size)
            data = file.read()
    elements = [element for element in header.elements if element.count and element.properties]
    while elements and elements[-1].name not in (*_TABLES, "material"):
        elements.pop()
    lines, position = None if header.binary else content_lines(data), 0
    for element in elements:
        position = (
            element.read_binary(data, position) if lines is None else element.read_text(lines, position)
        )


def _indices(element: Element) -> tuple[np.ndarray, np.ndarray]:
    """The vertices that an element's entries list, end to end, and how many each lists."""
    if element.count == 0:
        return np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64)
    for name in "vertex_indices", "vertex_index", "texture_vertex_indices":
        if name in element.data:
            return whole_numbers(element.data[name].values, "an index in a face"), element.data[name].counts
    raise InputError(f"its '{element.name}' entries have no `vertex_indices`")


def _colours(element: Element) -> np.ndarray | None:
    for names in "red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b":
        if (values := element.table(names)) is not None:
            kind = element.properties[names.split()[0]][0]
            if kind.kind == "f":
                return materials.unit_colours(values)
            return values / (65535 if kind.itemsize == 2 and (values > 255).any() else 255)
    return None


def _material_colours(
    material: Element, vertex: Element, face: Element, polygon: np.ndarray, faces: np.ndarray
) -> np.ndarray | None:
    """The vertices' colours, where they or the faces point into a table of materials."""
    palette, on_vertices = _colours(material), vertex.table("material_index")
    chosen = face.table("material_index") if on_vertices is None else on_vertices
    if palette is None or chosen is None:
        return None
    colours = palette.take(chosen[:, 0].astype(np.int64), axis=0, mode="clip")
    return materials.vertex_colours(colours[polygon], faces, vertex.count) if on_vertices is None else colours


def _for_corners(lists: Rows, sizes: np.ndarray, width: int) -> np.ndarray | None:
    """(corners, width) from a list on each face; zero on faces whose list is empty."""
    given = lists.counts == width * sizes
    if given.all():
        return lists.values.reshape(-1, width)
    if not given.any() or lists.counts[~given].any():
        return None
    table = np.zeros((sizes.sum(), width))
    table[np.repeat(given, sizes)] = lists.values.reshape(-1, width)
    return table


def _artec_uv(points: Element, faces: Element, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A UV for each corner, and (faces, 1) the number of each face's image or -1.

    Artec lists the textured faces apart and in any order: `tn` is the face and `tx` its image. Its v
    points down.
    """
    (indices, counts), table, numbers = _indices(faces), points.table("u v"), faces.table("tn tx")
    if table is None or numbers is None:
        raise InputError("its Artec texture lacks one of `u`, `v`, `tn` and `tx`")
    face, number = whole_numbers(numbers, "the number of a face or of a texture").T
    inside = ((face >= 0) & (face < len(sizes))).all() and ((indices >= 0) & (indices < len(table))).all()
    if not inside or (sizes[face] != counts).any():
        raise InputError("damaged: its 'multi_texture_face' entries do not fit its faces")
    uv, image = np.zeros((sizes.sum(), 2)), np.full((len(sizes), 1), -1)
    uv[ranges((np.cumsum(sizes) - sizes)[face], counts)] = (table * [1.0, -1] + [0, 1]).take(indices, axis=0)
    image[face, 0] = number
    return uv, image


def _image_files(path: Path, header: _Header) -> list[Path | None]:
    """The texture images in the order of their numbers, with None for any that is missing."""
    named = (re.fullmatch(r"texturefile\s+(.+)", comment, re.IGNORECASE) for comment in header.comments)
    files = [materials.companion(path, name[1].replace("<this>", path.stem)) for name in named if name]
    if files or not any(element.name == "multi_texture_face" for element in header.elements):
        return files
    pattern = re.compile(re.escape(path.stem) + r"_(\d{1,3})\.(png|jpe?g|bmp|tiff?)", re.IGNORECASE)
    beside = ((pattern.fullmatch(file.name), file) for file in sorted(path.parent.iterdir()))
    numbered = {int(name[1]): file for name, file in beside if name}  # Artec names them nowhere
    return [numbered.get(number) for number in range(max(numbered, default=-1) + 1)]


def write(mesh: Mesh, file: BinaryIO, paths: list[Path]) -> None:
    header = ["ply", "format binary_little_endian 1.0", frame_comment(mesh, "comment {}")]
    header += [f"comment TextureFile {image.name}" for image in paths[1:]]
    points = narrowest_exact(mesh.vertices)
    kind = "float" if points.itemsize == 4 else "double"
    header += [f"element vertex {len(points)}", *(f"property {kind} {axis}" for axis in "xyz")]
    vertex_bytes = [points.view(np.uint8)]
    if mesh.normals is not None:
        header += [f"property float n{axis}" for axis in "xyz"]
        vertex_bytes += [mesh.normals.astype("<f4").view(np.uint8)]
    if mesh.colours is not None:
        header += [f"property uchar {channel}" for channel in ("red", "green", "blue")]
        vertex_bytes += [materials.colour_bytes(mesh.colours)]

    body = [np.hstack(vertex_bytes)]
    if not mesh.is_cloud:
        indices, sizes, uv = faces_to_write(mesh)
        length = "uchar" if sizes.max() < 128 else "int"
        header += [f"element face {len(sizes)}", f"property list {length} int vertex_indices"]
        lists = [(sizes, indices.astype("<i4"))]
        if uv is not None:
            header += [f"property list {length} float texcoord"]
            lists += [(2 * sizes, uv.astype("<f4", order="C").ravel())]
        body.append(list_bytes(lists, np.dtype("<" + _TYPES[length])))
    file.write("\n".join([*filter(None, header), "end_header\n"]).encode())
    file.writelines(part.data for part in body)
