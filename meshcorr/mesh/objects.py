"""The separate objects in one file, without what they stand on, each with the walls sealed inside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from meshcorr.mesh.clean import FARTHEST, are_finite, distinct_points, weld
from meshcorr.mesh.clutter import on_supports, spread_points
from meshcorr.mesh.debris import LOOSE_AREA, LOOSE_GAP, LOOSE_OPEN_AREA, LOOSE_OPEN_GAP, within_reach
from meshcorr.mesh.mesh import Mesh
from meshcorr.mesh.topology import compact, components, face_areas, side_lengths, side_partners
from meshcorr.mesh.winding import wind_outwards

MOST_OBJECTS = 256
SAMPLES = 600
# The length of a piece's rim over the square root of its area. Half of a ball has 2.5, and a disc 3.5.
NEARLY_CLOSED, RAGGED = 1.0, 3.0
# The share of one piece that lies within another, to be let into it as a horn is, or sealed in it.
INSET, SEALED = 0.03, 0.95


@dataclass(frozen=True, eq=False)
class Part:
    """Some of a user's mesh, as a mesh of its own. If it is all, `mesh` is the user's Mesh itself."""

    mesh: Mesh
    vertices: np.ndarray  # the user's vertex for each of the part's, ascending
    faces: np.ndarray  # the user's row of `corners` for each of the part's, ascending


@dataclass(frozen=True, eq=False)
class Object:
    """One object: its outside, with any small loose parts, and the walls of its cavities if it has any."""

    outer: Part
    inner: Part | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    """A mesh and the objects in it, largest first. What belongs to none of them is clutter."""

    mesh: Mesh
    objects: tuple[Object, ...]
    is_assembly: bool = False
    """Whether there are several, and so close together that they may be the parts of one."""

    @classmethod
    def whole(cls, mesh: Mesh) -> "Scene":
        """The mesh taken as one object."""
        return cls(mesh, (Object(Part(mesh, np.arange(len(mesh.vertices)), np.arange(len(mesh.corners)))),))

    @property
    def is_plain(self) -> bool:
        """Whether the mesh is one object and nothing else."""
        return self.objects[0].outer.mesh is self.mesh

    def joined(self, labels: np.ndarray) -> "Scene":
        """The scene in which objects with the same label are one."""
        groups = [
            [self.objects[k] for k in np.flatnonzero(labels == label)] for label in dict.fromkeys(labels)
        ]
        return Scene(self.mesh, tuple(self._union(group) for group in groups))

    def _union(self, group: list[Object]) -> Object:
        if len(group) == 1:
            return group[0]
        outer = np.concatenate([each.outer.faces for each in group])
        inner = np.concatenate([outer[:0], *(each.inner.faces for each in group if each.inner)])
        return _object(self.mesh, np.sort(outer), np.sort(inner))


@dataclass(frozen=True, eq=False)
class _Piece:
    rows: np.ndarray
    points: np.ndarray
    area: float
    rim: float


def find_objects(mesh: Mesh, keep: Sequence[int] | np.ndarray = ()) -> Scene:
    """The objects of a mesh or a cloud. A support with one of the vertices `keep` on it is not left out.

    Closed pieces are separate objects unless one is let into another. Open fragments and small pieces stay
    with what is near them.
    """
    vertices, corners, rows = mesh.vertices, mesh.corners, np.arange(len(mesh.corners))
    is_usable = are_finite(vertices)
    typical = vertices[corners[:: len(corners) // 1000 + 1].ravel()]
    if not are_finite(typical).any():
        return Scene.whole(mesh)
    is_usable &= within_reach(vertices, typical[are_finite(typical)], FARTHEST)
    if not is_usable.all():
        rows = rows[is_usable[corners].all(axis=1)]
        corners = corners[rows]
    if not len(rows) or not (mesh.is_cloud or 0 < face_areas(vertices, corners).sum() < np.inf):
        return Scene.whole(mesh)

    piece = np.zeros(len(rows), np.int64) if mesh.is_cloud else _connected(vertices, corners)
    is_clutter = on_supports(vertices, corners, piece)
    has_clutter = is_clutter.any() and (not len(keep) or np.isin(keep, corners[~is_clutter]).all())
    if has_clutter:
        rows, corners = rows[~is_clutter], corners[~is_clutter]
        piece = piece[~is_clutter] if mesh.is_cloud else _connected(vertices, corners)

    pieces = _clusters(vertices, corners) if mesh.is_cloud else _pieces(vertices, corners, piece)
    owner, is_inner, is_assembly = np.zeros(len(rows), np.int64), np.zeros(len(rows), bool), False
    if len(pieces) > 1:
        pieces, group, sealed = _grouped(vertices, corners, pieces)
        if group.any():
            owner = _nearest_group(vertices, corners, piece, pieces, group)
            is_assembly = _are_close(
                [each for each, inside in zip(pieces, sealed, strict=True) if not inside]
            )
        for each, inside in zip(pieces, sealed, strict=True):
            is_inner[each.rows] = inside
    if not (has_clutter or owner.any() or is_inner.any()):
        return Scene.whole(mesh)
    groups = (owner == label for label in np.unique(owner))
    found = tuple(_object(mesh, rows[own & ~is_inner], rows[own & is_inner]) for own in groups)
    return Scene(mesh, found, is_assembly)


def _object(mesh: Mesh, outer: np.ndarray, inner: np.ndarray) -> Object:
    return Object(_part(mesh, outer), _part(mesh, inner) if len(inner) else None)


def _part(mesh: Mesh, rows: np.ndarray) -> Part:
    if len(rows) == len(mesh.corners):
        return Scene.whole(mesh).objects[0].outer
    used, faces, _ = compact(mesh.corners[rows], len(mesh.vertices))
    own: dict[str, Any] = {"vertices": mesh.vertices[used], "faces": mesh.faces if mesh.is_cloud else faces}
    for name, index in ("colours", used), ("normals", used), ("uv", rows):
        own[name] = None if getattr(mesh, name) is None else getattr(mesh, name)[index]
    return Part(replace(mesh, **own, polygons=None), used, rows)


def _connected(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The piece of each face, once vertices at one position are joined."""
    piece = components(faces, len(vertices))[faces[:, 0]]
    if piece.min() == piece.max():
        return np.zeros_like(piece)
    faces = distinct_points(vertices)[1][faces]
    return components(faces, len(vertices))[faces[:, 0]]


