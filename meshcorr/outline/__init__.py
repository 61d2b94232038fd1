"""Dense correspondence between 2D outlines, and appearance models that fit new photographs.

Coordinates are x, y in pixels, y downwards, with (0, 0) at the centre of the top-left pixel. Pictures
are in `meshcorr.outline.figures`, which loads matplotlib.
"""

from meshcorr._support.lazy import submodules_of
from meshcorr.outline.alignment import align
from meshcorr.outline.building import build_model
from meshcorr.outline.curves import Outline
from meshcorr.outline.files import read_outline, read_outlines, read_points, write_outline
from meshcorr.outline.measures import fitting_statistics, point_errors
from meshcorr.outline.model import Fit, Model
from meshcorr.outline.shape_flow import ShapeFlow

__all__ = [
    "Fit",
    "Model",
    "Outline",
    "ShapeFlow",
    "align",
    "build_model",
    "fitting_statistics",
    "point_errors",
    "read_outline",
    "read_outlines",
    "read_points",
    "write_outline",
]

__getattr__ = submodules_of(__name__)
