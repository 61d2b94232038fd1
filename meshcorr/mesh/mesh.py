"""A triangle mesh exactly as the user gave it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from meshcorr.errors import InputError

MAX_FACES = 10_000_000
MAX_VERTICES = 3 * MAX_FACES  # STL repeats a vertex in every face that uses it


def check_size(vertex_count: int = 0, face_count: int = 0) -> None:
    """Refuse counts past the size limit. Readers call this before they read what is counted."""
    for count, limit, what in (face_count, MAX_FACES, "faces"), (vertex_count, MAX_VERTICES, "vertices"):
        if count > limit:
            raise InputError(f"{count:,} {what} are over the limit of {limit:,}; decimate the mesh first")
        if count < 0:
            raise InputError(f"the number of {what} is given as {count}")


@dataclass(frozen=True, eq=False, repr=False)
class Mesh:
    """A triangle mesh in the user's own vertex count and order.

    Arrays, lists and tensors are accepted and copied. Non-finite or unused vertices, degenerate faces
    and separate pieces are kept as they are.

    Attributes:
        vertices: (n, 3) float64.
        faces: (m, 3) int64, 0-based.
        name: What messages call the mesh.
        colours: (n, 3) float64, sRGB in [0, 1]. Integers are taken to be in 0..255; alpha is dropped.
        uv: (m, 3, 2) float64, for each corner of each face, v pointing up. (n, 2) is accepted too.
        texture: (height, width, 3 or 4) uint8, top row first: the image that `uv` points into.
        space: "LPS" or "RAS" if the file names its anatomical axes, as those of 3D Slicer do.
    """

    vertices: np.ndarray
    faces: np.ndarray
    name: str = "mesh"
    colours: np.ndarray | None = None
    uv: np.ndarray | None = None
    texture: np.ndarray | None = None
    space: str | None = None

    def __post_init__(self) -> None:
        try:
            vertices, faces = _geometry(_numbers(self.vertices, "vertices"), _numbers(self.faces, "faces"))
            fields = {"vertices": vertices, "faces": faces}
            if self.colours is not None:
                fields["colours"] = _colours(_numbers(self.colours, "colours"), len(vertices))
            if self.uv is not None:
                fields["uv"] = _uv(_numbers(self.uv, "uv"), len(vertices), faces)
            if self.texture is not None:
                fields["texture"] = _texture(_numbers(self.texture, "texture"))
            if self.space not in (None, "LPS", "RAS"):
                raise InputError(f"space must be 'LPS', 'RAS' or None, not {self.space!r}")
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        for field, value in fields.items():
            object.__setattr__(self, field, value)

    def __repr__(self) -> str:
        return f"Mesh({self.name!r}, {len(self.vertices):,} vertices, {len(self.faces):,} faces)"

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the vertices and faces."""
        return hashlib.sha256(self.vertices.tobytes() + self.faces.tobytes()).hexdigest()

    @property
    def finite_faces(self) -> np.ndarray:
        """Indices of the faces whose three vertices have finite coordinates."""
        return np.flatnonzero(np.isfinite(self.vertices).all(axis=1)[self.faces].all(axis=1))


def _numbers(values: Any, what: str) -> np.ndarray:
    if hasattr(values, "detach"):  # a torch tensor, perhaps on a GPU or of a type that NumPy lacks
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{what} must be an array of numbers, but its rows differ in length") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"{what} must be an array of real numbers, not of {array.dtype}")
    return array


def _geometry(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if vertices.size == 0:
        raise InputError("has no vertices")
    if faces.size == 0:
        raise InputError("has no faces; a point cloud must be made into a surface first")
    if vertices.ndim != 2 or vertices.shape[1] != 3:
        raise InputError(f"vertices must have shape (n, 3), not {vertices.shape}")
    if faces.ndim != 2 or faces.shape[1] != 3:
        raise InputError(f"faces must be triangles, of shape (m, 3), not {faces.shape}")
    count = len(vertices)
    check_size(count, len(faces))
    if faces.dtype.kind == "f" and (faces != np.round(faces)).any():
        raise InputError("faces must be whole numbers; the order is (vertices, faces)")
    if faces.min() < 0 or faces.max() >= count:
        face, corner = np.argwhere((faces < 0) | (faces >= count))[0]
        hint = "; the indices look 1-based" if (faces.min(), faces.max()) == (1, count) else ""
        raise InputError(f"face {face} uses vertex {faces[face, corner]}, outside 0..{count - 1}{hint}")
    with np.errstate(invalid="ignore"):  # widening a signalling NaN raises the flag
        return np.array(vertices, dtype=np.float64, order="C"), np.array(faces, dtype=np.int64, order="C")


def _colours(colours: np.ndarray, count: int) -> np.ndarray:
    if colours.shape not in ((count, 3), (count, 4)):
        raise InputError(f"colours must have shape ({count}, 3), not {colours.shape}")
    full = 1.0 if colours.dtype.kind == "f" else 255.0
    return np.clip(np.nan_to_num(colours[:, :3].astype(np.float64)) / full, 0, 1)


def _uv(uv: np.ndarray, count: int, faces: np.ndarray) -> np.ndarray:
    if uv.shape == (count, 2):
        uv = uv[faces]
    if uv.shape != (len(faces), 3, 2):
        raise InputError(f"uv must have shape ({len(faces)}, 3, 2) or ({count}, 2), not {uv.shape}")
    return np.nan_to_num(uv.astype(np.float64), posinf=0, neginf=0)


def _texture(texture: np.ndarray) -> np.ndarray:
    if texture.dtype != np.uint8 or texture.shape[2:] not in ((3,), (4,)) or texture.size == 0:
        raise InputError(
            f"texture must be uint8 of shape (height, width, 3 or 4), not {texture.dtype} {texture.shape}"
        )
    return texture
