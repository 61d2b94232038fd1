"""Where training begins: maps from each mesh into a hub, and the embeddings and attitudes that they imply."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from meshcorr import api
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.surface import Surface
from meshcorr.geometry.upright import standing_direction
from meshcorr.learn.embedding import SpectralEmbedding
from meshcorr.learn.training.templates import Template
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import unit


def maps_into_hub(meshes: Sequence[Mesh]) -> tuple[int, list[Correspondence]]:
    """The most typical mesh, and `align_collection`'s map from each mesh into it."""
    if len(meshes) == 1:
        return 0, [Correspondence.from_vertex_map(meshes[0], meshes[0], np.arange(len(meshes[0].vertices)))]
    collection = api.align_collection(meshes)
    return collection.template, [collection[i, collection.template] for i in range(len(meshes))]


def mean_stretch(templates: Sequence[Template], hub: int, maps: Sequence[Correspondence]) -> float:
    """By what share of their mean the maps into the hub change geodesic distances."""
    on_hub, changes = templates[hub], []
    for template, match in zip(templates, maps, strict=True):
        if template is not on_hub:
            before = template.distances(template.samples)
            rows = on_hub.distances(match.vertex_map[template.samples])
            after = rows[:, rows.argmin(1)]
            changes.append(abs(before / before.mean() - after / after.mean()).mean())
    return float(np.mean(changes))


def landmark_pairs(
    meshes: Sequence[Mesh], table: Mapping[str, Mapping[str, int]]
) -> list[list[tuple[int, int]]]:
    """For each mesh, its landmarks paired with the first mesh's, from {mesh name: {landmark: vertex}}."""
    rows = [table.get(Path(mesh.name).stem, {}) for mesh in meshes]
    pairs = [[(vertex, rows[0][name]) for name, vertex in row.items() if name in rows[0]] for row in rows]
    for mesh, shared in zip(meshes, pairs, strict=True):
        if not shared:
            raise InputError(
                f"the landmarks name no point on both {Path(mesh.name).stem} and {Path(meshes[0].name).stem}"
            )
    # Two names may fall on one vertex, which `align` refuses.
    return [[(a, b) for b, a in {b: a for a, b in dict(shared).items()}.items()] for shared in pairs]


def as_direction(up: str | ArrayLike) -> np.ndarray:
    """The unit vector (3,) of a vector, or of an axis such as "y" or "-z"."""
    if isinstance(up, str):
        axis = up.lower().removeprefix("+").removeprefix("-")
        vector = np.array([axis == name for name in "xyz"]) * (-1.0 if up.startswith("-") else 1.0)
    else:
        vector = np.asarray(up, dtype=float)
    if vector.shape != (3,) or not np.isfinite(vector).all() or not vector.any():
        raise InputError(f"up must be x, y, z, -x, -y, -z or a vector of three numbers, not {up!r}")
    return unit(vector)


def up_directions(
    surfaces: Sequence[Surface], maps: Sequence[Correspondence], first: np.ndarray | None
) -> np.ndarray:
    """Which way is up (meshes, 3), in each mesh's own coordinates, given `maps` into any one mesh.

    The maps carry the `first` mesh's direction to the others; without one, the way that most of them would
    stand. A long neck tilts that estimate, so a mesh that can stand nearly that way does.
    """
    turns = np.array([rotation_along(surface, match) for surface, match in zip(surfaces, maps, strict=True)])
    own = np.array([standing(surface) for surface in surfaces])
    if first is not None:
        own[0] = first
    on_hub = np.einsum("mi,mij->mj", own, turns)
    carried = turns @ on_hub[0 if first is not None else (on_hub @ on_hub.T).clip(0).sum(1).argmax()]
    return np.where([[agrees(*pair)] for pair in zip(own, carried, strict=True)], own, carried)


def standing(surface: Surface) -> np.ndarray:
    """The direction in which the mesh would stand, in its own coordinates."""
    return surface.frame.rotation @ standing_direction(surface.vertices, surface.mass)


def agrees(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(a @ b > np.cos(np.radians(35)))


def rotation_along(surface: Surface, match: Correspondence) -> np.ndarray:
    """The rotation R (3, 3) for which `source.vertices @ R` best follows the map."""
    return best_rotation(match.source.vertices[surface.origin], match.points[surface.origin], surface.mass)


def geodesic_coordinates(template: Template, dimension: int, width: float = 0.5) -> np.ndarray:
    """Unit rows (user's vertices, D) whose cosines fall with geodesic distance: a Laplace kernel's PCA."""
    kernel = np.exp(-template.table / width)
    rows = template.surface.nearest[template.samples]
    kernel -= kernel[rows].mean(0)
    kernel -= kernel.mean(1, keepdims=True)
    values, vectors = np.linalg.eigh(kernel[rows])
    coordinates = kernel @ (vectors / np.sqrt(values.clip(1e-6)))[:, ::-1][:, :dimension]
    return unit(np.pad(coordinates, ((0, 0), (0, dimension - coordinates.shape[1]))))[
        template.surface.nearest
    ]


@torch.no_grad()
def fit_embedding(embedding: SpectralEmbedding, surface: Surface, values: np.ndarray) -> None:
    """Set the coefficients to the least-squares fit of `values` (working vertices, D)."""
    weighted = torch.from_numpy(surface.mass[:, None] * values)
    embedding.coefficients.copy_(embedding.basis.T @ weighted.to(embedding.basis))
