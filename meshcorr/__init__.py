"""Dense correspondence between non-rigid shapes. Maps always run from the first mesh into the second."""

from meshcorr.api import align
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.geodesics import geodesic_distances
from meshcorr.geometry.laplacian import laplacian
from meshcorr.geometry.spectrum import spectrum
from meshcorr.mesh import Mesh, load

__all__ = ["Correspondence", "InputError", "Mesh", "align", "geodesic_distances", "laplacian", "load", "spectrum"]
