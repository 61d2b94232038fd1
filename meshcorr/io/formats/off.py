"""Geomview's OFF, text or binary, with its colour (COFF), normal (NOFF) and texture (STOFF) variants."""

import re
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meshcorr.errors import InputError
from meshcorr.io.formats import materials
from meshcorr.io.formats.elements import Element
from meshcorr.io.formats.frame import frame_comment, hash_comments, named_frame
from meshcorr.io.formats.polygons import faces_to_write, own_polygons, ranges, triangulate
from meshcorr.io.formats.text import Rows, content_lines, parse_rows, read_utf8, whole_numbers, write_rows
from meshcorr.mesh.mesh import Mesh, check_cloud_size, check_size

_KEYWORD = rb"(?P<uv>ST)?(?:(?P<colours>C)|(?P<normals>N)){0,2}OFF"
# In text the keyword is optional, and the counts may follow it on its line, even without a space.
_TEXT = re.compile(
    rb"(?:%s\s*(?:#.*\n)?)?(?P<vertices>\d{1,18})\s+(?P<faces>\d{1,18})(?:[ \t]+\d+)?[ \t]*(?:#.*)?(?:\n|$)"
    % _KEYWORD,
    re.IGNORECASE,
)
_BINARY = re.compile(rb"(?:#[^\n]*\n|\s)*%s[ \t]+BINARY[^\n]*\n" % _KEYWORD)

# The header, the rows of the vertices, the faces' vertices, the faces' colours if any, and the comments.
_Content = tuple[re.Match[bytes], Rows, Rows, np.ndarray | None, str]


def read(path: Path, textures: bool) -> dict[str, Any]:
    with path.open("rb") as file:
        binary = _BINARY.match(file.read(2**12))
    header, rows, polygons, face_colours, comments = _binary(path, binary) if binary else _text(path)
    vertices = rows.columns(0, 3, "vertex")
    fields: dict[str, Any] = {"vertices": vertices, **named_frame(comments)}
    width, first = rows.counts.min(), 6 if header["normals"] else 3  # normals, then colours, then UVs
    if header["normals"] and width >= 6:
        fields["normals"] = rows.columns(3, 6, "vertex")
    if width >= first + 3 + (2 if header["uv"] else 0):
        fields["colours"] = materials.unit_colours(rows.columns(first, first + 3, "vertex"))
    if header["uv"] and width >= first + 2 and len(polygons.counts):
        fields["uv"] = rows.values[(rows.starts + rows.counts)[:, None] - [2, 1]]

    indices = whole_numbers(polygons.values, "an index in a face")
    corners, polygon = triangulate(vertices, indices, polygons.counts)
    fields |= {"faces": indices[corners], "polygons": own_polygons(indices, polygons.counts, corners)}
    if "colours" not in fields and face_colours is not None:
        colours = materials.unit_colours(face_colours[polygon])
        fields["colours"] = materials.vertex_colours(colours, fields["faces"], len(vertices))
    return fields


def _check_counts(vertex_count: int, face_count: int) -> None:
    check_size(vertex_count, face_count)
    if vertex_count == 0:
        raise InputError("has no vertices")
    if face_count == 0:
        check_cloud_size(vertex_count)


def _text(path: Path) -> _Content:
    data = read_utf8(path)
    header = _TEXT.match(b"\n".join(map(bytes.rstrip, content_lines(data[: 2**16])[:3])))
    if header is None:
        raise InputError("not an OFF file: it must start with OFF and the numbers of vertices and faces")
    vertex_count, face_count = int(header["vertices"]), int(header["faces"])
    _check_counts(vertex_count, face_count)
    lines, count = content_lines(data)[len(header[0].splitlines()) :], vertex_count + face_count
    if len(lines) < count or any(
        len(line.split()) > 2 for line in lines[count : count + 1]
    ):  # edges may follow
        raise InputError(
            f"{'truncated' if len(lines) < count else 'damaged'}: the header promises {vertex_count:,} "
            f"vertices and {face_count:,} faces, but {len(lines):,} lines follow"
        )
    vertices, rows = parse_rows(lines[:vertex_count], "vertex"), parse_rows(lines[vertex_count:count], "face")
    sizes = whole_numbers(rows.values[rows.starts], "the size of a face")
    short = np.flatnonzero((sizes < 0) | (rows.counts <= sizes))
    if len(short):
        raise InputError(
            f"truncated or damaged: face {short[0]} does not list its {sizes[short[0]]} vertices"
        )
    polygons, colours = Rows(rows.values[ranges(rows.starts + 1, sizes)], sizes), None
    if face_count and (rows.counts >= sizes + 4).all():
        colours = rows.values[(rows.starts + sizes)[:, None] + [1, 2, 3]]
    return header, vertices, polygons, colours, hash_comments(data)


def _binary(path: Path, header: re.Match[bytes]) -> _Content:
    """All numbers are big-endian, of four bytes. A face is a list of vertices, then one of colour values."""
    counts = header.string[header.end() : header.end() + 12]
    if len(counts) < 12:
        raise InputError("truncated before the numbers of vertices and faces")
    vertex_count, face_count, _ = struct.unpack(">3i", counts)
    _check_counts(vertex_count, face_count)
    data, start, whole, real = path.read_bytes(), header.end() + 12, np.dtype(">i4"), np.dtype(">f4")
    width = 3 + sum(size for name, size in (("normals", 3), ("colours", 4), ("uv", 2)) if header[name])
    if start + 4 * width * vertex_count > len(data):
        raise InputError(f"truncated: the header promises {vertex_count:,} vertices")
    vertices = Rows(np.frombuffer(data, real, width * vertex_count, start), np.full(vertex_count, width))
    polygons, colours = Rows(np.empty(0), np.empty(0, dtype=np.int64)), None
    if face_count:
        face = Element("face", face_count, {"vertices": (whole, whole), "colour": (real, whole)})
        face.read_binary(data, start + vertices.values.nbytes)
        polygons = face.data["vertices"]
        colours = face.data["colour"].columns(0, 3, "face") if face.data["colour"].counts.min() >= 3 else None
    return header, vertices, polygons, colours, hash_comments(header[0])


def write(mesh: Mesh, file: BinaryIO, paths: list[Path]) -> None:
    keyword, columns = "OFF", [mesh.vertices]
    if mesh.normals is not None:
        keyword, columns = "N" + keyword, [*columns, mesh.normals]
    if mesh.colours is not None:
        opaque = np.full((len(mesh.vertices), 1), 255)
        keyword, columns = "C" + keyword, [*columns, materials.colour_bytes(mesh.colours), opaque]
    indices, sizes, _ = faces_to_write(replace(mesh, uv=None) if mesh.uv is not None else mesh)
    comment = frame_comment(mesh, "# {}\n")
    file.write(f"{keyword}\n{comment}{len(mesh.vertices)} {len(sizes)} 0\n".encode())
    write_rows(file, np.hstack(columns))
    write_rows(file, np.insert(indices, np.cumsum(sizes) - sizes, sizes), sizes=sizes + 1)
