"""Wavefront OBJ, with ZBrush's polypaint. Vertex i is the i-th `v` line."""

import re
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meshcorr._support.decoding import decode
from meshcorr.errors import InputError
from meshcorr.io.formats import materials, mtl
from meshcorr.io.formats.atlas import GREY, Paint, single_texture
from meshcorr.io.formats.frame import frame_comment, hash_comments, named_frame
from meshcorr.io.formats.polygons import faces_to_write, own_polygons, ranges, split_seams, triangulate
from meshcorr.io.formats.text import (
    Lines,
    content_lines,
    parse_rows,
    parse_words,
    read_utf8,
    whole_numbers,
    write_rows,
)
from meshcorr.mesh.mesh import Mesh, check_cloud_size, check_size


def read_statements(path: Path) -> bytes:
    """The file as UTF-8, with continued lines joined."""
    data = read_utf8(path)
    if b"\\" in data:  # a backslash continues a line of numbers; in a comment it ends a Windows path
        data = re.sub(rb"(?<=[\d \t])\\[ \t]*(?:\r\n?|\n)(?=[ \t]*[-+.\d\\])", b" ", data)
    return data


def read(path: Path, textures: bool) -> dict[str, Any]:
    data = read_statements(path)
    lines = content_lines(data)
    vertex_rows, vertex_lines = lines.statements(b"v")
    face_rows, face_lines = lines.statements(b"f")
    uv_rows, uv_lines = lines.statements(b"vt")
    if not vertex_lines:
        raise InputError("has no vertices (`v` lines), so is not an OBJ mesh")
    check_size(len(vertex_lines), len(face_lines))
    if not face_lines:
        check_cloud_size(len(vertex_lines))

    numbers = parse_rows(vertex_lines, "vertex")
    vertices = numbers.columns(0, 3, "vertex")
    fields: dict[str, Any] = {"vertices": vertices, **named_frame(hash_comments(data))}
    coloured = numbers.counts >= 6
    if coloured.any():
        fields["colours"] = np.ones(vertices.shape)
        given = numbers.values[numbers.starts[coloured, None] + [3, 4, 5]]
        fields["colours"][coloured] = materials.unit_colours(given)
    elif b"#MRGB" in data:
        fields["colours"] = _polypaint(data, vertex_lines, path)
    if not face_lines:
        if uv_lines:
            raise InputError("truncated: it has texture coordinates but no faces")
        if len(normal_lines := lines.statements(b"vn")[1]) == len(vertices):
            fields["normals"] = parse_rows(normal_lines, "normal").columns(0, 3, "normal")
        return fields

    indices, uv_indices, sizes = _corners(face_lines)
    if sizes[-1] < 3 and not data.endswith((b"\n", b"\r")):
        raise InputError("truncated in the middle of a face")
    indices = _from_zero(indices, face_rows, sizes, vertex_rows)
    corners, polygon = triangulate(vertices, indices, sizes, base=1)
    fields |= {"faces": indices[corners], "polygons": own_polygons(indices, sizes, corners)}

    if uv_indices is None or not uv_indices.any():  # a `vt` for each `v` needs no indices of its own
        uv_indices = indices + 1 if len(uv_lines) == len(vertices) else None
    if uv_lines and uv_indices is not None:
        numbers = parse_rows(uv_lines, "texture coordinate")
        table = np.zeros((len(uv_lines) + 1, 2))  # the last row is for corners that have none
        table[:-1, 0] = numbers.columns(0, 1, "texture coordinate")[:, 0]
        table[:-1, 1][numbers.counts > 1] = numbers.values[numbers.starts[numbers.counts > 1] + 1]
        uv_indices = _from_zero(uv_indices, face_rows, sizes, uv_rows)
        if uv_indices.min() < -1 or uv_indices.max() >= len(uv_lines):
            raise InputError(f"a face uses a texture coordinate outside 1..{len(uv_lines)}")
        fields["uv"] = table.take(uv_indices[corners], axis=0)
    if len(polygon):
        _apply_materials(fields, path, lines, face_rows[polygon], textures)
    return fields


def _corners(lines: Lines) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """The vertex and UV numbers (0 for none) of all corners, and how many corners each face has."""
    rows, sizes = parse_words(lines, "face", b"/")
    if sizes.min() < 1:
        raise InputError("truncated or damaged: an `f` line has no numbers")
    numbers = whole_numbers(rows.values, "an index in a face")
    if len(numbers) == sizes.sum():
        return numbers, None, sizes
    strides, rest = np.divmod(rows.counts, sizes)  # v, v/vt or v/vt/vn
    if rest.any():
        raise InputError("truncated or damaged: the corners of one face are not all of the same form")
    if not np.ptp(strides):
        return numbers[:: strides[0]], numbers[1 :: strides[0]], sizes
    stride = np.repeat(strides, sizes)
    first = np.repeat(rows.starts, sizes) + stride * ranges(np.zeros_like(sizes), sizes)
    return numbers[first], numbers[first + (stride > 1)] * (stride > 1), sizes


