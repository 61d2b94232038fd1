"""Landmark studies: from a few landmarked templates to landmarks on every specimen, and their statistics."""

from meshcorr.study.results import Specimen, Statistics, Study
from meshcorr.study.run import landmark_study

__all__ = ["Specimen", "Statistics", "Study", "landmark_study"]