def _pieces(vertices: np.ndarray, faces: np.ndarray, piece: np.ndarray) -> list[_Piece]:
    """The pieces that are more than crumbs, largest first; none if there is only one."""
    areas = np.bincount(piece, face_areas(vertices, faces))
    large = np.flatnonzero(areas >= LOOSE_OPEN_AREA * areas.max())
    # Beyond so many they are the patches of a model, not objects.
    if not 1 < len(large) <= MOST_OBJECTS or areas[large].sum() < areas.sum() / 2:
        return []
    welded = weld(vertices, faces)
    open_sides = side_lengths(welded.vertices, welded.faces).ravel() * (side_partners(welded.faces) < 0)
    rims = np.bincount(piece[welded.face_origin].repeat(3), open_sides, len(areas))
    pieces = []
    for label in large[np.argsort(-areas[large], kind="stable")]:
        rows = np.flatnonzero(piece == label)
        points = spread_points(vertices, faces[rows], SAMPLES).points
        pieces.append(_Piece(rows, points, areas[label], rims[label] / np.sqrt(areas[label])))
    return pieces


def _clusters(vertices: np.ndarray, corners: np.ndarray, neighbours: int = 12) -> list[_Piece]:
    """A cloud's pieces, each with a sample of its rows. One that is not plainly closed counts as ragged."""
    rows = np.random.default_rng(0).choice(len(corners), min(len(corners), 4 * SAMPLES), replace=False)
    points = vertices[corners[rows, 0]]
    if len(points) <= neighbours:
        return []
    distances, near = KDTree(points).query(points, neighbours + 1)
    # A stray point between two objects is near both, but neither is near it.
    is_mutual = distances <= distances[near, -1]
    label = components(np.c_[np.nonzero(is_mutual)[0], near[is_mutual]], len(points))
    pieces = []
    for each in np.flatnonzero(np.bincount(label) > 4 * neighbours):
        own = label == each
        area = own.sum() * np.pi * np.median(distances[own, -1]) ** 2 / neighbours
        pieces.append(_Piece(rows[own], points[own], area, np.inf))
    if len(pieces) > 1:
        pieces = [replace(each, rim=0.0) if _is_closed(each.points) else each for each in pieces]
    return sorted((each for each in pieces if each.area), key=lambda each: -each.area)


def _is_closed(points: np.ndarray) -> bool:
    """Whether next to no point has all of its neighbours to one side, as those on a rim do."""
    around = points[KDTree(points).query(points, 20)[1][:, 1:]] - points[:, None]
    centred = around - around.mean(axis=1, keepdims=True)
    level = around @ np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)[1][:, :, 1:]
    bearings = np.sort(np.arctan2(level[..., 0], level[..., 1]), axis=1)
    widest = np.diff(bearings, axis=1, append=bearings[:, :1] + 2 * np.pi).max(axis=1)
    return bool((widest > 0.85 * np.pi).sum() < NEARLY_CLOSED * np.sqrt(len(points)))


