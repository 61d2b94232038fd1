"""A user's mesh, with the work on it that serves in every pair."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from meshcorr._support.storage import PathLike
from meshcorr._support.threads import serial_blas
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.surface import Surface
from meshcorr.matching.auto.guidance import NO_LANDMARKS
from meshcorr.matching.auto.prepare.shape import pyramid, working_copy
from meshcorr.matching.auto.select.sides import asymmetry
from meshcorr.matching.auto.settings import Settings
from meshcorr.matching.pieces import align_objects
from meshcorr.matching.prepared_archive import read_prepared, write_prepared
from meshcorr.mesh import Mesh, MeshLike, as_mesh
from meshcorr.mesh.objects import Part, Scene, find_objects


@dataclass(eq=False, repr=False)
class PreparedMesh:
    """What `meshcorr.prepare` returns. `mesh` is the shape as you gave it; do not edit that afterwards."""

    mesh: Mesh
    _scene: Scene | None = None
    _copies: dict[Part, Surface] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<PreparedMesh {self.mesh.name}>"

    @classmethod
    def of(cls, shape: "MeshLike | PreparedMesh") -> "PreparedMesh":
        """A mesh with no work done yet, one that has been prepared, or the .npz file that `save` wrote."""
        if isinstance(shape, PreparedMesh):
            return shape
        if not (isinstance(shape, str | os.PathLike) and _is_archive(shape)):
            return cls(as_mesh(shape))
        mesh, derived = read_prepared(shape)
        return cls(mesh, *derived or ())

    def save(self, path: PathLike) -> None:
        """Write an .npz file, which `prepare` and `align` take in place of the shape.

        It holds the whole mesh, so another release of meshcorr opens it too, and prepares that again.
        """
        if not _is_archive(path):
            raise InputError(f"{path}: the name of a prepared mesh must end in .npz")
        write_prepared(path, self.mesh, (self._scene, self._copies))

    @property
    def scene(self) -> Scene:
        """The objects in the mesh."""
        if self._scene is None:
            self._scene = find_objects(self.mesh)
        return self._scene

    def scene_keeping(self, vertices: np.ndarray) -> Scene:
        """The same, given that these vertices are not clutter."""
        return find_objects(self.mesh, vertices) if len(vertices) and not self.scene.is_plain else self.scene

    @property
    def largest(self) -> Surface:
        """The working copy of the largest object."""
        return self.working_copy(self.scene.objects[0].outer)

    @serial_blas()
    def working_copy(self, part: Part) -> Surface:
        if part not in self._copies:
            self._copies[part] = working_copy(part.mesh)
        return self._copies[part]

    @serial_blas()
    def completed(self) -> "PreparedMesh":
        """Itself, once all that `align` would otherwise do on first use has been done."""
        for each in self.scene.objects:
            asymmetry(pyramid(self.working_copy(each.outer)), Settings())
        return self


def on_whole_meshes(a: PreparedMesh, b: PreparedMesh, match: Correspondence) -> Correspondence:
    """A map between the largest objects, as one between the meshes that hold them."""
    first, second = (
        replace(each.scene, objects=each.scene.objects[:1], is_assembly=False) for each in (a, b)
    )
    return align_objects(first, second, _Given(match), NO_LANDMARKS)


def _is_archive(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".npz"


@dataclass(frozen=True)
class _Given:
    match: Correspondence

    def __call__(self, *_: object) -> Correspondence:
        return self.match
