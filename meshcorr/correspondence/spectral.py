"""Maps as matrices between the eigenvectors of two shapes (Ovsjanikov et al. 2012), and back."""

from typing import TYPE_CHECKING, Any

import numpy as np

from meshcorr.correspondence.pulling import as_array
from meshcorr.errors import InputError
from meshcorr.geometry.areas import area_of_vertices
from meshcorr.geometry.laplacian import laplacian
from meshcorr.geometry.neighbours import nearest
from meshcorr.geometry.spectrum import spectrum
from meshcorr.mesh import Mesh

if TYPE_CHECKING:
    from meshcorr.correspondence import Correspondence


def functional_map(match: "Correspondence", rows: int, columns: int) -> np.ndarray:
    """`Correspondence.functional_map`."""
    on_source, on_target = spectrum(match.source, rows)[1], spectrum(match.target, columns)[1]
    return on_source.T @ (laplacian(match.source)[1] @ match.pull(on_target, fill=0))


def vertex_map(a: Mesh, b: Mesh, matrix: Any, bases: Any = None) -> np.ndarray:
    """The vertex of b (n,) to which a functional map takes each vertex of a, or -1."""
    matrix = as_array(matrix, "a functional map")
    if matrix.ndim != 2 or min(matrix.shape) < 2 or matrix.dtype.kind not in "iuf":
        raise InputError(
            f"a functional map is a real matrix of at least 2 by 2, not {matrix.dtype} {matrix.shape}"
        )
    if not np.isfinite(matrix).all():
        raise InputError("a functional map must be finite")
    if bases is not None and not (isinstance(bases, tuple | list) and len(bases) == 2):
        raise InputError("bases must be a pair of arrays: the eigenvectors of A, and those of B")
    on_a, on_b = map(_basis, (a, b), matrix.shape, bases or (None, None))
    # The constant 1 is pulled back to the indicator of the overlap, times whatever factor the matrix has.
    mass = area_of_vertices(a.vertices, a.faces)
    shared = on_a @ (matrix @ np.linalg.lstsq(on_b, np.ones(len(on_b)))[0])
    if abs(total := mass @ shared) <= 1e-6 * mass @ np.abs(shared):
        raise InputError("this functional map takes constants to nothing; its first entry must not be 0")
    gain = mass @ shared**2 / total
    left, values, right = np.linalg.svd(matrix / gain, full_matrices=False)
    # Each function on b is compared with its pull-back. One that the matrix shrinks lies outside the overlap
    # or beyond a's basis, and counts for as much as is kept of it.
    kept = np.minimum(values, 1)
    return np.where(shared / gain > 0.5, nearest(on_a @ (left * values * kept), on_b @ (right.T * kept)), -1)


def _basis(mesh: Mesh, count: int, given: Any) -> np.ndarray:
    vectors = spectrum(mesh, count)[1] if given is None else as_array(given, "a basis")
    fits = vectors.ndim == 2 and len(vectors) == len(mesh.vertices) and vectors.shape[1] >= count
    if not (fits and vectors.dtype.kind == "f" and np.isfinite(vectors).all()):
        raise InputError(
            f"the functional map needs {count} finite eigenvectors on the {len(mesh.vertices)} vertices of "
            f"{mesh.name}, and there are {vectors.dtype} of shape {vectors.shape}"
        )
    return vectors[:, :count]
