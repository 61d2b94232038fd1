"""Colours and texture images, and the files beside a mesh that hold them."""

import io
import itertools
import re
import warnings
from pathlib import Path, PureWindowsPath

import numpy as np

from meshcorr._support.storage import atomic_path

_GUTTER = 2  # texels around each packed image, so that filtering does not reach its neighbour
_MOST_REPEATS = 4


def companion(mesh_path: Path, reference: str) -> Path | None:
    """The local file that a mesh file refers to, if there is one.

    Only relative paths are followed. An absolute path, network share or URL belongs to the author's
    machine, so just its last part is looked for, beside the mesh and in any letter case.
    """
    name, folder = PureWindowsPath(reference.strip().strip('"')), mesh_path.parent
    try:
        if not name.anchor and ":" not in reference and folder.joinpath(*name.parts).is_file():
            return folder.joinpath(*name.parts)
        same = (path for path in sorted(folder.iterdir()) if path.name.lower() == name.name.lower())
        return next((path for path in same if path.is_file()), None)
    except OSError:  # not a possible file name
        return None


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
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        warnings.warn(f"{mesh_path}: a texture image is left out: {error}", stacklevel=2)
        return None


def png_bytes(image: np.ndarray) -> bytes:
    from PIL import Image

    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def write_companion(mesh_path: Path, suffix: str, content: bytes) -> str:
    """Write `x.obj<suffix>` beside `x.obj` and return its name.

    The name is numbered if files of that name exist and are not the present `x.obj`'s own.
    """
    plain = re.sub(r"[^\w.-]", "_", mesh_path.name, flags=re.ASCII)  # MeshLab loses spaces and accents
    head = b""
    if mesh_path.is_file():
        with mesh_path.open("rb") as file:
            head = file.read(1024)
    for stem in (plain if k == 1 else f"{plain}-{k}" for k in itertools.count(1)):
        if f" {stem}.".encode() in head or not mesh_path.with_name(stem + suffix).exists():
            break
    with atomic_path(mesh_path.with_name(stem + suffix)) as scratch:
        scratch.write_bytes(content)
    return stem + suffix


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


def single_texture(
    uv: np.ndarray, material: np.ndarray, paints: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray | None]:
    """One image for all materials, and corner UVs (m, 3, 2) into it.

    Face f is painted with `paints[material[f]]`: an image, or a plain colour (3,) in 0..1.
    """
    shared: dict[int, int] = {}
    material = np.array([shared.setdefault(id(paint), k) for k, paint in enumerate(paints)])[material]
    used = np.unique(material)
    if all(paints[k].ndim == 1 for k in used):
        return uv, None
    if len(used) == 1:
        return uv, paints[used[0]]

    uv, tiles = into_first_tile(np.nan_to_num(uv, posinf=0, neginf=0)), {}
    for k in used:
        mine, image = material == k, paints[k]
        if image.ndim == 1:
            image, uv[mine] = np.tile(colour_bytes(np.clip(image, 0, 1)), (4, 4, 1)), 0.5
        across, up = np.clip(np.ceil(uv[mine].max(axis=(0, 1))), 1, _MOST_REPEATS).astype(int)
        if uv[mine].max() > _MOST_REPEATS:
            warnings.warn(f"a texture is stretched where it repeats over {_MOST_REPEATS} times", stacklevel=2)
        uv[mine] = np.minimum(uv[mine] / (across, up), 1)
        tiles[k] = np.pad(np.tile(image, (up, across, 1)), [(_GUTTER,), (_GUTTER,), (0,)], mode="edge")

    # Shelves of tiles, tallest first, filling roughly a square.
    side = 1.2 * np.sqrt(sum(tile.shape[0] * tile.shape[1] for tile in tiles.values()))
    places, left, top, height, width = {}, 0, 0, 0, 0
    for k in sorted(tiles, key=lambda k: -len(tiles[k])):
        if left + tiles[k].shape[1] > side:
            left, top = 0, height
        places[k] = left, top
        left += tiles[k].shape[1]
        height, width = max(height, top + len(tiles[k])), max(width, left)
    atlas = np.full((height, width, max(tile.shape[2] for tile in tiles.values())), 255, dtype=np.uint8)
    for k, (left, top) in places.items():
        rows, columns, channels = tiles[k].shape
        atlas[top : top + rows, left : left + columns, :channels] = tiles[k]
        origin = np.array([left, height - top - rows]) + _GUTTER
        size = np.array([columns, rows]) - 2 * _GUTTER
        uv[material == k] = (origin + uv[material == k] * size) / (width, height)
    return uv, atlas


def to_linear(colours: np.ndarray) -> np.ndarray:
    """sRGB in 0..1 as linear light, in which glTF gives colours."""
    return np.where(colours <= 0.04045, colours / 12.92, ((colours + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    linear = np.clip(linear, 0, 1)
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
