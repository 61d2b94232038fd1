"""A triangle mesh or a point cloud, exactly as the user gave it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr.errors import InputError

MAX_FACES = 10_000_000
MAX_VERTICES = 3 * MAX_FACES  # STL repeats a vertex in every face that uses it
MAX_POINTS = 10_000_000  # of a cloud
MAX_FILE_BYTES = 2 * 2**30
METRES = {"nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 0.01, "m": 1.0, "km": 1e3, "in": 0.0254, "ft": 0.3048}


def check_size(vertex_count: int = 0, face_count: int = 0) -> None:
    """Refuse counts past the size limit. Readers call this before they read what is counted."""
    for count, limit, what in (face_count, MAX_FACES, "faces"), (vertex_count, MAX_VERTICES, "vertices"):
        if count > limit:
            raise InputError(f"{count:,} {what} are over the limit of {limit:,}; decimate the mesh first")
        if count < 0:
            raise InputError(f"the number of {what} is given as {count}")


def check_cloud_size(point_count: int) -> None:
    if point_count > MAX_POINTS:
        raise InputError(f"{point_count:,} points are over the limit of {MAX_POINTS:,}; thin the cloud first")
    check_size(point_count)


@dataclass(frozen=True, eq=False, repr=False)
class Polygons:
    """The faces of a file before they were split into triangles. Iterating gives each one's vertices.

    Attributes:
        indices: The vertices of all polygons, end to end.
        sizes: (p,) how many each has. Polygon k became the next `sizes[k] - 2` triangles.
        corners: (m, 3) positions in `indices`, so that `indices[corners]` is the mesh's `faces`.
    """

    indices: np.ndarray
    sizes: np.ndarray
    corners: np.ndarray

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(np.split(self.indices, np.cumsum(self.sizes)[:-1]))

    def __repr__(self) -> str:
        return f"Polygons({len(self):,} of {self.sizes.min()} to {self.sizes.max()} corners)"

    @property
    def of_face(self) -> np.ndarray:
        """(m,) the polygon that each triangle came from."""
        return np.repeat(np.arange(len(self)), self.sizes - 2)

    def fit(self, faces: np.ndarray) -> bool:
        """Whether these are the triangles that the polygons were split into."""
        return np.array_equal(self.indices[self.corners], faces)


@dataclass(frozen=True, eq=False, repr=False)
class Mesh:
    """A triangle mesh or a point cloud, in the user's own vertex count and order.

    Arrays, lists and tensors are accepted and copied. Non-finite or unused vertices, degenerate faces
    and separate pieces are kept as they are.

    Attributes:
        vertices: (n, 3) float64.
        faces: (m, 3) int64, 0-based. A cloud has none: the shape is (0, 3).
        name: What messages call the mesh.
        colours: (n, 3) float64, sRGB in [0, 1]. Integers are taken to be in 0..255; alpha is dropped.
        uv: (m, 3, 2) float64, for each corner of each face, v pointing up. (n, 2) is accepted too.
        texture: (height, width, 3 or 4) uint8, top row first: the image that `uv` points into.
        space: "LPS" or "RAS" if the file names its anatomical axes, as those of 3D Slicer do.
        units: The unit of length if the file names it: "nm", "um", "mm", "cm", "m", "km", "in" or "ft".
            Coordinates are never converted.
        normals: (n, 3) float64 as a cloud's file gives them, of any length; zero where one is unknown.
        polygons: The file's own faces if it had quads or n-gons, which `save` writes back. They are
            dropped when `faces` are replaced by others.
        path: The file that `load` read. A copy made by `dataclasses.replace` has none.
    """

    vertices: np.ndarray
    faces: np.ndarray = field(default_factory=lambda: np.empty((0, 3), dtype=np.int64))
    name: str = "mesh"
    colours: np.ndarray | None = None
    uv: np.ndarray | None = None
    texture: np.ndarray | None = None
    space: str | None = None
    units: str | None = None
    normals: np.ndarray | None = None
    polygons: Polygons | None = None
    path: Path | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        try:
            vertices, faces = _geometry(_numbers(self.vertices, "vertices"), _numbers(self.faces, "faces"))
            fields: dict[str, Any] = {"vertices": vertices, "faces": faces}
            if self.colours is not None:
                fields["colours"] = _colours(_numbers(self.colours, "colours"), len(vertices))
            if self.uv is not None:
                fields["uv"] = _uv(_numbers(self.uv, "uv"), len(vertices), faces)
            if self.texture is not None:
                fields["texture"] = _texture(_numbers(self.texture, "texture"))
            if self.normals is not None:
                fields["normals"] = _normals(_numbers(self.normals, "normals"), len(vertices))
            if not isinstance(self.polygons, Polygons | None):
                raise InputError("polygons must be those of another Mesh")
            if self.polygons is not None and not self.polygons.fit(faces):
                fields["polygons"] = None
            if self.units is not None and self.units not in METRES:
                raise InputError(f"units must be one of {', '.join(METRES)} or None, not {self.units!r}")
            if self.space not in (None, "LPS", "RAS"):
                raise InputError(f"space must be 'LPS', 'RAS' or None, not {self.space!r}")
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        if self.is_cloud:
            return f"Mesh({self.name!r}, a cloud of {len(self.vertices):,} points)"
        return f"Mesh({self.name!r}, {len(self.vertices):,} vertices, {len(self.faces):,} faces)"

    @property
    def is_cloud(self) -> bool:
        return len(self.faces) == 0

    @property
    def corners(self) -> np.ndarray:
        """What the `faces` of a map into this mesh index: its faces, or for a cloud the rows (i, i, i)."""
        if not self.is_cloud:
            return self.faces
        return np.broadcast_to(np.arange(len(self.vertices))[:, None], self.vertices.shape)

    @property
    def fingerprint(self) -> str:
        """A digest of the vertices and faces. It is taken anew each time, as they may be edited in place."""
        digest = hashlib.sha256(self.vertices.data)
        digest.update(self.faces.data)
        return digest.hexdigest()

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
        faces = np.empty((0, 3), dtype=np.int64)
    if vertices.ndim != 2 or vertices.shape[1] != 3:
        raise InputError(f"vertices must have shape (n, 3), not {vertices.shape}")
    if faces.ndim != 2 or faces.shape[1] != 3:
        raise InputError(f"faces must be triangles, of shape (m, 3), not {faces.shape}")
    count = len(vertices)
    if len(faces) == 0:
        check_cloud_size(count)
    check_size(count, len(faces))
    if faces.dtype.kind == "f" and (faces != np.round(faces)).any():
        raise InputError("faces must be whole numbers; the order is (vertices, faces)")
    if len(faces) and (faces.min() < 0 or faces.max() >= count):
        face, corner = np.argwhere((faces < 0) | (faces >= count))[0]
        hint = "; the indices look 1-based" if (faces.min(), faces.max()) == (1, count) else ""
        raise InputError(f"face {face} uses vertex {faces[face, corner]}, outside 0..{count - 1}{hint}")
    return _widened(vertices), np.array(faces, dtype=np.int64, order="C")


def _widened(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # widening a signalling NaN raises the flag
        return np.array(values, dtype=np.float64, order="C")


def _colours(colours: np.ndarray, count: int) -> np.ndarray:
    if colours.shape not in ((count, 3), (count, 4)):
        raise InputError(f"colours must have shape ({count}, 3), not {colours.shape}")
    full = 1.0 if colours.dtype.kind == "f" else 255.0
    with np.errstate(invalid="ignore"):
        return np.fmin(
            np.fmax(np.divide(colours[:, :3], full, dtype=np.float64, order="C"), 0), 1
        )  # NaN is 0


def _normals(normals: np.ndarray, count: int) -> np.ndarray:
    if normals.shape != (count, 3):
        raise InputError(f"normals must have shape ({count}, 3), not {normals.shape}")
    normals = _widened(normals)
    normals[np.flatnonzero(~np.isfinite(normals)) // 3] = 0
    return normals


def _uv(uv: np.ndarray, count: int, faces: np.ndarray) -> np.ndarray:
    if uv.shape == (count, 2):
        uv = uv.take(faces, axis=0)
    if uv.shape != (len(faces), 3, 2):
        raise InputError(f"uv must have shape ({len(faces)}, 3, 2) or ({count}, 2), not {uv.shape}")
    uv = _widened(uv)
    uv[~np.isfinite(uv)] = 0
    return uv


def _texture(texture: np.ndarray) -> np.ndarray:
    if texture.dtype != np.uint8 or texture.shape[2:] not in ((3,), (4,)) or texture.size == 0:
        raise InputError(
            f"texture must be uint8 of shape (height, width, 3 or 4), not {texture.dtype} {texture.shape}"
        )
    return texture
