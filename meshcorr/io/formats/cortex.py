"""The surfaces of neuroimaging, GIFTI and FreeSurfer's, through nibabel. Vertex i is the file's i-th."""

import gzip
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import error as ZlibError

from meshcorr._support.extras import needs_extra
from meshcorr.errors import InputError
from meshcorr.io.formats import materials
from meshcorr.io.formats.isolation import isolated
from meshcorr.io.formats.text import content_lines, parse_rows, read_utf8, whole_numbers

_FRAME = {"space": "RAS", "units": "mm"}


def is_gifti(path: Path) -> bool:
    return path.name.lower().endswith((".gii", ".gii.gz"))


def is_freesurfer(path: Path) -> bool:
    """Its surfaces have names such as lh.pial, and are known by their first bytes."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(16).startswith((b"\xff\xff\xfe", b"\xff\xff\xfd", b"#!ascii version"))
    return False


def has_only_values(path: Path) -> bool:
    """Whether a GIFTI file holds thickness, labels or the like for a surface that is in another."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with suppress(OSError, EOFError, ZlibError), opener(path, "rb") as file:
        head = file.read(2**24)
        return b"NIFTI_INTENT_" in head and not any(kind in head for kind in (b"_POINTSET", b"_TRIANGLE"))
    return False


def read(path: Path, textures: bool) -> dict[str, Any]:
    with path.open("rb") as file:
        if file.read(2) == b"#!":
            return _read_text(path)
    name, reader = ("GIFTI", _read_gifti) if is_gifti(path) else ("FreeSurfer", _read_freesurfer)
    with needs_extra("neuro", f"reading a {name} surface"):
        import nibabel  # noqa: F401
    return isolated(reader, path, name)


def _read_gifti(path: Path) -> dict[str, Any]:
    from nibabel.gifti import GiftiImage

    image = GiftiImage.from_file_map(GiftiImage.make_file_map({"image": str(path)}), mmap=False)
    points, triangles, rgb, rgba = (
        image.get_arrays_from_intent(f"NIFTI_INTENT_{intent}")
        for intent in ("POINTSET", "TRIANGLE", "RGB_VECTOR", "RGBA_VECTOR")
    )
    if not points:
        raise InputError("holds values for a surface's vertices, but no surface; give the .surf.gii file")
    if points[1:] or triangles[1:]:
        raise InputError("holds several surfaces; save each in a file of its own")
    fields = {"vertices": points[0].data, "faces": triangles[0].data if triangles else ()}
    if colours := rgb + rgba:
        fields["colours"] = materials.unit_colours(colours[0].data.astype(float))
    # Every space that NIfTI has a code for is in RAS and millimetres.
    return fields | (_FRAME if points[0].coordsys is not None and points[0].coordsys.dataspace else {})


def _read_freesurfer(path: Path) -> dict[str, Any]:
    from nibabel.freesurfer import read_geometry

    vertices, faces = read_geometry(path)
    return {"vertices": vertices, "faces": faces, **_FRAME}


def _read_text(path: Path) -> dict[str, Any]:
    """What `mris_convert` saves as .asc, which nibabel does not read: two counts, vertices, then faces."""
    lines = content_lines(read_utf8(path))
    counts = whole_numbers(parse_rows(lines[:1], "line").values, "a count")
    if len(counts) != 2 or counts.min() < 1 or len(lines) != 1 + counts.sum():
        raise InputError("truncated or not a FreeSurfer surface: its lines are not as many as it announces")
    table = parse_rows(lines[1:], "row").columns(0, 3, "row")
    return {"vertices": table[: counts[0]], "faces": whole_numbers(table[counts[0] :], "an index"), **_FRAME}
