"""Wavefront OBJ and its material library. Vertex i is the i-th `v` line."""

import re
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meshcorr.errors import InputError
from meshcorr.mesh.formats import materials
from meshcorr.mesh.formats.polygons import faces_to_write, own_polygons, ranges, triangulate
from meshcorr.mesh.formats.text import content_lines, parse_rows, whole_numbers, write_polygons, write_table
from meshcorr.mesh.mesh import Mesh, check_size

_MAP_OPTIONS = re.compile(r"^(?:-[a-zA-Z]+(?:\s+(?:[-+.\d]+|on|off|[rgbmlz])(?=\s))+\s+)*")


def read(path: Path, textures: bool) -> dict[str, Any]:
    data = path.read_bytes().replace(b"\t", b" ")
    check_size(data.count(b"\nv "), data.count(b"\nf "))
    if b"\\" in data:  # a backslash continues a line of numbers; in a comment it ends a Windows path
        data = re.sub(rb"(?<=[\d ])\\ *\r?\n(?= *[-+.\d\\])", b" ", data)
    lines = content_lines(data)
    heads = np.array(lines, dtype="S3")

    def statements(keyword: bytes) -> tuple[np.ndarray, list[bytes]]:
        """Where the lines with this keyword are, and what follows it on them."""
        start = keyword + b" "
        rows = np.flatnonzero(np.strings.startswith(heads, start[:3]))
        if len(start) > 3:
            rows = rows[[lines[row].startswith(start) for row in rows]]
        return rows, [lines[row][len(start) :] for row in rows.tolist()]

    if np.isin(heads, [b"v", b"vt", b"f"]).any():
        raise InputError("truncated or damaged: a `v`, `vt` or `f` line has no numbers")
    vertex_rows, vertex_lines = statements(b"v")
    if not vertex_lines:
        raise InputError("has no vertices (`v` lines), so is not an OBJ mesh")
    numbers = parse_rows(vertex_lines, "vertex")
    vertices = numbers.columns(0, 3, "vertex")
    fields: dict[str, Any] = {"vertices": vertices}
    coloured = numbers.counts >= 6
    if coloured.any():
        fields["colours"] = np.ones_like(vertices)
        given = numbers.values[numbers.starts[coloured, None] + [3, 4, 5]]
        fields["colours"][coloured] = materials.unit_colours(given)

    face_rows, face_lines = statements(b"f")
    indices, uv_indices, sizes = _corners(face_lines)
    if len(sizes) and sizes[-1] < 3 and not data.endswith((b"\n", b"\r")):
        raise InputError("truncated in the middle of a face")
    corner_rows = np.repeat(face_rows, sizes)
    indices = _from_zero(indices, corner_rows, vertex_rows)
    corners, polygon = triangulate(vertices, indices, sizes, base=1)
    fields |= {"faces": indices[corners], "polygons": own_polygons(indices, sizes, corners)}

    uv_rows, uv_lines = statements(b"vt")
    if uv_lines and uv_indices.any():
        numbers = parse_rows(uv_lines, "texture coordinate")
        table = np.zeros((len(uv_lines) + 1, 2))  # the last row is for corners that have none
        table[:-1, 0] = numbers.columns(0, 1, "texture coordinate")[:, 0]
        table[:-1, 1][numbers.counts > 1] = numbers.values[numbers.starts[numbers.counts > 1] + 1]
        uv_indices = _from_zero(uv_indices, corner_rows, uv_rows)
        if uv_indices.min() < -1 or uv_indices.max() >= len(uv_lines):
            raise InputError(f"a face uses a texture coordinate outside 1..{len(uv_lines)}")
        fields["uv"] = table[uv_indices[corners]]

    library = _library(path, statements(b"mtllib")[1], textures and "uv" in fields)
    if library and len(polygon):
        use_rows, names = statements(b"usemtl")
        grey = np.full(3, 0.8)
        first = next(iter(library.values())) if len(library) == 1 and not names else grey
        paints = [first] + [library.get(_text(name), grey) for name in names]
        material = np.searchsorted(use_rows, face_rows)[polygon]
        if "uv" in fields:
            fields["uv"], fields["texture"] = materials.single_texture(fields["uv"], material, paints)
        if fields.get("texture") is None and "colours" not in fields:
            plain = np.array([paint if paint.ndim == 1 else grey for paint in paints])[material]
            if np.ptp(plain, axis=0).any():
                fields["colours"] = materials.vertex_colours(plain, fields["faces"], len(vertices))
    return fields


