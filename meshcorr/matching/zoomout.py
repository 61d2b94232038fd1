"""ZoomOut: refine a map by converting it to and fro with ever more eigenvectors. Melzi et al. 2019."""

import numpy as np

from meshcorr._support.options import whole_number
from meshcorr.errors import InputError
from meshcorr.geometry.neighbours import nearest
from meshcorr.geometry.patches import nearest_in_patches, split_into_patches
from meshcorr.geometry.surface import Surface
from meshcorr.matching.functional_maps import (
    DESCRIPTOR_MODES,
    MODES,
    MOST_MODES,
    Basis,
    bases,
    both_vertex_maps,
    fit_functional_map,
    to_functional_map,
)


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
    return both_vertex_maps(zoomout(first, basis_a, basis_b, modes, step), basis_a.vectors, basis_b.vectors)


def zoomout(
    functional_map: np.ndarray, a: Basis, b: Basis, modes: int = 100, step: int = 5, *, exact: bool = False
) -> np.ndarray:
    """Grow a functional map (k, k) to (modes, modes), or as far as the bases reach, `step` modes at a time.

    Directions are those of `meshcorr.matching.functional_maps`, whose `to_vertex_map` reads the result.
    Neighbours are sought in the nearest patches of B, or with `exact` among all of its vertices.
    """
    size, modes = len(functional_map), min(modes, len(a.values), len(b.values))
    if functional_map.shape != (size, size) or size > modes:
        raise InputError(f"the first map must be square, at most {modes} wide, not {functional_map.shape}")
    step = whole_number("step", step, 1, 1000)
    vectors_a, vectors_b = (basis.vectors[:, :modes].astype(np.float32) for basis in (a, b))
    analysis = np.ascontiguousarray(vectors_a.T * a.mass, dtype=np.float32)
    patches = None if exact else split_into_patches(b.values, b.vectors)
    current = functional_map.astype(np.float32)
    while size < modes:
        queries, points = vectors_a[:, :size], vectors_b[:, :size] @ current.T
        found = nearest(queries, points) if patches is None else nearest_in_patches(queries, points, patches)
        size = min(size + step, modes)
        current = analysis[:size] @ vectors_b[found, :size]
    return current.astype(np.float64)
