"""From a mesh as users have it to one that algorithms can rely on."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from meshcorr.errors import InputError
from meshcorr.mesh.debris import body_faces, on_spikes, within_reach
from meshcorr.mesh.mesh import Mesh
from meshcorr.mesh.topology import (
    compact,
    components,
    distinct_rows,
    face_areas,
    proper_faces,
    side_lengths,
    vertex_areas,
)
from meshcorr.mesh.winding import wind_outwards

# Rounding to this grid removes what a rotation leaves in the last digits, so that every later step
# sees the same numbers whatever the pose.
GRID = 2.0**-22
# In radii of the bulk of a mesh. What lies beyond would leave the rest too few digits.
FARTHEST = 1000.0


@dataclass(frozen=True, eq=False)
class Welded:
    """A mesh with no repeated, unused or non-finite vertex and no repeated or collapsed face."""

    vertices: np.ndarray  # (n, 3)
    faces: np.ndarray  # (m, 3)
    index: np.ndarray  # for each original vertex, its welded vertex, or -1 where it is on no face
    origin: np.ndarray  # (n,) for each welded vertex, the first original one at that position
    face_origin: np.ndarray  # (m,) the original face


@dataclass(frozen=True, eq=False)
class Frame:
    """A similarity that takes a shape to unit area, in its principal axes about its centroid."""

    centre: np.ndarray
    rotation: np.ndarray  # a direction d of the user's is d @ rotation here
    size: float  # the square root of the area, in the user's units

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) @ (self.rotation / self.size)

    def undo(self, points: np.ndarray) -> np.ndarray:
        """Points in this frame, in the user's coordinates."""
        return points @ (self.rotation.T * self.size) + self.centre


