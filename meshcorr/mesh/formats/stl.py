"""STL, binary or text. The format shares no vertices: face f has vertices 3f, 3f + 1 and 3f + 2."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr.errors import InputError
from meshcorr.mesh.formats.text import parse_rows
from meshcorr.mesh.mesh import check_size

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(path: Path, textures: bool) -> dict[str, Any]:
    with path.open("rb") as file:
        head = file.read(84)
    # Binary files often start with "solid" too, but their count of faces ends in a byte that text lacks.
    if len(head) == 84 and head[83] < 9:
        count, held = int.from_bytes(head[80:], "little"), (path.stat().st_size - 84) // _FACET.itemsize
        check_size(face_count=count)
        if held < count:
            raise InputError(f"truncated: the header promises {count:,} faces, but {held:,} follow")
        # Writers that stream leave the count at zero.
        vertices = np.fromfile(path, _FACET, count or held, offset=84)["corners"].reshape(-1, 3)
    elif b"solid" in head.lower():
        text = path.read_bytes().lower()
        check_size(face_count=text.count(b"endfacet"))
        lines = re.findall(rb"\svertex[ \t]+([^\r\n]*)", text[len(head.splitlines()[0]) :])
        if len(lines) != 3 * text.count(b"endfacet") or text.rfind(b"endsolid") < text.rfind(b"endfacet"):
            raise InputError("truncated or damaged: STL has three vertices to a facet and ends with endsolid")
        vertices = parse_rows(lines, "vertex").columns(0, 3, "vertex")
    else:
        raise InputError("not an STL file, or its header claims far more faces than the limit")
    return {"vertices": vertices, "faces": np.arange(len(vertices)).reshape(-1, 3)}
