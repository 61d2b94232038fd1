"""Distances along a surface: exact, along edges, or by the heat method."""

from meshcorr.geometry.geodesics.distances import METHODS, Geodesics, geodesic_distances

__all__ = ["METHODS", "Geodesics", "geodesic_distances"]
