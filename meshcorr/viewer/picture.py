"""A picture of a map, drawn without a display."""

import io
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
INK, ALARM = (70, 70, 78), (179, 38, 30)
PAINTS = ("colours", "checkerboard", "confidence")


def screenshot(match: Correspondence, path: PathLike) -> None:
    """Write A and B side by side, in rows of transferred colours, a checkerboard, and confidence."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a picture's name must end in one of {', '.join(SUFFIXES)}")
    with atomic_path(path) as scratch:
        _picture(match, painted_sides(match), len(PAINTS)).save(scratch, quality=95)


def preview(match: Correspondence, sides: tuple[Side, Side]) -> bytes:
    """The first row alone, as a JPEG file: what is shown where the page cannot run."""
    file = io.BytesIO()
    _picture(match, sides, 1).save(file, "JPEG", quality=85, subsampling=0, optimize=True)
    return file.getvalue()


def _picture(match: Correspondence, sides: tuple[Side, Side], rows: int) -> Image.Image:
    image = Image.new("RGB", (2 * WIDTH + 2 * MARGIN, rows * HEIGHT + 2 * MARGIN), "white")
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 18)
    draw = ImageDraw.Draw(image)
    for column, side in enumerate(sides):
        left = MARGIN + column * WIDTH
        image.paste(Image.fromarray(_column(side, rows)), (left, MARGIN))
        draw.text((left + WIDTH / 2, MARGIN / 2), _shortened(side.mesh.name), INK, font, "mm")
    draw.text((image.width / 2, MARGIN / 2), "→", INK, font, "mm")
    for row, caption in enumerate(PAINTS[:rows]):
        label = Image.new("RGB", (HEIGHT, MARGIN), "white")
        ImageDraw.Draw(label).text((HEIGHT / 2, MARGIN / 2), caption, INK, font, "mm")
        image.paste(label.rotate(90, expand=True), (0, MARGIN + row * HEIGHT))

    left, middle = 2 * MARGIN, image.height - MARGIN // 2
    if "confidence" in PAINTS[:rows]:
        ramp = (255 * confidence_colours(np.tile(np.linspace(0.001, 1, 200), (12, 1)))).astype(np.uint8)
        image.paste(Image.fromarray(ramp), (left, middle - 6))
        draw.text((left - 8, middle), "0", INK, font, "rm")
        draw.text((left + 208, middle), "1", INK, font, "lm")
        left += 260
    if not (match.overlap.all() and match.inverse.overlap.all()):
        grey = tuple(round(255 * channel) for channel in NO_COUNTERPART)
        draw.rectangle((left, middle - 6, left + 24, middle + 5), grey)
        draw.text((left + 32, middle), "no counterpart", INK, font, "lm")
    corner, words = (image.width - MARGIN, middle), verdict(match)
    if match.doubtful:
        words += ": this map may well be wrong"
        box = np.add(draw.textbbox(corner, words, font, "rm"), (-12, -8, 12, 8))
        draw.rounded_rectangle(box.tolist(), 6, ALARM)
    draw.text(corner, words, "white" if match.doubtful else INK, font, "rm")
    return image


def _column(side: Side, rows: int) -> np.ndarray:
    portrait = Portrait(side.mesh.vertices, side.mesh.faces, side.view, (HEIGHT, WIDTH))
    paints = (
        lambda: portrait.coloured(side.colours),
        lambda: portrait.chequered(side.coordinates, side.colours),
        lambda: portrait.coloured(confidence_colours(side.confidence)),
    )
    return np.vstack([paint() for paint in paints[:rows]])


def _shortened(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= 42 else f"{name[:20]}…{name[-20:]}"
