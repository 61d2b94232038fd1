"""The Point Cloud Library's PCD: ascii, binary and binary_compressed."""

import re
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meshcorr._support.extras import needs_extra
from meshcorr.errors import InputError
from meshcorr.io.formats import materials
from meshcorr.io.formats.elements import narrowest_exact
from meshcorr.io.formats.frame import frame_comment, hash_comments, named_frame
from meshcorr.io.formats.text import content_lines, parse_rows, read_utf8
from meshcorr.mesh.mesh import Mesh, check_cloud_size

_DATA = re.compile(rb"(?:^|[\r\n])[ \t]*DATA[ \t]+(\w+)[ \t]*(?:\r\n|\n|\r)", re.IGNORECASE)
_NORMAL = "normal_x", "normal_y", "normal_z"
_MOST_SHRINKAGE = 88  # LZF's longest copy, of 264 bytes, takes three


def read(path: Path, textures: bool) -> dict[str, Any]:
    with path.open("rb") as file:
        head = file.read(2**16)
    end = _DATA.search(head) or _DATA.search(head := read_utf8(path)[: 2**16])
    if end is None:
        raise InputError("truncated or not a PCD file: its header must end with a DATA line")
    names, entry, count = _header(head[: end.start()])
    check_cloud_size(count)
    readers = {b"ascii": _ascii, b"binary": _binary, b"binary_compressed": _compressed}
    if end[1].lower() not in readers:
        raise InputError("its DATA is not one of ascii, binary and binary_compressed")
    columns = dict(zip(names, readers[end[1].lower()](path, end.end(), entry, count), strict=True))

    fields: dict[str, Any] = {"vertices": np.column_stack([columns[axis] for axis in "xyz"])}
    if set(_NORMAL) <= set(columns):
        fields["normals"] = np.column_stack([columns[name] for name in _NORMAL])
    packed = columns.get("rgb", columns.get("rgba"))
    if packed is not None and packed.itemsize in (4, 8):
        # The bytes of 0xAARRGGBB pose as a float. In text, some writers print that and others the integer.
        if packed.itemsize == 8:
            whole = ((packed == np.round(packed)) & (np.abs(packed) < 2**32)).all()
            packed = packed.astype(np.int64).astype("<u4") if whole else packed.astype("<f4")
        fields["colours"] = np.ascontiguousarray(packed).view(np.uint8).reshape(-1, 4)[:, 2::-1]
    return fields | named_frame(hash_comments(head[: end.start()]))


def _header(text: bytes) -> tuple[list[str], np.dtype, int]:
    """The names of the fields, the layout of a point, and the number of points."""
    lines = (line.decode(errors="replace").lower().split() for line in content_lines(text))
    header = {line[0]: line[1:] for line in lines if line}
    try:
        names = header.get("fields") or header["columns"]
        kinds, sizes, counts = (
            header.get(key, [usual] * len(names))
            for key, usual in (("type", "f"), ("size", "4"), ("count", "1"))
        )
        if not set(kinds) <= {"f", "i", "u"} or min(map(int, counts)) < 1 or len(kinds) != len(names):
            raise ValueError
        layout = zip(kinds, sizes, counts, strict=True)
        entry = np.dtype([("", f"<{kind}{int(size)}", (int(count),)) for kind, size, count in layout])
        width = header.get("points") or header["width"]
        count = int(width[0]) * (1 if "points" in header else int(header.get("height", ["1"])[0]))
    except (LookupError, ValueError, TypeError):
        raise InputError("not a valid PCD header: its FIELDS, SIZE, TYPE, COUNT or POINTS is wrong") from None
    if not {"x", "y", "z"} <= set(names) or count == 0:
        raise InputError("has no points with x, y and z")
    return names, entry, count


def _truncated(count: int) -> InputError:
    return InputError(f"truncated or damaged: it does not hold the {count:,} points that its header promises")


def _ascii(path: Path, start: int, entry: np.dtype, count: int) -> list[np.ndarray]:
    lines = content_lines(_DATA.split(read_utf8(path), maxsplit=1)[-1])
    if len(lines) != count:
        raise _truncated(count)
    widths = [entry[name].shape[0] for name in entry.names or ()]
    table = parse_rows(lines, "point").columns(0, sum(widths), "point")
    return [table[:, first] for first in np.cumsum(widths) - widths]


def _binary(path: Path, start: int, entry: np.dtype, count: int) -> list[np.ndarray]:
    if start + count * entry.itemsize > path.stat().st_size:
        raise _truncated(count)
    table = np.fromfile(path, entry, count, offset=start)
    return [table[name][:, 0] for name in entry.names or ()]


def _compressed(path: Path, start: int, entry: np.dtype, count: int) -> list[np.ndarray]:
    """One LZF block, which holds all points' values of one field before those of the next."""
    with needs_extra("formats", "a compressed PCD file"):
        import lzf

    data = path.read_bytes()[start:]
    try:
        packed, size = struct.unpack_from("<2I", data)
        if size != count * entry.itemsize or size > _MOST_SHRINKAGE * min(packed, len(data)):
            raise ValueError
        data = lzf.decompress(data[8 : 8 + packed], size)
    except (ValueError, struct.error):
        raise _truncated(count) from None
    if data is None or len(data) != size:
        raise _truncated(count)
    places = (entry.fields or {}).values()
    return [np.frombuffer(data, kind, count, count * offset)[:, 0] for kind, offset, *_ in places]


def write(mesh: Mesh, file: BinaryIO, paths: list[Path]) -> None:
    names, columns, count = ["x", "y", "z"], [narrowest_exact(mesh.vertices)], len(mesh.vertices)
    if mesh.normals is not None:
        names, columns = [*names, *_NORMAL], [*columns, mesh.normals.astype("<f4")]
    if mesh.colours is not None:
        packed = np.zeros((count, 4), dtype=np.uint8)
        packed[:, 2::-1] = materials.colour_bytes(mesh.colours)
        names, columns = [*names, "rgb"], [*columns, packed.view("<f4")]
    sizes = [str(part.itemsize) for part in columns for _ in range(part.shape[1])]
    header = ["# .PCD v0.7", frame_comment(mesh, "# {}"), "VERSION 0.7", f"FIELDS {' '.join(names)}"]
    header += [f"SIZE {' '.join(sizes)}", "TYPE" + " F" * len(names), "COUNT" + " 1" * len(names)]
    header += [f"WIDTH {count}", "HEIGHT 1", "VIEWPOINT 0 0 0 1 0 0 0", f"POINTS {count}", "DATA binary\n"]
    file.write("\n".join(filter(None, header)).encode())
    file.write(np.hstack([part.view(np.uint8) for part in columns]).data)
