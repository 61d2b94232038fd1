"""A tracked sequence, and the files that it is written to."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from meshcorr._support import storage
from meshcorr._support.storage import PathLike
from meshcorr._support.tables import write_rows
from meshcorr._support.workspace import distinct_names, workspace
from meshcorr.errors import InputError
from meshcorr.io import save
from meshcorr.io.editing import GLTF_SUFFIXES, check_output, editor_for
from meshcorr.io.editing.gltf import GltfEditor
from meshcorr.io.editing.gltf_rig import add_sequence, make_still
from meshcorr.mesh import Mesh
from meshcorr.mesh.moving import moved

FORMAT_VERSION = 1
MESH_FORMATS = ("ply", "obj", "off", "glb")
_UNFINISHED = ".meshcorr-track"
MOST_TARGETS = 2000  # every key of a glTF animation has a weight for every target


@dataclass(frozen=True, eq=False, repr=False)
class Track:
    """A template of n vertices in t frames. `track[k]` is the template's mesh in frame k.

    Attributes:
        vertices: (t, n, 3) in the frames' coordinates, whose `space` and `units` are as for a Mesh.
        seen: (t, n) whether the frame shows the vertex. The others are estimates.
        scores: (t,) in [0, 1], how well each frame is explained; 0 for a bad one.
        names: Of each frame's file or mesh.
        bad: What is wrong with each frame that was filled in from its neighbours, by its number.
        mirrored: Whether the frames show the template's mirror image. Its faces are then reversed.
    """

    template: Mesh
    vertices: np.ndarray
    seen: np.ndarray
    scores: np.ndarray
    names: list[str]
    bad: dict[int, str]
    mirrored: bool = False
    space: str | None = None
    units: str | None = None

    def __repr__(self) -> str:
        return f"<Track of {self.template.name} through {len(self)} frames, {len(self.bad)} of them bad>"

    def __len__(self) -> int:
        return len(self.vertices)

    def __getitem__(self, number: int) -> Mesh:
        mesh = moved(self.template, self.vertices[number], self.mirrored)
        return replace(mesh, name=self.names[number], space=self.space, units=self.units)

    def __iter__(self) -> Iterator[Mesh]:
        return (self[number] for number in range(len(self)))

    def save(self, path: PathLike, *, fps: float = 30.0, format: str = "ply") -> None:
        """Write the sequence as the name says.

        Args:
            path: A .npy file gets `vertices`, and .npz gets `faces`, `seen`, `scores` and `names` too. A .glb
                or .gltf file is one animation. A name without a suffix is a new folder of meshes.
            fps: The animation's frames a second.
            format: That of the folder's meshes: "ply", "obj", "off" or "glb".
        """
        path, suffix = Path(path), Path(path).suffix.lower()
        check_track_output(path, self.template, len(self), fps, format)
        if suffix == ".npy":
            with storage.atomic_path(path) as scratch, scratch.open("wb") as file:
                np.save(file, self.vertices)
        elif suffix == ".npz":
            arrays = {name: getattr(self, name) for name in ("vertices", "seen", "scores", "names")}
            storage.write_archive(path, "track", FORMAT_VERSION, arrays | {"faces": self[0].faces}, False)
        elif suffix in GLTF_SUFFIXES:
            self._save_animation(path, fps)
        else:
            self._save_meshes(path, format)

    def _save_animation(self, path: Path, fps: float) -> None:
        editor = GltfEditor.of(editor_for(self.template, path))
        make_still(editor)
        editor.set_frame(self.space, self.units)
        editor.set_vertices(self.vertices[0], self.mirrored)
        names = [f"frame {number}" for number in range(1, len(self))]
        add_sequence(editor, self.vertices, names, (len(self) - 1) / fps, "track")
        editor.save(path)

    def _save_meshes(self, folder: Path, format: str) -> None:
        # A mesh's name is any text, and need not be one that a file can have.
        files = distinct_names([re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", name) for name in self.names])
        with workspace(folder, _UNFINISHED, keep=False) as work:
            rows = [["frame", "file", "score", "seen", "problem"]]
            for number, (mesh, name) in enumerate(zip(self, files, strict=True)):
                save(replace(mesh, texture=None), work.staging / f"{name}.{format}")
                shares = f"{self.scores[number]:.3f}", f"{self.seen[number].mean():.3f}"
                rows.append([str(number), f"{name}.{format}", *shares, self.bad.get(number, "")])
            write_rows(work.staging / "frames.csv", rows)


def check_track_output(path: Path, template: Mesh, count: int, fps: float, format: str) -> None:
    """Refuse what `Track.save` would for `count` frames, so that a command can do so before it tracks."""
    suffix = path.suffix.lower()
    if not 0 < fps < math.inf:
        raise InputError(f"the frames per second must be more than zero, not {fps}")
    if format not in MESH_FORMATS:
        raise InputError(f"meshes are written as {', '.join(MESH_FORMATS)}, not as {format!r}")
    if suffix in GLTF_SUFFIXES:
        if count > MOST_TARGETS:
            raise InputError(f"{path}: glTF takes up to {MOST_TARGETS:,} frames; write an array or meshes")
        check_output(path, template)
    elif suffix in (".npy", ".npz"):
        storage.check_writable(path)
    elif suffix:
        raise InputError(
            f"{path}: a track is written as .npy, .npz, .glb or .gltf, or to a folder without a suffix"
        )
    else:
        with workspace(path, _UNFINISHED, keep=False):
            pass