def _grouped(
    vertices: np.ndarray, faces: np.ndarray, pieces: list[_Piece]
) -> tuple[list[_Piece], np.ndarray, np.ndarray]:
    """The pieces that are no loose parts, the object of each, and whether it is sealed inside another."""
    areas, rims = np.array([(each.area, each.rim) for each in pieces]).T
    is_large = areas >= LOOSE_AREA * areas[0]
    within = _shares_within(vertices, faces, pieces)
    is_inner = np.triu(within).max(axis=0) > SEALED
    # A single view breaks into ragged pieces, and those beside them that happen to be rounder.
    is_fragment = rims > (NEARLY_CLOSED if (rims[is_large] > RAGGED).any() else RAGGED)
    linked = (within > INSET) | (within > INSET).T
    reach = LOOSE_OPEN_GAP * np.sqrt(areas[is_fragment].sum())
    gaps = _gaps(pieces) if is_fragment.any() else np.zeros_like(within)
    linked |= np.outer(is_fragment, is_fragment) & (gaps < reach)
    group = components(np.argwhere(linked), len(pieces))
    # Fragments go with one solid at most, or a scrap of cloth would tie two of them together.
    solids = np.flatnonzero(~is_fragment & is_large)
    for label in np.setdiff1d(group[is_fragment], group[solids]) if len(solids) else ():
        to_solids = gaps[group == label][:, solids].min(axis=0)
        nearest = solids[to_solids.argmin()]
        if to_solids.min() < LOOSE_OPEN_GAP * np.sqrt(areas[group == label].sum() + areas[nearest]):
            group[group == label] = group[nearest]
    # Beside one object a small solid is an eye or a crumb. Among several it is one more bone.
    counts = np.isin(group, group[is_large]) & (is_large | ~is_inner)
    if len(np.unique(group[is_large])) > 1:
        counts |= ~is_fragment & ~is_inner
    return [each for each, used in zip(pieces, counts, strict=True) if used], group[counts], is_inner[counts]


def _shares_within(vertices: np.ndarray, faces: np.ndarray, pieces: list[_Piece]) -> np.ndarray:
    """At (i, j), the share of piece j that piece i encloses."""
    shares = np.zeros((len(pieces), len(pieces)))
    for i, container in enumerate(pieces):
        if container.rim > RAGGED or not face_areas(vertices, faces[container.rows]).any():
            continue
        welded = weld(vertices, faces[container.rows])
        low, extent = welded.vertices.min(axis=0), np.ptp(welded.vertices, axis=0)
        points = np.array([each.points for each in pieces]) - low
        asked = ((points > 0) & (points < extent)).all(axis=2) & (np.arange(len(pieces)) != i)[:, None]
        if asked.any():
            import igl

            skin = (welded.vertices - low) / extent.max()
            turns = igl.fast_winding_number(
                skin, wind_outwards(skin, welded.faces), points[asked] / extent.max()
            )
            shares[i] = np.bincount(np.nonzero(asked)[0], np.abs(turns) > 0.5, len(pieces)) / SAMPLES
    return shares


def _gaps(pieces: list[_Piece]) -> np.ndarray:
    """The distance between every two pieces, from their samples."""
    points = [each.points[:: len(pieces) // 16 + 1] for each in pieces]
    everything, starts = np.concatenate(points), np.cumsum([0, *map(len, points[:-1])])
    return np.array([np.minimum.reduceat(KDTree(own).query(everything)[0], starts) for own in points])


def _are_close(pieces: list[_Piece]) -> bool:
    reach = LOOSE_GAP * np.sqrt(sum(each.area for each in pieces))
    return not components(np.argwhere(_gaps(pieces) < reach), len(pieces)).any()


def _nearest_group(
    vertices: np.ndarray, corners: np.ndarray, piece: np.ndarray, pieces: list[_Piece], group: np.ndarray
) -> np.ndarray:
    """The object of each row. A loose piece goes with the nearest, as does each point of a cloud."""
    tree = KDTree(np.concatenate([each.points for each in pieces]))
    of_sample = group.repeat([len(each.points) for each in pieces])
    if not piece.any():
        return of_sample[tree.query(vertices[corners[:, 0]])[1]]
    _, label = np.unique(piece, return_inverse=True)
    centres = [np.bincount(label, x) / np.bincount(label) for x in vertices[corners].mean(axis=1).T]
    owner = of_sample[tree.query(np.transpose(centres))[1]]
    owner[[label[each.rows[0]] for each in pieces]] = group
    return owner[label]
