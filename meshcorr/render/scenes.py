"""Training pictures of a mesh in random poses, coats and surroundings, with the vertex under each pixel."""

from collections.abc import Mapping, Sequence

import igl
import numpy as np
from matplotlib.colors import hsv_to_rgb
from PIL import Image, ImageDraw, ImageFilter
from scipy.spatial.transform import Rotation

from meshcorr.geometry.upright import upright_rotation
from meshcorr.render.posing import distances_from_extremities, random_pose
from meshcorr.render.postures import Quadruped
from meshcorr.render.raster import Camera, Raster


class Studio:
    """Renders one connected mesh of unit area, centred on the origin, whose back points along `up`.

    `colours` (n, 3) in [0, 1] are its own, if it has any. A quadruped comes with `marks`, the vertices
    of `postures.MARKS`. `slenderness` (n,) says how much each vertex deserves a label.
    """

    def __init__(
        self,
        vertices: np.ndarray,
        faces: np.ndarray,
        up: np.ndarray,
        colours: np.ndarray | None = None,
        marks: Mapping[str, int] | None = None,
    ) -> None:
        self.vertices, self.faces = vertices @ upright_rotation(up), faces
        self.colours = colours
        self.mass = np.bincount(faces.ravel(), np.repeat(igl.doublearea(vertices, faces), 3)) / 6
        self.from_extremities = distances_from_extremities(vertices, faces)
        self.hollows = hollowness(vertices, faces)
        self.animal = Quadruped.of(self.vertices, faces, self.mass, marks) if marks else None
        if self.animal is not None:
            self.vertices = self.animal.vertices
        # Legs, ears and muzzles have little area, and are where most of what matters is.
        from_tip = self.from_extremities.min(0) / self.from_extremities.max()
        self.slenderness = 1 + 4 * np.exp(-((from_tip / 0.15) ** 2))
        # Close-ups favour what is high and far from the middle, as photographers favour heads.
        outward = (
            np.linalg.norm(self.vertices[:, ::2], axis=1) if self.animal is None else self.vertices[:, 2]
        )
        lofty = self.vertices[:, 1] + 2 * outward
        self.interest = self.mass * np.exp(1.5 * lofty / lofty.std())

    def render(self, rng: np.random.Generator, size: int = 256) -> tuple[np.ndarray, np.ndarray]:
        """An image (size, size, 3) uint8, and the vertex nearest to what each pixel shows, or -1."""
        azimuth, posed, ground = rng.uniform(-180, 180), self.vertices, -np.inf
        if self.animal is not None:
            # Photographers stand in front of an animal more often than behind it.
            azimuth = azimuth if rng.random() < 0.3 else rng.normal(0, 60)
            posed, ground = self.animal.random_posture(rng, np.radians(azimuth))
        shown = posed[:, 1] > ground
        posed = random_pose(posed, self.mass, self.from_extremities, rng)
        camera = self._camera(posed, shown, azimuth, rng, size)
        # A face with a corner that is not finite is not drawn.
        raster = camera.rasterise(np.where(shown[:, None], posed, np.nan), self.faces)
        labels, mask = vertex_labels(raster, self.faces), raster.mask

        normals = np.nan_to_num(igl.per_vertex_normals(posed, self.faces))
        sun = rng.normal(0, 0.6, 3) + [0, 0.8, 0] + 0.7 * camera.rotation[2]
        ambient = rng.uniform(0.3, 0.8)
        light = ambient * (0.8 + 0.2 * normals[:, 1])
        light += (1.25 - ambient) * (normals @ sun / np.linalg.norm(sun)).clip(0)
        light *= np.exp(-rng.uniform(0.3, 1.5) * self.hollows)
        image = _backdrop(rng, size)
        image[mask] = self._coat(raster, rng) * raster.interpolate(self.faces, light)[mask, None]
        if self.animal is not None:
            image[mask] *= self.animal.face(raster, self.faces, rng)

        if rng.random() < 0.25:
            hidden = _occluder(rng, size)
            if (mask & ~hidden).sum() > mask.sum() / 2:
                image[hidden], labels[hidden] = _backdrop(rng, size)[hidden], -1
        picture = Image.fromarray((255 * image.clip(0, 1)).astype(np.uint8))
        return np.asarray(picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.9)))), labels

    def _camera(
        self, posed: np.ndarray, shown: np.ndarray, azimuth: float, rng: np.random.Generator, size: int
    ) -> Camera:
        roll = rng.normal(0, 7 if rng.random() < 0.85 else 35)
        angles = [-azimuth, rng.normal(12, 16), roll]
        rotation = Rotation.from_euler("yxz", angles, degrees=True).as_matrix()
        whole = Camera.framing(posed[shown], rotation, (size, size), margin=rng.uniform(0.05, 0.12))
        target, zoom = whole.target, 1.0
        if rng.random() < 0.25:
            focus = posed[rng.choice(len(posed), p=self.interest / self.interest.sum())]
            zoom = rng.uniform(1.3, 2.4)
            target = focus + (target - focus) * 0.8 / zoom
        distance = np.linalg.norm(posed - target, axis=1).max() * rng.uniform(2, 6)
        return Camera(rotation, target, whole.scale * zoom, (size, size), distance)

    def _coat(self, raster: Raster, rng: np.random.Generator) -> np.ndarray:
        """The colours (m, 3) of the foreground pixels."""
        mask, size = raster.mask, len(raster.mask)
        if self.colours is not None and rng.random() < 0.5:
            return raster.interpolate(self.faces, self.colours)[mask]
        waves = rng.normal(size=(3, 12)) * np.exp(rng.uniform(np.log(4), np.log(50)))
        phases = raster.interpolate(self.faces, self.vertices @ waves + rng.uniform(0, 7, 12))[mask]
        pattern = np.sin(phases).sum(1, keepdims=True) / 6**0.5 - rng.uniform(0, 2)
        share = 0.5 + 0.5 * np.tanh(pattern * np.exp(rng.uniform(-1, 2)))
        # Fur is black, white, grey or a shade of brown.
        hsv = np.c_[rng.normal(0.07, 0.025, 2) % 1, rng.uniform(0, 0.85, 2) ** 1.5, rng.uniform(0.15, 1, 2)]
        ground, patch = hsv_to_rgb(hsv)
        hair = _noise(rng, size, rng.integers(size // 8, size // 2, 2))
        hair = hair + _noise(rng, size, (24, 24)) / 2
        return (ground + share * (patch - ground)) * (1 + rng.uniform(0, 0.15) * hair[mask, None])


def vertex_labels(raster: Raster, faces: np.ndarray) -> np.ndarray:
    """(height, width): the corner of each pixel's face with the largest weight, or -1 on the background."""
    return np.where(raster.mask, faces[raster.faces, raster.barycentric.argmax(-1)], -1)


def hollowness(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(n,) in [0, 1]: how deep in a crease each vertex lies. Darkening these brings out eyes and mouths."""
    adjacency = igl.adjacency_matrix(faces)
    towards = adjacency @ vertices / np.asarray(adjacency.sum(1)) - vertices
    depth = (towards * np.nan_to_num(igl.per_vertex_normals(vertices, faces))).sum(1)
    return (4 * depth / igl.avg_edge_length(vertices, faces)).clip(0, 1)


def _noise(rng: np.random.Generator, size: int, cells: Sequence[int] | np.ndarray) -> np.ndarray:
    """Smooth noise (size, size) that varies over about `cells` = (rows, columns) cells."""
    coarse = Image.fromarray(rng.standard_normal(tuple(cells), dtype=np.float32))
    return np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC))


def _backdrop(rng: np.random.Generator, size: int) -> np.ndarray:
    """Mottled ground under a mottled sky with a few things lying about."""
    hsv = np.c_[rng.uniform(0.03, [0.7, 0.35, 1]), rng.uniform(0, 0.65, 3), rng.uniform(0.2, 1, 3)]
    sky, ground, clutter = hsv_to_rgb(hsv).astype(np.float32)
    rows = np.linspace(0, 1, size)[:, None] + 0.05 * _noise(rng, size, (3, 4))
    image = np.where((rows > rng.uniform(0, 0.8))[..., None], ground, sky)
    for _ in range(rng.integers(3)):
        image[_occluder(rng, size)] = clutter * rng.uniform(0.5, 1.2)
    mottle = sum(rng.uniform(0, 0.15) * _noise(rng, size, (cells, cells)) for cells in (4, 12, 40, 120))
    return image * (1 + np.asarray(mottle)[..., None])


def _occluder(rng: np.random.Generator, size: int) -> np.ndarray:
    """(size, size) bool: a post, a rail or a slab."""
    canvas = Image.new("1", (size, size))
    ends = rng.uniform(-0.2, 1.2, 4) * size
    ImageDraw.Draw(canvas).line(ends.tolist(), fill=1, width=int(size * rng.uniform(0.03, 0.35)))
    return np.asarray(canvas)
