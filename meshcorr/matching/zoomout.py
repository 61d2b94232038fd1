"""ZoomOut: refine a map by converting it to and fro with ever more eigenvectors. Melzi et al. 2019."""

import numpy as np

from meshcorr._support.options import whole_number
from meshcorr._support.threads import in_threads, serial_blas
from meshcorr.errors import InputError
from meshcorr.geometry.descent import SEEDS, descend, terrain
from meshcorr.geometry.neighbours import nearest
from meshcorr.geometry.surface import Surface
from meshcorr.matching.functional_maps import (
    DESCRIPTOR_MODES,
    MODES,
    MOST_MODES,
    Basis,
    bases,
    fit_functional_map,
    to_functional_map,
)

# Walks from seeds for each vertex: while zooming, where one more starts from its last match, and at the end.
_WALKS, _LAST_WALKS = 3, 6


def match(
    a: Surface,
    b: Surface,
    *,
    landmarks: np.ndarray | None = None,
    features: tuple[np.ndarray, np.ndarray] | None = None,
    initial: tuple[np.ndarray, np.ndarray] | None = None,
    start: int | str | None = None,
    modes: int | str = 100,
    step: int | str = 5,
) -> tuple[np.ndarray, np.ndarray]:
    """Vertex maps from a into b and back, zooming from `start` eigenvectors to `modes`.

    The first map is `initial`, or else that of `fit_functional_map` with any landmarks and features.
    """
    if initial is not None and landmarks is not None:
        raise InputError("zoomout starts from landmarks or from an initial map; give only one of them")
    if initial is not None and features is not None:
        raise InputError("zoomout starts from features or from an initial map; give only one of them")
    modes, step = whole_number("modes", modes, 2, 1000), whole_number("step", step, 1, 1000)
    start = min(MODES, modes) if start is None else start
    start = whole_number("start", start, 2, min(modes, MOST_MODES) if initial is None else modes)
    basis_a, basis_b = bases(a, b, max(modes, DESCRIPTOR_MODES) if initial is None else modes)
    if initial is None:
        first = fit_functional_map(basis_a, basis_b, landmarks, start, features=features)
    else:
        first = to_functional_map(initial[0], basis_a.vectors[:, :start], basis_b.vectors[:, :start], a.mass)
    last, forward = zoomout_with_vertex_map(first, basis_a, basis_b, modes, step)
    return forward, zoomout_with_vertex_map(last.T, basis_b, basis_a, len(last))[1]


def zoomout(
    functional_map: np.ndarray, a: Basis, b: Basis, modes: int = 100, step: int = 5, *, exact: bool = False
) -> np.ndarray:
    """Grow a functional map (k, k) to (modes, modes), or as far as the bases reach, `step` modes at a time.

    Directions are those of `meshcorr.matching.functional_maps`, whose `to_vertex_map` reads the result.

    Args:
        functional_map: The matrix to start from.
        a: The source's basis.
        b: The target's basis, of the same area.
        modes: The last size.
        step: The number of eigenvectors that are added each time.
        exact: Seek neighbours among all of B's vertices, and not by walking downhill on it.
    """
    return zoomout_with_vertex_map(functional_map, a, b, modes, step, exact=exact)[0]


@serial_blas()
def zoomout_with_vertex_map(
    functional_map: np.ndarray, a: Basis, b: Basis, modes: int = 100, step: int = 5, *, exact: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """`zoomout`'s result, and the vertex map (n_a,) that the same search reads from it."""
    size, modes = len(functional_map), min(modes, len(a.values), len(b.values))
    if functional_map.shape != (size, size) or size > modes:
        raise InputError(f"the first map must be square, at most {modes} wide, not {functional_map.shape}")
    step = whole_number("step", step, 1, 1000)
    vectors_a, vectors_b = (basis.vectors[:, :modes].astype(np.float32) for basis in (a, b))
    weighted = vectors_a * a.mass[:, None].astype(np.float32)
    surface = None if exact or len(vectors_b) < 10 * SEEDS else terrain(b.faces, b.values, b.vectors)
    current, found = functional_map.astype(np.float32), None
    while True:
        queries, rows = vectors_a[:, :size], vectors_b[:, :size]
        if surface is None:
            found = nearest(queries, rows @ current.T)
        else:
            walks = _LAST_WALKS if found is None or size == modes else _WALKS
            found = descend(queries, rows, current.T, surface, walks, found)
        if size == modes:
            return current.astype(np.float64), found
        size = min(size + step, modes)
        current = _pulled_back(weighted[:, :size], vectors_b[:, :size], found)


def _pulled_back(weighted: np.ndarray, vectors_b: np.ndarray, found: np.ndarray) -> np.ndarray:
    """`to_functional_map`, summed over the same blocks of rows on any number of threads."""
    blocks = [(slice(row, row + 1280),) for row in range(0, len(found), 1280)]
    return np.sum(in_threads(lambda rows: weighted[rows].T @ vectors_b[found[rows]], blocks), axis=0)
