"""Which reader or writer a file gets, and the checks that all formats share."""

import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support import storage
from meshcorr._support.storage import PathLike, atomic_path
from meshcorr.errors import InputError
from meshcorr.io.companions import written_files
from meshcorr.io.formats import (
    collada,
    cortex,
    foreign,
    glb,
    gltf,
    las,
    materials,
    mtl,
    obj,
    off,
    pcd,
    ply,
    stl,
    threemf,
    vtk,
    xyz,
)
from meshcorr.mesh.mesh import MAX_FILE_BYTES, Mesh

MeshLike = Any  # a path, a Mesh, (vertices, faces), an object with those attributes, or (n, 3) points
Reader = Callable[[Path, bool], dict[str, Any]]

_ANY_TEXT = ".pts", ".asc", ".txt", ".csv"  # clouds have these suffixes, and so have notes and landmarks
READERS = {
    ".obj": obj.read,
    ".off": off.read,
    ".ply": ply.read,
    ".stl": stl.read,
    **dict.fromkeys((".gltf", ".glb"), gltf.read),
    **dict.fromkeys((".vtk", ".vtp", ".vtu"), vtk.read),
    **dict.fromkeys((".dae", ".zae"), collada.read),
    ".3mf": threemf.read,
    ".gii": cortex.read,
    **dict.fromkeys(foreign.SUFFIXES, foreign.read),
    **dict.fromkeys((".xyz", ".xyzn", ".xyzrgb", *_ANY_TEXT), xyz.read),
    ".pcd": pcd.read,
    **dict.fromkeys((".las", ".laz"), las.read),
}
WRITERS = {".ply": ply.write, ".obj": obj.write, ".off": off.write, ".glb": glb.write}
CLOUD_WRITERS = WRITERS | {".xyz": xyz.write, ".pcd": pcd.write, ".las": las.write, ".laz": las.write}


def load(path: PathLike, *, textures: bool = True, normals: bool = False) -> Mesh:
    """The mesh or point cloud in a file, with the file's vertex count and order.

    Polygons are split into triangles, and several texture images are packed into one. Nothing is ever fetched
    from a network.

    Args:
        path: A mesh as OBJ, OFF, PLY, STL, glTF, GLB, VTK, 3MF, COLLADA, GIFTI or a FreeSurfer surface. A
            cloud may also be text, PCD, LAS or LAZ.
        textures: False skips the images.
        normals: Keep the normals of a PLY, OFF or VTK surface, which are wrong once it is moved. A cloud
            always has its file's normals.
    """
    path = Path(path)
    try:
        read = _checked_reader(path)
        with np.errstate(all="ignore"):  # non-finite vertices pass through
            fields = read(path, textures)
    except InputError as error:
        error.args = (f"{path}: {error}",)
        raise error from None
    except MemoryError:
        raise InputError(f"{path}: there is not enough memory to read it") from None
    if len(fields.get("faces", ())) and not normals:
        fields["normals"] = None
    mesh = Mesh(**fields, name=path.name)
    object.__setattr__(mesh, "path", path.absolute())
    return mesh


def _reader(path: Path) -> Reader | None:
    read = READERS.get(path.suffix.lower())
    if cortex.is_gifti(path) or (read in (None, xyz.read) and cortex.is_freesurfer(path)):
        return cortex.read
    return read


def _checked_reader(path: Path) -> Reader:
    if not path.is_file():
        raise InputError("is a folder, not a mesh file" if path.is_dir() else "no such file")
    if (read := _reader(path)) is None:
        known = f"{', '.join(READERS)} and FreeSurfer's surfaces"
        raise InputError(f"not a mesh file by its name; meshcorr reads {known}")
    size = path.stat().st_size
    if size == 0:
        raise InputError("the file is empty")
    if size > MAX_FILE_BYTES:
        raise InputError(f"the file is over the limit of {MAX_FILE_BYTES // 2**30} GiB; decimate it")
    with path.open("rb") as file:
        if file.read(64).startswith(b"version https://git-lfs"):
            raise InputError("is a Git LFS pointer, not the mesh; run `git lfs pull`")
    return read


