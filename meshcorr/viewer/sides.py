"""What the picture and the window both show of a map."""

from typing import NamedTuple

import numpy as np

from meshcorr.correspondence import Correspondence
from meshcorr.mesh import Mesh
from meshcorr.render.paint import planar_coordinates, position_colours
from meshcorr.render.views import THREE_QUARTER, matching_view, side_view


class Side(NamedTuple):
    """One mesh, the view of it, and the values on its vertices."""

    mesh: Mesh
    view: np.ndarray
    colours: np.ndarray
    coordinates: np.ndarray
    confidence: np.ndarray


def painted_sides(match: Correspondence) -> tuple[Side, Side]:
    """A painted by position, and B with that paint pushed through the map and turned to face like A."""
    a, b = match.source, match.target
    level = side_view(a.vertices, a.faces)
    view = THREE_QUARTER @ level
    colours = position_colours(a.vertices, a.faces, level)
    coordinates = planar_coordinates(a.vertices, a.faces, level)
    view_of_b = matching_view(view, a.vertices, a.faces, match.points, (b.vertices, b.faces))
    return (
        Side(a, view, colours, coordinates, match.confidence),
        Side(b, view_of_b, match.push(colours), match.push(coordinates), match.inverse.confidence),
    )


def verdict(match: Correspondence) -> str:
    """The overall score, in words."""
    return f"score {match.score:.2f}" + (", doubtful" if match.doubtful else "")
