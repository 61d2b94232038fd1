"""A picture of a map, drawn without a display."""

from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from meshcorr._support.storage import PathLike, atomic_path
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.render.paint import NO_COUNTERPART, confidence_colours
from meshcorr.render.portrait import Portrait
from meshcorr.viewer.sides import Side, painted_sides, verdict

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")
HEIGHT, WIDTH = 400, 540
"""Of one mesh's panel, in pixels."""
MARGIN = 48
INK = (70, 70, 78)


def screenshot(match: Correspondence, path: PathLike) -> None:
    """Write A and B side by side, in rows of transferred colours, a checkerboard, and confidence."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a picture's name must end in one of {', '.join(SUFFIXES)}")
    with atomic_path(path) as scratch:
        _picture(match).save(scratch, quality=95)


def _picture(match: Correspondence) -> Image.Image:
    image = Image.new("RGB", (2 * WIDTH + 2 * MARGIN, 3 * HEIGHT + 2 * MARGIN), "white")
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 18)
    draw = ImageDraw.Draw(image)
    for column, side in enumerate(painted_sides(match)):
        left = MARGIN + column * WIDTH
        image.paste(Image.fromarray(_column(side)), (left, MARGIN))
        draw.text((left + WIDTH / 2, MARGIN / 2), _shortened(side.mesh.name), INK, font, "mm")
    draw.text((image.width / 2, MARGIN / 2), "→", INK, font, "mm")
    for row, caption in enumerate(("colours", "checkerboard", "confidence")):
        label = Image.new("RGB", (HEIGHT, MARGIN), "white")
        ImageDraw.Draw(label).text((HEIGHT / 2, MARGIN / 2), caption, INK, font, "mm")
        image.paste(label.rotate(90, expand=True), (0, MARGIN + row * HEIGHT))

    left, middle = 2 * MARGIN, image.height - MARGIN // 2
    ramp = (255 * confidence_colours(np.tile(np.linspace(0.001, 1, 200), (12, 1)))).astype(np.uint8)
    image.paste(Image.fromarray(ramp), (left, middle - 6))
    draw.text((left - 8, middle), "0", INK, font, "rm")
    draw.text((left + 208, middle), "1", INK, font, "lm")
    if not (match.overlap.all() and match.inverse.overlap.all()):
        grey = tuple(round(255 * channel) for channel in NO_COUNTERPART)
        draw.rectangle((left + 260, middle - 6, left + 284, middle + 5), grey)
        draw.text((left + 292, middle), "no counterpart", INK, font, "lm")
    draw.text((image.width - MARGIN, middle), verdict(match), INK, font, "rm")
    return image


def _column(side: Side) -> np.ndarray:
    portrait = Portrait(side.mesh.vertices, side.mesh.faces, side.view, (HEIGHT, WIDTH))
    chequered = portrait.chequered(side.coordinates, side.colours)
    confidence = portrait.coloured(confidence_colours(side.confidence))
    return np.vstack([portrait.coloured(side.colours), chequered, confidence])


def _shortened(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= 42 else f"{name[:20]}…{name[-20:]}"
