"""The mesh, its connectivity, and the clean working copy. Files are the business of `meshcorr.io`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from meshcorr.mesh.mesh import Mesh

if TYPE_CHECKING:
    from meshcorr.io import MeshLike, as_mesh, load, save

__all__ = ["Mesh", "MeshLike", "as_mesh", "load", "save"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("meshcorr.io"), name)  # on first use, since that package builds on this one