def _from_zero(
    numbers: np.ndarray, used_at: np.ndarray, sizes: np.ndarray, defined_at: np.ndarray
) -> np.ndarray:
    """OBJ counts from 1, or back from the line that it has reached."""
    if numbers.min() >= 0:
        return numbers - 1
    return numbers + np.where(numbers < 0, np.repeat(np.searchsorted(defined_at, used_at), sizes), -1)


def _polypaint(data: bytes, vertex_lines: Lines, path: Path) -> np.ndarray | None:
    """ZBrush's colours: comments that hold a mask byte, red, green and blue for each vertex, in hex."""
    blocks = list(re.finditer(rb"#MRGB[ \t]+((?:[0-9a-fA-F]{8})+)", data))
    paint = np.frombuffer(bytes.fromhex(b"".join(block[1] for block in blocks).decode()), np.uint8)
    paint = paint.reshape(-1, 4)[:, 1:]
    if len(paint) in (0, len(vertex_lines)):
        return paint if len(paint) else None
    # Only some objects are painted. The comments that follow an object end at its last vertex.
    ends, run = np.unique(
        np.searchsorted(vertex_lines.starts, [b.start() for b in blocks]), return_inverse=True
    )
    counts = np.bincount(run, [len(block[1]) // 8 for block in blocks]).astype(np.int64)
    firsts = ends - counts
    # Before an object's first vertex come the start of the file or the faces of another object.
    gaps = [data[vertex_lines.stops[k - 1] : vertex_lines.starts[k]] for k in firsts if k > 0]
    if (counts > np.diff(ends, prepend=0)).any() or not all(
        re.search(rb"[\r\n][fgo]\s", gap) for gap in gaps
    ):
        warnings.warn(f"{path}: its polypaint is left out, as it is not one colour a vertex", stacklevel=2)
        return None
    colours = np.full((len(vertex_lines), 3), 255, dtype=np.uint8)
    colours[ranges(firsts, counts)] = paint
    return colours


def _apply_materials(
    fields: dict[str, Any], path: Path, lines: Lines, face_rows: np.ndarray, textures: bool
) -> None:
    """Add the texture or the colours of the triangles that were defined on these rows of the lines."""
    files = mtl.library_files(path, lines.statements(b"mtllib")[1])
    library = {name: material for file in files for name, material in mtl.read_library(file).items()}
    if not library:
        return
    use_rows, uses = lines.statements(b"usemtl")
    # Faces before any `usemtl` have no material, unless there is just one that they can mean.
    names = [next(iter(library)) if len(library) == 1 and not uses else None, *map(mtl.name_in, uses)]
    number = {name: k for k, name in enumerate(dict.fromkeys(names))}
    material = np.array([number[name] for name in names])[np.searchsorted(use_rows, face_rows)]
    paint = mtl.painter(path, textures and "uv" in fields)
    paints = [paint(library[name]) if name in library else Paint(GREY) for name in number]

    if "uv" in fields:
        for name, k in number.items():
            placed = library[name].maps().get("map_kd") if name in library else None
            if placed and (placed.scale, placed.offset) != ((1, 1), (0, 0)):
                fields["uv"][material == k] = fields["uv"][material == k] * placed.scale + placed.offset
        fields["uv"], fields["texture"] = single_texture(fields["uv"], material, paints)
    if fields.get("texture") is None and fields.get("colours") is None:
        plain = np.array([image if image.ndim == 1 else GREY for image, _ in paints])
        if np.ptp(plain[np.flatnonzero(np.bincount(material))], axis=0).any():
            count = len(fields["vertices"])
            fields["colours"] = materials.vertex_colours(plain[material], fields["faces"], count)


def references(path: Path, most_bytes: int = -1) -> list[Path | None]:
    """The libraries that are named in the first bytes of the file, or anywhere in it, and their images."""
    with path.open("rb") as file:
        data = file.read(most_bytes)
    data = data if data.isascii() else decode(data).encode()
    files = mtl.library_files(path, re.findall(rb"mtllib[ \t]([^\r\n]*)", data))
    used = (material for file in files for material in mtl.read_library(file).values())
    return [*files, *(texture.file for material in used for texture in material.maps().values())]


def write(mesh: Mesh, file: BinaryIO, paths: list[Path]) -> None:
    file.write(f"# meshcorr{frame_comment(mesh, ' {}')}\n".encode())
    if paths[1:]:
        file.write(f"mtllib {paths[2].name}\nusemtl texture\n".encode())
    table = mesh.vertices if mesh.colours is None else np.hstack([mesh.vertices, mesh.colours.round(6)])
    write_rows(file, table, "v ")
    indices, sizes, uv = faces_to_write(mesh)
    columns = [indices]
    if uv is not None and len(uv):
        uv_indices, _, uv = split_seams(indices, uv, len(mesh.vertices))
        write_rows(file, uv, "vt ")
        columns.append(uv_indices)
    if mesh.normals is not None:
        write_rows(file, mesh.normals, "vn ")
        columns.append(indices)
    joiner = "//" if uv is None and mesh.normals is not None else "/"
    write_rows(file, np.column_stack(columns) + 1, "f ", joiner, sizes)
