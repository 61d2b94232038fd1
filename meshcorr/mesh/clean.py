"""From a mesh as users have it to one that algorithms can rely on."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from meshcorr.errors import InputError
from meshcorr.mesh.mesh import Mesh
from meshcorr.mesh.topology import (
    area_vectors,
    compact,
    components,
    face_areas,
    proper_faces,
    sides,
    sum_at_vertices,
    twin_sides,
    vertex_areas,
)

# Rounding to this grid removes what a rotation leaves in the last digits, so that every later step
# sees the same numbers whatever the pose.
GRID = 2.0**-22
# A separate piece is loose if it has less than this share of the largest piece's area, or lies
# farther than this from the rest of a unit-area shape.
LOOSE_AREA, LOOSE_GAP = 0.04, 0.1
MOST_PIECES = 64
FIN_AREA = 0.01  # at most, as a share of the shape's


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
        return (points - self.centre) @ self.rotation / self.size


def weld(vertices: np.ndarray, faces: np.ndarray) -> Welded:
    """Join vertices at one position. The result is ordered by position, not by the input's order."""
    finite = np.isfinite(vertices).all(axis=1)
    order = np.flatnonzero(finite)[np.lexsort(vertices[finite].T)]
    is_new = np.ones(len(order), bool)
    is_new[1:] = np.diff(vertices[order], axis=0).any(axis=1)
    position = np.full(len(vertices), -1)
    position[order] = np.cumsum(is_new) - 1
    kept = np.flatnonzero(finite[faces].all(axis=1))
    kept = kept[proper_faces(position[faces[kept]])]
    used, welded_faces, renumber = compact(position[faces[kept]], int(is_new.sum()))
    origin = order[is_new][used]
    return Welded(vertices[origin], welded_faces, np.append(renumber, -1)[position], origin, kept)


def welded_surface(mesh: Mesh) -> Welded:
    """`weld`, refusing a mesh that has no area."""
    welded = weld(mesh.vertices, mesh.faces)
    extent = np.ptp(welded.vertices, axis=0).max() if len(welded.faces) else 0
    if not extent or face_areas(welded.vertices / extent, welded.faces).sum() < 1e-10:
        raise InputError(f"{mesh.name}: has no area: every face is collapsed or has a non-finite corner")
    return welded


def principal_frame(vertices: np.ndarray, faces: np.ndarray) -> Frame:
    """The frame of a shape, which turns, moves and scales with it."""
    mass = vertex_areas(vertices, faces)
    centre = mass @ vertices / mass.sum()
    size = float(np.sqrt(mass.sum()))
    x = (vertices - centre) / size
    axes = np.linalg.eigh((x.T * mass) @ x)[1][:, ::-1]
    along = x @ axes
    skew = mass @ (along * np.square(along).sum(axis=1, keepdims=True))
    axes = axes * np.where(skew < 0, -1, 1)
    # The axis across a plane of symmetry has no skew; handedness gives its sign.
    axes[:, np.abs(skew).argmin()] *= np.sign(np.linalg.det(axes))
    return Frame(centre, axes, size)


