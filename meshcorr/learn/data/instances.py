"""One animal in one image, with whatever is known about it: the form that every kind of data takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from meshcorr._support.photographs import PHOTOGRAPH_SUFFIXES, Photograph, read_photograph
from meshcorr._support.storage import PathLike
from meshcorr.errors import InputError
from meshcorr.mesh import Mesh


@dataclass(frozen=True, eq=False)
class Instance:
    """An animal's `box` (x0, y0, x1, y1) in an `image`. With nothing more it is an unlabelled photograph.

    Coordinates are in pixels, and the top left pixel covers [0, 1]².
    """

    image: Photograph
    box: np.ndarray
    mesh: int | None = None
    """Which mesh it shows."""
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    """(n, 2): x and y of the labelled points."""
    vertices: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """(n,): the mesh's vertex at each, or -1 where it is not known."""
    mask: np.ndarray | None = None
    """(h, w) bool, of any size: the foreground, on a grid that covers the box."""
    tolerances: np.ndarray | float = 0.255
    """The κ of geodesic point similarity, for all points or for each."""
    area: float | None = None
    """In square pixels, for AP by size. By default, that of the mask."""
    is_crowd: bool = False
    """Whether the box holds many animals. Training leaves it out, and AP excuses detections within it."""
    is_annotated: bool = False
    """Whether AP expects it to be found even if it has no point, as where a file's `dp_x` is empty."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "box", as_box(self.box))
        object.__setattr__(self, "points", np.asarray(self.points, dtype=float).reshape(-1, 2))
        vertices = np.asarray(self.vertices)
        if vertices.dtype.kind not in "iuf" or (vertices != np.floor(vertices)).any():
            raise InputError(f"vertices must be whole numbers, not {vertices.tolist()}"[:200])
        object.__setattr__(self, "vertices", vertices.astype(np.int64))
        if self.vertices.shape != (len(self.points),) or not np.isfinite(self.points).all():
            raise InputError(f"expected a finite point for each of {self.vertices.size} vertices")
        if len(self.points) and self.mesh is None:
            raise InputError("an instance with labelled points must say which mesh it shows")

    def check_vertices(self, meshes: Sequence[Mesh]) -> None:
        """Refuse labels that do not exist on these meshes."""
        if self.mesh is None:
            return
        if not 0 <= self.mesh < len(meshes):
            raise InputError(f"an instance shows mesh {self.mesh}, but the meshes are 0 to {len(meshes) - 1}")
        name, count = meshes[self.mesh].name, len(meshes[self.mesh].vertices)
        if len(wrong := self.vertices[(self.vertices < -1) | (self.vertices >= count)]):
            raise InputError(f"{name} has vertices 0 to {count - 1}, and no vertex {wrong[0]}")


def as_box(box: ArrayLike) -> np.ndarray:
    """x0, y0, x1, y1 as floats, given that they enclose something."""
    corners = np.asarray(box, dtype=float)
    if corners.shape != (4,) or not np.isfinite(corners).all() or (corners[2:] <= corners[:2]).any():
        raise InputError(f"a box is x0, y0, x1, y1 with x0 < x1 and y0 < y1, not {corners.tolist()}")
    return corners


def cell_centres(box: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """x and y (rows, columns, 2) of the cells of a grid that covers the box."""
    x, y = np.meshgrid((np.arange(columns) + 0.5) / columns, (np.arange(rows) + 0.5) / rows)
    return box[:2] + np.stack([x, y], -1) * (box[2:] - box[:2])


def look_up(grid: np.ndarray, box: np.ndarray, points: np.ndarray, outside: int = 0) -> np.ndarray:
    """The cells of a grid (h, w) over the box at points (..., 2), and `outside` for points beyond it."""
    share = (points - box[:2]) / (box[2:] - box[:2])
    cell = (share * grid.shape[::-1]).astype(int).clip(0, np.subtract(grid.shape[::-1], 1))
    inside = ((share >= 0) & (share <= 1)).all(-1)
    return np.where(inside, grid[cell[..., 1], cell[..., 0]], grid.dtype.type(outside))


def window_around(box: np.ndarray, stretch: float = 0.5) -> np.ndarray:
    """The box that the encoder sees: a little larger, nearer to a square, and on whole pixels."""
    centre, sides = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
    half = 0.55 * sides**stretch * sides.max() ** (1 - stretch)
    return np.r_[np.floor(centre - half), np.ceil(centre + half)]


def photographs_in(path: PathLike) -> list[Path]:
    """The photographs in a folder, in order of name; or the path itself, if it is no folder."""
    if not Path(path).is_dir():
        return [Path(path)]
    return [file for file in sorted(Path(path).glob("[!.]*")) if file.suffix.lower() in PHOTOGRAPH_SUFFIXES]


def as_picture(photograph: Photograph) -> Image.Image:
    """A photograph as an 8-bit RGB image."""
    return Image.fromarray((255 * read_photograph(photograph)).round().astype(np.uint8))


def crop(picture: Image.Image, window: np.ndarray, size: int) -> np.ndarray:
    """The window's pixels as (size, size, 3) uint8; grey where it leaves the picture."""
    scale = np.tile(size / (window[2:] - window[:2]), 2)
    origin, limits = np.tile(window[:2], 2), np.tile(picture.size, 2)
    x0, y0, x1, y1 = seen = ((window.clip(0, limits) - origin) * scale).round().astype(int)
    if x1 <= x0 or y1 <= y0:
        raise InputError(f"a box lies outside its photograph of {picture.width} by {picture.height} pixels")
    pixels = np.full((size, size, 3), 116, np.uint8)
    source = (seen / scale + origin).clip(0, limits)
    resized = picture.resize((x1 - x0, y1 - y0), Image.Resampling.BICUBIC, tuple(source))
    pixels[y0:y1, x0:x1] = np.asarray(resized)
    return pixels
