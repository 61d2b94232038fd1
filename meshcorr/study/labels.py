"""Where to write short labels beside points so that they can all be read."""

from collections.abc import Sequence

import numpy as np

_ANGLES = np.radians([-45, 45, -135, 135, 0, 180, -90, 90])
_DIRECTIONS = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)]
_LETTER_WIDTH = 0.65  # of its height


def label_places(
    points: np.ndarray, texts: Sequence[str], height: float, frame: Sequence[float]
) -> np.ndarray:
    """The centre (p, 2) of each point's text, of this `height`, in a `frame` of (width, height).

    Each takes the nearest place around its point (p, 2) that covers least of the points and earlier texts.
    """
    count = len(points)
    centres, halves = np.concatenate([points, points]), np.full((2 * count, 2), height / 3)
    for k, text in enumerate(texts):
        half = height / 2 * np.array([_LETTER_WIDTH * len(text), 1])
        offsets = [np.sign(_DIRECTIONS.round(6)) * half + _DIRECTIONS * gap * height for gap in (0.5, 1.2)]
        options = np.clip(points[k] + np.concatenate(offsets), half, np.subtract(frame, half))
        overlaps = halves[: count + k] + half - np.abs(options[:, None] - centres[: count + k])
        centres[count + k] = options[np.maximum(overlaps, 0).prod(axis=2).sum(axis=1).argmin()]
        halves[count + k] = half + np.array([height / 3, 0])  # so that 1 and 2 do not read as 12
    return centres[count:]
