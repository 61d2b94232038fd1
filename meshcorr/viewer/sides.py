"""What the picture, the window and the page all show of a map."""

from typing import NamedTuple

import numpy as np

from meshcorr.correspondence import DOUBTFUL_BELOW, Correspondence
from meshcorr.geometry.areas import area_of_vertices
from meshcorr.mesh import Mesh
from meshcorr.render.paint import NO_COUNTERPART, planar_coordinates, position_colours
from meshcorr.render.views import THREE_QUARTER, matching_view, side_view


class Side(NamedTuple):
    """One mesh, the view of it, and the values on its vertices. Coordinates are NaN outside the overlap."""

    mesh: Mesh
    view: np.ndarray
    colours: np.ndarray
    coordinates: np.ndarray
    confidence: np.ndarray


def painted_sides(match: Correspondence) -> tuple[Side, Side]:
    """A painted by position, and B with that paint pushed through the map; the two face the same way."""
    a, b = match.source, match.target
    # A whole shape tells which way is up better than a part of it does.
    if _matched_share(match.inverse) < 0.8 * _matched_share(match):
        view_of_b = THREE_QUARTER @ side_view(b.vertices, b.faces)
        view = _following(view_of_b, match.inverse)
    else:
        view = THREE_QUARTER @ side_view(a.vertices, a.faces)
        view_of_b = _following(view, match)
    level, inside = THREE_QUARTER.T @ view, match.overlap[:, None]
    colours = position_colours(a.vertices, a.faces, level)
    coordinates = planar_coordinates(a.vertices, a.faces, level)
    on_a = np.where(inside, colours, NO_COUNTERPART), np.where(inside, coordinates, np.nan)
    on_b = match.push(colours, fill=NO_COUNTERPART), match.push(coordinates)
    return Side(a, view, *on_a, match.confidence), Side(b, view_of_b, *on_b, match.inverse.confidence)


def verdict(match: Correspondence) -> str:
    """The overall score, in words."""
    # A doubtful score is not rounded up to one that is not.
    score = min(match.score, DOUBTFUL_BELOW - 0.01) if match.doubtful else match.score
    return f"score {score:.2f}" + ", mirrored" * bool(match.mirrored) + ", doubtful" * bool(match.doubtful)


def _matched_share(match: Correspondence) -> float:
    areas = area_of_vertices(match.source.vertices, match.source.faces)
    return areas[match.overlap].sum() / areas.sum()


def _following(view: np.ndarray, match: Correspondence) -> np.ndarray:
    a, b = match.source, match.target
    other = b.vertices, b.faces
    return matching_view(
        view, a.vertices, a.faces, match.points, other, overlap=match.overlap, mirrored=match.mirrored
    )
