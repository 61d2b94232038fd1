"""Aligning the templates with the specimens, a second time where the first maps leave something open."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meshcorr import api
from meshcorr._support.jobs import run_jobs
from meshcorr.geometry.areas import area_of_vertices
from meshcorr.geometry.shape_statistics import REFLECTION
from meshcorr.mesh import Mesh
from meshcorr.study.consensus import Votes, consensus
from meshcorr.study.neighbourhoods import Skin, best_gain, local_steps
from meshcorr.study.sides import side_of_maps
from meshcorr.study.templates import Template
from meshcorr.transfer.landmark_set import Landmarks
from meshcorr.transfer.landmarks import carry, landmark_pairs

# A specimen that has less of the templates' area is a fragment, whose side one map does not tell.
WHOLE_SHARE = 0.9


class Question(NamedTuple):
    """A specimen to align. The maps go through the landmarks in `guide`, and take it to be of this `side`."""

    mesh: Mesh
    guide: Landmarks | None = None
    side: bool | None = None


class Answer(NamedTuple):
    """The votes that stand for a specimen, and whether they only guess at its side."""

    votes: Votes
    is_guess: bool = False


class Rematching(NamedTuple):
    """The templates' surfaces, and the share of each landmark's `local_steps` that is taken."""

    skins: list[Skin]
    gain: float


@dataclass(frozen=True, eq=False)
class Panel:
    """The templates, and how their alignments are run: the arguments of `align` and of `run_jobs`."""

    templates: list[Template]
    mirror: bool | None
    scale: float | None
    jobs: int | None
    checkpoint: Path | None

    @cached_property
    def known(self) -> np.ndarray:
        """The templates' landmarks (T, L, 3)."""
        return np.array([template.landmarks.points for template in self.templates])

    def votes(self, questions: list[Question], sides: Iterable[bool] = ()) -> list[Votes]:
        """Every template's vote on each specimen. A question with a side needs the templates' `sides`."""
        calls, keys = [], []
        for mesh, guide, side in questions:
            mirrors = (
                [self.mirror] * len(self.templates) if side is None else [bool(side != own) for own in sides]
            )
            calls.append((self.templates, self._prepared, self._rematching, mesh, guide, mirrors, self.scale))
            given = () if guide is None else (guide.points,)
            keys.append(
                (
                    mesh.fingerprint,
                    *self._fingerprints,
                    self.known,
                    repr((mirrors, self.scale, self._rematching.gain)),
                    *given,
                )
            )
        return [Votes(*one) for one in self._run(_votes, calls, "placing landmarks", keys)]

    def answers(self, questions: list[Question], first: list[Votes], sides: np.ndarray) -> list[Answer]:
        """The `first` votes on each specimen or, if they leave its side open, those of the better side."""
        answers = [Answer(votes) for votes in first]
        unsettled = [
            k
            for k, (question, votes) in enumerate(zip(questions, first, strict=True))
            if self.mirror is None and question.side is None and self._leaves_side_open(votes, sides)
        ]
        if not unsettled or not self._is_handed:
            return answers
        both = self.votes(
            [questions[k]._replace(side=side) for k in unsettled for side in (False, True)], sides
        )
        for k, same, other in zip(unsettled, both[::2], both[1::2], strict=True):
            side = side_of_maps(same, other, self.known)
            answers[k] = (
                Answer(first[k], _is_fragment(first[k])) if side is None else Answer(other if side else same)
            )
        return answers

    def _leaves_side_open(self, votes: Votes, sides: np.ndarray) -> bool:
        is_disputed = len(set(votes.mirrored != sides)) > 1
        return is_disputed or _is_fragment(votes) or bool(consensus(votes, sides, self.known).doubt)

    @cached_property
    def _is_handed(self) -> bool:
        """Whether these things come as left and right ones. A piece of a skull fits either side as well."""
        calls = [(one.mesh, shape) for one, shape in zip(self.templates, self._prepared, strict=True)]
        keys = [(fingerprint,) for fingerprint in self._fingerprints]
        return 2 * sum(self._run(_differs_from_reflection, calls, "reflecting templates", keys)) > len(calls)

    @cached_property
    def _rematching(self) -> Rematching:
        """How far to follow the landmarks' neighbourhoods, as found by the templates' votes on each other.

        On a cusp they better the map, and on a limb that has moved they lead astray.
        """
        count = len(self.templates)
        if count < 2:
            return Rematching([], 0)
        skins, mirror = (
            [Skin(template.mesh) for template in self.templates],
            None if self.mirror is None else False,
        )
        ring = [(k - 1, k) for k in range(count if count > 2 else 1)]
        each = list(zip(self.templates, self._prepared, skins, strict=True))
        calls = [(each[i], each[j], mirror) for i, j in ring]
        keys = [
            (self._fingerprints[i], self._fingerprints[j], self.known[[i, j]], repr(mirror)) for i, j in ring
        ]
        gain = best_gain(*np.concatenate(self._run(_trial, calls, "trying the templates", keys), axis=1))
        return Rematching(skins if gain else [], gain)

    @cached_property
    def _prepared(self) -> list:
        return [api.prepare(template.mesh) for template in self.templates]

    @cached_property
    def _fingerprints(self) -> list[str]:
        return [template.mesh.fingerprint for template in self.templates]

    def _run(self, function: Callable[..., Any], calls: list, label: str, keys: list) -> list:
        return run_jobs(function, calls, label=label, jobs=self.jobs, checkpoint=self.checkpoint, keys=keys)


