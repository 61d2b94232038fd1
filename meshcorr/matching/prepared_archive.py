"""The .npz file of a prepared mesh: the user's mesh, and what one release of the code derived from it.

The derived objects are read only if a digest shows that this very code made them from that very mesh.
"""

import hashlib
from typing import Any

import numpy as np
import scipy.sparse as sp

from meshcorr._support.digests import code_digest
from meshcorr._support.nesting import flattened, nested
from meshcorr._support.storage import PathLike, read_archive, write_archive
from meshcorr.geometry.cholesky import Envelope
from meshcorr.geometry.shell import ElasticShell, Springs
from meshcorr.geometry.sliding import Osculating
from meshcorr.geometry.surface import Coarsened, Surface, SurfacePoints, Triangulation
from meshcorr.io.archive import mesh_arrays, mesh_from_arrays
from meshcorr.matching.auto.prepare.grain import Curvature
from meshcorr.matching.auto.prepare.lattice import Lattice
from meshcorr.matching.auto.prepare.limbs import Limbs
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.prepare.sketch import Sketch
from meshcorr.matching.auto.prior.invariants import Invariants
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import Frame, Welded
from meshcorr.mesh.objects import Object, Part, Scene

KIND, FORMAT_VERSION = "prepared mesh", 1
_CLASSES: dict[str, type] = {
    each.__name__: each
    for group in (
        (Mesh, Scene, Object, Part, Welded, Frame),
        (Triangulation, Coarsened, SurfacePoints, ElasticShell, Springs, Envelope, Osculating),
        (Surface, Pyramid, Curvature, Sketch, Limbs, Lattice, Invariants),
    )
    for each in group
}
# What is made again on first use.
_DROPPED, _EMPTIED = {"_cloud_tree"}, {"_mirror_image": None}


def write_prepared(path: PathLike, mesh: Mesh, derived: Any) -> None:
    """Save a mesh, and any nest of tuples, dicts, arrays and stored classes that may refer to it."""
    arrays = mesh_arrays(mesh, "mesh") | flattened(derived, _taken_apart, given=[mesh])
    write_archive(path, KIND, FORMAT_VERSION, arrays | {"digest": _digest(arrays)}, compress=False)


def read_prepared(path: PathLike) -> tuple[Mesh, Any]:
    """The mesh, and what was derived from it, or None if that has to be done again."""
    arrays = read_archive(path, KIND, FORMAT_VERSION)
    mesh = mesh_from_arrays(path, arrays, "mesh")
    is_current = str(arrays["digest"]) == _digest(arrays)
    return mesh, nested(arrays, _put_together, given=[mesh]) if is_current else None


def _taken_apart(value: Any) -> tuple[str, Any]:
    if isinstance(value, sp.csr_array):
        return "sparse", ((value.data, value.indices, value.indptr), value.shape)
    if _CLASSES.get(kind := type(value).__name__) is not type(value):
        raise TypeError(f"a prepared mesh cannot be saved with a {kind} in it")
    if isinstance(value, tuple):
        return kind, value
    return kind, [
        (name, _EMPTIED.get(name, each)) for name, each in vars(value).items() if name not in _DROPPED
    ]


def _put_together(kind: str, parts: list[Any]) -> Any:
    if kind == "sparse":
        return sp.csr_array(parts[0], shape=parts[1])
    if issubclass(stored := _CLASSES[kind], tuple):
        return stored(*parts)
    value: object = object.__new__(stored)
    vars(value).update(parts)
    return value


def _digest(arrays: dict[str, Any]) -> str:
    digest = hashlib.sha256(code_digest().encode())
    for name in sorted(arrays.keys() - {"kind", "version", "digest"}):
        array = np.asarray(arrays[name])
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
