"""Functional maps. Ovsjanikov et al. 2012; the operators of Nogneng and Ovsjanikov 2017 and Ren et al. 2018.

The functional map C (k_a, k_b) of a vertex map from A into B pulls functions back along it: it takes
coefficients in B's eigenvectors to coefficients in A's, so that `vectors_a @ C ≈ vectors_b[vertex_map]`.
Both surfaces must be connected, and scaled to the same area.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, polar

from meshcorr._support.options import non_negative, whole_number
from meshcorr._support.threads import in_threads
from meshcorr.errors import InputError
from meshcorr.geometry import descriptors
from meshcorr.geometry.neighbours import nearest
from meshcorr.geometry.surface import Surface

MODES, DESCRIPTOR_MODES = 30, 100
# The linear system has modes² unknowns.
MOST_MODES = 64
_WAVE_BANDS, _HEAT_TIMES, _LANDMARK_TIMES = 20, 5, 3
_COMMUTATIVITY, _ORIENTATION, _MULTIPLICATION = 100.0, 100.0, 0.1
_LANDMARK_WEIGHT, _ENOUGH_LANDMARKS = 300.0, 10


class Basis(NamedTuple):
    """A surface as functional maps see it; the eigenvectors are orthonormal under the mass."""

    faces: np.ndarray  # (m, 3), wound outwards
    mass: np.ndarray  # (n,)
    values: np.ndarray  # (k,)
    vectors: np.ndarray  # (n, k)


def match(
    a: Surface,
    b: Surface,
    *,
    landmarks: np.ndarray | None = None,
    features: tuple[np.ndarray, np.ndarray] | None = None,
    modes: int | str = MODES,
    commutativity: float | str = _COMMUTATIVITY,
    orientation: float | str = _ORIENTATION,
) -> tuple[np.ndarray, np.ndarray]:
    """Vertex maps from a into b and back, by `fit_functional_map`."""
    modes = whole_number("modes", modes, 2, MOST_MODES)
    weights = non_negative("commutativity", commutativity), non_negative("orientation", orientation)
    basis_a, basis_b = bases(a, b, DESCRIPTOR_MODES)
    fitted = fit_functional_map(basis_a, basis_b, landmarks, modes, *weights, features=features)
    return both_vertex_maps(fitted, basis_a.vectors, basis_b.vectors)


def bases(a: Surface, b: Surface, modes: int) -> list[Basis]:
    """Both surfaces with equally many eigenpairs: `modes`, or as many as the coarser one has."""
    modes = min(modes, len(a.vertices), len(b.vertices))
    return in_threads(lambda s: Basis(s.faces, s.mass, *s.eigenpairs(modes)), [(a,), (b,)])


def to_functional_map(
    vertex_map: np.ndarray, vectors_a: np.ndarray, vectors_b: np.ndarray, mass_a: np.ndarray
) -> np.ndarray:
    """C (k_a, k_b) of a vertex map (n_a,) from A into B, given mass-orthonormal eigenvectors (n, k).

    Args:
        vertex_map: A vertex of B for each vertex of A.
        vectors_a: A's eigenvectors (n_a, k_a).
        vectors_b: B's eigenvectors (n_b, k_b).
        mass_a: The area (n_a,) at each vertex of A.
    """
    return vectors_a.T @ (mass_a[:, None] * vectors_b[vertex_map])


def to_vertex_map(functional_map: np.ndarray, vectors_a: np.ndarray, vectors_b: np.ndarray) -> np.ndarray:
    """For each vertex of A, the vertex of B whose impulse C carries nearest to its own, (n_a,).

    Args:
        functional_map: The matrix C. It may use fewer eigenvectors than are given.
        vectors_a: A's eigenvectors (n_a, k_a).
        vectors_b: B's eigenvectors (n_b, k_b).
    """
    rows, columns = functional_map.shape
    return nearest(vectors_a[:, :rows], vectors_b[:, :columns] @ functional_map.T)


def both_vertex_maps(
    functional_map: np.ndarray, vectors_a: np.ndarray, vectors_b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The vertex map from A into B, and that of the transposed functional map from B into A."""
    calls = [(functional_map, vectors_a, vectors_b), (functional_map.T, vectors_b, vectors_a)]
    forward, backward = in_threads(to_vertex_map, calls)
    return forward, backward


