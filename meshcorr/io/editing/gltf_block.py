"""The vertex data of a glTF file, as the primitives that share it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from meshcorr.io.formats.gltf_document import Json
from meshcorr.io.formats.gltf_inline import UNSIGNED_INT, Accessor
from meshcorr.io.formats.polygons import split_seams
from meshcorr.mesh.topology import unit

_TRIANGLES = 4


@dataclass
class Block:
    """The primitives of one node that share their vertices."""

    node: int
    vertices: np.ndarray  # (k,) the mesh's vertex at each of these
    primitives: list[Json]
    faces: list[np.ndarray]  # for each primitive, the mesh's faces that it has
    triangles: list[np.ndarray]  # and those (f, 3) on these vertices, wound as in the mesh
    inside_out: bool  # whether its node mirrors it, so that the file winds them the other way

    def tables(self, shapes: bool = True) -> Iterator[Json]:
        """The attributes of each primitive, and those of its blend shapes."""
        for primitive in self.primitives:
            yield from [primitive["attributes"], *primitive.get("targets", []) * shapes]

    def set(self, name: str, accessor: Accessor, add: bool = True) -> None:
        """Give an attribute to every primitive or, without `add`, to those that have it."""
        if old := self.primitives[0]["attributes"].get(name):
            accessor = replace(accessor, notes=old.notes)
        for table in self.tables(shapes=False):
            if add or name in table:
                table[name] = accessor

    def change(self, name: str, change: Callable[[np.ndarray], np.ndarray], shapes: bool = False) -> None:
        """Replace the values of an attribute or, with `shapes`, its differences in the blend shapes."""
        changed = cache(lambda accessor: Accessor(change(accessor.values), notes=accessor.notes))
        for primitive in self.primitives:
            for table in primitive.get("targets", []) if shapes else [primitive["attributes"]]:
                if name in table:
                    table[name] = changed(table[name])

    def turn(self, matrices: np.ndarray) -> None:
        """Apply a linear map (k, 3, 3) to each vertex's normal, tangent and blend shapes."""
        across, side = np.linalg.pinv(matrices).mT, np.where(np.linalg.det(matrices) < 0, -1, 1)[:, None]
        size = np.linalg.norm(matrices, axis=(1, 2))[:, None] / np.sqrt(3) + 1e-30
        self.change("NORMAL", lambda normals: direction(times(across, normals)))
        self.change("TANGENT", lambda t: np.hstack([direction(times(matrices, t[:, :3])), t[:, 3:] * side]))
        self.change("POSITION", lambda steps: times(matrices, steps), shapes=True)
        self.change("NORMAL", lambda steps: times(across, steps) * size, shapes=True)
        self.change("TANGENT", lambda steps: times(matrices, steps) / size, shapes=True)

    def write_triangles(self) -> None:
        for primitive, triangles in zip(self.primitives, self.triangles, strict=True):
            if len(triangles):
                indices = (triangles[:, [0, 2, 1]] if self.inside_out else triangles).reshape(-1, 1)
                primitive |= {"indices": Accessor(indices, UNSIGNED_INT), "mode": _TRIANGLES}

    def add_uv(self, name: str, uv: np.ndarray) -> None:
        """Add the mesh's corner UVs (m, 3, 2) as an attribute. Copies of vertices on seams come last."""
        corners = np.vstack([uv[faces] for faces in self.faces]).reshape(-1, 2).astype(np.float32)
        indices, copied, table = split_seams(np.vstack(self.triangles).ravel(), corners, len(self.vertices))
        taken = cache(lambda accessor: replace(accessor, values=accessor.values[copied]))
        for attributes in self.tables():
            attributes |= {key: taken(accessor) for key, accessor in attributes.items()}
        self.set(name, Accessor(table * [1, -1] + [0, 1]))
        ends = np.cumsum([len(faces) for faces in self.faces])[:-1]
        self.vertices, self.triangles = self.vertices[copied], np.split(indices.reshape(-1, 3), ends)
        self.write_triangles()


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Vectors (k, 3) times one matrix (1, 3, 3), or each times its own (k, 3, 3)."""
    return (matrices @ vectors[..., None])[..., 0]


def direction(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors (k, 3), which glTF asks for even where there is no direction."""
    return np.where(np.linalg.norm(vectors, axis=1, keepdims=True) > 1e-25, unit(vectors), [0, 0, 1.0])
