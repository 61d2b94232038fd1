"""Pairs of vertices that the user says correspond."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from meshcorr.correspondence import Correspondence, PointMap, corner_points
from meshcorr.errors import InputError
from meshcorr.mesh import Mesh


def checked_landmarks(landmarks: Any, a: Mesh, b: Mesh) -> np.ndarray:
    """The pairs as an array (L, 2) of vertices of A and of B."""
    pairs = landmarks.tolist() if hasattr(landmarks, "tolist") else landmarks
    try:
        pairs = [(on_a, on_b) for on_a, on_b in pairs]
    except (TypeError, ValueError):
        raise InputError(
            "landmarks must be pairs of vertex indices, such as [(120, 88), (4031, 17)]"
        ) from None
    for side, mesh in enumerate((a, b)):
        seen = set()
        for number, pair in enumerate(pairs):
            index = pair[side]
            if not isinstance(index, Integral) or isinstance(index, bool):
                problem = "is not an integer"
            elif not 0 <= int(index) < len(mesh.vertices):
                problem = "is out of range"
            elif not np.isfinite(mesh.vertices[index]).all():
                problem = "is not finite"
            elif (position := tuple(mesh.vertices[index])) in seen:
                problem = "repeats an earlier landmark"
            else:
                seen.add(position)
                continue
            raise InputError(
                f"landmark {number} ({pair[0]}, {pair[1]}): vertex {index!r} {problem}; "
                f"{mesh.name} has vertices 0 to {len(mesh.vertices) - 1}"
            )
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def pin(match: Correspondence, landmarks: np.ndarray) -> Correspondence:
    """The map with each landmark exactly on its partner, where working copies leave it a little off."""
    return replace(
        match,
        forward=_pin_one_way(match.forward, match.source, match.target, landmarks),
        backward=_pin_one_way(match.backward, match.target, match.source, landmarks[:, ::-1]),
        make_alternatives=partial(_pin_alternatives, match, landmarks),
    )


def _pin_one_way(points: PointMap, source: Mesh, target: Mesh, landmarks: np.ndarray) -> PointMap:
    pinned = PointMap(*(field.copy() for field in points))
    for (start, end), face, weights in zip(landmarks, *corner_points(target, landmarks[:, 1]), strict=True):
        copies = (source.vertices == source.vertices[start]).all(axis=1)
        for field, value in zip(pinned, (end, face, weights, 1.0), strict=True):
            field[copies] = value
    return pinned


def _pin_alternatives(match: Correspondence, landmarks: np.ndarray) -> tuple[Correspondence, ...]:
    return tuple(pin(other, landmarks) for other in match.alternatives)
