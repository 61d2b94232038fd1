"""Lit, antialiased pictures of a mesh on white."""

import numpy as np
from PIL import Image
from scipy.ndimage import maximum_filter, uniform_filter

from meshcorr.geometry.projection import interpolate
from meshcorr.mesh.topology import area_vectors, sum_at_vertices, unit
from meshcorr.render.paint import checkerboard
from meshcorr.render.raster import Camera, Raster, shade
from meshcorr.render.strays import without_strays
from meshcorr.render.tiles import tiles

OVERSAMPLING = 2


class Portrait:
    """A mesh drawn once from a view, at (height, width), to be painted in as many ways as needed.

    Pictures are (height, width, 3) uint8. Winding does not matter, and non-finite faces are left out. A cloud
    is drawn as small tiles.

    Args:
        vertices: Positions (n, 3).
        faces: Triangles (m, 3), of which a cloud has none.
        view: A rotation (3, 3) whose rows point right, up and backwards.
        size: The height and width in pixels.
        frame: The points (k, 3) that the picture holds; by default the shape without its stray points.
    """

    def __init__(
        self,
        vertices: np.ndarray,
        faces: np.ndarray,
        view: np.ndarray,
        size: tuple[int, int] = (400, 500),
        *,
        frame: np.ndarray | None = None,
    ) -> None:
        origin, shape = np.arange(len(vertices)), (vertices, faces)
        if not len(faces):
            vertices, faces, origin = tiles(vertices)
        faces = faces[np.isfinite(vertices).all(1)[faces].all(1)]
        if frame is None:
            is_used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
            frame = vertices[is_used & np.isfinite(without_strays(*shape)[origin, 0])]
        camera = Camera.framing(frame, view, (OVERSAMPLING * size[0], OVERSAMPLING * size[1]), 0.03)
        raster = camera.rasterise(vertices, faces)
        self._camera, self._depth, self._mask = camera, raster.depth, raster.mask
        covering, self._weights = raster.faces[self._mask], raster.barycentric[self._mask].astype(float)
        self._corners = faces.take(covering, axis=0)

        # Only faces in sight are summed, each turned to the camera, so any winding shades the same.
        seen = faces[np.flatnonzero(np.bincount(covering))]
        normals = unit(area_vectors(vertices, seen) * camera.scale**2) @ view.T
        normals = unit(sum_at_vertices(normals * np.sign(normals[:, 2:]), seen, len(vertices)))
        normals, self._origin = unit(interpolate(normals, self._corners, self._weights)), origin
        self._light = (shade(normals, ambient=0.5) * _openness(raster, camera.scale))[:, None]
        self._gloss = 0.1 * np.maximum(normals @ [[-0.19], [0.32], [0.93]], 0) ** 30

    def coloured(self, colours: np.ndarray) -> np.ndarray:
        """A picture of the mesh in colours.

        Args:
            colours: RGB (n, 3) from 0 to 1 at each vertex.
        """
        return self._picture(self._at_pixels(colours))

    def chequered(self, coordinates: np.ndarray, colours: np.ndarray) -> np.ndarray:
        """A picture of the mesh in colours, under a checkerboard that is sharp inside triangles.

        Args:
            coordinates: Each vertex's place (n, 2) on the checkerboard.
            colours: RGB (n, 3) from 0 to 1 at each vertex.
        """
        return self._picture(checkerboard(self._at_pixels(coordinates), self._at_pixels(colours)))

    def find(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where points on the shape are in the picture, as x and y (p, 2), and which are in sight (p,).

        Args:
            points: Finite positions (p, 3).
        """
        x, y, depth = self._camera.project(points).T
        height, width = self._mask.shape
        rows, columns = np.clip(y, 0, height - 1).astype(int), np.clip(x, 0, width - 1).astype(int)
        front = maximum_filter(self._depth, 3)[rows, columns]
        return np.c_[x, y] / OVERSAMPLING, depth < front + 0.01 * width / self._camera.scale

    def _at_pixels(self, values: np.ndarray) -> np.ndarray:
        return interpolate(values[self._origin], self._corners, self._weights)

    def _picture(self, colours: np.ndarray) -> np.ndarray:
        image = np.full((*self._mask.shape, 3), 255, dtype=np.uint8)
        image[self._mask] = np.clip(255 * (1.05 * colours * self._light + self._gloss), 0, 255)
        return np.array(Image.fromarray(image).reduce(OVERSAMPLING))


def _openness(raster: Raster, scale: float) -> np.ndarray:
    """For each covered pixel, 1 in the open and less behind its surroundings: cheap ambient occlusion."""
    mask, reach = raster.mask, max(min(raster.depth.shape) // 16, 1)
    # A stray point far in front must not darken all that is around it.
    limit = max(raster.depth.shape) / scale
    depth = np.where(mask, raster.depth.clip(-limit, limit) * (scale / reach), 0).astype(np.float32)
    total, cover = (uniform_filter(uniform_filter(x, reach), reach)[mask] for x in (depth, np.float32(mask)))
    return 1 - 0.3 * np.tanh(np.maximum(depth[mask] - total / cover, 0))
