"""A z-buffer rasteriser that needs neither a display nor OpenGL.

In camera coordinates x points right, y up and z at the viewer. In an image x runs right and y down, and
pixel (row, column) has its centre at (column + 0.5, row + 0.5).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from meshcorr._support.kernel import njit


@dataclass(frozen=True, eq=False)
class Raster:
    """What each pixel of an image sees."""

    faces: np.ndarray
    """(height, width) int32: the index of the nearest face, or -1 on the background."""
    barycentric: np.ndarray
    """(height, width, 3) float32: the point in that face; zeros on the background."""
    depth: np.ndarray
    """(height, width) float32: its depth; infinite on the background."""

    @property
    def mask(self) -> np.ndarray:
        """(height, width) bool: the pixels that the mesh covers."""
        return self.faces >= 0

    def interpolate(self, faces: np.ndarray, values: np.ndarray, background: ArrayLike = 0) -> np.ndarray:
        """Per-vertex `values` (n, ...) as a float32 image (height, width, ...).

        Args:
            faces: The triangles (m, 3) that were drawn.
            values: A row for each of their vertices.
            background: What the pixels off the mesh get.
        """
        columns = np.ascontiguousarray(values, dtype=np.float32).reshape(len(values), -1)
        image = np.empty((*self.faces.shape, *values.shape[1:]), dtype=np.float32)
        image[:] = background
        faces = np.ascontiguousarray(faces, dtype=np.int64)
        _interpolate(self.faces, self.barycentric, faces, columns, image.reshape(*self.faces.shape, -1))
        return image


@dataclass(frozen=True, eq=False)
class Camera:
    """A camera that looks at `target` from `distance` away; an infinite distance is orthographic."""

    rotation: np.ndarray
    """(3, 3): its rows are the camera's right, up and backward directions."""
    target: np.ndarray
    scale: float
    """Pixels per unit of length, at the target's depth."""
    size: tuple[int, int]
    """Height and width in pixels."""
    distance: float = np.inf

    @classmethod
    def framing(
        cls, vertices: np.ndarray, rotation: np.ndarray, size: tuple[int, int], margin: float = 0.05
    ) -> "Camera":
        """The orthographic camera that fits the finite vertices.

        Args:
            vertices: Positions (n, 3).
            rotation: The view (3, 3), whose rows point right, up and backwards.
            size: The height and width in pixels.
            margin: The share of the picture that is left free at each side.
        """
        turned = vertices[np.isfinite(vertices).all(1)] @ rotation.T
        low, high = turned.min(0), turned.max(0)
        extent = ((high - low)[:2] / size[::-1]).max()
        return cls(rotation, (low + high) / 2 @ rotation, (1 - 2 * margin) / (extent or 1.0), size)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Points (n, 3) as image x, y and depth: from the camera, or from the target if orthographic.

        Args:
            points: Positions in the mesh's coordinates.
        """
        with np.errstate(invalid="ignore", divide="ignore"):
            x, y, z = ((points - self.target) @ self.rotation.T).T
            scale = self.scale / (1 - z / self.distance)
            depth = self.distance - z if np.isfinite(self.distance) else -z
            return np.c_[self.size[1] / 2 + scale * x, self.size[0] / 2 - scale * y, depth]

    def rasterise(self, vertices: np.ndarray, faces: np.ndarray) -> Raster:
        """The mesh as this camera sees it.

        Args:
            vertices: Positions (n, 3).
            faces: Triangles (m, 3).
        """
        return rasterise(
            self.project(vertices), faces, self.size, perspective=bool(np.isfinite(self.distance))
        )


def rasterise(
    points: np.ndarray, faces: np.ndarray, size: tuple[int, int], *, perspective: bool = False
) -> Raster:
    """Draw both sides of triangles whose `points` (n, 3) are image x, y and depth; smaller depths are nearer.

    With `perspective`, depths are distances along the camera's axis and the barycentric coordinates are
    corrected for foreshortening. A face with a corner that is not finite, or behind that camera, is left out.
    """
    raster = Raster(
        np.full(size, -1, dtype=np.int32),
        np.zeros((*size, 3), dtype=np.float32),
        np.full(size, np.inf, np.float32),
    )
    points, faces = (
        np.ascontiguousarray(points, dtype=np.float64),
        np.ascontiguousarray(faces, dtype=np.int64),
    )
    _draw(points, faces, perspective, raster.faces, raster.barycentric, raster.depth)
    return raster


def shade(normals: np.ndarray, light: ArrayLike = (-0.35, 0.6, 0.72), ambient: float = 0.4) -> np.ndarray:
    """Brightness (...) in [0, 1] for normals (..., 3) of any length, in camera coordinates."""
    direction = np.asarray(light, dtype=np.float32)
    lengths = np.sqrt(np.einsum("...i,...i", normals, normals))
    cosine = normals @ (direction / np.linalg.norm(direction)) / np.maximum(lengths, 1e-30)
    # Smooth normals tip slightly backwards along an outline; only beyond that are they a back face's.
    cosine = np.where(normals[..., 2] < -0.4 * lengths, -cosine, cosine)
    # Light wraps a little past the terminator, so the unlit side keeps its form.
    lit = np.clip((cosine + 0.3) / 1.3, 0, 1)
    return ambient + (1 - ambient) * lit


@njit(cache=True, nogil=True)
def _draw(
    points: np.ndarray,
    faces: np.ndarray,
    perspective: bool,
    nearest: np.ndarray,
    barycentric: np.ndarray,
    depth: np.ndarray,
) -> None:
    height, width = nearest.shape
    for face in range(len(faces)):
        i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, az = points[i, 0], points[i, 1], points[i, 2]
        bx, by, bz = points[j, 0], points[j, 1], points[j, 2]
        cx, cy, cz = points[k, 0], points[k, 1], points[k, 2]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if area == 0 or not np.isfinite(area + az + bz + cz) or (perspective and min(az, bz, cz) <= 0):
            continue
        left, right = max(min(ax, bx, cx) - 0.5, 0.0), min(max(ax, bx, cx) - 0.5, width - 1.0)
        top, bottom = max(min(ay, by, cy) - 0.5, 0.0), min(max(ay, by, cy) - 0.5, height - 1.0)
        if left > right or top > bottom:
            continue
        sign = 1.0 if area > 0 else -1.0
        for row in range(int(np.ceil(top)), int(bottom) + 1):
            y = row + 0.5
            for column in range(int(np.ceil(left)), int(right) + 1):
                x = column + 0.5
                # Two faces get exactly opposite values for the edge they share, so no pixel falls between.
                u = sign * ((bx - x) * (cy - y) - (by - y) * (cx - x))
                v = sign * ((cx - x) * (ay - y) - (cy - y) * (ax - x))
                w = sign * ((ax - x) * (by - y) - (ay - y) * (bx - x))
                if u < 0 or v < 0 or w < 0 or u + v + w == 0:
                    continue
                if perspective:
                    u, v, w = u / az, v / bz, w / cz
                total = u + v + w
                z = (u * az + v * bz + w * cz) / total
                if z < depth[row, column]:
                    depth[row, column], nearest[row, column] = z, face
                    barycentric[row, column, 0] = u / total
                    barycentric[row, column, 1] = v / total
                    barycentric[row, column, 2] = w / total


@njit(cache=True, nogil=True)
def _interpolate(
    nearest: np.ndarray, barycentric: np.ndarray, faces: np.ndarray, values: np.ndarray, image: np.ndarray
) -> None:
    for row in range(nearest.shape[0]):
        for column in range(nearest.shape[1]):
            face = nearest[row, column]
            if face < 0:
                continue
            for channel in range(values.shape[1]):
                total = 0.0
                for corner in range(3):
                    total += barycentric[row, column, corner] * values[faces[face, corner], channel]
                image[row, column, channel] = total
