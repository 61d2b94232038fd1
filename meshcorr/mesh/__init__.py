"""Meshes, their files, and the clean working copy."""

from meshcorr.mesh.files import MeshLike, as_mesh, load, save
from meshcorr.mesh.mesh import Mesh

__all__ = ["Mesh", "MeshLike", "as_mesh", "load", "save"]
