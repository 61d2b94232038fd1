"""The matchers."""

from meshcorr._support.lazy import submodules_of

__getattr__ = submodules_of(__name__)
