"""Tensors in safetensors files that say what they hold."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from meshcorr._support.storage import PathLike, atomic_path
from meshcorr.errors import InputError


def write_tensors(
    path: PathLike, kind: str, version: int, tensors: Mapping[str, Tensor], notes: dict
) -> None:
    """Save tensors atomically, with notes that JSON can hold."""
    content = save(
        {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()},
        {"meshcorr": json.dumps({"kind": kind, "version": version, **notes})},
    )
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def read_tensors(path: PathLike, kind: str, version: int) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and notes, given that they are of this kind and no newer version."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    try:
        with safe_open(path, "pt") as file:
            notes = json.loads((file.metadata() or {})["meshcorr"])
            if notes["kind"] != kind:
                raise InputError(f"{path}: holds a {notes['kind']}, not a {kind}")
            if notes["version"] > version:
                raise InputError(f"{path}: format version {notes['version']} needs a newer meshcorr")
            return {name: file.get_tensor(name).clone() for name in file.keys()}, notes  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError):
        raise InputError(f"{path}: damaged, or not a meshcorr {kind} file") from None
