"""Operators, spectra, distances and descriptors of a surface."""
