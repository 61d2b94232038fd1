"""Operators, spectra, distances and descriptors of a surface."""

from meshcorr._support.lazy import submodules_of

__getattr__ = submodules_of(__name__)
