"""The target's file in the poses of the source."""

from pathlib import Path

import numpy as np

from meshcorr._support import storage
from meshcorr._support.progress import progress
from meshcorr._support.storage import PathLike
from meshcorr.correspondence import Correspondence
from meshcorr.correspondence.posing import pose_transfer, posed_vertices, source_sides
from meshcorr.errors import InputError
from meshcorr.io.editing import EDITORS, check_output, editor_for
from meshcorr.io.files import CLOUD_WRITERS, WRITERS, load, mesh_files
from meshcorr.mesh import Mesh
from meshcorr.transfer.writers import Writer, set_shape


def save_pose(match: Correspondence, pose: PathLike, path: PathLike, *, keep_pose: bool = False) -> None:
    """Write the target as `match.deform` gives it for the mesh file `pose`, with all else in its own file.

    Args:
        match: The map from A, the source, into B, the target.
        pose: A deformed copy of the source, with its vertices in their order, or a folder of them.
        path: The mesh to write. For a folder of poses it is a folder, which gets a file named after each, in
            the target's format.
        keep_pose: Add the source's movement to the target's own pose.
    """
    pose_writer(match.source, match.target, Path(pose), Path(path), keep_pose)(match)


def pose_writer(source: Mesh, target: Mesh, pose: Path, path: Path, keep_pose: bool) -> Writer:
    """Each pose is read once to be checked and once to be carried, so that only one is ever in memory."""
    poses = _named_poses(target, pose, path) if pose.is_dir() else {path: pose}
    is_new_folder = pose.is_dir() and not path.exists()
    if is_new_folder:
        storage.check_writable(path)

    def checked(output: Path) -> np.ndarray:
        mesh = load(poses[output], textures=False)
        if not is_new_folder:
            check_output(output, target, source, mesh)
        return posed_vertices(source, mesh)

    sides = source_sides(source, map(checked, progress(poses, label="reading poses")))

    def write(match: Correspondence) -> None:
        transfer = pose_transfer(match, sides, keep_pose)
        if is_new_folder:
            path.mkdir()
        for output in progress(poses, label="posing"):
            editor = editor_for(target, output)
            set_shape(editor, transfer(checked(output)), mirrored=False)
            editor.save(output)

    return write


def _named_poses(target: Mesh, folder: Path, output: Path) -> dict[Path, Path]:
    """The file to write for each pose in a folder."""
    writable = {*EDITORS, *(CLOUD_WRITERS if target.is_cloud else WRITERS)}
    if output.is_file() or (not output.is_dir() and output.suffix.lower() in writable):
        raise InputError(f"{output}: is the name of a file; a folder of poses is written to a folder")
    if output.is_dir() and output.samefile(folder):
        raise InputError(f"{output}: is also an input; choose another name for the output")
    suffix = target.path.suffix if target.path and target.path.suffix.lower() in writable else ".ply"
    named: dict[str, Path] = {}
    for pose in mesh_files(folder):
        if (other := named.setdefault(pose.stem.casefold(), pose)) != pose:
            raise InputError(f"{folder}: {other.name} and {pose.name} would both give {pose.stem}{suffix}")
    if not named:
        raise InputError(f"{folder}: holds no mesh files")
    return {output / (pose.stem + suffix): pose for pose in named.values()}
