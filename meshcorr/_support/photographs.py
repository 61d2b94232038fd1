"""Photographs as arrays, whatever their depth, colour mode or EXIF rotation."""

import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from meshcorr._support.storage import PathLike
from meshcorr.errors import InputError

PHOTOGRAPH_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm")
Photograph = PathLike | Image.Image | np.ndarray

_LUMINANCE = np.array([0.299, 0.587, 0.114], dtype=np.float32)


def read_photograph(photograph: Photograph, *, grey: bool = False) -> np.ndarray:
    """A photograph as float32 in [0, 1]: (height, width, 3) in RGB, or (height, width) if `grey`.

    A file is turned as its EXIF orientation says, so pixel coordinates are those that a viewer shows.
    An array is (height, width) or (height, width, 1 to 4). Unsigned 8- and 16-bit values are divided by
    their type's range. Other values are kept if they lie in [0, 1], and are stretched to it if not.
    Transparent pixels are laid over white.
    """
    if isinstance(photograph, str | os.PathLike):
        name = str(photograph)
        with Path(photograph).open("rb") as file:
            try:
                pixels = _upright_pixels(Image.open(file))
            except Image.UnidentifiedImageError:
                raise InputError(f"{name}: not a photograph in a known format") from None
            except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
                raise InputError(f"{name}: cannot be read as a photograph ({error})") from None
    else:
        name = "photograph"
        pixels = (
            _upright_pixels(photograph) if isinstance(photograph, Image.Image) else np.asarray(photograph)
        )

    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size or pixels.dtype.kind not in "buif":
        raise InputError(f"{name}: expected numbers as (height, width[, 1 to 4]), got shape {pixels.shape}")
    pixels = _unit_range(pixels, name)
    if pixels.shape[2] in (2, 4):
        pixels = 1 - pixels[..., -1:] * (1 - pixels[..., :-1])
    if pixels.shape[2] == 1:
        return np.ascontiguousarray(pixels[..., 0]) if grey else pixels.repeat(3, axis=2)
    return pixels @ _LUMINANCE if grey else pixels


def _upright_pixels(image: Image.Image) -> np.ndarray:
    image = ImageOps.exif_transpose(image)
    # Pillow's conversion to RGB would clip deep pixels at 255.
    if image.mode.startswith(("I", "F")) or (image.mode == "L" and not image.has_transparency_data):
        return np.asarray(image)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _unit_range(pixels: np.ndarray, name: str) -> np.ndarray:
    values = pixels.astype(np.float32)
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        values /= np.iinfo(pixels.dtype).max
        return values
    low, high = min(values.min(), 0), max(values.max(), 1)
    if not np.isfinite(high - low):
        raise InputError(f"{name}: has NaN or infinite pixels")
    return values if (low, high) == (0, 1) else (values - low) / (high - low)
