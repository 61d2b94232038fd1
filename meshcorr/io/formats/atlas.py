"""One repeating image that looks as a file's materials do, whatever their number and wrap modes."""

import warnings
from typing import NamedTuple

import numpy as np

from meshcorr.io.formats.materials import colour_bytes, into_first_tile

REPEAT, MIRROR, CLAMP = "wrap", "symmetric", "edge"  # as `np.pad` names them
GREY = np.full(3, 0.8)

_GUTTER = 2  # texels around each packed image, so that filtering does not reach its neighbour
_LONGEST_SIDE = 8192  # texels, that images are extended to
_ROUNDING = 1e-3  # how far a UV that is meant to be on the image's border may be past it


class Paint(NamedTuple):
    """An image, with how it goes on past its border in u and in v; or a plain colour (3,) in 0..1."""

    image: np.ndarray
    wrap: tuple[str, str] = REPEAT, REPEAT


def single_texture(
    uv: np.ndarray, material: np.ndarray, paints: list[Paint]
) -> tuple[np.ndarray, np.ndarray | None]:
    """One image for all materials, and corner UVs (m, 3, 2) into it. Face f has `paints[material[f]]`.

    UVs that stay within a file's only image are not changed, nor is that image.
    """
    shared: dict[tuple, int] = {}
    same = [shared.setdefault((id(image), wrap), k) for k, (image, wrap) in enumerate(paints)]
    material = np.array(same)[material]
    used = np.flatnonzero(np.bincount(material))
    if all(paints[k].image.ndim == 1 for k in used):
        return uv, None
    if len(used) == 1:
        return _repeating(uv, paints[used[0]], _LONGEST_SIDE)

    uv, tiles, longest = np.nan_to_num(uv, posinf=0, neginf=0), {}, _LONGEST_SIDE / np.sqrt(len(used))
    order = np.argsort(material, kind="stable")
    faces = dict(zip(used, np.split(order, np.searchsorted(material[order], used[1:])), strict=True))
    for k, mine in faces.items():
        if paints[k].image.ndim == 1:
            uv[mine], image = 0.5, np.tile(colour_bytes(np.clip(paints[k].image, 0, 1)), (4, 4, 1))
        else:
            own, image = _repeating(uv[mine], paints[k], longest)
            own = into_first_tile(own)
            for axis in 0, 1:
                own[..., axis], image = _extended(own[..., axis], image, axis, REPEAT, longest)
            uv[mine] = own
        tiles[k] = np.pad(image, [(_GUTTER,), (_GUTTER,), (0,)], mode="edge")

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
        uv[faces[k]] = (origin + uv[faces[k]] * size) / (width, height)
    return uv, atlas


def _repeating(uv: np.ndarray, paint: Paint, longest: float) -> tuple[np.ndarray, np.ndarray]:
    """UVs and an image that, by repeating, show what the paint's wrap modes do."""
    image = paint.image
    if paint.wrap == (REPEAT, REPEAT):
        return uv, image
    uv = np.nan_to_num(uv, posinf=0, neginf=0)
    for axis, mode in enumerate(paint.wrap):
        along = uv[..., axis]
        if mode == REPEAT or (along.min() > -_ROUNDING and along.max() < 1 + _ROUNDING):
            continue
        if mode == MIRROR:
            mirrored = np.flip(image, 1 - axis)
            image = np.hstack([image, mirrored]) if axis == 0 else np.vstack([mirrored, image])
            along /= 2
        else:
            # A face that is wholly past the border shows only the last texels, however far out it is.
            half = 0.5 / image.shape[1 - axis]
            along[(along >= 1).all(axis=1)], along[(along <= 0).all(axis=1)] = 1 - half, half
            along[:], image = _extended(along, image, axis, CLAMP, longest)
    return uv, image


def _extended(
    along: np.ndarray, image: np.ndarray, axis: int, mode: str, longest: float
) -> tuple[np.ndarray, np.ndarray]:
    """The image, continued in u (axis 0) or v until it covers these coordinates, and those within it."""
    size = image.shape[1 - axis]
    past = np.array([-along.min(), along.max() - 1])
    wanted = np.where(past > _ROUNDING, np.ceil(np.minimum(past, 2**20) * size) + 1, 0)
    spare = max(longest - size, min(3 * size, 2 * _LONGEST_SIDE - size), size)
    if wanted.sum() > spare:
        warnings.warn("a texture is stretched on faces that reach far past its border", stacklevel=2)
        wanted = np.minimum(wanted, max(spare / 2, spare - wanted.min()))
    below, above = wanted.astype(int)
    if below or above:
        padding = [(0, 0), (below, above), (0, 0)] if axis == 0 else [(above, below), (0, 0), (0, 0)]
        image = np.pad(image, padding, mode)  # type: ignore[call-overload]
    return np.clip((along * size + below) / (size + below + above), 0, 1), image
