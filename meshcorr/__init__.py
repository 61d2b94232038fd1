"""Dense correspondence between non-rigid shapes. Maps always run from the first mesh into the second."""

from meshcorr.errors import InputError
from meshcorr.mesh import Mesh, load

__all__ = ["InputError", "Mesh", "load"]
