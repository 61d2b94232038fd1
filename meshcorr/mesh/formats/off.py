"""Geomview's OFF, in text, with its colour (COFF), normal (NOFF) and texture (STOFF) variants."""

import re
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meshcorr.errors import InputError
from meshcorr.mesh.formats import materials
from meshcorr.mesh.formats.polygons import faces_to_write, own_polygons, ranges, triangulate
from meshcorr.mesh.formats.text import content_lines, parse_rows, whole_numbers, write_polygons, write_table
from meshcorr.mesh.mesh import Mesh, check_size

# The keyword is optional, and the counts may follow it on its line, even without a space.
_HEADER = re.compile(
    rb"(?:(ST)?(?:C|(N)){0,2}OFF\s*(?:#.*\n)?)?(\d+)\s+(\d+)(?:[ \t]+\d+)?[ \t]*(?:#.*)?(?:\n|$)",
    re.IGNORECASE,
)


def read(path: Path, textures: bool) -> dict[str, Any]:
    with path.open("rb") as file:
        header = _HEADER.match(b"\n".join(content_lines(file.read(2**16))[:3]))
    if header is None:
        raise InputError("not a text OFF file: it must start with OFF and the numbers of vertices and faces")
    vertex_count, face_count = int(header[3]), int(header[4])
    check_size(vertex_count, face_count)
    lines = content_lines(path.read_bytes())[len(header[0].splitlines()) :]
    if len(lines) != vertex_count + face_count:
        cause = "truncated" if len(lines) < vertex_count + face_count else "damaged"
        edges = len(lines) > vertex_count + face_count and len(lines[vertex_count + face_count].split()) < 3
        if not edges:
            raise InputError(
                f"{cause}: the header promises {vertex_count:,} vertices and {face_count:,} faces, "
                f"but {len(lines):,} lines follow"
            )

    rows = parse_rows(lines[:vertex_count], "vertex")
    vertices = rows.columns(0, 3, "vertex")
    fields: dict[str, Any] = {"vertices": vertices}
    first = 6 if header[2] else 3  # normals come before colours, and UVs after them
    if vertex_count and rows.counts.min() >= first + 3 + (2 if header[1] else 0):
        fields["colours"] = materials.unit_colours(rows.columns(first, first + 3, "vertex"))
    if header[1] and vertex_count and rows.counts.min() >= first + 2:
        fields["uv"] = rows.values[(rows.starts + rows.counts)[:, None] - [2, 1]]

    rows = parse_rows(lines[vertex_count : vertex_count + face_count], "face")
    sizes = whole_numbers(rows.values[rows.starts], "the size of a face")
    short = np.flatnonzero((sizes < 0) | (rows.counts <= sizes))
    if len(short):
        raise InputError(
            f"truncated or damaged: face {short[0]} does not list its {sizes[short[0]]} vertices"
        )
    indices = whole_numbers(rows.values[ranges(rows.starts + 1, sizes)], "an index in a face")
    corners, polygon = triangulate(vertices, indices, sizes)
    fields |= {"faces": indices[corners], "polygons": own_polygons(indices, sizes, corners)}
    if "colours" not in fields and face_count and (rows.counts >= sizes + 4).all():
        colours = materials.unit_colours(rows.values[(rows.starts + sizes)[polygon, None] + [1, 2, 3]])
        fields["colours"] = materials.vertex_colours(colours, fields["faces"], vertex_count)
    return fields


def write(mesh: Mesh, file: BinaryIO, path: Path) -> None:
    keyword = "OFF" if mesh.colours is None else "COFF"
    indices, sizes, _ = faces_to_write(mesh)
    file.write(f"{keyword}\n{len(mesh.vertices)} {len(sizes)} 0\n".encode())
    if mesh.colours is None:
        write_table(file, "%r %r %r", mesh.vertices)
    else:
        table = np.hstack([mesh.vertices, materials.colour_bytes(mesh.colours)])
        write_table(file, "%r %r %r %d %d %d 255", table)
    write_polygons(file, "{}", "%d", sizes, indices)
