"""STL, binary or text. The format shares no vertices: face f has vertices 3f, 3f + 1 and 3f + 2."""

from pathlib import Path
from typing import Any

import numpy as np

from meshcorr.errors import InputError
from meshcorr.io.formats.frame import named_frame
from meshcorr.io.formats.text import content_lines, parse_rows, read_utf8
from meshcorr.mesh.mesh import check_size

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(path: Path, textures: bool) -> dict[str, Any]:
    with path.open("rb") as file:
        head = file.read(84)
    # Binary files often start with "solid" too, but their count of faces ends in a byte that text lacks.
    binary = len(head) == 84 and head[83] < 9 and not head.startswith(b"\xff\xfe")
    vertices, colours, title = _binary(path, head) if binary else _text(path)
    if len(vertices) == 0:
        raise InputError("has no faces")
    fields = {"vertices": vertices, "faces": np.arange(len(vertices)).reshape(-1, 3), "colours": colours}
    return fields | named_frame(title.decode(errors="replace"))


def _binary(path: Path, head: bytes) -> tuple[np.ndarray, np.ndarray | None, bytes]:
    count, held = int.from_bytes(head[80:], "little"), (path.stat().st_size - 84) // _FACET.itemsize
    check_size(face_count=count or held)  # writers that stream leave the count at zero
    if held < count:
        raise InputError(f"truncated: the header promises {count:,} faces, but {held:,} follow")
    facets = np.fromfile(path, _FACET, count or held, offset=84)
    return facets["corners"].reshape(-1, 3), _colours(facets["attribute"], head[:80]), head[:80]


def _colours(attributes: np.ndarray, title: bytes) -> np.ndarray | None:
    """Each corner's colour, from the five bits a channel that some programs keep with a facet.

    Magics and MeshLab put COLOR= and a default colour in the title, red in the lowest bits, and clear the top
    bit of a facet with a colour of its own. VisCAM and SolidView set that bit, and put blue lowest.
    """
    default = title.partition(b"COLOR=")[2][:3]
    magics = len(default) == 3
    own = (attributes >> 15) != magics
    if not own.any() or not np.ptp(attributes):  # many programs leave one arbitrary value there
        return None
    channels = (attributes[:, None] >> ([0, 5, 10] if magics else [10, 5, 0])) & 31
    colours = np.where(own[:, None], channels / 31, np.frombuffer(default, np.uint8) / 255 if magics else 1)
    return colours.repeat(3, axis=0)


def _text(path: Path) -> tuple[np.ndarray, None, bytes]:
    text = read_utf8(path).lower()
    if b"solid" not in text[:84]:
        raise InputError("not an STL file, or its header claims far more faces than the limit")
    count = text.count(b"endfacet")
    check_size(face_count=count)
    lines = content_lines(text)
    corners = lines.statements(b"vertex")[1]
    if len(corners) < 3 * count:  # a facet may be on one line
        title, newline, body = text.partition(b"\n")
        for word in b"vertex", b"endloop":
            body = body.replace(word, b"\n" + word)
        corners = content_lines(title + newline + body).statements(b"vertex")[1]
    if len(corners) != 3 * count or text.rfind(b"endsolid") < text.rfind(b"endfacet"):
        raise InputError("truncated or damaged: STL has three vertices to a facet and ends with endsolid")
    return parse_rows(corners, "vertex").columns(0, 3, "vertex"), None, b"".join(lines[:1])[:1024]
