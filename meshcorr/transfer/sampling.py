"""Looking up images, and whatever else colours a mesh, at points on its faces."""

import numpy as np

from meshcorr._support.kernel import njit
from meshcorr.geometry.projection import interpolate
from meshcorr.io.editing.editor import Layer
from meshcorr.mesh import Mesh


def uv_at(uv: np.ndarray, faces: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    """Corner values (m, 3, d), such as UVs, at points on the given faces (p,), as (p, d)."""
    return np.einsum("pc,pcd->pd", barycentric, uv.take(faces, axis=0))


def sample(texture: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """The bilinear colours (p, channels), in 0..255, of a repeating image at (p, 2).

    The readers put a file's other wrap modes into the image and the UVs.
    """
    return _bilinear(np.ascontiguousarray(texture), np.ascontiguousarray(uv, dtype=np.float64))


def layer_at(layer: Layer, faces: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    """A layer's values (p, channels), in 0..255."""
    if layer.uv is None or layer.image is None:
        return 255 * layer.plain[faces]
    return sample(layer.image, uv_at(layer.uv, faces, barycentric))


def is_textured(mesh: Mesh) -> bool:
    return mesh.uv is not None and mesh.texture is not None and not mesh.is_cloud


def is_painted(mesh: Mesh) -> bool:
    return mesh.colours is not None or is_textured(mesh)


def colours_at(mesh: Mesh, faces: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    """The colours (p, 3 or 4), in 0..255, of a painted mesh: its texture's, or else its vertices'."""
    if mesh.uv is not None and mesh.texture is not None and not mesh.is_cloud:
        return sample(mesh.texture, uv_at(mesh.uv, faces, barycentric))
    assert mesh.colours is not None
    return 255 * interpolate(mesh.colours, mesh.corners[faces], barycentric)


@njit(cache=True, nogil=True)
def _bilinear(texture: np.ndarray, uv: np.ndarray) -> np.ndarray:
    height, width, channels = texture.shape
    colours = np.zeros((len(uv), channels))
    for p in range(len(uv)):
        u, v = uv[p, 0], uv[p, 1]
        if not np.isfinite(u + v):
            continue
        # A UV that is meant to be on the border may be just past it.
        u, v = u if abs(u - 0.5) < 0.501 else u % 1, v if abs(v - 0.5) < 0.501 else v % 1
        x, y = (
            min(max(u * width - 0.5, 0.0), width - 1.0),
            min(max((1 - v) * height - 0.5, 0.0), height - 1.0),
        )
        left, top = int(x), int(y)
        right, bottom, s, t = min(left + 1, width - 1), min(top + 1, height - 1), x - left, y - top
        for c in range(channels):
            upper = (1 - s) * texture[top, left, c] + s * texture[top, right, c]
            colours[p, c] = (1 - t) * upper + t * (
                (1 - s) * texture[bottom, left, c] + s * texture[bottom, right, c]
            )
    return colours
