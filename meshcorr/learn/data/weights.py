"""Tensors in safetensors files that say what they hold."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from meshcorr._support.storage import PathLike, atomic_path, check_kind, check_version
from meshcorr.errors import InputError


def checksum(tensors: Mapping[str, Tensor], notes: dict | None = None) -> str:
    """A CRC of tensors on the CPU and their notes. Without one, a damaged weight reads as any other."""
    crc = zlib.crc32(json.dumps(notes).encode())
    for name, tensor in sorted(tensors.items()):
        crc = zlib.crc32(f"{name} {tensor.dtype} {list(tensor.shape)}".encode(), crc)
        crc = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, crc)
    return f"{crc:08x}"


def write_tensors(
    path: PathLike, kind: str, version: int, tensors: Mapping[str, Tensor], notes: dict
) -> None:
    """Save tensors atomically, with notes that JSON can hold."""
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    notes = {"kind": kind, "version": version, **notes}
    content = save(copies, {"meshcorr": json.dumps(notes | {"checksum": checksum(copies, notes)})})
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def read_tensors(path: PathLike, kind: str, version: int) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and notes, given that they are of this kind and no newer version."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    try:
        with safe_open(path, "pt") as file:
            notes = json.loads((file.metadata() or {})["meshcorr"])
            check_kind(path, notes["kind"], kind)
            check_version(path, notes["version"], version)
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError):
        raise InputError(f"{path}: damaged, or not a meshcorr {kind} file") from None
    if "checksum" in notes and notes.pop("checksum") != checksum(tensors, notes):
        raise InputError(f"{path}: damaged: its content does not match its checksum")
    return tensors, notes
