"""A mesh as named arrays, within the .npz file of something that holds one."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from meshcorr._support.storage import PathLike
from meshcorr.errors import InputError
from meshcorr.mesh.mesh import Mesh, Polygons

APPEARANCE = ("colours", "uv", "texture")
_TEXT = ("name", "space", "units")
_FIELDS = tuple(each.name for each in fields(Mesh) if each.init and each.name != "polygons")
_POLYGON_FIELDS = tuple(each.name for each in fields(Polygons))


def mesh_arrays(mesh: Mesh, role: str, without: Collection[str] = ()) -> dict[str, Any]:
    """All that the mesh has, but for the fields `without`, under names that start with `role`."""
    values = {key: getattr(mesh, key) for key in _FIELDS if key not in without}
    values |= {f"polygon_{key}": getattr(mesh.polygons, key, None) for key in _POLYGON_FIELDS}
    return {f"{role}_{key}": value for key, value in values.items() if value is not None}


def mesh_from_arrays(path: PathLike, arrays: Mapping[str, np.ndarray], role: str) -> Mesh:
    """The reverse, from what `read_archive` found at `path`."""
    present = [key for key in _FIELDS if key in ("vertices", "faces", "name") or f"{role}_{key}" in arrays]
    known: dict[str, Any] = {key: arrays[f"{role}_{key}"] for key in present}
    known |= {key: str(known[key]) for key in _TEXT if key in known}
    if f"{role}_polygon_sizes" in arrays:
        known["polygons"] = Polygons(*(arrays[f"{role}_polygon_{key}"] for key in _POLYGON_FIELDS))
    try:
        return Mesh(**known)
    except (InputError, IndexError) as error:
        raise InputError(f"{path}: damaged: {error}") from None
