"""Dense correspondence between non-rigid shapes. Maps always run from the first mesh into the second."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from meshcorr._support.kernels import provide_cache_folder
from meshcorr._support.lazy import submodules_of
from meshcorr._support.samples import sample
from meshcorr.errors import InputError

if TYPE_CHECKING:
    from meshcorr.api import align, align_collection, candidates, prepare
    from meshcorr.correspondence import Correspondence
    from meshcorr.geometry.geodesics import geodesic_distances
    from meshcorr.geometry.laplacian import laplacian
    from meshcorr.geometry.spectrum import spectrum
    from meshcorr.io import load, save
    from meshcorr.matching.auto.settings import Settings
    from meshcorr.mesh import Mesh
    from meshcorr.study import landmark_study
    from meshcorr.tracking import track

__all__ = [
    "Correspondence",
    "InputError",
    "Mesh",
    "Settings",
    "align",
    "align_collection",
    "candidates",
    "geodesic_distances",
    "landmark_study",
    "laplacian",
    "load",
    "prepare",
    "sample",
    "save",
    "spectrum",
    "track",
]

provide_cache_folder()

# Everything loads on first use, so that the command line starts at once and torch stays optional.
_HOMES = {
    "Correspondence": "correspondence",
    "Mesh": "mesh",
    "Settings": "matching.auto.settings",
    "align": "api",
    "align_collection": "api",
    "candidates": "api",
    "geodesic_distances": "geometry.geodesics",
    "landmark_study": "study",
    "laplacian": "geometry.laplacian",
    "load": "io",
    "prepare": "api",
    "save": "io",
    "spectrum": "geometry.spectrum",
    "track": "tracking",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        return submodules_of(__name__)(name)
    return getattr(import_module(f"meshcorr.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
