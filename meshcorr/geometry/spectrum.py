"""The lowest eigenpairs of the Laplace-Beltrami operator."""

from collections.abc import Callable
from numbers import Integral

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, SuperLU, eigsh, splu
from scipy.spatial import KDTree

from meshcorr._support.memory import needing_memory
from meshcorr.errors import InputError
from meshcorr.geometry.laplacian import welded_operators
from meshcorr.io import MeshLike, as_mesh
from meshcorr.mesh.topology import components, sides


def factorise(matrix: sp.sparray) -> Callable[[np.ndarray], np.ndarray]:
    """The solver of a sparse positive definite system."""
    return _symmetric_factors(matrix).solve


def _symmetric_factors(matrix: sp.sparray) -> SuperLU:
    # A symmetric ordering without pivoting has about half the fill of the general default.
    return splu(sp.csc_array(matrix), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


def _lanczos(stiffness: sp.sparray, mass: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest eigenvalues, and their eigenvectors times the root of the mass.

    That scaling makes the problem a standard one, which spares every product with the mass matrix.
    """
    size, root, shift = len(mass), np.sqrt(mass), 1 / mass.sum()
    solve, rng = factorise(stiffness + sp.diags_array(shift * mass)), np.random.default_rng(0)
    values, vectors, missing = np.zeros(0), np.zeros((size, 0)), count

    def inverse_beyond_found(x: np.ndarray) -> np.ndarray:
        y = shift * root * solve(root * (x - vectors @ (x @ vectors)))
        return y - vectors @ (y @ vectors)

    operator = LinearOperator((size, size), inverse_beyond_found, dtype=float)
    while missing > 0:
        width = min(missing + max(missing // 2, 30), size)
        inverses, more = eigsh(operator, missing, v0=rng.normal(size=size), tol=1e-10, ncv=width)
        values, vectors = np.append(values, shift / inverses - shift), np.hstack([vectors, more])
        order = np.argsort(values)
        values, vectors = values[order], vectors[:, order]
        # Lanczos can skip copies of a repeated eigenvalue, as symmetric shapes have. The negative pivots of
        # the shifted matrix tell how many eigenvalues lie below the shift (Sylvester's law of inertia).
        limit = values[count - 1] * (1 - 1e-6) - 1e-6 * shift
        below = (_symmetric_factors(stiffness - sp.diags_array(limit * mass)).U.diagonal() < 0).sum()
        missing = min(below - (values < limit).sum(), count) if len(values) < 2 * count else 0
    return values[:count], vectors[:, :count]


def lowest_eigenpairs(stiffness: sp.sparray, mass: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Ascending eigenvalues (k,) and mass-orthonormal eigenvectors (n, k), for k = min(count, n)."""
    size, root = len(mass), np.sqrt(mass)
    count = min(count, size)
    dense = size < max(4 * count, 300)
    needed = 8 * size * (2 * size if dense else 3 * count)
    with needing_memory(needed, f"{count} eigenpairs on {size} vertices", "ask for fewer"):
        if dense:
            scaled = stiffness.toarray() / root / root[:, None]
            values, vectors = scipy.linalg.eigh(scaled, subset_by_index=(0, count - 1))
        else:
            values, vectors = _lanczos(stiffness, mass, count)
    vectors = vectors / root[:, None]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
    return np.maximum(values, 0), np.ascontiguousarray(vectors * signs)


def spectrum(mesh: MeshLike, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest eigenvalues (k,), ascending, and eigenvectors (n, k) of `laplacian(mesh)`.

    The vectors are orthonormal under the mass matrix, and the values are in inverse squared units. k is
    `count`, or the number of distinct vertices if that is less. Each separate piece adds an eigenvalue
    zero. A vertex on no face takes the row of the nearest one that is, or zeros if it is not finite.

    Args:
        mesh: A path, a `Mesh`, or a shape in any other form that `align` takes.
        count: The number of eigenpairs.
    """
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"the number of eigenpairs must be a positive integer, not {count!r}")
    mesh = as_mesh(mesh)
    welded, stiffness, mass = welded_operators(mesh)
    # Pieces are solved one by one: together, hundreds of them would repeat an eigenvalue as many times.
    links = np.stack(stiffness.tocoo().coords, axis=1) if mesh.is_cloud else sides(welded.faces)
    label = components(links, len(mass))
    pieces = np.split(np.argsort(label, kind="stable"), np.cumsum(np.bincount(label))[:-1])
    wanted = max(count - len(pieces) + 1, 1)
    solved = [lowest_eigenpairs(stiffness[rows][:, rows], mass[rows], wanted) for rows in pieces]
    modes = sorted(
        (value, piece, column)
        for piece, (values, _) in enumerate(solved)
        for column, value in enumerate(values)
    )[:count]
    index = welded.index.copy()
    if (unused := (index < 0) & np.isfinite(mesh.vertices).all(axis=1)).any():
        index[unused] = KDTree(welded.vertices).query(mesh.vertices[unused])[1]
    needed = 8 * len(modes) * (len(mass) + len(index))
    with needing_memory(needed, f"{count} eigenpairs on {len(index)} vertices", "ask for fewer"):
        vectors = np.zeros((len(mass) + 1, len(modes)))
        for mode, (_, piece, column) in enumerate(modes):
            vectors[pieces[piece], mode] = solved[piece][1][:, column]
        return np.array([value for value, _, _ in modes]), vectors[index]