def fit_functional_map(
    a: Basis,
    b: Basis,
    landmarks: np.ndarray | None = None,
    modes: int = MODES,
    commutativity: float = _COMMUTATIVITY,
    orientation: float = _ORIENTATION,
    *,
    features: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """The C (modes, modes) that best carries B's descriptors, and their operators, to A's.

    The descriptors are wave and heat kernel signatures, and heat kernels about the landmarks, from the first
    100 eigenpairs. With fewer than ten landmarks, the result is the nearest orthogonal matrix.

    Args:
        a: The source's basis.
        b: The target's basis, of the same area.
        landmarks: Pairs (L, 2) of a vertex of A and a vertex of B.
        modes: The size of C, as far as the bases reach.
        commutativity: The weight of agreement with the Laplacians, against 1 for either signature.
        orientation: The weight of the term that tells a map from its mirror image.
        features: Arrays (n_a, d) and (n_b, d) whose columns correspond, in place of the signatures.
    """
    modes = min(modes, len(a.values), len(b.values))
    landmarks = np.zeros((0, 2), int) if landmarks is None else np.asarray(landmarks)
    # Both shapes are sampled at the same times and energies, between their mean extreme eigenvalues.
    last = min(DESCRIPTOR_MODES, len(a.values), len(b.values)) - 1
    low, high = np.sqrt(a.values[[1, last]] * b.values[[1, last]])
    own = (None, None) if features is None else _checked_features(features, a, b)
    (coefficients_a, operators_a), (coefficients_b, operators_b) = in_threads(
        _describe,
        [
            (s, landmarks[:, side], own[side], low, max(high, 2 * low), last + 1, modes)
            for side, s in enumerate((a, b))
        ],
    )

    counts = [_WAVE_BANDS, _HEAT_TIMES] if own[0] is None else [own[0].shape[1], 0]
    counts.append(_LANDMARK_TIMES * len(landmarks))
    share = 1 / np.repeat(counts, counts)
    weights = share * np.repeat([1, 1, _LANDMARK_WEIGHT], counts)
    operator_weights = np.concatenate([_MULTIPLICATION * weights, orientation * share])
    sizes = np.square(operators_a).sum(axis=(1, 2)) + np.square(operators_b).sum(axis=(1, 2))
    scale = np.sqrt(operator_weights / (sizes + 1e-12))[:, None, None]
    fitted = solve_functional_map(
        coefficients_a * np.sqrt(weights),
        coefficients_b * np.sqrt(weights),
        operators_a * scale,
        operators_b * scale,
        commutativity * resolvent_penalty(a.values[:modes], b.values[:modes]),
        constant=b.vectors[0, 0] / a.vectors[0, 0],
    )
    if len(landmarks) >= _ENOUGH_LANDMARKS:
        return fitted
    # Such descriptors determine few directions, and the penalties shrink the rest. Restore their length.
    return polar(fitted)[0]


def _checked_features(features: tuple[np.ndarray, np.ndarray], a: Basis, b: Basis) -> tuple[np.ndarray, ...]:
    arrays = tuple(np.asarray(array, float) for array in features)
    width = max(arrays[0].shape[-1], 1)
    if [array.shape for array in arrays] != [(len(a.mass), width), (len(b.mass), width)]:
        raise InputError("features must be two arrays with a row for each vertex, and the same columns")
    if not all(np.isfinite(array).all() for array in arrays):
        raise InputError("features must be finite")
    return arrays


def _describe(
    basis: Basis,
    landmarks: np.ndarray,
    features: np.ndarray | None,
    low: float,
    high: float,
    descriptor_modes: int,
    modes: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients (modes, d) of descriptors with zero mean and unit norm, and their 2d operators."""
    values, vectors, mass = basis.values[:descriptor_modes], basis.vectors[:, :descriptor_modes], basis.mass
    energies, width = np.linspace(np.log(low), np.log(high), _WAVE_BANDS + 2, retstep=True)
    times, landmark_times = (np.geomspace(3 / high, 1 / low, n) for n in (_HEAT_TIMES, _LANDMARK_TIMES))
    if features is None:
        waves = descriptors.wave_kernel_signature(values, vectors, energies[1:-1], float(width))
        features = np.hstack([waves, descriptors.heat_kernel_signature(values, vectors, times)])
    near_landmarks = descriptors.landmark_heat_kernels(values, vectors, landmarks, landmark_times)
    functions = np.hstack([features, near_landmarks])
    functions -= np.average(functions, axis=0, weights=mass)
    functions /= np.sqrt(mass @ functions**2) + 1e-12
    vectors = basis.vectors[:, :modes]
    operators = [
        multiplication_operators(vectors, mass, functions),
        orientation_operators(vectors, basis.faces, functions),
    ]
    return vectors.T @ (mass[:, None] * functions), np.concatenate(operators)


def multiplication_operators(vectors: np.ndarray, mass: np.ndarray, functions: np.ndarray) -> np.ndarray:
    """For each column f of `functions` (n, d), the matrix of g ↦ f g in the basis `vectors`: (d, k, k).

    Args:
        vectors: Eigenvectors (n, k), orthonormal under the mass.
        mass: The area (n,) at each vertex.
        functions: Functions (n, d) on the vertices.
    """
    rows, weights = (np.ascontiguousarray(x, dtype=np.float32) for x in (vectors.T, functions.T * mass))
    return np.array([rows * weight @ rows.T for weight in weights], dtype=np.float64)


def orientation_operators(vectors: np.ndarray, faces: np.ndarray, functions: np.ndarray) -> np.ndarray:
    """For each column f, the matrix of g ↦ (∇f × ∇g)·normal: (d, k, k). Mirroring negates it.

    Args:
        vectors: Eigenvectors (n, k), orthonormal under the mass.
        faces: The triangles, whose winding gives the normal.
        functions: Functions (n, d) on the vertices.
    """
    # Over a triangle, ∫ df ∧ dg needs only the values at the corners, not the triangle's shape.
    rows, fields = (np.ascontiguousarray(x.T, dtype=np.float32) for x in (vectors, functions))
    g0, g1, g2 = (rows.take(corner, axis=1) for corner in faces.T)
    means, u, v = (g0 + g1 + g2) / 3, (g1 - g0) / 2, (g2 - g0) / 2
    at_corners = (field[faces.T] for field in fields)
    return np.array([means @ ((f1 - f0) * v - (f2 - f0) * u).T for f0, f1, f2 in at_corners], np.float64)


def resolvent_penalty(values_a: np.ndarray, values_b: np.ndarray) -> np.ndarray:
    """The cost (k_a, k_b) of each C_ij², if C is to commute with the Laplacians' resolvents.

    Unlike (λ_i - μ_j)², it is bounded, and as wide at each frequency as real maps are. Ren et al. 2019.

    Args:
        values_a: A's eigenvalues (k_a,), ascending.
        values_b: B's eigenvalues (k_b,), ascending.
    """
    largest = max(values_a[-1], values_b[-1])
    on_a, on_b = (1 / (np.sqrt(np.abs(values) / largest) - 1j) for values in (values_a, values_b))
    return np.abs(on_a[:, None] - on_b) ** 2


def solve_functional_map(
    coefficients_a: np.ndarray,
    coefficients_b: np.ndarray,
    operators_a: np.ndarray,
    operators_b: np.ndarray,
    penalty: np.ndarray,
    constant: float = 1.0,
) -> np.ndarray:
    """The exact minimiser of ‖C b - a‖² + Σ ‖C B_i - A_i C‖² + Σ penalty ∘ C², by its normal equations.

    Args:
        coefficients_a: a (k_a, d), the descriptors in A's basis.
        coefficients_b: b (k_b, d), the same in B's.
        operators_a: A (e, k_a, k_a), the operators that C should commute with.
        operators_b: B (e, k_b, k_b), their partners on B.
        penalty: The cost (k_a, k_b) of each squared entry of C.
        constant: Constants map to constants, so C's first column is (constant, 0, ..., 0).
    """
    rows, columns = penalty.shape
    crossed = np.tensordot(operators_a, operators_b, (0, 0)).transpose(0, 2, 1, 3).reshape(penalty.size, -1)
    left = np.tensordot(operators_a, operators_a, ([0, 1], [0, 1]))
    right = np.tensordot(operators_b, operators_b, ([0, 2], [0, 2])) + coefficients_b @ coefficients_b.T
    normal = np.kron(left, np.eye(columns)) + np.kron(np.eye(rows), right) - crossed - crossed.T
    normal[np.diag_indices_from(normal)] += penalty.ravel() + 1e-9 * (1 + normal.diagonal().mean())
    wanted = (coefficients_a @ coefficients_b.T).ravel() - constant * normal[:, 0]
    free = np.arange(penalty.size) % columns > 0
    solution = np.zeros(penalty.size)
    solution[0], solution[free] = constant, cho_solve(cho_factor(normal[free][:, free]), wanted[free])
    return solution.reshape(rows, columns)
