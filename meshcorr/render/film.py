"""A GIF of a mesh that moves."""

from pathlib import Path

import numpy as np
from PIL import Image

from meshcorr._support.progress import progress
from meshcorr._support.storage import atomic_path
from meshcorr.render.paint import position_colours
from meshcorr.render.portrait import Portrait
from meshcorr.render.strays import without_strays
from meshcorr.render.views import pleasant_view

SIZE = 360, 480
PAUSE = 500  # milliseconds at each end


def film(shapes: list[np.ndarray], faces: np.ndarray, colours: np.ndarray | None = None) -> list[np.ndarray]:
    """A picture of each set of vertices (n, 3), all from one camera that holds every one of them.

    Args:
        shapes: The positions of the mesh's vertices at each moment.
        faces: Triangles (m, 3), of which a cloud has none.
        colours: RGB (n, 3) from 0 to 1; by default the first shape's `position_colours`.
    """
    view = pleasant_view(shapes[0], faces)
    colours = position_colours(shapes[0], faces, view) if colours is None else colours
    used = np.unique(faces)
    for end in shapes[0], shapes[-1]:
        used = used[np.isfinite(without_strays(end, faces)[used, 0])]
    seen = np.array([f(shape[used] @ view.T, axis=0) for shape in shapes for f in (np.nanmin, np.nanmax)])
    portraits = (Portrait(shape, faces, view, SIZE, frame=seen @ view) for shape in shapes)
    return [
        portrait.coloured(colours) for portrait in progress(portraits, label="drawing", total=len(shapes))
    ]


def write_gif(pictures: list[np.ndarray], path: Path, seconds: float) -> None:
    """Write pictures that play in this time and then back again, for ever."""
    some = np.vstack(pictures[:: max(len(pictures) // 4, 1)])
    palette = Image.fromarray(some[::2, ::2]).quantize(255, Image.Quantize.MAXCOVERAGE)
    first, *others = (
        Image.fromarray(p).quantize(palette=palette, dither=Image.Dither.NONE) for p in pictures
    )
    between = [max(round(1000 * seconds / len(others)), 20)] * (len(others) - 1)
    with atomic_path(path) as scratch:
        frames, durations = others + others[-2::-1], [PAUSE, *between] * 2
        first.save(scratch, "GIF", save_all=True, append_images=frames, duration=durations, loop=0)
