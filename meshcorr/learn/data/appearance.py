"""What an image network sees at each vertex of a mesh."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from meshcorr.geometry.smooth_fit import smooth_fit
from meshcorr.geometry.surface import Surface
from meshcorr.learn.encoder import CROP_SIZE, Trunk, sample
from meshcorr.mesh.topology import unit
from meshcorr.render.raster import Camera, shade
from meshcorr.render.scenes import hollowness

MODES, VIEWS, DIMENSION = 128, 24, 64


@torch.no_grad()
def appearance(surface: Surface, trunk: Trunk, level: np.ndarray, views: int = VIEWS) -> np.ndarray:
    """The trunk's last features, averaged over plain renders, as coefficients (k, C) of the eigenfunctions.

    The rows of `level` are right, up and backwards. The cameras spiral round that up axis, from below to
    above, and a vertex counts by how squarely it is seen. The mean over the surface, which says only what
    species it is, is left out.
    """
    vertices, faces, size = surface.vertices, surface.faces, (CROP_SIZE, CROP_SIZE)
    albedo = 0.8 * np.exp(-hollowness(vertices, faces))
    turns = np.c_[137.5 * np.arange(views), np.linspace(-40, 45, views)]
    total, weights = np.zeros((len(vertices), trunk.widths[-1]), np.float32), np.zeros(len(vertices))
    for rotation in Rotation.from_euler("yx", turns, degrees=True).as_matrix() @ level:
        camera = Camera.framing(vertices, rotation, size)
        raster, normals = camera.rasterise(vertices, faces), surface.normals @ rotation.T
        grey = raster.interpolate(faces, albedo * shade(normals, (0, 0.6, 0.8), ambient=0.25), background=1)
        features = trunk.layers(torch.from_numpy(255 * grey)[None, ..., None].expand(-1, -1, -1, 3))[-1]
        x, y, depth = camera.project(vertices).T
        weight = abs(normals[:, 2]) * (depth < raster.depth[y.astype(int), x.astype(int)] + 3 / camera.scale)
        seen = np.flatnonzero(weight)
        positions = torch.from_numpy(2 * np.c_[x, y][seen] / CROP_SIZE - 1).float()
        total[seen] += weight[seen, None] * sample(features.cpu(), positions[None])[0].numpy()
        weights += weight
    values, basis = surface.eigenpairs(MODES + 1)
    mean = total / (weights[:, None] + 1e-6)
    return smooth_fit(basis, 1e-4 * values, surface.mass * weights.clip(0, 1), mean)[1:]


def shared_features(surfaces: Sequence[Surface], appearances: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Unit descriptors (n, 64) of each surface's vertices, on the principal axes of all the appearances."""
    stacked = np.concatenate(appearances)
    axes = np.linalg.eigh(stacked.T @ stacked)[1][:, -DIMENSION:]
    return [
        unit(surface.eigenpairs(MODES + 1)[1][:, 1:] @ (coefficients @ axes))
        for surface, coefficients in zip(surfaces, appearances, strict=True)
    ]
