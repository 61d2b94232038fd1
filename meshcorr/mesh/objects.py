"""The separate objects in one file, each with the walls sealed inside it, with and without their supports."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from meshcorr.mesh.clean import FARTHEST, are_finite, distinct_points, weld
from meshcorr.mesh.clutter import Spread, find_supports, spread_points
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

    @cached_property
    def key(self) -> str:
        """Equal for two parts of one mesh that have the same faces."""
        return hashlib.sha1(self.faces.tobytes(), usedforsecurity=False).hexdigest()

    @property
    def area(self) -> float:
        """Of a cloud, the number of points."""
        corners = self.mesh.corners[_usable_rows(self.mesh)]
        return len(corners) if self.mesh.is_cloud else float(face_areas(self.mesh.vertices, corners).sum())

    @property
    def radius(self) -> float:
        return self.spread(SAMPLES).radius

    def spread(self, count: int) -> Spread:
        """Points all over the part, with their corners among the user's vertices."""
        corners = self.mesh.corners[_usable_rows(self.mesh)]
        found = spread_points(self.mesh.vertices, corners, count)
        return found._replace(corners=self.vertices[found.corners])


@dataclass(frozen=True, eq=False)
class Object:
    """One object: its outside, with any small loose parts, and the walls of its cavities if it has any."""

    outer: Part
    inner: Part | None = None
    is_support: bool = False  # whether a barer scene sets all of it aside


@dataclass(frozen=True, eq=False)
class Scene:
    """A mesh as objects, largest first, and the supports that they stand on."""

    mesh: Mesh
    objects: tuple[Object, ...]
    clusters: tuple[int, ...] = (0,)
    """A label for each object. Those that touch, or nearly, have the same, and may be the parts of one."""
    supports: tuple[Part, ...] = ()

    @classmethod
    def whole(cls, mesh: Mesh) -> "Scene":
        """The mesh taken as one object."""
        return cls(mesh, (Object(Part(mesh, np.arange(len(mesh.vertices)), np.arange(len(mesh.corners)))),))

    @property
    def is_plain(self) -> bool:
        """Whether the mesh is one object and nothing else."""
        return self.objects[0].outer.mesh is self.mesh

    @property
    def has_touching(self) -> bool:
        return len(set(self.clusters)) < len(self.objects)

    @property
    def together(self) -> "Scene":
        """The scene in which objects that touch are one."""
        return self.joined(np.array(self.clusters))

    @property
    def core(self) -> Part:
        """The outsides of all the objects."""
        return self._union(list(self.objects)).outer

    def joined(self, labels: np.ndarray) -> "Scene":
        """The scene in which objects with the same label are one."""
        groups = [
            [self.objects[k] for k in np.flatnonzero(labels == label)] for label in dict.fromkeys(labels)
        ]
        return replace(self, objects=tuple(map(self._union, groups)), clusters=tuple(range(len(groups))))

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


def find_scenes(mesh: Mesh) -> tuple[Scene, ...]:
    """A mesh or a cloud as objects alone, and then with each further thing that may be a support set aside.

    Closed pieces are separate objects unless one is let into another. Open fragments that are near one
    another are one object, and crumbs stay with what is nearest.
    """
    vertices, rows = mesh.vertices, _usable_rows(mesh)
    corners = mesh.corners if len(rows) == len(mesh.corners) else mesh.corners[rows]
    if not len(rows) or not (mesh.is_cloud or 0 < face_areas(vertices, corners).sum() < np.inf):
        return (Scene.whole(mesh),)
    piece = _connected(mesh, corners)
    scenes, is_left = [_scene(mesh, rows, piece, ())], np.ones(len(rows), bool)
    for support in find_supports(vertices, corners, piece):
        is_left[support] = False
        supports = (*scenes[-1].supports, _part(mesh, rows[support]))
        scenes.append(_scene(mesh, rows[is_left], _connected(mesh, corners[is_left]), supports))
    return (*(_with_supports_marked(scene, rows[is_left]) for scene in scenes[:-1]), scenes[-1])


def _with_supports_marked(scene: Scene, borne: np.ndarray) -> Scene:
    marked = (replace(each, is_support=not np.isin(each.outer.faces, borne).any()) for each in scene.objects)
    return replace(scene, objects=tuple(marked))


