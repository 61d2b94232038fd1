"""How far two convex hulls are from being similar. A hull ignores folds, dents and the mesh itself."""

import numpy as np

_COUNT, _STEPS = 160, 4
_FAR = 0.02  # a gap that more steps would not close
_HEIGHTS, _TURNS = np.linspace(-1, 1, _COUNT + 2)[1:-1], np.pi * (3 - 5**0.5) * np.arange(_COUNT)
_DIRECTIONS = np.c_[np.sqrt(1 - _HEIGHTS**2)[:, None] * np.c_[np.cos(_TURNS), np.sin(_TURNS)], _HEIGHTS]


def hull_gap(x: np.ndarray, y: np.ndarray) -> float:
    """The mean gap between the tangent planes of two sets of points (n, 3) and (m, 3), of about unit area.

    x must lie roughly on y already. It is first moved by the small similarity that fits best.
    """
    directions = _DIRECTIONS.astype(np.float32)
    x, support = x.astype(np.float32), (directions @ y.T.astype(np.float32)).max(axis=1)
    for step in range(_STEPS + 1):
        outermost = x[(directions @ x.T).argmax(axis=1)]
        gaps, centre = support - np.vecdot(directions, outermost), outermost.mean(axis=0)
        if step == _STEPS or (step and np.abs(gaps).mean() > _FAR):
            break
        arms = outermost - centre
        slopes = np.c_[np.cross(arms, directions), np.vecdot(arms, directions), 0.2 * directions]
        # The damping holds a ball, which any turn fits, where it is.
        change = np.linalg.solve(slopes.T @ slopes + 1e-4 * _COUNT * np.eye(7), slopes.T @ gaps)
        linear = np.cross(change[:3], np.eye(3)) + change[3] * np.eye(3)
        x = x + ((x - centre) @ linear + 0.2 * change[4:]).astype(np.float32)
    return float(np.abs(gaps).mean())
