"""A study from start to finish: read, align, vote and write."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.progress import progress
from meshcorr._support.storage import PathLike
from meshcorr._support.workspace import distinct_names, workspace
from meshcorr.errors import InputError
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.surface import SurfacePoints
from meshcorr.io import MeshLike, mesh_files
from meshcorr.mesh import Mesh
from meshcorr.study.consensus import consensus
from meshcorr.study.corrections import EditedFile, edited_files, keep_up
from meshcorr.study.files import check_folder, write_study
from meshcorr.study.results import Specimen, Study
from meshcorr.study.sides import side_of_landmarks, template_sides
from meshcorr.study.templates import Template, geometry, read_templates
from meshcorr.study.voting import Answer, Panel, Question
from meshcorr.transfer.landmark_formats import one_word
from meshcorr.transfer.landmarks import Located, carried_units, locate, on_surface


def landmark_study(
    specimens: PathLike | Iterable[MeshLike],
    templates: Sequence[Any],
    output: PathLike | None = None,
    *,
    mirror: bool | None = None,
    scale: float | None = None,
    base: int = 0,
    jobs: int | None = None,
) -> Study:
    """Place the templates' landmarks on every specimen, as the median over the templates.

    Args:
        specimens: A folder of meshes or clouds, or a list of them. A template keeps its own landmarks.
        templates: Each is (mesh, landmarks), or the path of a mesh with a landmark file of its name
            beside it. `landmarks` is a `Landmarks`, a file, or a folder that has such a file.
        output: A folder for the tables, Slicer files and report. Given again, only new specimens are
            aligned, and the points that were corrected by hand in its landmarks/ are kept and used.
        mirror, scale: As for `align`, from each template to each specimen.
        base: What a template's list of vertices counts from, unless its file says.
        jobs: How many joblib workers share the specimens; `joblib.parallel_config` can set a cluster.
    """
    if isinstance(specimens, str | os.PathLike):
        if not Path(specimens).is_dir():
            raise InputError(f"{specimens}: is not a folder; give a folder of meshes, or in Python a list")
        origin, specimens = f"{specimens}: has", mesh_files(specimens)
    else:
        origin, specimens = "the study has", list(specimens)
    if not specimens:
        raise InputError(f"{origin} no meshes")
    voters = read_templates(templates, base)
    meshes = [geometry(one) for one in progress(specimens, label="reading")]
    names = distinct_names([Path(mesh.name).name for mesh in meshes], one_word)
    named = dict(zip(names, meshes, strict=True))
    if output is None:
        return _study(named, Panel(voters, mirror, scale, jobs, None), {})
    with workspace(Path(output), ".meshcorr-study", keep=True) as work:
        check_folder(work, [voter.file for voter in voters if voter.file])
        edited = edited_files(work, named, voters[0].landmarks)
        corrected = {name: file for name, file in edited.items() if file.corrected.any()}
        by_mesh = {named[name].fingerprint: file for name, file in corrected.items()}
        voters = [_corrected_template(voter, by_mesh.get(voter.mesh.fingerprint)) for voter in voters]
        study = _study(named, Panel(voters, mirror, scale, jobs, work.checkpoint), corrected)
        write_study(study, work, edited.keys(), jobs)
        keep_up(study, work, edited)
    return study


def _corrected_template(template: Template, file: EditedFile | None) -> Template:
    if file is None:
        return template
    landmarks = file.over(template.landmarks)
    located = locate(landmarks, template.mesh)._replace(units=template.located.units)
    return template._replace(landmarks=landmarks, located=located)


def _study(meshes: dict[str, Mesh], panel: Panel, corrected: dict[str, EditedFile]) -> Study:
    template_of = {template.mesh.fingerprint: k for k, template in enumerate(panel.templates)}
    numbers = {name: template_of.get(mesh.fingerprint) for name, mesh in meshes.items()}
    asked = {name: Question(meshes[name]) for name, k in numbers.items() if k is None}
    first = panel.votes(list(asked.values()))
    sides = template_sides(panel.known, first)
    specimens = {
        name: _voted(name, meshes[name], panel, answer, sides)
        for name, answer in zip(asked, panel.answers(list(asked.values()), first, sides), strict=True)
    }

    told = {
        name: side_of_landmarks(file.by_hand.positions(), panel.known, sides)
        for name, file in corrected.items()
    }
    again = {
        name: Question(meshes[name], file.by_hand, told[name])
        for name, file in corrected.items()
        if name in asked and _is_worth_guiding(specimens[name], file, told[name])
    }
    guided = panel.answers(list(again.values()), panel.votes(list(again.values()), sides), sides)
    for name, answer in zip(again, guided, strict=True):
        specimens[name] = _voted(name, meshes[name], panel, answer, sides)

    for name, k in numbers.items():
        if k is not None:
            specimens[name] = _given(name, meshes[name], panel.templates, k, bool(sides[k]))
        if name in corrected:
            specimens[name] = _corrected(specimens[name], corrected[name], told[name])
    return Study(tuple(specimens[name] for name in meshes), tuple(one.mesh.name for one in panel.templates))


def _is_worth_guiding(specimen: Specimen, file: EditedFile, side: bool | None) -> bool:
    """Whether its maps have failed, though its side or some of its landmarks still rest on them."""
    has_failed = specimen.doubtful or side not in (None, specimen.reflected)
    return has_failed and bool(file.by_hand.placed.any()) and (side is None or not file.corrected.all())


def _given(name: str, mesh: Mesh, templates: list[Template], k: int, reflected: bool) -> Specimen:
    own = templates[k].landmarks
    estimates = np.full((len(templates), len(own), 3), np.nan)
    estimates[k] = own.points
    return Specimen(name, mesh, own, estimates, np.full(len(own), np.nan), 1.0, reflected, "", "template")


def _voted(name: str, mesh: Mesh, panel: Panel, answer: Answer, sides: np.ndarray) -> Specimen:
    votes, templates = answer.votes, panel.templates
    agreed = consensus(votes, sides, panel.known)
    rows = np.flatnonzero(np.isfinite(agreed.points).all(axis=1))
    units = (
        carried_units(one.located, mesh, scale) for one, scale in zip(templates, votes.scales, strict=True)
    )
    located = Located(
        rows, SurfacePoints(*ClosestPoints(mesh)(agreed.points[rows])), next(filter(None, units), None)
    )
    return Specimen(
        name,
        mesh,
        on_surface(mesh, templates[0].landmarks, located),
        votes.points,
        agreed.disagreement,
        float(votes.scores[agreed.counted].mean()),
        agreed.reflected,
        agreed.doubt
        or ("it is a fragment that fits as a left and as a right one" if answer.is_guess else ""),
        "placed",
    )


def _corrected(specimen: Specimen, file: EditedFile, side: bool | None) -> Specimen:
    landmarks = file.over(specimen.landmarks)
    is_mostly_by_hand = 2 * file.by_hand.placed.sum() > landmarks.placed.sum()
    return replace(
        specimen,
        landmarks=landmarks,
        disagreement=np.where(file.corrected, np.nan, specimen.disagreement),
        score=np.nan if file.corrected.all() else specimen.score,
        reflected=specimen.reflected if side is None else side,
        doubt="" if is_mostly_by_hand else specimen.doubt,
        source="corrected",
        corrected=tuple(np.flatnonzero(file.corrected).tolist()),
    )