def _usable_rows(mesh: Mesh) -> np.ndarray:
    """The rows of `corners` that are finite, and near enough to the rest to compute with."""
    vertices, corners, is_usable = mesh.vertices, mesh.corners, are_finite(mesh.vertices)
    typical = vertices[corners[:: len(corners) // 1000 + 1].ravel()]
    if are_finite(typical).any():
        is_usable &= within_reach(vertices, typical[are_finite(typical)], FARTHEST)
    return np.arange(len(corners)) if is_usable.all() else np.flatnonzero(is_usable[corners].all(axis=1))


def _scene(mesh: Mesh, rows: np.ndarray, piece: np.ndarray, supports: tuple[Part, ...]) -> Scene:
    """The objects among some rows, whose connected pieces are labelled by `piece`."""
    vertices, corners = mesh.vertices, mesh.corners.take(rows, axis=0)
    pieces = _clusters(vertices, corners) if mesh.is_cloud else _pieces(vertices, corners, piece)
    owner, is_inner, cluster_of = np.zeros(len(rows), np.int64), np.zeros(len(rows), bool), {0: 0}
    if len(pieces) > 1:
        pieces, group, cluster, sealed = _grouped(vertices, corners, pieces)
        if group.any():
            owner = _nearest_group(vertices, corners, piece, pieces, group)
            cluster_of = dict(zip(group.tolist(), cluster.tolist(), strict=True))
        for each, inside in zip(pieces, sealed, strict=True):
            is_inner[each.rows] = inside
    if not (supports or owner.any() or is_inner.any()):
        return Scene.whole(mesh)
    labels = np.unique(owner)
    groups = (owner == label for label in labels)
    found = tuple(_object(mesh, rows[own & ~is_inner], rows[own & is_inner]) for own in groups)
    return Scene(mesh, found, tuple(cluster_of[label] for label in labels), supports)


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


def _connected(mesh: Mesh, faces: np.ndarray) -> np.ndarray:
    """The piece of each of some faces, once vertices at one position are joined. A cloud is one piece."""
    if mesh.is_cloud:
        return np.zeros(len(faces), np.int64)
    vertices = mesh.vertices
    piece = components(faces, len(vertices))[faces[:, 0]]
    if piece.min() == piece.max():
        return np.zeros_like(piece)
    faces = distinct_points(vertices)[1][faces]
    return components(faces, len(vertices))[faces[:, 0]]


def _pieces(vertices: np.ndarray, faces: np.ndarray, piece: np.ndarray) -> list[_Piece]:
    """The pieces that are more than crumbs, largest first; none if there is only one."""
    if not piece.any():
        return []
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
    points, rows, *_ = spread_points(vertices, corners, 4 * SAMPLES)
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
) -> tuple[list[_Piece], np.ndarray, np.ndarray, np.ndarray]:
    """The pieces that are no loose parts, and for each its object, its cluster and whether it is sealed."""
    areas, rims = np.array([(each.area, each.rim) for each in pieces]).T
    is_large = areas >= LOOSE_AREA * areas[0]
    within = _shares_within(vertices, faces, pieces)
    is_inner = np.triu(within).max(axis=0) > SEALED
    # A single view breaks into ragged pieces, and those beside them that happen to be rounder.
    is_fragment = rims > (NEARLY_CLOSED if (rims[is_large] > RAGGED).any() else RAGGED)
    linked = (within > INSET) | (within > INSET).T
    reach, gaps = LOOSE_OPEN_GAP * np.sqrt(areas[is_fragment].sum()), _gaps(pieces)
    linked |= np.outer(is_fragment, is_fragment) & (gaps < reach)
    group = components(np.argwhere(linked), len(pieces))
    # A small solid that is let into nothing is one more object: a leg, or another bone.
    counts = (np.isin(group, group[is_large]) & (is_large | ~is_inner)) | ~(is_fragment | is_inner)
    is_near = gaps < np.where(is_fragment, LOOSE_OPEN_GAP, LOOSE_GAP) * np.sqrt(np.add.outer(areas, areas))
    cluster = components(np.argwhere(linked | (is_near & np.outer(counts, counts))), len(pieces))
    kept = [each for each, used in zip(pieces, counts, strict=True) if used]
    return kept, group[counts], cluster[counts], is_inner[counts]


def _shares_within(vertices: np.ndarray, faces: np.ndarray, pieces: list[_Piece]) -> np.ndarray:
    """At (i, j), the share of piece j that piece i encloses."""
    shares = np.zeros((len(pieces), len(pieces)))
    if not face_areas(vertices, faces).any():
        return shares
    # Drawn in a little, so that rounding does not put a face that rests on another piece inside it.
    samples = np.array([0.999 * each.points + 0.001 * each.points.mean(axis=0) for each in pieces])
    for i, container in enumerate(pieces):
        if container.rim > RAGGED:
            continue
        welded = weld(vertices, faces[container.rows])
        low, extent = welded.vertices.min(axis=0), np.ptp(welded.vertices, axis=0)
        points = samples - low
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
