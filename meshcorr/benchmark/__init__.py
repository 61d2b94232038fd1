"""The runner behind `meshcorr benchmark`: data sets, trials of matchers on them, and the reports."""

from meshcorr._support.lazy import submodules_of

__getattr__ = submodules_of(__name__)