def _corners(lines: list[bytes]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertex and UV numbers (0 for none) of all corners, and how many corners each face has."""
    text = re.sub(rb"#.*", b"", b"\n".join([*lines, b""]))
    slashes = np.zeros(len(lines), dtype=np.int64)
    if b"/" in text:
        slashes[:] = [line.count(b"/") for line in text.splitlines()]
        text = text.replace(b"//", b"/0/").replace(b"/ ", b"/0 ").replace(b"/\n", b"/0\n")
        lines = text.replace(b"/", b" ").splitlines()
    rows = parse_rows(lines, "face")
    sizes = rows.counts - slashes
    if (sizes < 1).any() or (rows.counts % sizes).any():
        raise InputError("truncated or damaged: the corners of one face are not all of the same form")
    numbers = whole_numbers(rows.values, "an index in a face")
    stride = np.repeat(rows.counts // sizes, sizes)  # v, v/vt or v/vt/vn
    first = np.repeat(rows.starts, sizes) + stride * ranges(np.zeros_like(sizes), sizes)
    return numbers[first], numbers[first + (stride > 1)] * (stride > 1), sizes


def _from_zero(numbers: np.ndarray, used_at: np.ndarray, defined_at: np.ndarray) -> np.ndarray:
    """OBJ counts from 1, or back from the line that it has reached."""
    indices, back = numbers - 1, numbers < 0
    indices[back] = numbers[back] + np.searchsorted(defined_at, used_at[back])
    return indices


def _text(raw: bytes) -> str:
    return raw.strip().decode(errors="surrogateescape")


def _library(path: Path, references: list[bytes], textures: bool) -> dict[str, np.ndarray]:
    """Each material's image or, failing that, its diffuse colour. Missing files are passed over."""
    names = [_text(reference) for reference in dict.fromkeys(references)]
    # One statement holds either a name with spaces or several names.
    files = [materials.companion(path, part) for name in names for part in (name, *name.split())]
    image = cache(lambda file: materials.read_image(file, path))
    colours, images, material = {}, {}, ""
    for file in filter(None, dict.fromkeys(files)):
        for line in content_lines(file.read_bytes().replace(b"\t", b" ")):
            keyword, _, rest = line.partition(b" ")
            if keyword == b"newmtl":
                material = _text(rest)
            elif keyword == b"Kd" and re.fullmatch(rb"( +\d*\.?\d+(e-?\d+)?){3}", b" " + rest):
                colours[material] = np.array(rest.split(), dtype=float)
            elif keyword.lower() == b"map_kd" and textures:
                found = image(materials.companion(file, _MAP_OPTIONS.sub("", _text(rest))))
                if found is not None:
                    images[material] = found
    return colours | images


def write(mesh: Mesh, file: BinaryIO, path: Path) -> None:
    file.write(f"# meshcorr{f' SPACE={mesh.space}' if mesh.space else ''}\n".encode())
    if mesh.uv is not None and mesh.texture is not None:
        image = materials.write_companion(path, ".png", materials.png_bytes(mesh.texture))
        library = f"newmtl texture\nKd 1 1 1\nKs 0 0 0\nillum 1\nmap_Kd {image}\n"
        name = materials.write_companion(path, ".mtl", library.encode())
        file.write(f"mtllib {name}\nusemtl texture\n".encode())
    if mesh.colours is None:
        write_table(file, "v %r %r %r", mesh.vertices)
    else:
        write_table(file, "v %r %r %r %.6f %.6f %.6f", np.hstack([mesh.vertices, mesh.colours]))
    indices, sizes, uv = faces_to_write(mesh)
    if uv is None:
        write_polygons(file, "f", "%d", sizes, indices + 1)
    else:
        uv, uv_indices = np.unique(uv[:, 0] + 1j * uv[:, 1], return_inverse=True)
        write_table(file, "vt %r %r", np.column_stack([uv.real, uv.imag]))
        write_polygons(file, "f", "%d/%d", sizes, np.column_stack([indices, uv_indices]) + 1)
