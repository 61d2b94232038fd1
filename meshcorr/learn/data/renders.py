"""Labelled instances made from meshes alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from meshcorr.geometry.surface import Surface
from meshcorr.io import MeshLike
from meshcorr.learn.data.bodies import as_direction, survey
from meshcorr.learn.data.instances import Instance
from meshcorr.learn.data.together import streamed
from meshcorr.learn.embedding import WORKING_VERTICES
from meshcorr.learn.model import CanonicalMaps
from meshcorr.render.scenes import Studio
from meshcorr.transfer.texture import sample

POINTS = 256


def render(
    meshes: Sequence[MeshLike], count: int, *, up: str | ArrayLike | None = None, seed: int = 0
) -> Iterator[Instance]:
    """Labelled renders of the meshes, as training makes them.

    Args:
        meshes: The meshes to draw.
        count: The number of renders of each.
        up: The first mesh's up axis, as "y", "-z" or a vector. It is found for people and quadrupeds.
        seed: The seed of all random choices.
    """
    first, surfaces = as_direction(up), [Surface.from_mesh(mesh, WORKING_VERTICES) for mesh in meshes]
    found = survey(surfaces, first)
    for index, surface in enumerate(surfaces):
        marks = {} if found.people[index] else found.marks[index]
        yield from renders_of(surface, index, found.ups[index], range(count), seed, marks)


def renders_for(model: CanonicalMaps, mesh: int, numbers: Iterable[int], seed: int) -> Iterator[Instance]:
    """The renders with these numbers of one of a model's meshes."""
    marks = {} if model.people[mesh] else model.marks[mesh]
    return renders_of(model.surface(mesh), mesh, model.ups[mesh], numbers, seed, marks)


def renders_of(
    surface: Surface,
    index: int,
    up: np.ndarray,
    numbers: Iterable[int],
    seed: int,
    marks: Mapping[str, int] | None = None,
) -> Iterator[Instance]:
    """The renders with these numbers of the mesh at `index`, each labelled at random pixels.

    With a quadruped's `marks`, it takes an animal's postures and gets eyes and a nose.
    """
    mesh, colours = surface.mesh, surface.mesh.colours
    if colours is None and mesh.uv is not None and mesh.texture is not None:
        uv = np.zeros((len(mesh.vertices), 2))
        uv[mesh.faces] = mesh.uv
        colours = sample(mesh.texture, uv)[:, :3] / 255
    colours = None if colours is None else colours[surface.origin]
    # Rounded, so that every CPU turns the mesh the same way about that axis.
    own = {name: int(surface.nearest[vertex]) for name, vertex in (marks or {}).items()}
    studio = Studio(surface.vertices, surface.faces, (up @ surface.frame.rotation).round(6), colours, own)

    def labelled(number: int) -> Instance | None:
        rng = np.random.default_rng([seed, index, number])
        image, labels = studio.render(rng)
        rows, columns = np.nonzero(labels >= 0)
        if not len(rows):
            return None
        x0, y0, x1, y1 = box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        clocks = rng.standard_exponential(len(rows)) / studio.slenderness[labels[rows, columns]]
        chosen = np.argsort(clocks)[:POINTS]
        rows, columns = rows[chosen], columns[chosen]
        vertices = surface.origin[labels[rows, columns]]
        return Instance(image, box, index, np.c_[columns, rows] + 0.5, vertices, labels[y0:y1, x0:x1] >= 0)

    yield from filter(None, streamed(labelled, numbers))
