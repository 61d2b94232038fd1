"""The landmarked meshes that a study starts from."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meshcorr.errors import InputError
from meshcorr.io import MeshLike, as_mesh, load
from meshcorr.mesh import Mesh
from meshcorr.transfer.landmark_files import landmark_file, read_landmarks
from meshcorr.transfer.landmark_set import Landmarks, paired_rows
from meshcorr.transfer.landmarks import Located, locate, on_surface


class Template(NamedTuple):
    """A mesh with its landmarks on it, in the study's order, and the file that they came from, if any."""

    mesh: Mesh
    landmarks: Landmarks
    located: Located
    file: Path | None


def geometry(mesh: MeshLike) -> Mesh:
    """A mesh without the appearance that a study has no use for."""
    mesh = load(mesh, textures=False) if isinstance(mesh, str | os.PathLike) else as_mesh(mesh)
    return replace(mesh, colours=None, uv=None, texture=None, polygons=None)


def read_templates(given: Sequence[Any], base: int) -> list[Template]:
    """Templates from mesh paths and (mesh, landmarks) pairs. The fullest set gives the landmarks' order."""
    if isinstance(given, str | os.PathLike) or len(given) == 0:
        raise InputError("templates must be a list of one or more meshes with their landmarks")
    templates = [_template(one, base) for one in given]
    fingerprints = [template.mesh.fingerprint for template in templates]
    for k, template in enumerate(templates):
        if fingerprints.index(fingerprints[k]) < k:
            raise InputError(f"{template.mesh.name}: is given as a template twice")
    fullest = max((template.landmarks for template in templates), key=len)
    return [_in_order(template, fullest) for template in templates]


def _template(given: Any, base: int) -> Template:
    if isinstance(given, str | os.PathLike):
        given = given, Path(given).parent
    if not (
        isinstance(given, tuple | list)
        and len(given) == 2
        and isinstance(given[1], Landmarks | str | os.PathLike)
    ):
        raise InputError(
            "a template is the path of a mesh that has a landmark file beside it, or (mesh, landmarks)"
        )
    mesh, landmarks, file = geometry(given[0]), given[1], None
    if not isinstance(landmarks, Landmarks):
        file = landmark_file(Path(landmarks), mesh.name) if Path(landmarks).is_dir() else Path(landmarks)
        landmarks = read_landmarks(file, base, mesh.name)
    return Template(mesh, landmarks, locate(landmarks, mesh), file)


def _in_order(template: Template, fullest: Landmarks) -> Template:
    place = {own: k for k, own in paired_rows(fullest, template.landmarks)}
    located = template.located._replace(rows=np.array([place[row] for row in template.located.rows]))
    return template._replace(landmarks=on_surface(template.mesh, fullest, located), located=located)
