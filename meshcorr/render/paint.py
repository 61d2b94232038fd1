"""Patterns to put on one mesh and carry to another. Colours are sRGB in [0, 1]."""

import numpy as np

from meshcorr.geometry.areas import area_of_vertices
from meshcorr.render.strays import without_strays

SQUARES = 34
"""Checkerboard squares along the side of a square of the mesh's area."""
NO_COUNTERPART = (0.66, 0.66, 0.66)
CONFIDENCE_RAMP = np.array([[0.80, 0.16, 0.20], [0.98, 0.62, 0.30], [0.99, 0.92, 0.66], [0.36, 0.66, 0.84]])


def position_colours(vertices: np.ndarray, faces: np.ndarray, view: np.ndarray) -> np.ndarray:
    """Colours (n, 3) that change along all three axes of the view, so that left differs from right.

    Args:
        vertices: Positions (n, 3).
        faces: Triangles (m, 3), of which a cloud has none.
        view: A rotation (3, 3) whose rows point right, up and backwards.
    """
    positions, mass = _centred(vertices, faces, view)
    spread = np.sqrt(mass @ positions**2)
    x, y, z = np.tanh(0.85 * positions / np.maximum(spread, 0.1 * spread.max())).T
    return 0.6 + np.c_[0.38 * x, 0.3 * y + 0.06 * z, -0.36 * (0.55 * x + 0.2 * y) + 0.16 * z]


def planar_coordinates(vertices: np.ndarray, faces: np.ndarray, view: np.ndarray) -> np.ndarray:
    """Texture coordinates (n, 2), one unit to a checkerboard square, projected along the view."""
    return SQUARES * _centred(vertices, faces, view)[0][:, :2]


def checkerboard(coordinates: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """The colours (..., 3), darkened and lightened in alternate unit squares of the coordinates (..., 2).

    Where those are NaN it is grey.
    """
    square = np.floor(coordinates).sum(-1, keepdims=True)
    chequered = np.where(square % 2 == 1, 0.72 * colours, 0.75 + 0.25 * colours)
    return np.where(np.isnan(square), NO_COUNTERPART, chequered)


def confidence_colours(confidence: np.ndarray) -> np.ndarray:
    """Colours (..., 3) from red just above 0, through yellow, to blue at 1. No counterpart, at 0, is grey."""
    stops = np.linspace(0, 1, len(CONFIDENCE_RAMP))
    ramp = np.stack([np.interp(confidence, stops, channel) for channel in CONFIDENCE_RAMP.T], axis=-1)
    return np.where(np.asarray(confidence)[..., None] > 0, ramp, NO_COUNTERPART)


def _centred(vertices: np.ndarray, faces: np.ndarray, view: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions in the view at unit area, zero if stray or not finite, and shares of the area."""
    vertices = without_strays(vertices, faces)
    finite = np.isfinite(vertices).all(1)
    mass = area_of_vertices(vertices, faces)
    positions = np.zeros(vertices.shape)
    positions[finite] = (vertices[finite] - mass[finite] @ vertices[finite] / mass.sum()) @ view.T
    return positions / np.sqrt(mass.sum()), mass / mass.sum()