def wind_outwards(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The faces, wound consistently and with outward normals, each starting at its lowest corner."""
    count = len(faces)
    first, second = twin_sides(faces)
    tails = sides(faces)[:, 0]
    opposed = count * (tails[first] == tails[second])
    # Node f is face f as given and node count + f its reverse; a patch and its reverse are two components.
    links = np.stack([first // 3, second // 3 + opposed], axis=1)
    label = components(np.concatenate([links, (links + count) % (2 * count)]), 2 * count).reshape(2, count)
    patch, sign = label.min(axis=0), np.where(label[0] <= label[1], 1.0, -1.0)

    normals = area_vectors(vertices, faces) * sign[:, None]
    area, middle = np.linalg.norm(normals, axis=1), vertices[faces].mean(axis=1)
    patch_area = np.bincount(patch, area) + 1e-300
    centroid = np.stack([np.bincount(patch, area * x) / patch_area for x in middle.T], axis=1)
    volume = np.bincount(patch, ((middle - centroid[patch]) * normals).sum(axis=1)) / 3
    # A nearly flat open patch has no inside, so the winding of most of its faces stands.
    is_flat = np.abs(volume) < 1e-3 * patch_area**1.5
    outward = np.where(is_flat, np.bincount(patch, area * sign), volume)
    # Remeshers leave fins, listed once for each side. They follow the surface around them, not the file.
    if (on_fin := (is_flat & (patch_area < FIN_AREA * area.sum()))[patch]).any():
        around = sum_at_vertices(normals * (np.sign(outward)[patch] * ~on_fin)[:, None], faces, len(vertices))
        facing = (normals[on_fin] * around[faces[on_fin]].sum(axis=1)).sum(axis=1)
        agreement = np.bincount(patch[on_fin], facing, len(outward))
        outward = np.where(agreement != 0, agreement, outward)
    faces = np.where((outward[patch] * sign < 0)[:, None], faces[:, ::-1], faces)
    return np.take_along_axis(faces, (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)


def body_faces(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Indices of the faces that are not on loose parts such as eyes, horns or scan debris."""
    label = components(sides(faces), len(vertices))
    area = np.bincount(label[faces[:, 0]], face_areas(vertices, faces))
    pieces = [piece for piece in np.argsort(-area)[:MOST_PIECES] if area[piece] >= LOOSE_AREA * area.max()]
    body, reach = pieces[:1], LOOSE_GAP * np.sqrt(area[pieces].sum())
    for piece in body:  # grows as it is walked
        if others := [other for other in pieces if other not in body]:
            tree = KDTree(vertices[label == piece])
            body += [other for other in others if tree.query(vertices[label == other])[0].min() < reach]
    return np.flatnonzero(np.isin(label[faces[:, 0]], body))


def join_pieces(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """For each vertex, the one that stands for it once separate pieces are pinned where they meet."""
    label = components(sides(faces), len(vertices))
    merged = np.arange(len(vertices))
    spacing = np.sqrt(face_areas(vertices, faces).sum() / len(vertices))
    joined = label == np.bincount(label).argmax()
    while not joined.all():
        inside, outside = np.flatnonzero(joined), np.flatnonzero(~joined)
        gap, closest = KDTree(vertices[inside]).query(vertices[outside])
        on_piece = label[outside] == label[outside[gap.argmin()]]
        contact = np.flatnonzero(on_piece & (gap <= gap.min() + spacing / 2))
        contact = contact[np.unique(closest[contact], return_index=True)[1]]
        merged[outside[contact]] = merged[inside[closest[contact]]]
        joined[outside[on_piece]] = True
    return merged


def standardise(mesh: Mesh) -> tuple[Welded, Frame]:
    """The mesh's body, welded, wound outwards and in its frame, the same for any pose and vertex order."""
    whole = welded_surface(mesh)
    frame = principal_frame(whole.vertices, whole.faces)
    # Welding again on the grid closes seams whose sides differ by rounding, and orders the vertices.
    snapped = weld(np.round(frame(whole.vertices) / GRID) * GRID, whole.faces)
    kept = body_faces(snapped.vertices, snapped.faces)
    used, faces, renumber = compact(snapped.faces[kept], len(snapped.vertices))
    index = whole.index
    for step in (snapped.index, renumber):
        index = np.append(step, -1)[index]
    vertices = snapped.vertices[used]
    shrink = float(np.round(np.sqrt(face_areas(vertices, faces).sum()) / GRID) * GRID)
    body = Welded(
        vertices / shrink,
        wind_outwards(vertices, faces),
        index,
        whole.origin[snapped.origin[used]],
        whole.face_origin[snapped.face_origin[kept]],
    )
    return body, Frame(frame.centre, frame.rotation, frame.size * shrink)