def _is_fragment(votes: Votes) -> bool:
    return bool(np.median(votes.shares) < WHOLE_SHARE)


def _differs_from_reflection(mesh: Mesh, prepared: Any) -> bool:
    return bool(api.align(prepared, replace(mesh, vertices=mesh.vertices * REFLECTION)).mirrored)


def _trial(a: tuple[Template, Any, Skin], b: tuple[Template, Any, Skin], mirror: bool | None) -> np.ndarray:
    """Between two templates, both ways: the local steps and the true ones (2, 2L, 3), in units of √area."""
    match, rows = api.align(a[1], b[1], mirror=mirror), []
    for way, (own, _, skin), (other, _, other_skin) in (match, a, b), (match.inverse, b, a):
        carried = carry(way, own.landmarks, own.located).positions()
        if match.doubtful:
            carried = np.full(carried.shape, np.nan)
        steps = local_steps(way, skin, other_skin, own.landmarks.positions(), carried)
        rows.append(np.array([steps, other.landmarks.positions() - carried]) / other_skin.size)
    return np.concatenate(rows, axis=1)


def _votes(
    templates: list[Template],
    prepared: list,
    rematching: Rematching,
    mesh: Mesh,
    guide: Landmarks | None,
    mirrors: list[bool | None],
    scale: float | None,
) -> Votes:
    specimen, rows = api.prepare(mesh), []
    skin = Skin(mesh) if rematching.gain else None
    for k, (template, shape, mirror) in enumerate(zip(templates, prepared, mirrors, strict=True)):
        pairs = None
        if guide is not None and (guide.placed & template.landmarks.placed).any():
            pairs = landmark_pairs(template.mesh, template.landmarks, mesh, guide)
        match = api.align(shape, specimen, landmarks=pairs, mirror=mirror, scale=scale)
        points = carry(match, template.landmarks, template.located).positions()
        if skin:
            steps = local_steps(match, rematching.skins[k], skin, template.landmarks.positions(), points)
            points = points + rematching.gain * steps
        share = np.average(
            match.overlap, weights=area_of_vertices(template.mesh.vertices, template.mesh.faces)
        )
        rows.append((points, match.score, match.mirrored, match.scale, share))
    return Votes(*map(np.array, zip(*rows, strict=True)))
