"""Reading the frames one at a time, and gathering what the follower finds in them."""

import os
import re
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.progress import progress
from meshcorr._support.storage import PathLike
from meshcorr._support.threads import serial_blas
from meshcorr.api import prepare
from meshcorr.correspondence import DOUBTFUL_BELOW
from meshcorr.errors import InputError
from meshcorr.io import MeshLike, as_mesh, load, mesh_files
from meshcorr.matching.landmarks import checked_landmarks
from meshcorr.matching.prepared_mesh import PreparedMesh
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import are_finite
from meshcorr.tracking.following import Follower
from meshcorr.tracking.result import Track
from meshcorr.tracking.timing import bridge, steady

TREMOR = 0.003  # in roots of the subject's area


def track(
    template: MeshLike | PreparedMesh,
    frames: Iterable[MeshLike] | PathLike,
    *,
    landmarks: Any = None,
    mirror: bool | None = None,
) -> Track:
    """The template's vertices in every frame of a sequence.

    Args:
        template: A mesh in any form that `align` takes. It may be in any pose, and need not be the subject.
        frames: Meshes, parts or clouds in order of time, each read once and then let go; or a folder of them.
        landmarks: Pairs (vertex of the template, vertex of the first frame), which steer the first map.
        mirror: Whether the frames show the template's mirror image. None decides it.

    A frame that cannot be read, or that shows something else, is named in a warning and in `Track.bad`.
    """
    if not isinstance(mirror, bool | np.bool_ | None):
        raise InputError(f"mirror must be True, False or None, not {mirror!r}")
    sources, prepared = _sources(frames), PreparedMesh.of(template)
    if (own := prepared.mesh).is_cloud:
        raise InputError(f"{own.name}: is a point cloud, and the template must be a mesh")
    follower, shape = Follower(prepare(prepared), mirror), own.vertices.shape
    # These grow in place, where a list of arrays would be held twice while it is stacked.
    positions, marks = bytearray(), bytearray()
    names, problems, units = [], {}, {}
    for number, source in enumerate(progress(sources, label="tracking")):
        names.append(_name(source, number))
        points, shown, mesh = np.zeros(shape), np.zeros(shape[0], bool), None
        try:
            mesh = _read(source, names[-1])
        except (InputError, OSError) as error:
            problems[number] = str(error) if names[-1] in str(error) else f"{names[-1]}: {error}"
        pairs = None if number or landmarks is None else _first_landmarks(landmarks, own, mesh, problems)
        if mesh is not None:
            try:
                with serial_blas():
                    points, shown = follower.place(number, mesh, pairs)
                units[number] = mesh.space, mesh.units
            except InputError as error:
                problems[number] = str(error)
        positions += points.tobytes()
        marks += shown.tobytes()
    if not follower.trails:
        raise InputError(f"no frame could be tracked; {problems[0]}" if names else "there are no frames")

    trail, scores = follower.main, np.zeros(len(names))
    scores[list(trail.scores)] = list(trail.scores.values())
    bad = {
        number: problems.get(number, f"{name}: does not show the subject of the other frames")
        for number, name in enumerate(names)
        if number not in trail.scores
    }
    vertices = np.frombuffer(positions).reshape(-1, *shape)
    seen = np.frombuffer(marks, bool).reshape(-1, shape[0])
    is_lost = ~are_finite(own.vertices)
    vertices[:, is_lost], seen[:, is_lost], seen[list(bad)] = np.nan, False, False
    bridge(vertices, np.array(list(trail.scores)))
    steady(vertices, TREMOR * trail.recent[-1][1].size)
    for number, problem in bad.items():
        warnings.warn(f"{problem}. Frame {number} is filled in from its neighbours.", stacklevel=2)
    if np.median(list(trail.scores.values())) < DOUBTFUL_BELOW:
        warnings.warn(
            f"{own.name} fits these frames poorly; look at the result, and give guide points if it is wrong",
            stacklevel=2,
        )
    return Track(own, vertices, seen, scores, names, bad, trail.mirrored, *units[min(trail.scores)])


def frame_files(folder: PathLike) -> list[Path]:
    """The meshes and clouds in a folder, in natural order: frame 2 comes before frame 10.

    Args:
        folder: The folder to list.
    """
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: is not a folder; give a folder of frames, or a list of them")
    if not (paths := mesh_files(folder)):
        raise InputError(f"{folder}: has no mesh files")
    return in_natural_order(paths)


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    def key(path: Path) -> list[Any]:
        parts = re.split(r"([0-9]+)", str(path.with_suffix("")).casefold())
        return [int(part) if k % 2 else part for k, part in enumerate(parts)]

    return sorted(paths, key=key)


def _sources(frames: Any) -> Iterable[MeshLike]:
    if isinstance(frames, str | os.PathLike):
        return frame_files(frames)
    if not isinstance(frames, Iterable) or isinstance(frames, set | dict):
        raise InputError(f"frames must be a folder or a sequence of shapes, not a {type(frames).__name__}")
    return frames


def _name(source: MeshLike, number: int) -> str:
    if isinstance(source, str | os.PathLike):
        return Path(source).name
    return source.name if isinstance(source, Mesh) and source.name != Mesh.name else f"frame {number}"


def _read(source: MeshLike, name: str) -> Mesh:
    if isinstance(source, str | os.PathLike):
        return load(source, textures=False)
    return replace(as_mesh(source), name=name)


def _first_landmarks(
    landmarks: Any, template: Mesh, first: Mesh | None, problems: dict[int, str]
) -> np.ndarray:
    if first is None:
        raise InputError(f"the landmarks are on the first frame, which cannot be read. {problems[0]}")
    return checked_landmarks(landmarks, template, first)