def save(mesh: MeshLike, path: PathLike) -> None:
    """Write a mesh as PLY, OBJ, OFF or GLB, or a cloud as those, XYZ, PCD, LAS or LAZ. The write is atomic.

    The texture of `x.obj` or `x.ply` goes beside it in `x.obj.png` or `x.ply.png`, or under a numbered name
    if another mesh uses that one. GLB has one UV for each vertex, so copies of the vertices on seams follow
    the mesh's own.

    Args:
        mesh: A path, a `Mesh`, or a shape in any other form that `align` takes.
        path: The file to write. Its suffix chooses the format.
    """
    mesh, path = as_mesh(mesh), Path(path)
    texture = None if mesh.uv is None or mesh.is_cloud else mesh.texture
    check_writable(path, uv=texture is not None, cloud=mesh.is_cloud)
    paths = written_files(path, textured=texture is not None)
    with ExitStack() as stack:  # nothing is replaced until all is written
        scratch = [stack.enter_context(atomic_path(target)) for target in paths]
        with scratch[0].open("wb") as file:
            CLOUD_WRITERS[path.suffix.lower()](mesh, file, paths)
        if texture is not None and paths[1:]:
            scratch[1].write_bytes(materials.png_bytes(texture))
        if texture is not None and paths[2:]:
            library = mtl.library_text(paths[1].name, materials.is_transparent(texture))
            scratch[2].write_bytes(library.encode())


def check_writable(path: Path, uv: bool = False, cloud: bool = False) -> None:
    """Refuse a file that `save` cannot write, or whose format would lose the faces or the texture."""
    suffix, writers = path.suffix.lower(), CLOUD_WRITERS if cloud else WRITERS
    if suffix not in writers:
        raise InputError(f"{path}: {'clouds' if cloud else 'meshes'} are written as {', '.join(writers)}")
    if uv and suffix == ".off":
        raise InputError(f"{path}: OFF cannot hold a texture; use .obj, .glb or .ply")
    if suffix in (".las", ".laz"):
        las.need_libraries(compressed=suffix == ".laz")
    storage.check_writable(path)


def mesh_files(folder: PathLike) -> list[Path]:
    """The mesh files directly in a folder, by name, leaving out hidden ones.

    A .pts, .asc or .txt file counts only if it starts as a cloud does and is not named after a mesh in
    another format, as landmarks are. A .csv file never does, nor a GIFTI file without a surface.

    Args:
        folder: The folder to list. Its subfolders are not searched.
    """
    paths = [path for path in Path(folder).iterdir() if not path.name.startswith(".") and path.is_file()]
    texts = [path for path in paths if path.suffix.lower() in _ANY_TEXT]
    meshes = [
        path
        for path in paths
        if path.suffix.lower() not in _ANY_TEXT
        and _reader(path)
        and not (cortex.is_gifti(path) and cortex.has_only_values(path))
    ]
    stems = {path.stem.casefold() for path in meshes}

    def is_cloud(path: Path) -> bool:
        name = path.name.casefold()
        is_named_after = any(name[: mark.start()] in stems for mark in re.finditer(r"[\W_]", name))
        return not is_named_after and not name.endswith(".csv") and xyz.starts_as_cloud(path)

    return sorted([*meshes, *filter(is_cloud, texts)])


def as_mesh(mesh: MeshLike) -> Mesh:
    """A path, a Mesh, (vertices, faces), (n, 3) points, or a mesh or cloud of trimesh, as a Mesh.

    Args:
        mesh: The shape. A `Mesh` is returned as it is, and a path is loaded.
    """
    if isinstance(mesh, Mesh):
        return mesh
    if isinstance(mesh, str | os.PathLike):
        return load(mesh)
    if hasattr(mesh, "to_mesh"):  # trimesh.load returns a Scene for glTF
        mesh = mesh.to_mesh()
    if hasattr(mesh, "vertices") and hasattr(mesh, "faces"):
        return Mesh(**foreign.trimesh_fields(mesh))
    if hasattr(mesh, "vertices") and hasattr(mesh, "colors"):
        return Mesh(mesh.vertices, name="cloud", colours=mesh.colors if np.size(mesh.colors) else None)
    if isinstance(mesh, tuple | list) and len(mesh) == 2:
        return Mesh(mesh[0]) if mesh[1] is None else Mesh(*mesh)
    if isinstance(mesh, tuple | list) or hasattr(mesh, "__array__"):
        return Mesh(mesh, name="cloud")
    kinds = "a path, a Mesh, (vertices, faces), (n, 3) points or a trimesh.Trimesh"
    raise InputError(f"a mesh is {kinds}, not {type(mesh).__name__}")
