"""Meshes from files and from other libraries' objects."""

import os
from pathlib import Path
from typing import Any

import igl

from meshcorr.mesh.mesh import Mesh
from meshcorr.storage import PathLike

MeshLike = Any


def load(path: PathLike) -> Mesh:
    """The mesh in a file."""
    vertices, faces = igl.read_triangle_mesh(str(path))
    return Mesh(vertices, faces, name=Path(path).name)


def as_mesh(mesh: MeshLike) -> Mesh:
    """A path, a Mesh, (vertices, faces) or a trimesh.Trimesh, as a Mesh."""
    if isinstance(mesh, Mesh):
        return mesh
    if isinstance(mesh, str | os.PathLike):
        return load(mesh)
    return Mesh(mesh.vertices, mesh.faces) if hasattr(mesh, "faces") else Mesh(*mesh)
