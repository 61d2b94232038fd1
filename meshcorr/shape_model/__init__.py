"""Statistical shape models: building one from a collection, and fitting it to new scans."""

from meshcorr.shape_model.building import shape_model
from meshcorr.shape_model.collection import Remeshed, carry_landmarks, in_template_connectivity, remeshed
from meshcorr.shape_model.groups import Difference
from meshcorr.shape_model.model import Fit, ShapeModel
from meshcorr.shape_model.quality import Quality
from meshcorr.shape_model.rematching import matched_to_mean

__all__ = [
    "Difference",
    "Fit",
    "Quality",
    "Remeshed",
    "ShapeModel",
    "carry_landmarks",
    "in_template_connectivity",
    "matched_to_mean",
    "remeshed",
    "shape_model",
]
