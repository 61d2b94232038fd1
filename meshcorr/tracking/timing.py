"""What only the frames on both sides of a frame can tell. Both functions work in place, frame by frame."""

from collections import deque

import numpy as np
from scipy.interpolate import PchipInterpolator

from meshcorr.mesh.clean import are_finite
from meshcorr.mesh.topology import lengths


def bridge(vertices: np.ndarray, good: np.ndarray) -> None:
    """Fill in the other frames of `vertices` (t, n, 3) from those numbered `good`, in ascending order.

    A gap is crossed by a cubic that never overshoots. Past the ends nothing moves.
    """
    vertices[: good[0]], vertices[good[-1] :] = vertices[good[0]], vertices[good[-1]]
    is_finite = are_finite(vertices[0])
    for k in np.flatnonzero(np.diff(good) > 1):
        near = good[max(k - 1, 0) : k + 3]
        curve = PchipInterpolator(near, vertices[near][:, is_finite])
        for number in range(good[k] + 1, good[k + 1]):
            vertices[number] = np.nan
            vertices[number, is_finite] = curve(number)


def steady(vertices: np.ndarray, tremor: float) -> None:
    """Take the tremor that remeshing leaves out of `vertices` (t, n, 3), moving none by over that length.

    The fourth difference in time is nil for any cubic motion, and is large only for noise or a jolt.
    """
    window = deque((frame.copy() for frame in vertices[:4]), maxlen=5)
    for number in range(2, len(vertices) - 2):
        window.append(vertices[number + 2].copy())
        noise = np.tensordot(np.array([1, -4, 6, -4, 1]) / 16, window, 1)
        vertices[number] -= noise / (1 + np.square(lengths(noise) / (2 * tremor)))[:, None]
