"""Deep Shells: unsupervised shape correspondence with optimal transport. Eisenberger et al. 2020.

A learned spectral filter turns SHOT descriptors into features, whose soft matches start a coarse-to-fine
registration of smoothed shapes. The filter is trained by how tightly the shapes then fit.
"""

from meshcorr.learn.deep_shells.inference import match
from meshcorr.learn.deep_shells.shapes import working_copy
from meshcorr.learn.deep_shells.spectral_filter import SpectralFilter
from meshcorr.learn.deep_shells.training import train

__all__ = ["SpectralFilter", "match", "train", "working_copy"]
