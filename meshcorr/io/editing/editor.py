"""What every editor can do, and the one for formats that hold no more than a Mesh does."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meshcorr.io.files import load, save
from meshcorr.io.formats.atlas import Paint, single_texture
from meshcorr.mesh.mesh import Mesh
from meshcorr.mesh.moving import moved, moved_normals

# The images of a material, and what each is where a material does not say.
NEUTRAL = {"colour": (0.66,) * 3, "normal": (0.5, 0.5, 1), "roughness": (0.5,) * 3, "metalness": (0,) * 3}

Images = dict[str, np.ndarray]


class Layer(NamedTuple):
    """One kind of image over a whole mesh: corner UVs (m, 3, 2) into it or, without one, `plain` (m, 3)."""

    uv: np.ndarray | None
    image: np.ndarray | None
    plain: np.ndarray

    @classmethod
    def of(cls, uv: np.ndarray | None, material: np.ndarray, paints: list[Paint]) -> "Layer":
        """From the paint of each material, and the material (m,) of each face."""
        plain = np.array([image if image.ndim == 1 else np.zeros(3) for image, _ in paints])[material]
        return cls(None, None, plain) if uv is None else cls(*single_texture(uv, material, paints), plain)


class Editor:
    """A mesh to change and save. Every array is indexed like `mesh`, which stays as it was given.

    Attributes:
        material: (m,) a number for each face's material.
        own_uv: (m, 3, 2) the UVs as the file has them, v pointing up; None if some faces have none.
        result: The mesh with the changes so far.
    """

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = self.result = mesh
        self.material, self.own_uv = np.zeros(len(mesh.faces), np.int64), mesh.uv
        self._images: Images = {}

    def layer(self, name: str) -> Layer:
        """What the materials give for one of the names in NEUTRAL. For "colour", only their plain colour."""
        return Layer(None, None, np.broadcast_to(NEUTRAL[name], (len(self.material), 3)))

    def set_colours(self, colours: np.ndarray) -> None:
        """Show these vertex colours (n, 3)."""
        self.result = replace(self.result, colours=colours, texture=None)

    def set_images(self, images: dict[int, Images], uv: np.ndarray | None = None) -> None:
        """Give each material these images, in `own_uv` or in new corner UVs (m, 3, 2)."""
        self._images, uv = images[0], self.own_uv if uv is None else uv
        self.result = replace(self.result, colours=None, uv=uv, texture=self._images.get("colour"))

    def set_vertices(self, vertices: np.ndarray, mirrored: bool = False) -> None:
        """Move the vertices (n, 3), with their normals. Faces of a mirror image are reversed."""
        mesh = self.result
        self.result = moved(mesh, vertices, mirrored)
        if mesh.normals is not None:
            normals = moved_normals(mesh.vertices, vertices, mesh.faces, mesh.normals, mirrored)
            self.result = replace(self.result, normals=normals)

    def set_frame(self, space: str | None, units: str | None) -> None:
        """Name the axes and the unit of length that the vertices are in."""
        self.result = replace(self.result, space=space, units=units)

    def save(self, path: Path) -> None:
        """Write the result. An editor is used up by this."""
        from meshcorr.io.editing import EDITORS

        suffix, has_more = path.suffix.lower(), len(self._images) > 1
        if suffix != ".gltf" and not (has_more and suffix in EDITORS):
            save(self.result, path)
            return
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder, path.stem + suffix.replace("gltf", "glb"))
            save(self.result, scratch)
            editor = EDITORS[suffix](load(scratch, textures=False))
            if has_more:
                editor.set_images({int(editor.material[0]): self._images})
            editor.save(path)
