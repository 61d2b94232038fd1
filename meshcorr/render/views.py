"""Where to look at a mesh from. A view is a rotation (3, 3) whose rows are right, up and backwards."""

import numpy as np
from scipy.spatial.transform import Rotation

from meshcorr.geometry.areas import area_of_vertices
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.upright import stances, upright_rotation
from meshcorr.mesh.topology import face_areas
from meshcorr.render.strays import without_strays

THREE_QUARTER = Rotation.from_euler("XY", (12, -25), degrees=True).as_matrix()
SAMPLES = 3000


def pleasant_view(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """A three-quarter view from a little above, whichever way the mesh lies in its file.

    Args:
        vertices: Positions (n, 3).
        faces: Triangles (m, 3), of which a cloud has none.
    """
    return THREE_QUARTER @ side_view(vertices, faces)


def side_view(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The level view of a shape's broad side: on its legs if it has several, otherwise on end."""
    points = _spread(without_strays(vertices, faces), faces, vertices)
    up = _up_on_legs(points)
    if up is None:
        up = _up_on_end(points)
    level = upright_rotation(up)[:, [0, 2]]
    right = level @ np.linalg.eigh(np.cov((points @ level).T))[1][:, -1]
    # The end that is carried higher, as a head is, goes on the right.
    right *= np.copysign(1, (points @ right) @ (points @ up))
    return np.array([right, up, np.cross(right, up)])


def matching_view(
    view: np.ndarray,
    vertices: np.ndarray,
    faces: np.ndarray,
    points: np.ndarray,
    other: tuple[np.ndarray, np.ndarray],
    *,
    overlap: np.ndarray | None = None,
    mirrored: bool = False,
) -> np.ndarray:
    """The view from which B faces the way that A does from `view`.

    Args:
        view: A rotation (3, 3) whose rows point right, up and backwards.
        vertices: A's positions (n, 3).
        faces: A's triangles.
        points: The matches (n, 3) on B of A's vertices.
        other: B's vertices and faces.
        overlap: Which of the matches count; by default all.
        mirrored: Whether the map is. B then shows the same side as A and faces the other way, like its
            reflection.
    """
    if mirrored:
        vertices, view = vertices * [-1, 1, 1], view * [-1, 1, 1] * [[-1], [1], [1]]
    vertices = without_strays(vertices, faces)
    counts = np.isfinite(without_strays(points, faces[:0])[:, 0]) & (True if overlap is None else overlap)
    if (counts[faces].all(1) if len(faces) else counts).sum() > 3:
        vertices = np.where(counts[:, None], vertices, np.nan)
    on_a, on_b = np.hsplit(_spread(vertices, faces, np.c_[vertices, points]), 2)
    turn = best_rotation(on_a, on_b)
    if np.sum(on_a @ turn * on_b) > 0.99 * np.linalg.norm(on_a) * np.linalg.norm(on_b):
        return view @ turn
    # A long neck tips a loose fit over. Two shapes that stand on legs look best on level ground.
    up_a, up_b = _up_on_legs(on_a), _up_on_legs(_spread(without_strays(*other), other[1], other[0]))
    if up_a is not None and up_b is not None and up_a @ turn @ up_b > np.cos(np.radians(35)):
        turn = turn @ Rotation.align_vectors([up_b], [up_a @ turn])[0].as_matrix().T
    return view @ turn


def _spread(vertices: np.ndarray, faces: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Per-vertex values at points spread evenly over a mesh's or cloud's area; centred, of unit size."""
    if len(faces):
        faces = faces[np.isfinite(vertices).all(1)[faces].all(1)]
        area = np.cumsum(face_areas(vertices, faces))
    else:
        area = np.cumsum(area_of_vertices(vertices, faces))
        faces = np.broadcast_to(np.arange(len(vertices))[:, None], vertices.shape)
    corners = faces[np.searchsorted(area, (np.arange(SAMPLES) + 0.5) / SAMPLES * area[-1])]
    weights = np.random.default_rng(0).dirichlet(np.ones(3), SAMPLES)
    samples = np.einsum("pc,pcd->pd", weights, values[corners])
    samples -= samples.mean(0)
    return samples / (samples[:, :3].std() or 1)


def _up_on_legs(points: np.ndarray) -> np.ndarray | None:
    """Which way is up, if the shape stands on legs. The file's axes count as evidence, not as proof."""
    # A person can be propped on three limbs, so a shape that is on end in its file has to show four.
    fewest_legs = 3 if _file_axis_near(_up_on_end(points), 1) is None else 4
    candidates = []
    for up, score, legs in stances(points, np.ones(len(points))):
        if legs >= 3 and (axis := _file_axis_near(up, 16)) is not None:
            candidates.append((3 * score, axis))
        elif legs >= fewest_legs:
            candidates.append((score, up))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _up_on_end(points: np.ndarray) -> np.ndarray:
    """The longest axis, with the end that is further from the centre, as feet are, at the bottom."""
    longest = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    along = points @ longest
    up = -longest * np.copysign(1, along.max() + along.min())
    # Raised arms turn that guess upside down, and the file knows better.
    return next(
        (axis for axis in (_file_axis_near(up, 12), _file_axis_near(-up, 12)) if axis is not None), up
    )


def _file_axis_near(up: np.ndarray, degrees: float) -> np.ndarray | None:
    """Whichever of +y and +z, the two conventions for up, is this close to a direction."""
    return next((axis for axis in np.eye(3)[1:] if up @ axis > np.cos(np.radians(degrees))), None)
