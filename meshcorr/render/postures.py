"""What a four-legged animal does in photographs: it walks, sits, lies, grazes and looks at the camera."""

from collections.abc import Mapping
from dataclasses import dataclass

import igl
import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.transform import Rotation

from meshcorr.geometry.sampling import path_graph
from meshcorr.mesh.topology import unit
from meshcorr.render.posing import Joint
from meshcorr.render.raster import Raster

MARKS = (
    "nose",
    "left_eye",
    "right_eye",
    "left_front_foot",
    "right_front_foot",
    "left_hind_foot",
    "right_hind_foot",
)


@dataclass(frozen=True, eq=False)
class Quadruped:
    """A mesh of unit area whose `vertices` (n, 3) stand along +y and face +z.

    `from_nose` (n,), `from_eyes` (2, n) and `from_feet` (4, n) are distances along its surface.
    """

    vertices: np.ndarray
    mass: np.ndarray
    normals: np.ndarray
    from_nose: np.ndarray
    from_eyes: np.ndarray
    from_feet: np.ndarray

    @classmethod
    def of(
        cls, vertices: np.ndarray, faces: np.ndarray, mass: np.ndarray, marks: Mapping[str, int]
    ) -> "Quadruped":
        """From a centred mesh that is upright along +y, and the vertex of each of the `MARKS`."""
        nose, eyes, feet = np.split([marks[name] for name in MARKS], [1, 3])
        level = vertices * [1, 0, 1]
        front = unit(level[eyes].sum(0) + [1, 1, -1, -1] @ level[feet] / 2)
        turned = vertices @ np.c_[np.cross([0, 1, 0], front), [0, 1, 0], front]
        normals = np.nan_to_num(igl.per_vertex_normals(turned, faces))
        distances = dijkstra(path_graph(vertices, faces), indices=np.r_[nose, eyes, feet])
        return cls(turned, mass, normals, distances[0], distances[1:3], distances[3:])

    def random_posture(self, rng: np.random.Generator, azimuth: float) -> tuple[np.ndarray, float]:
        """Posed vertices (n, 3), and the height of the ground, which hides what is below it.

        `azimuth` is the angle about +y, in radians, from straight ahead to the camera.
        """
        diameter, legs = self.from_nose.max(), -self.vertices[:, 1].min()
        posed = self.vertices + rng.uniform(0, 0.1) ** 2 * self.normals  # fur

        def bend(distance: np.ndarray, reach: float, turn: list[float], growth: float = 0.0) -> None:
            if joint := Joint.at(posed, self.mass, distance, reach, diameter):
                joint.bend(posed, turn, growth)

        sits, lies = rng.multinomial(1, [0.12, 0.15, 0.73])[:2]
        rearing, growth = sits * rng.uniform(0.5, 0.9), rng.uniform(-0.25, 0.1)
        for distance, is_fore in zip(self.from_feet, (True, True, False, False), strict=True):
            swing, knee = rng.normal(0, 0.25), abs(rng.normal(0, 0.35))
            if lies or (sits and not is_fore):
                swing, knee = rng.uniform(-1.5, -0.9), 0
            bend(distance, 0.35 * legs, [knee, 0, 0])
            bend(distance, 0.8 * legs, [swing + rearing, 0, 0], growth)
        look = np.clip(azimuth * rng.uniform(0, 1.1), -1.5, 1.5) if rng.random() < 0.6 else rng.normal(0, 0.4)
        nod = rearing + (rng.uniform(0.6, 1.3) if rng.random() < 0.12 else rng.normal(0, 0.25))
        from_head = self.from_eyes.mean(0) - self.from_eyes.mean(0).min()
        bend(from_head, 0.11 * diameter, [0, look / 2, rng.normal(0, 0.15)], rng.uniform(0, 0.35))
        bend(from_head, 0.2 * diameter, [nod, look / 2, 0])
        posed = Rotation.from_rotvec([-rearing, 0, 0]).apply(posed)
        return posed, posed[:, 1].min() + legs * rng.uniform(0, 0.4) * (rng.random() < 0.25)

    def face(self, raster: Raster, faces: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Factors (m, 1) that darken the eyes and the nose among the foreground pixels."""
        gaps = self.vertices[:, None] - self.vertices[[self.from_nose.argmin(), *self.from_eyes.argmin(1)]]
        gaps = np.linalg.norm(raster.interpolate(faces, gaps)[raster.mask], axis=-1)
        radii = rng.uniform(0.7, 1.3) * np.array([0.016, 0.009, 0.009])
        darkness = np.array([rng.uniform(0.2, 0.9), 0.9, 0.9])
        return 1 - (darkness * np.exp(-((gaps / radii) ** 4))).max(1, keepdims=True)
