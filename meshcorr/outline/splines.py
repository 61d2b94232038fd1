"""Thin-plate splines (Bookstein 1989)."""

import numpy as np
from scipy.spatial.distance import cdist

_CHUNK = 4096


def thin_plate_spline(
    controls: np.ndarray, values: np.ndarray, queries: np.ndarray, smoothing: float = 0.0
) -> np.ndarray:
    """The splines through `values` (k, m) at `controls` (m, 2), at `queries` (p, 2): float32 (k, p).

    `smoothing` weighs bending energy against misfit, with the controls scaled to unit RMS radius. Unlike
    SciPy's interpolator, this accepts controls that are repeated or all on one line.
    """
    centre = controls.mean(axis=0)
    radius = np.sqrt(controls.var(axis=0).sum())
    controls, queries, count = (controls - centre) / radius, (queries - centre) / radius, len(controls)

    def basis(points: np.ndarray) -> np.ndarray:
        squared = cdist(points, controls, "sqeuclidean")
        return np.hstack([squared * np.log(squared + 1e-300) / 2, np.ones((len(points), 1)), points])

    system = np.zeros((count + 3, count + 3))
    system[:count] = basis(controls)
    system[count:, :count] = system[:count, count:].T
    system += np.diag(np.r_[np.full(count, smoothing + 1e-9), 0, -1e-9, -1e-9])
    coefficients = np.linalg.solve(system, np.pad(values.T, ((0, 3), (0, 0)))).T
    result = np.empty((len(values), len(queries)), np.float32)
    for start in range(0, len(queries), _CHUNK):
        result[:, start : start + _CHUNK] = coefficients @ basis(queries[start : start + _CHUNK]).T
    return result
