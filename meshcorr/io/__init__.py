"""Meshes from files and from other libraries' objects, and back to files."""

from meshcorr.io.companions import referenced_files, written_files
from meshcorr.io.files import MeshLike, as_mesh, load, mesh_files, save

__all__ = ["MeshLike", "as_mesh", "load", "mesh_files", "referenced_files", "save", "written_files"]
