"""Painting the images of a map's source into a layout of UVs on its target."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import distance_transform_edt

from meshcorr._support.progress import progress
from meshcorr.correspondence import Correspondence
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.surface import SurfacePoints, Triangulation
from meshcorr.io.editing.editor import Editor, Images, Layer
from meshcorr.io.formats.materials import into_first_tile
from meshcorr.mesh.clean import weld
from meshcorr.mesh.topology import face_areas, unit
from meshcorr.render.raster import Raster, rasterise
from meshcorr.transfer.sampling import colours_at, is_painted, layer_at, uv_at

_BLOCK = 2**18  # texels at a time
_RUN = 16  # texels in a row that share one search of the whole source
_TRIAL_SIZE = 512, 512


def further_layers(source: Editor) -> dict[str, Layer]:
    """The source's normal map if it has one, and its roughness and metalness if either has an image."""
    layers = {name: source.layer(name) for name in ("normal", "roughness", "metalness")}
    kinds = ("normal",), ("roughness", "metalness")
    return {
        name: layers[name]
        for kind in kinds
        if any(layers[k].image is not None for k in kind)
        for name in kind
    }


def sheets(target: Editor, strict: bool = True) -> list[np.ndarray] | None:
    """The faces that go into each image of a bake: all in one, or else one for each material.

    None if the target has no UVs or, being `strict`, if they do not give each face a place of its own.
    """
    uv, mesh = target.own_uv, target.mesh
    if uv is None or mesh.is_cloud:
        return None
    each = [np.flatnonzero(target.material == number) for number in np.unique(target.material)]
    areas, surface = _uv_areas(uv), np.nan_to_num(face_areas(mesh.vertices, mesh.faces), posinf=0)
    # A palette puts whole faces on single points.
    spread = areas.sum() > 0.02 and surface[areas < 1e-14].sum() < 0.02 * surface.sum()
    for groups in [np.arange(len(uv))], each:
        covered = sum(_draw(uv[faces], _TRIAL_SIZE)[0].mask.mean() for faces in groups)
        if spread and covered > 0.97 * areas.sum():
            return groups
    return None if strict else each


