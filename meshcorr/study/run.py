"""A study from start to finish: read, align, vote and write."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr import api
from meshcorr._support.jobs import run_jobs
from meshcorr._support.progress import progress
from meshcorr._support.storage import PathLike
from meshcorr._support.workspace import distinct_names, workspace
from meshcorr.errors import InputError
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.surface import SurfacePoints
from meshcorr.mesh import Mesh, MeshLike
from meshcorr.mesh.files import mesh_files
from meshcorr.study.consensus import Votes, consensus, template_sides
from meshcorr.study.files import check_folder, corrections, write_study
from meshcorr.study.results import Specimen, Study
from meshcorr.study.templates import Template, geometry, read_templates
from meshcorr.transfer.landmark_formats import one_word
from meshcorr.transfer.landmark_set import Landmarks
from meshcorr.transfer.landmarks import Located, carried_units, carry, on_surface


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
            aligned, and a file in its landmarks/ that was corrected by hand is kept and used.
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
    options = {name: value for name, value in (("mirror", mirror), ("scale", scale)) if value is not None}
    voters = read_templates(templates, base)
    meshes = [geometry(one) for one in progress(specimens, label="reading")]
    names = distinct_names([Path(mesh.name).name for mesh in meshes], one_word)
    if output is None:
        return _study(dict(zip(names, meshes, strict=True)), voters, {}, options, jobs, None)
    with workspace(Path(output), ".meshcorr-study", keep=True) as work:
        named = dict(zip(names, meshes, strict=True))
        check_folder(work, [voter.file for voter in voters if voter.file])
        corrected = corrections(work, named, voters[0].landmarks)
        study = _study(named, voters, corrected, options, jobs, work.checkpoint)
        write_study(study, work, jobs)
    return study


def _study(
    meshes: dict[str, Mesh],
    templates: list[Template],
    corrected: dict[str, Landmarks],
    options: dict[str, Any],
    jobs: int | None,
    checkpoint: Path | None,
) -> Study:
    fingerprints = {name: mesh.fingerprint for name, mesh in meshes.items()}
    template_of = {template.mesh.fingerprint: k for k, template in enumerate(templates)}
    others = [name for name in meshes if fingerprints[name] not in template_of]
    known = np.array([template.landmarks.points for template in templates])
    prepared = [api.prepare(template.mesh) for template in templates if others]
    found = run_jobs(
        _votes,
        [(templates, prepared, meshes[name], options) for name in others],
        label="placing landmarks",
        jobs=jobs,
        checkpoint=checkpoint,
        keys=[(fingerprints[name], *template_of, known, repr(options)) for name in others],
    )
    votes = {name: Votes(*one) for name, one in zip(others, found, strict=True)}
    sides = template_sides(known, list(votes.values()))

    specimens = []
    for name, mesh in meshes.items():
        if name in votes:
            specimen = _voted(name, mesh, templates, votes[name], sides)
        else:
            k = template_of[fingerprints[name]]
            specimen = _given(name, mesh, templates, k, bool(sides[k]))
        if name in corrected:
            specimen = replace(specimen, landmarks=corrected[name], doubtful=False, source="corrected")
        specimens.append(specimen)
    return Study(tuple(specimens), tuple(template.mesh.name for template in templates))


def _votes(templates: list[Template], prepared: list, mesh: Mesh, options: dict[str, Any]) -> Votes:
    specimen, rows = api.prepare(mesh), []
    for template, shape in zip(templates, prepared, strict=True):
        match = api.align(shape, specimen, **options)
        points = carry(match, template.landmarks, template.located).points
        rows.append((points, match.score, match.mirrored, match.scale))
    return Votes(*map(np.array, zip(*rows, strict=True)))


def _given(name: str, mesh: Mesh, templates: list[Template], k: int, reflected: bool) -> Specimen:
    own = templates[k].landmarks
    estimates = np.full((len(templates), len(own), 3), np.nan)
    estimates[k] = own.points
    return Specimen(name, mesh, own, estimates, np.full(len(own), np.nan), 1.0, reflected, False, "template")


def _voted(name: str, mesh: Mesh, templates: list[Template], votes: Votes, sides: np.ndarray) -> Specimen:
    agreed = consensus(votes, sides, np.array([template.landmarks.placed for template in templates]))
    rows = np.flatnonzero(np.isfinite(agreed.points).all(axis=1))
    units = (
        carried_units(one.located, mesh, scale) for one, scale in zip(templates, votes.scales, strict=True)
    )
    located = Located(
        rows, SurfacePoints(*ClosestPoints(mesh)(agreed.points[rows])), next(filter(None, units), None)
    )
    landmarks, score = (
        on_surface(mesh, templates[0].landmarks, located),
        float(votes.scores[agreed.counted].mean()),
    )
    return Specimen(
        name,
        mesh,
        landmarks,
        votes.points,
        agreed.disagreement,
        score,
        agreed.reflected,
        agreed.doubtful,
        "placed",
    )
