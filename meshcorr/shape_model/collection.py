"""A collection in its template's connectivity, and landmarks on all of its meshes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from meshcorr.correspondence import Correspondence
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.surface import SurfacePoints, Triangulation
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import welded_surface
from meshcorr.mesh.reconstruction import reconstruct
from meshcorr.transfer.landmark_set import Landmarks
from meshcorr.transfer.landmarks import carry, locate, on_surface


class CollectionLike(Protocol):
    """What is used here of the result of `align_collection`."""

    @property
    def meshes(self) -> Sequence[Mesh]: ...
    @property
    def prepared(self) -> Sequence[Any]: ...
    @property
    def template(self) -> int: ...
    def __getitem__(self, pair: tuple[int, int], /) -> Correspondence: ...


@dataclass(frozen=True, eq=False, repr=False)
class Remeshed(Mesh):
    """A shape with a template's vertex order and faces. A vertex that has no counterpart on it is NaN.

    Attributes:
        mirrored, doubtful: Those of the map from the template.
    """

    mirrored: bool = False
    doubtful: bool = False


def in_template_connectivity(collection: CollectionLike) -> list[Remeshed]:
    """Every mesh, in its own coordinates, with the template's vertex order and faces.

    Args:
        collection: The result of `align_collection`.
    """
    hub, meshes = collection.template, collection.meshes
    return [remeshed(mesh if k == hub else collection[hub, k]) for k, mesh in enumerate(meshes)]


def remeshed(match: Correspondence | Mesh) -> Remeshed:
    """The target of a map from the template, or the template itself, in the template's connectivity.

    Args:
        match: The map, or the template's mesh.
    """
    if isinstance(match, Mesh):
        return Remeshed(match.vertices, match.faces, name=match.name, space=match.space, units=match.units)
    return Remeshed(
        np.where(match.overlap[:, None], match.points, np.nan),
        match.source.faces,
        name=match.target.name,
        space=match.target.space,
        units=match.target.units,
        mirrored=match.mirrored,
        doubtful=match.doubtful,
    )


def lies_within(match: Correspondence) -> np.ndarray:
    """The `overlap` (n,), less what reaches past the edge of a break and is pressed onto it by the map."""
    target = welded_surface(reconstruct(match.target) if match.target.is_cloud else match.target)
    surface, within = Triangulation(target.vertices, target.faces), match.overlap.copy()
    feet = SurfacePoints(*ClosestPoints(Mesh(target.vertices, target.faces))(match.points[within]))
    within[within] = surface.sample(surface.on_boundary.astype(float), feet) < 0.5
    if match.source.is_cloud:
        return within
    # The source's own rim belongs on the target's, where the surface leads up to it.
    source = welded_surface(match.source)
    is_beside = np.zeros(len(source.vertices), bool)
    is_beside[source.faces[within[source.origin][source.faces].any(axis=1)]] = True
    is_beside &= Triangulation(source.vertices, source.faces).on_boundary
    return within | (match.overlap & np.append(is_beside, False)[source.index])


def carry_landmarks(
    collection: CollectionLike, landmarks: Landmarks, owner: int | None = None
) -> list[Landmarks]:
    """The landmarks of one mesh, on every mesh that has their places.

    Args:
        collection: The result of `align_collection`.
        landmarks: Positions or vertices on the mesh `owner`.
        owner: Its position in the collection; by default the template's.
    """
    owner = collection.template if owner is None else owner
    located = locate(landmarks, collection.meshes[owner])
    return [
        on_surface(mesh, landmarks, located)
        if k == owner
        else carry(collection[owner, k], landmarks, located)
        for k, mesh in enumerate(collection.meshes)
    ]
