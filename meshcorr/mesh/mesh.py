"""A triangle mesh exactly as the user gave it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Mesh:
    """Vertices (n, 3) float64 and faces (m, 3) int64, in the user's own count and order."""

    vertices: np.ndarray
    faces: np.ndarray
    name: str = "mesh"

    def __post_init__(self) -> None:
        object.__setattr__(self, "vertices", np.array(self.vertices, dtype=np.float64, order="C"))
        object.__setattr__(self, "faces", np.array(self.faces, dtype=np.int64, order="C"))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the vertices and faces."""
        return hashlib.sha256(self.vertices.tobytes() + self.faces.tobytes()).hexdigest()
