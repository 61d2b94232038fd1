"""Meshes from files and from other libraries' objects, and back to files."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.storage import PathLike, atomic_path
from meshcorr.errors import InputError
from meshcorr.mesh.formats import glb, gltf, obj, off, ply, stl
from meshcorr.mesh.mesh import Mesh

MeshLike = Any  # a path, a Mesh, (vertices, faces), an object with those attributes, or (n, 3) points

MAX_FILE_BYTES = 2 * 2**30
READERS = {
    ".obj": obj.read,
    ".off": off.read,
    ".ply": ply.read,
    ".stl": stl.read,
    ".gltf": gltf.read,
    ".glb": gltf.read,
}
WRITERS = {".ply": ply.write, ".obj": obj.write, ".off": off.write, ".glb": glb.write}


def load(path: PathLike, *, textures: bool = True) -> Mesh:
    """The mesh in an OBJ, OFF, PLY, STL, glTF or GLB file, with the file's vertex count and order.

    Polygons are split into triangles. Several texture images are packed into one; `textures=False`
    skips them. Nothing is ever fetched from a network.
    """
    path = Path(path)
    try:
        if not path.is_file():
            raise InputError("is a folder, not a mesh file" if path.is_dir() else "no such file")
        if path.suffix.lower() not in READERS:
            raise InputError(f"not a mesh file by its name; meshcorr reads {', '.join(READERS)}")
        size = path.stat().st_size
        if size == 0:
            raise InputError("the file is empty")
        if size > MAX_FILE_BYTES:
            raise InputError(f"the file is over the limit of {MAX_FILE_BYTES // 2**30} GiB; decimate it")
        with path.open("rb") as file:
            head = file.read(1024)
        if head.startswith(b"version https://git-lfs"):
            raise InputError("is a Git LFS pointer, not the mesh; run `git lfs pull`")
        if head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise InputError("is UTF-16 text; save it as UTF-8")
        with np.errstate(all="ignore"):  # non-finite vertices pass through
            fields = READERS[path.suffix.lower()](path, textures)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    space = re.search(rb"SPACE=(LPS|RAS)", head)  # 3D Slicer puts this in a comment
    return Mesh(**fields, name=path.name, space=space[1].decode() if space else None)


def save(mesh: MeshLike, path: PathLike) -> None:
    """Write a mesh, with its colours and texture, as PLY, OBJ, OFF or GLB. The write is atomic.

    The texture of `x.obj` or `x.ply` goes beside it in `x.obj.png` or `x.ply.png`. GLB has one UV for
    each vertex, so copies of the vertices on seams follow the mesh's own.
    """
    mesh, path = as_mesh(mesh), Path(path)
    check_writable(path, uv=mesh.uv is not None and mesh.texture is not None)
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        WRITERS[path.suffix.lower()](mesh, file, path)


def check_writable(path: Path, uv: bool = False) -> None:
    """Refuse a file name whose format `save` does not write, or that would lose the texture."""
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path}: meshes are written as {', '.join(WRITERS)}")
    if uv and path.suffix.lower() == ".off":
        raise InputError(f"{path}: OFF cannot hold a texture; use .obj, .glb or .ply")


def mesh_files(folder: PathLike) -> list[Path]:
    """The mesh files directly in a folder, by name, leaving out hidden ones."""
    paths = (path for path in Path(folder).iterdir() if not path.name.startswith("."))
    return sorted(path for path in paths if path.suffix.lower() in READERS and path.is_file())


def as_mesh(mesh: MeshLike) -> Mesh:
    """A path, a Mesh, (vertices, faces), (n, 3) points, or a mesh or cloud of trimesh, as a Mesh."""
    if isinstance(mesh, Mesh):
        return mesh
    if isinstance(mesh, str | os.PathLike):
        return load(mesh)
    if hasattr(mesh, "to_mesh"):  # trimesh.load returns a Scene for glTF
        mesh = mesh.to_mesh()
    if hasattr(mesh, "vertices") and hasattr(mesh, "faces"):
        return Mesh(mesh.vertices, mesh.faces, **_trimesh_appearance(getattr(mesh, "visual", None)))
    if hasattr(mesh, "vertices") and hasattr(mesh, "colors"):
        return Mesh(mesh.vertices, name="cloud", colours=mesh.colors if np.size(mesh.colors) else None)
    if isinstance(mesh, tuple | list) and len(mesh) == 2:
        return Mesh(mesh[0], [] if mesh[1] is None else mesh[1])
    if isinstance(mesh, tuple | list) or hasattr(mesh, "__array__"):
        return Mesh(mesh, name="cloud")
    kinds = "a path, a Mesh, (vertices, faces), (n, 3) points or a trimesh.Trimesh"
    raise InputError(f"a mesh is {kinds}, not {type(mesh).__name__}")


def _trimesh_appearance(visual: Any) -> dict[str, Any]:
    if getattr(visual, "kind", None) in ("vertex", "face"):
        return {"colours": visual.vertex_colors}
    uv = getattr(visual, "uv", None)
    if uv is None or len(uv) != len(visual.mesh.vertices):
        return {}
    image = getattr(visual.material, "image", None) or getattr(visual.material, "baseColorTexture", None)
    return {"uv": uv, "texture": None if image is None else np.asarray(image.convert("RGB"))}
