"""Telling a person from an animal, and pairing their limbs, by way of the bundled meshes.

By shape alone, a person fits a quadruped about as well belly up or tail first. But a person is easily
aligned with the bundled person, an animal with a bundled animal, and those have named points in common.
"""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from threading import Lock
from typing import NamedTuple

import numpy as np

from meshcorr import api
from meshcorr._support.samples import sample
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.surface import Surface
from meshcorr.learn.data.templates import Template, stretch
from meshcorr.matching.auto.settings import DEFAULT, Settings
from meshcorr.matching.prepared_mesh import PreparedMesh
from meshcorr.mesh import Mesh

Body = Mesh | Surface  # a mesh, or its working copy for training if there already is one

# A map changes geodesic distances by about 0.05 of their mean between two people, and by 0.2 to 0.3 between
# a person and most quadrupeds. A long-legged one with a short trunk can come to 0.14.
SURELY_SAME, SAME_BODY, OTHER_BODY = 0.1, 0.15, 0.2
QUADRUPEDS = "dog", "horse", "elephant", "giraffe"
SHARED_POINTS = (
    "nose",
    "chest",
    "back",
    "left_front_foot",
    "right_front_foot",
    "left_hind_foot",
    "right_hind_foot",
)
# A map between unlike bodies tears, and seeking bridges to blame for that would take most of the time.
_UNCUT = Settings(moves=tuple(move for move in DEFAULT.moves if move != "cutting"))


class Likeness(NamedTuple):
    """What the map from one of the bundled meshes says about another mesh."""

    up: np.ndarray
    """The unit vector (3,) that the bundled mesh's up direction turns into."""
    marks: dict[str, int]
    """The vertices at the bundled mesh's named points."""
    stretch: float
    """The share by which it changes geodesic distances."""


_known: dict[tuple[str, str], Likeness] = {}  # by the bundled mesh's name and the other's fingerprint
_mirrors: dict[tuple, np.ndarray | None] = {}
_preparing = Lock()  # so that threads do not each prepare the same bundled mesh


def as_person(mesh: Body) -> Likeness | None:
    """The mesh's likeness to the bundled person, if it is a person in any pose and orientation."""
    likeness = _likeness("person", mesh)
    if likeness.stretch >= SAME_BODY:
        return None
    rivals = QUADRUPEDS if likeness.stretch > SURELY_SAME else ()
    return None if any(_likeness(name, mesh).stretch < likeness.stretch for name in rivals) else likeness


def is_quadruped(mesh: Body) -> bool:
    """Whether the mesh is like one of the bundled animals, and more so than like the bundled person."""
    return _as_animal(mesh).stretch < min(_likeness("person", mesh).stretch, OTHER_BODY)


def limb_pairs(a: Mesh, b: Mesh) -> np.ndarray:
    """Pairs (L, 2) of vertices that take arms to forelegs, legs to hind legs and left to left."""
    on_a, on_b = ((as_person(mesh) or _as_animal(mesh)).marks for mesh in (a, b))
    return np.array(distinct_pairs((on_a[name], on_b[name]) for name in SHARED_POINTS))


def animal_marks(mesh: Body) -> dict[str, int]:
    """The vertices at the bundled animals' named points, or none if the mesh is no quadruped."""
    return _as_animal(mesh).marks if is_quadruped(mesh) else {}


def mirror_map(surface: Surface, marks: Mapping[str, int]) -> np.ndarray | None:
    """Each vertex's twin (n,) on the other side of a body with these marks, unless the sides differ."""
    if not marks:
        return None
    left, right = ([marks[f"{side}_{end}_foot"] for end in ("front", "hind")] for side in ("left", "right"))
    if (key := (surface.mesh.fingerprint, *left, *right)) not in _mirrors:
        feet = distinct_pairs(zip(left + right, right + left, strict=True))
        prepared, template = api.prepare(surface.mesh), Template.from_mesh(surface, 200)
        twins = api.align(prepared, prepared, landmarks=feet, mirror=True).vertex_map
        _mirrors[key] = twins if stretch(template, template, twins) < SAME_BODY else None
    return _mirrors[key]


def distinct_pairs(pairs: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """The pairs, with no vertex twice: two names may fall on one, which `align` refuses."""
    return [(a, b) for b, a in {b: a for a, b in dict(pairs).items()}.items()]


def _as_animal(mesh: Body) -> Likeness:
    """The first close likeness to a bundled animal, or else the closest."""
    for species in QUADRUPEDS:
        if (likeness := _likeness(species, mesh)).stretch < SAME_BODY:
            return likeness
    return min((_likeness(species, mesh) for species in QUADRUPEDS), key=lambda each: each.stretch)


@cache
def _bundled(name: str) -> tuple[PreparedMesh, Template]:
    prepared = api.prepare(sample(name))
    return prepared, Template.from_mesh(prepared.mesh, 200)


def _likeness(name: str, body: Body) -> Likeness:
    mesh = body.mesh if isinstance(body, Surface) else body
    if (key := (name, mesh.fingerprint)) not in _known:
        with _preparing:
            prepared, template = _bundled(name)
        other, own = api.prepare(mesh), Template.from_mesh(body, 200)
        for settings in _UNCUT, DEFAULT:
            match = api.align(prepared, other, mirror=False, settings=settings)
            if (change := stretch(template, own, match.vertex_map)) >= OTHER_BODY:
                break
        keypoints = json.loads(sample(name).with_name("keypoints.json").read_bytes())[name]
        _known[key] = Likeness(
            best_rotation(match.source.vertices, match.points)[1],
            {point: int(match.vertex_map[vertex]) for point, vertex in keypoints.items()},
            change,
        )
    return _known[key]