def distinct_points(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first point at each finite position, ordered by position, and each point's position or -1."""
    finite, position = np.flatnonzero(are_finite(points)), np.full(len(points), -1)
    points = points if len(finite) == len(points) else points[finite]
    # On the grid this key is exact, so it orders by z and then y.
    first, position[finite] = distinct_rows(points, points[:, 2] / 2 + points[:, 1] * 2.0**-28)
    return finite[first], position


def are_finite(points: np.ndarray) -> np.ndarray:
    x, y, z = np.isfinite(points).T
    return x & y & z


def weld(vertices: np.ndarray, faces: np.ndarray) -> Welded:
    """Join vertices at one position. The result is ordered by position, not by the input's order."""
    first, position = distinct_points(vertices)
    faces = position.take(faces)
    if faces.min(initial=0) < 0:
        faces[(faces < 0).any(axis=1)] = 0
    # Of a face that is given both ways round, the same winding must stay whichever comes first.
    a, b, c = faces.T
    by_winding = np.argsort((a < b) ^ (b < c) ^ (c < a), kind="stable")
    kept = by_winding[proper_faces(faces.take(by_winding, axis=0))]
    used, faces, renumber = compact(faces.take(kept, axis=0), len(first))
    return Welded(vertices[first[used]], faces, np.append(renumber, -1)[position], first[used], kept)


def welded_surface(mesh: Mesh) -> Welded:
    """`weld`, refusing a mesh that has no area."""
    if mesh.is_cloud:
        raise InputError(f"{mesh.name}: is a point cloud, and this needs a surface with faces")
    welded = weld(mesh.vertices, mesh.faces)
    _check_area(welded.vertices, welded.faces, mesh.name)
    return welded


def _check_area(vertices: np.ndarray, faces: np.ndarray, name: str) -> None:
    """Each face is measured against its own sides, so that no far speck makes the rest look small."""
    with np.errstate(over="ignore", invalid="ignore"):
        for some in (faces[:100], faces):
            squares = np.square(side_lengths(vertices, some)).sum(axis=1)
            if (face_areas(vertices, some) > 1e-10 * squares).any():
                return
    raise InputError(f"{name}: has no area: every face is collapsed or has a non-finite corner")


def snapped(points: np.ndarray) -> np.ndarray:
    return np.round(points / GRID) * GRID


def principal_frame(vertices: np.ndarray, mass: np.ndarray) -> Frame:
    """The frame of points (n, 3) that stand for these areas (n,), which turns, moves and scales with them."""
    centre = mass @ vertices / mass.sum()
    size = float(np.sqrt(mass.sum()))
    x = (vertices - centre) / size
    axes = np.linalg.eigh((x.T * mass) @ x)[1][:, ::-1]
    along = x @ axes
    skew = (mass * np.einsum("px,px->p", along, along)) @ along
    axes = axes * np.where(skew < 0, -1, 1)
    # The axis across a plane of symmetry has no skew; handedness gives its sign.
    axes[:, np.abs(skew).argmin()] *= np.sign(np.linalg.det(axes))
    return Frame(centre, axes, size)


def join_pieces(vertices: np.ndarray, faces: np.ndarray, reach: float = np.inf) -> np.ndarray:
    """For each vertex, the one that stands for it once pieces within `reach` are pinned where they meet."""
    label = components(faces, len(vertices))
    merged = np.arange(len(vertices))
    if not label.any():
        return merged
    spacing = np.sqrt(face_areas(vertices, faces).sum() / len(vertices))
    joined = label == np.bincount(label).argmax()
    while not joined.all():
        inside, outside = np.flatnonzero(joined), np.flatnonzero(~joined)
        gap, closest = KDTree(vertices[inside]).query(vertices[outside])
        if gap.min() > reach:
            break
        on_piece = label[outside] == label[outside[gap.argmin()]]
        contact = np.flatnonzero(on_piece & (gap <= gap.min() + spacing / 2))
        contact = contact[np.unique(closest[contact], return_index=True)[1]]
        merged[outside[contact]] = merged[inside[closest[contact]]]
        joined[outside[on_piece]] = True
    return merged


def standardise(mesh: Mesh) -> tuple[Welded, Frame, np.ndarray]:
    """The mesh's body, its frame, and the indices of the mesh's faces that were dropped as spikes.

    The body is welded, wound outwards and in the frame: the same for any pose and vertex order.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        area = face_areas(mesh.vertices, mesh.faces)
    has_area = (area > 0) & (area < np.inf)
    typical = mesh.faces[np.flatnonzero(has_area)[:: max(has_area.sum() // 1000, 1)]]
    _check_area(mesh.vertices, typical, mesh.name)
    is_near = within_reach(mesh.vertices, mesh.vertices[typical.ravel()], FARTHEST)
    vertices = np.where(is_near[:, None], mesh.vertices, np.nan)
    body, frame = welded_in_frame(vertices, mesh.faces, mesh.name)
    is_spike = on_spikes(body.vertices, body.faces)
    spikes, kept = body.face_origin[is_spike], body.face_origin[~is_spike]
    kept = kept[body_faces(body.vertices, body.faces[~is_spike] if len(spikes) else body.faces, mesh.name)]
    if len(kept) < len(body.faces) or has_area[kept].sum() < has_area.sum():
        # What was dropped must have no say in the frame.
        body, frame = welded_in_frame(vertices, mesh.faces[kept], mesh.name)
        body = replace(body, face_origin=kept[body.face_origin])
    return replace(body, faces=wind_outwards(body.vertices, body.faces)), frame, spikes


def welded_in_frame(vertices: np.ndarray, faces: np.ndarray, name: str) -> tuple[Welded, Frame]:
    """The faces welded in their own frame. Its grid also closes seams whose sides differ by rounding."""
    _check_area(vertices, faces, name)
    is_finite = are_finite(vertices)
    mass = vertex_areas(vertices, faces if is_finite.all() else faces[is_finite[faces].all(axis=1)])
    frame = principal_frame(vertices[mass > 0], mass[mass > 0])
    welded = weld(snapped(frame(vertices)), faces)
    _check_area(welded.vertices, welded.faces, name)
    return welded, frame
