"""Metrics for maps, with and without ground truth, and readers for that ground truth."""

from meshcorr._support.lazy import submodules_of
from meshcorr.evaluation.geodesic_error import accuracy, geodesic_errors, overlap_iou, pck
from meshcorr.evaluation.map_quality import quality
from meshcorr.evaluation.truth import read_keypoints, read_truth

__all__ = ["accuracy", "geodesic_errors", "overlap_iou", "pck", "quality", "read_keypoints", "read_truth"]
__getattr__ = submodules_of(__name__)
