"""Finding where a line meets a triangulation, by walking from face to face."""

import numpy as np

from meshcorr._support.kernel import kernel
from meshcorr.geometry.vectors import ZERO, Vector, cross, dot, plus, read, write
from meshcorr.mesh.topology import side_partners


def faces_across(faces: np.ndarray) -> np.ndarray:
    """The face (m, 3) beyond the side opposite each corner, or -1 where there is not exactly one."""
    return (side_partners(faces) // 3).reshape(-1, 3)


@kernel(forceinline=True)
def blend(values: np.ndarray, faces: np.ndarray, face: int, weights: Vector) -> Vector:
    """Vertex values (n, 3) at one point of a face."""
    total = ZERO
    for corner in range(3):
        total = plus(total, weights[corner], read(values, faces[np.uint64(face), corner], 0))
    return total


@kernel()
def locate(
    vertices: np.ndarray,
    faces: np.ndarray,
    across: np.ndarray,
    face: int,
    point: Vector,
    direction: Vector,
    most_steps: int,
) -> tuple[int, Vector]:
    """The face and weights at which the line through a point meets faces that are turned along it.

    The walk starts at `face`. If a rim or `most_steps` stops it, the result is on the last face's border.
    """
    previous, chance = -1, 1
    while True:
        p = plus(read(vertices, faces[face, 0], 0), -1.0, point)
        q = plus(read(vertices, faces[face, 1], 0), -1.0, point)
        r = plus(read(vertices, faces[face, 2], 0), -1.0, point)
        areas = dot(cross(q, r), direction), dot(cross(r, p), direction), dot(cross(p, q), direction)
        # A walk that tries the sides in a fixed order can circle for ever among thin faces.
        chance, onward = chance * 48271 % 2147483647, -1
        for turn in range(3):
            corner = (chance + turn) % 3
            if areas[corner] < 0 and across[face, corner] >= 0 and across[face, corner] != previous:
                onward = across[face, corner]
        if onward < 0 or most_steps == 0:
            break
        previous, face, most_steps = face, onward, most_steps - 1
    u, v, w = max(areas[0], 0.0), max(areas[1], 0.0), max(areas[2], 0.0)
    whole = u + v + w
    return face, (u / whole, v / whole, w / whole) if whole > 0 else (1.0, 0.0, 0.0)


def locate_all(
    vertices: np.ndarray,
    faces: np.ndarray,
    across: np.ndarray,
    starts: np.ndarray,
    points: np.ndarray,
    directions: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`locate` for points and directions (p, 3), from the faces `starts` (p,), however far it is."""
    found, weights = starts.astype(np.int64), np.empty((len(starts), 3))
    _locate_all(vertices, faces, across, found, points, directions, weights)
    return found, weights


@kernel()
def _locate_all(
    vertices: np.ndarray,
    faces: np.ndarray,
    across: np.ndarray,
    found: np.ndarray,
    points: np.ndarray,
    directions: np.ndarray,
    weights: np.ndarray,
) -> None:
    for k in range(len(found)):
        point, direction = read(points, k, 0), read(directions, k, 0)
        found[k], within = locate(vertices, faces, across, found[k], point, direction, 4 * len(faces))
        write(weights, k, 0, within)
