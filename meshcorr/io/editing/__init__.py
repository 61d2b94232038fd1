"""Changing one thing in a mesh's file and leaving the rest: its rig, materials, groups, normals and UVs."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from meshcorr._support import storage
from meshcorr.errors import InputError
from meshcorr.io.companions import referenced_files
from meshcorr.io.editing.editor import Editor
from meshcorr.io.editing.gltf import GltfEditor
from meshcorr.io.editing.obj import ObjEditor
from meshcorr.io.files import check_writable, load
from meshcorr.io.formats.gltf_document import read_json
from meshcorr.mesh.mesh import Mesh

GLTF_SUFFIXES = (".glb", ".gltf")
EDITORS: dict[str, type[Editor]] = {".obj": ObjEditor, **dict.fromkeys(GLTF_SUFFIXES, GltfEditor)}


def own_editor(mesh: Mesh) -> Editor:
    """The editor of the file that the mesh was read from, or else of the mesh alone."""
    return editor_for(mesh, mesh.path) if mesh.path else Editor(mesh)


def editor_for(mesh: Mesh, path: Path) -> Editor:
    """The editor that keeps the most of a mesh that is to be saved as `path`."""
    if mesh.path is None or not mesh.path.is_file():
        return Editor(mesh)
    stored = load(mesh.path, textures=False, normals=True)
    if not np.array_equal(stored.faces, mesh.faces) or not np.array_equal(
        stored.vertices, mesh.vertices, True
    ):
        warnings.warn(
            f"{mesh.path}: is no longer this mesh, so its rig and materials are not used", stacklevel=2
        )
        return Editor(mesh)
    own, wanted = (EDITORS.get(file.suffix.lower()) for file in (mesh.path, path))
    if own and own is wanted:
        return own(mesh)
    if own is GltfEditor and read_json(mesh.path)[0].keys() & {"skins", "animations"}:
        warnings.warn(f"{path}: cannot hold the rig and animations of {mesh.name}; .glb can", stacklevel=2)
    return Editor(mesh if stored.normals is None else replace(mesh, normals=stored.normals))


def check_output(path: Path, written: Mesh, *others: Mesh, uv: bool = False) -> None:
    """Refuse a name that an editor cannot save `written` as, or that one of the meshes was read from."""
    if path.suffix.lower() == ".gltf":
        storage.check_writable(path)
    else:
        check_writable(path, uv, written.is_cloud)
    for mesh in (written, *others) if path.exists() else ():
        files = [mesh.path, *referenced_files(mesh.path)] if mesh.path else []
        if os.path.realpath(path) in map(os.path.realpath, files):
            raise InputError(f"{path}: is also an input; choose another name for the output")
