"""A user's mesh, with the work on it that serves in every pair."""

import os
from collections.abc import Callable
from contextlib import nullcontext, suppress
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path

from meshcorr._support.storage import PathLike
from meshcorr._support.threads import serial_blas
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.surface import Surface
from meshcorr.io import MeshLike, as_mesh
from meshcorr.matching.auto.guidance import NO_LANDMARKS
from meshcorr.matching.auto.prepare.shape import FINE_VERTICES, pyramid, working_copy
from meshcorr.matching.pieces import align_objects
from meshcorr.matching.prepared_archive import read_prepared, write_prepared
from meshcorr.mesh import Mesh
from meshcorr.mesh.objects import Part, Scene, find_scenes


@dataclass(eq=False, repr=False)
class PreparedMesh:
    """What `meshcorr.prepare` returns. `mesh` is the shape as you gave it; do not edit that afterwards."""

    mesh: Mesh
    _scenes: tuple[Scene, ...] = ()
    _copies: dict[str, Surface] = field(default_factory=dict)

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

        Args:
            path: The file to write, whose name must end in .npz.
        """
        if not _is_archive(path):
            raise InputError(f"{path}: the name of a prepared mesh must end in .npz")
        write_prepared(path, self.mesh, (self._scenes, self._copies))

    @property
    def scenes(self) -> tuple[Scene, ...]:
        """The objects in the mesh, with and without whatever may be their supports."""
        if not self._scenes:
            self._scenes = find_scenes(self.mesh)
        return self._scenes

    @property
    def is_plain(self) -> bool:
        """Whether the mesh can only be taken for one object and nothing else."""
        return len(self.scenes) == 1 and self.scenes[0].is_plain

    @property
    def is_settled(self) -> bool:
        """Whether its largest object is the same, whatever it is matched with."""
        return len(self.scenes) == 1 and not self.scenes[0].has_touching

    def narrowed(self, scene: Scene) -> "PreparedMesh":
        """The mesh as nothing but the largest object of a scene, passing over any that is only a support."""
        chosen = min(scene.objects, key=lambda each: each.is_support)
        copies = {key: own for key, own in self._copies.items() if key == chosen.outer.key}
        return PreparedMesh(self.mesh, (Scene(self.mesh, (chosen,)),), copies)

    @property
    def largest(self) -> Surface:
        """The working copy of a narrowed mesh's object."""
        return self.working_copy(self.scenes[0].objects[0].outer)

    @serial_blas()
    def working_copy(self, part: Part) -> Surface:
        surface = self._copies.get(part.key) or working_copy(part.mesh)
        if self._is_worth_keeping(part):
            self._copies[part.key] = surface
        return surface

    def _is_worth_keeping(self, part: Part) -> bool:
        """A copy takes megabytes however small its part, so of many small objects none is kept."""
        whole = sum(len(each.outer.vertices) for each in self.scenes[-1].objects)
        return len(part.vertices) >= min(whole / 8, 4 * FINE_VERTICES)

    def completed(self) -> "PreparedMesh":
        """Itself, once all that `align` would otherwise do on first use has been done."""
        return self.after(lambda surface: pyramid(surface).invariants)

    @serial_blas()
    def after(self, work: Callable[[Surface], object]) -> "PreparedMesh":
        """Itself, once some work has been done on each of the working copies that it keeps."""
        parts = (each.outer for scene in self.scenes for each in (*scene.together.objects, *scene.objects))
        for part in filter(self._is_worth_keeping, parts):
            with nullcontext() if self.is_plain else suppress(InputError):  # `align` may do without that part
                work(self.working_copy(part))
        return self

    def lean(self) -> "PreparedMesh":
        """A copy without the pyramids. They take nine tenths of the memory, and are made again on use."""
        surfaces = {key: copy(own) for key, own in self._copies.items()}
        for each in surfaces.values():
            each.derived = {name: value for name, value in each.derived.items() if name != "pyramid"}
        return PreparedMesh(self.mesh, self._scenes, surfaces)


def on_whole_meshes(a: PreparedMesh, b: PreparedMesh, match: Correspondence) -> Correspondence:
    """A map between two narrowed shapes, as one between the meshes that hold them."""
    return align_objects(a.scenes[0], b.scenes[0], _Given(match), NO_LANDMARKS)


def _is_archive(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".npz"


@dataclass(frozen=True)
class _Given:
    match: Correspondence

    def __call__(self, *_: object) -> Correspondence:
        return self.match
