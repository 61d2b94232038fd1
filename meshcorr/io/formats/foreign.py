"""trimesh's objects, and the formats that are left to it. Vertices are in the order that it gives them."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.extras import needs_extra
from meshcorr.errors import InputError
from meshcorr.io.formats.frame import named_frame, unit_of_size
from meshcorr.io.formats.isolation import isolated

SUFFIXES = ".3dxml", ".xaml"


def read(path: Path, textures: bool) -> dict[str, Any]:
    with needs_extra("formats", f"reading a {path.suffix} file"):  # what trimesh's readers import
        import lxml  # noqa: F401
        import networkx  # noqa: F401

    fields = isolated(_read, path, path.suffix[1:].upper())
    return fields if textures else fields | {"texture": None}


def _read(path: Path) -> dict[str, Any]:
    import trimesh

    scene: Any = trimesh.load(path, path.suffix[1:].lower(), force="scene", process=False)
    shape = scene.to_mesh()
    if len(shape.faces) == 0:
        raise InputError("has no faces that can be read")
    return trimesh_fields(shape) | {"units": _units(next(iter(scene.geometry.values())).units or scene.units)}


def trimesh_fields(shape: Any) -> dict[str, Any]:
    """The keyword arguments of a Mesh, from an object with vertices and faces such as a trimesh.Trimesh."""
    fields = {
        "vertices": shape.vertices,
        "faces": shape.faces,
        "units": _units(getattr(shape, "units", None)),
    }
    visual = getattr(shape, "visual", None)
    if getattr(visual, "kind", None) in ("vertex", "face"):
        fields["colours"] = shape.visual.vertex_colors
    elif getattr(visual, "uv", None) is not None and len(shape.visual.uv) == len(shape.vertices):
        material, fields["uv"] = shape.visual.material, shape.visual.uv
        image = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
        alpha = getattr(material, "alphaMode", None) in ("MASK", "BLEND")
        fields["texture"] = None if image is None else np.asarray(image.convert("RGBA" if alpha else "RGB"))
    return {
        name: np.asarray(value) if isinstance(value, np.ndarray) else value for name, value in fields.items()
    }


def _units(name: object) -> str | None:
    """trimesh names a unit by a word, or as in "0.01 * meters"."""
    if multiple := re.fullmatch(r"(\d+\.?\d*(?:e-?\d+)?) \* meters", str(name)):
        return unit_of_size(float(multiple[1]))
    return named_frame(f"units={name}")["units"]
