"""Colours, texture images, and the local files that a mesh file names."""

import io
import unicodedata
import warnings
from functools import reduce
from pathlib import Path, PureWindowsPath

import numpy as np


def companion(mesh_path: Path, reference: str) -> Path | None:
    """The local file that a mesh file refers to, if there is one.

    Only relative paths are followed, in any letter case as on Windows. An absolute path, network share or
    URL belongs to the author's machine, so just its last part is looked for, beside the mesh.
    """

    def entry(folder: Path, name: str) -> Path:
        if (folder / name).exists() or not folder.is_dir():
            return folder / name
        wanted = _caseless(name)
        return min(
            (path for path in folder.iterdir() if _caseless(path.name) == wanted), default=folder / name
        )

    name = PureWindowsPath(reference.strip().strip('"'))
    for parts in [] if name.anchor or ":" in reference else name.parts, [name.name]:
        try:
            if (found := reduce(entry, parts, mesh_path.parent)).is_file():
                return found
        except (OSError, ValueError):  # not a possible file name
            continue
    return None


def _caseless(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()  # macOS keeps accents apart from their letters


def read_image(source: Path | bytes | None, mesh_path: Path) -> np.ndarray | None:
    """An image as (height, width, 3 or 4) uint8. A mesh is usable without it, so failure only warns."""
    from PIL import Image

    if source is None:
        return None
    formats = ["PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "DDS", "PPM", "TGA"]
    try:
        with Image.open(
            io.BytesIO(source) if isinstance(source, bytes) else source, formats=formats
        ) as image:
            if image.mode.startswith("I;16"):  # Pillow would clip these to white
                return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
            return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    except Exception as error:  # each of Pillow's decoders has errors of its own
        warnings.warn(f"{mesh_path}: a texture image is left out: {error}", stacklevel=2)
        return None


def png_bytes(image: np.ndarray) -> bytes:
    from PIL import Image

    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def is_transparent(image: np.ndarray) -> bool:
    return image.shape[2] == 4 and bool(image[..., 3].min() < 255)


def unit_colours(values: np.ndarray) -> np.ndarray:
    """Colours from a format that allows both 0..1 and 0..255, in 0..1."""
    return values / 255 if (values >= 2).any() else values


def colour_bytes(colours: np.ndarray) -> np.ndarray:
    return np.round(colours * 255).astype(np.uint8)


def vertex_colours(face_colours: np.ndarray, faces: np.ndarray, vertex_count: int) -> np.ndarray:
    """For each vertex, the colour of one of its faces."""
    colours = np.ones((vertex_count, 3), dtype=face_colours.dtype)
    colours[faces] = face_colours[:, None]
    return colours


def into_first_tile(uv: np.ndarray) -> np.ndarray:
    """Corner UVs (m, 3, 2) moved by whole periods of the texture, so that each face starts in [0, 1]²."""
    inside = ((uv > -1e-3) & (uv < 1 + 1e-3)).all(axis=1, keepdims=True)
    return np.where(inside, np.clip(uv, 0, 1), uv - np.floor(uv.min(axis=1, keepdims=True)))


def to_linear(colours: np.ndarray) -> np.ndarray:
    """sRGB in 0..1 as linear light, in which glTF gives colours."""
    return np.where(colours <= 0.04045, colours / 12.92, ((colours + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    linear = np.clip(linear, 0, 1)
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
