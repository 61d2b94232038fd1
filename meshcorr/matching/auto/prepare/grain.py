"""The grain of a surface: its faintest bumps and hollows, at even contrast.

Relief is led by creases and joints, which move with the pose. Between them, only muscles, bones and wrinkles
keep skin from sliding, and those are drowned by the facets of a working copy. So they are measured on the
user's own faces.
"""

from typing import NamedTuple

import numpy as np

from meshcorr._support.kernel import kernel
from meshcorr.geometry.shell import ElasticShell
from meshcorr.geometry.surface import Surface, SurfacePoints
from meshcorr.geometry.vectors import cross, dot, normalised, plus, read, write

# Each band of the grain lies between two of these. The widest is also the reach of `Settings.polish`.
RADII = (0.004, 0.01, 0.025)
# Curvature that counts as flat, so that a plane or a ball has no grain.
FLAT = 0.7


class Curvature(NamedTuple):
    """The mean curvature of the user's own surface, gathered on a working copy."""

    integrals: np.ndarray  # (n, 2) of twice the mean curvature and of 1, around each working vertex
    density: float  # the user's vertices for each of those

    @classmethod
    def of(cls, shape: Surface) -> "Curvature":
        rings, integrals = np.zeros((len(shape.detail), 7)), np.zeros((len(shape.vertices), 2))
        _gather(shape.detail, shape.projected.faces, shape.feet, shape.faces, rings, integrals)
        return cls(integrals, len(rings) / len(integrals))

    def grain(self, shell: ElasticShell, size: float) -> np.ndarray:
        """Two bands (n, 2) of the curvature, at radii times `size`, over their local amplitude."""
        sums = [shell.smooth(self.integrals / shell.weights[:, None], size * radius) for radius in RADII]
        bands = -size * np.diff([total / (area + 1e-9) for total, area in map(np.transpose, sums)], axis=0).T
        return bands / (shell.smooth(np.abs(bands), size * RADII[-1]) + FLAT)


@kernel(fastmath=True)
def _gather(
    vertices: np.ndarray,
    faces: np.ndarray,
    feet: SurfacePoints,
    coarse_faces: np.ndarray,
    rings: np.ndarray,  # for each vertex: the gradient of the area, the normal, and the area
    totals: np.ndarray,
) -> None:
    for f in range(len(faces)):
        x, y = read(vertices, faces[f, 0], 0), read(vertices, faces[f, 1], 0)
        z = read(vertices, faces[f, 2], 0)
        sides = plus(z, -1.0, y), plus(x, -1.0, z), plus(y, -1.0, x)
        up = cross(sides[0], sides[1])
        normal = normalised(up)
        for corner in range(3):
            i = faces[f, corner]
            write(rings, i, 0, plus(read(rings, i, 0), 0.5, cross(normal, sides[corner])))
            write(rings, i, 3, plus(read(rings, i, 3), 1.0, up))
            rings[i, 6] += dot(up, normal) / 6
    for i in range(len(vertices)):
        bend = dot(read(rings, i, 0), normalised(read(rings, i, 3)))
        for corner in range(3):
            j, share = coarse_faces[feet.faces[i], corner], feet.barycentric[i, corner]
            totals[j, 0] += share * bend
            totals[j, 1] += share * rings[i, 6]
