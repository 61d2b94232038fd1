"""What is found out about the meshes before any learning: maps into one of them, up, and who is a person."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from numpy.typing import ArrayLike

from meshcorr import api
from meshcorr._support.threads import thread_count
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.surface import Surface
from meshcorr.geometry.upright import best_stance
from meshcorr.learn.data.people import animal_marks, as_person, distinct_pairs, limb_pairs
from meshcorr.learn.data.together import each_of
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import unit

Pairs = list[tuple[int, int]]


class Survey(NamedTuple):
    """What `survey` finds."""

    hub: int
    """The most typical mesh; an animal, if there is one."""
    maps: list[Correspondence]
    """From each mesh into the hub."""
    ups: np.ndarray
    """(meshes, 3), each in its mesh's own coordinates."""
    people: list[bool]
    marks: list[dict[str, int]]
    """For each person and quadruped, the vertices at the bundled meshes' named points."""


def survey(
    surfaces: Sequence[Surface], up: np.ndarray | None = None, landmarks: Sequence[Pairs] | None = None
) -> Survey:
    """Align the meshes and stand them up. `up` is the first one's, and is carried to the others of its kind.

    With `landmarks`, as `landmark_pairs` gives them, the maps are ZoomOut's into the first mesh.
    """
    meshes = [each.mesh for each in surfaces]
    persons = {i: person for i, person in enumerate(each_of(as_person, surfaces, "surveying")) if person}
    animals = [i for i in range(len(meshes)) if i not in persons]
    if landmarks is not None:
        hub, zoomout = 0, partial(api.align, method="zoomout")
        maps = each_of(
            lambda i: zoomout(meshes[i], meshes[0], landmarks=landmarks[i]), range(len(meshes)), "aligning"
        )
    else:
        hub, found = _maps_into_hub({i: meshes[i] for i in animals or persons})
        for i in persons.keys() - found.keys():
            found[i] = api.align(
                meshes[i], meshes[hub], landmarks=limb_pairs(meshes[i], meshes[hub]), mirror=False
            )
        maps = [found[i] for i in range(len(meshes))]

    ups = np.empty((len(meshes), 3))
    for i, person in persons.items():
        ups[i] = up if i == 0 and up is not None else person.up
    if animals:
        first = None if 0 in persons else up
        ups[animals] = _up_directions([surfaces[i] for i in animals], [maps[i] for i in animals], first)
    on_hub = {} if hub in persons else animal_marks(surfaces[hub])
    marks = [persons[i].marks if i in persons else marks_along(match, on_hub) for i, match in enumerate(maps)]
    return Survey(hub, maps, ups, [i in persons for i in range(len(meshes))], marks)


def marks_along(match: Correspondence, on_target: Mapping[str, int]) -> dict[str, int]:
    """Named vertices of a map's target, as vertices of its source."""
    return {name: int(match.inverse.vertex_map[vertex]) for name, vertex in on_target.items()}


def landmark_pairs(meshes: Sequence[Mesh], table: Mapping[str, Mapping[str, int]]) -> list[Pairs]:
    """For each mesh, its landmarks paired with the first mesh's, from {mesh name: {landmark: vertex}}."""
    rows = [table.get(Path(mesh.name).stem, {}) for mesh in meshes]
    pairs = [[(vertex, rows[0][name]) for name, vertex in row.items() if name in rows[0]] for row in rows]
    for mesh, shared in zip(meshes, pairs, strict=True):
        if not shared:
            raise InputError(
                f"the landmarks name no point on both {Path(mesh.name).stem} and {Path(meshes[0].name).stem}"
            )
    return [distinct_pairs(shared) for shared in pairs]


def as_direction(up: str | ArrayLike | None) -> np.ndarray | None:
    """The unit vector (3,) of a vector, or of an axis such as "y" or "-z"."""
    if up is None:
        return None
    if isinstance(up, str):
        axis = up.lower().removeprefix("+").removeprefix("-")
        vector = np.array([axis == name for name in "xyz"]) * (-1.0 if up.startswith("-") else 1.0)
    else:
        vector = np.asarray(up, dtype=float)
    if vector.shape != (3,) or not np.isfinite(vector).all() or not vector.any():
        raise InputError(f"up must be x, y, z, -x, -y, -z or a vector of three numbers, not {up!r}")
    return unit(vector)


def up_along(surface: Surface, match: Correspondence, up: np.ndarray) -> np.ndarray:
    """An animal's up direction, given a map into one whose direction is `up`.

    A long neck tilts what the map carries over, so a mesh that can stand nearly that way does.
    """
    own, carried = standing(surface), _rotation_along(surface, match) @ up
    return own if own @ carried > np.cos(np.radians(35)) else carried


def _maps_into_hub(meshes: Mapping[int, Mesh]) -> tuple[int, dict[int, Correspondence]]:
    numbers = list(meshes)
    if len(numbers) == 1:
        only = meshes[numbers[0]]
        return numbers[0], {
            numbers[0]: Correspondence.from_vertex_map(only, only, np.arange(len(only.vertices)))
        }
    with joblib.parallel_config(prefer="threads"):
        collection = api.align_collection(meshes.values(), mirror=False, jobs=thread_count())
    maps = each_of(lambda k: collection[k, collection.template], range(len(numbers)), "maps")
    return numbers[collection.template], dict(zip(numbers, maps, strict=True))


def _up_directions(
    surfaces: Sequence[Surface], maps: Sequence[Correspondence], first: np.ndarray | None
) -> list[np.ndarray]:
    """Each animal's up, from the `first` one's or else from the way that most of them would stand."""
    if first is not None:
        up = first @ _rotation_along(surfaces[0], maps[0])
    else:
        votes = np.array(
            [
                standing(each) @ _rotation_along(each, match)
                for each, match in zip(surfaces, maps, strict=True)
            ]
        )
        up = votes[(votes @ votes.T).clip(0).sum(1).argmax()]
    ups = [up_along(each, match, up) for each, match in zip(surfaces, maps, strict=True)]
    return ups if first is None else [first, *ups[1:]]


def standing(surface: Surface) -> np.ndarray:
    """The direction in which the mesh would stand, in its own coordinates."""
    return surface.frame.rotation @ best_stance(surface.vertices, surface.mass).up


def _rotation_along(surface: Surface, match: Correspondence) -> np.ndarray:
    """The rotation R (3, 3) for which `source.vertices @ R` best follows the map."""
    return best_rotation(match.source.vertices[surface.origin], match.points[surface.origin], surface.mass)