class Baker:
    """Bakes the source's colour, and its further `layers`. What has no counterpart keeps the target's own."""

    def __init__(self, match: Correspondence, target: Editor, layers: dict[str, Layer]) -> None:
        self._source, self._target, self._layers = match.source, target, layers
        self.closest = ClosestPoints(match.source)
        self._bijection = match.inverse.bijection
        self.corners = match.inverse.points[match.target.faces]
        self._matched = match.inverse.overlap[match.target.faces]
        self._own = {} if self._matched.all() else {name: target.layer(name) for name in ("colour", *layers)}
        if not match.source.is_cloud:
            self._welded = weld(match.source.vertices, match.source.faces)
            self._surface = Triangulation(self._welded.vertices, self._welded.faces)

    def __call__(self, faces: np.ndarray, uv: np.ndarray, size: tuple[int, int]) -> Images:
        """Images of (height, width) in which these faces of the target have the corner UVs (f, 3, 2)."""
        raster, drawn = _draw(uv, size)
        texels = np.flatnonzero(raster.mask)
        images: Images = {}
        if (normals := self._layers.get("normal")) and normals.uv is not None:
            source, target = self._source, self._target.mesh
            triangles = source.vertices[source.faces]
            frames = _tangents(triangles, normals.uv, triangles)
            images_of_frames = _tangents(target.vertices[target.faces[faces]], uv, self.corners[faces])
        for block in progress(np.array_split(texels, 1 + len(texels) // _BLOCK), label="baking"):
            which, weights = drawn[raster.faces.ravel()[block]], raster.barycentric.reshape(-1, 3)[block]
            own = faces[which], weights.astype(np.float64)
            found = self._on_source(*own)
            for name, values in self._values(own, found):
                if name == "normal":
                    turn = frames.take(found[0], axis=0) @ images_of_frames.take(which, axis=0).mT
                    values[:, :2] = 127.5 + _turned(values[:, :2] - 127.5, turn)
                image = images.setdefault(name, np.zeros((raster.mask.size, values.shape[1]), np.uint8))
                image[block] = self._with_own(name, values, own).round().clip(0, 255)
        # Every texel between the charts repeats the nearest within one, for the viewer's filtering.
        rows, columns = distance_transform_edt(~raster.mask, return_distances=False, return_indices=True)
        return {
            name: image.take(rows * size[1] + columns, axis=0, mode="clip") for name, image in images.items()
        }

    def _values(self, own: tuple, found: tuple) -> Iterator[tuple[str, np.ndarray]]:
        yield "colour", colours_at(self._source, *found)
        yield from ((name, layer_at(layer, *found)) for name, layer in self._layers.items())

    def _with_own(self, name: str, values: np.ndarray, own: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        if self._own:
            bare = np.flatnonzero((self._matched[own[0]] * own[1]).sum(axis=1) < 0.5)
            points = own[0][bare], own[1][bare]
            mesh = self._target.mesh
            painted = name == "colour" and is_painted(mesh)
            values[bare] = 255
            values[bare, :3] = (colours_at(mesh, *points) if painted else layer_at(self._own[name], *points))[
                :, :3
            ]
        return values

    def _on_source(self, faces: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The source's faces and weights for texels in the order of an image's rows."""
        if self._bijection:
            return self._bijection.carry(self._target.mesh, SurfacePoints(faces, weights))
        points = uv_at(self.corners, faces, weights)
        if self._source.is_cloud:
            return self.closest(points)
        # A walk from a neighbour's place is much quicker than a search.
        leads = (np.diff(faces, prepend=-1) != 0) | (np.arange(len(faces)) % _RUN == 0)
        seeds = self._welded.index[self._source.faces[self.closest.points(points[leads])[0], 0]]
        found = self._surface.closest(points, seeds[np.cumsum(leads) - 1])
        return self._welded.face_origin[found.faces], found.barycentric


def _draw(uv: np.ndarray, size: tuple[int, int]) -> tuple[Raster, np.ndarray]:
    """The triangles (f, 3, 2) on a repeating image, and which of them each face of the raster is."""
    uv = into_first_tile(uv)
    over = uv.max(axis=1) > 1
    parts = [np.flatnonzero((over >= shift).all(axis=1)) for shift in np.ndindex(2, 2)]
    moved = np.vstack([uv[part] - shift for part, shift in zip(parts, np.ndindex(2, 2), strict=True)])
    x, y = moved.reshape(-1, 2).T
    points = np.column_stack([x * size[1], (1 - y) * size[0], 0 * x])
    return rasterise(points, np.arange(len(points)).reshape(-1, 3), size), np.concatenate(parts)


def _uv_areas(uv: np.ndarray) -> np.ndarray:
    return np.abs(np.linalg.det(uv[:, 1:] - uv[:, :1])) / 2


def _tangents(triangles: np.ndarray, uv: np.ndarray, images: np.ndarray) -> np.ndarray:
    """The unit tangents along u and v of triangles (f, 3, 3), as vectors (f, 2, 3) on their images."""
    (a, b), (c, d) = (uv[:, 1:] - uv[:, :1]).transpose(1, 2, 0)
    mix = np.moveaxis(np.array([[d, -b], [-c, a]]) * np.sign(a * d - b * c), 2, 0)
    with np.errstate(all="ignore"):
        along_u, along_v = np.moveaxis(mix @ (triangles[:, 1:] - triangles[:, :1]), 1, 0)
        length = np.linalg.norm(along_u, axis=1, keepdims=True)
        shared = (unit(along_u) * along_v).sum(axis=1, keepdims=True)
        mix[:, 0] /= length
        mix[:, 1] = (mix[:, 1] - shared * mix[:, 0]) / np.linalg.norm(
            along_v - shared * unit(along_u), axis=1
        )[:, None]
        return np.nan_to_num(mix @ (images[:, 1:] - images[:, :1]), posinf=0, neginf=0)


def _turned(slopes: np.ndarray, jacobians: np.ndarray) -> np.ndarray:
    """Rows (p, 2) times the rotation or reflection nearest to each matrix (p, 2, 2)."""
    (a, b), (c, d), (x, y) = *jacobians.transpose(1, 2, 0), slopes.T
    side = np.where(a * d < b * c, -1, 1)
    cosine, sine = unit(np.column_stack([a + side * d, c - side * b])).T
    return np.column_stack([x * cosine + y * sine, side * (y * cosine - x * sine)])
