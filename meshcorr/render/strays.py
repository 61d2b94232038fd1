"""Which vertices a picture has to hold. Stray points are drawn, but do not set its frame, view or paint."""

import numpy as np
from scipy.spatial import KDTree

from meshcorr.mesh.clean import weld
from meshcorr.mesh.debris import on_spikes, within_reach
from meshcorr.mesh.topology import face_areas, lengths, side_lengths

GAP = 0.15
"""In radii of the shape. What lies farther out than this, with nothing in between, is apart from it."""
LEAST_SHARE = 0.02
"""Of the area or the points. If more than this lies apart, it is more of the shape."""
LONGEST_ROD = 10.0
"""In radii of the shape."""
MOST_POINTS, NEIGHBOURS = 20_000, 4


def without_strays(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The vertices (n, 3) of a mesh or cloud, with NaN for far outliers, specks and the tips of spikes."""
    with np.errstate(over="ignore", invalid="ignore"):
        is_finite = np.isfinite(lengths(vertices))
        if len(faces):
            points, cells, shares = _surface(vertices, faces[is_finite[faces].all(axis=1)])
        else:
            points, cells, shares = _cloud(vertices[is_finite])
        if not shares.any():
            return vertices
        bulk = _corners(points, cells[_are_together(points, cells, shares)])
        centre = (bulk.min(axis=0) + bulk.max(axis=0)) / 2
        is_near = lengths(vertices - centre) <= (1 + GAP) * lengths(bulk - centre).max()
    return np.where(is_near[:, None], vertices, np.nan)


def _surface(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vertices, the faces (m, 3) that are not on spikes, and their areas (m,)."""
    if len(faces) and side_lengths(vertices, faces).max() > GAP * _ball(_corners(vertices, faces))[1]:
        welded = weld(vertices, faces)
        vertices, faces = welded.vertices, welded.faces
        if len(faces) and (is_spike := on_spikes(vertices, faces)).any():
            is_tip = np.bincount(faces[~is_spike].ravel(), minlength=len(vertices)) == 0
            # A rod of a few long faces is no spike: it has an edge at its far end, and not a point.
            is_near = within_reach(vertices, vertices, LONGEST_ROD)[faces].all(axis=1)
            faces = faces[~is_spike | (is_near & (is_tip[faces].sum(axis=1) > 1))]
    return vertices, faces, face_areas(vertices, faces)


def _cloud(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sample of the points, the indices (k, 1) of those that have company, and equal shares (k,)."""
    chosen = np.random.default_rng(0).choice(len(points), min(len(points), MOST_POINTS), replace=False)
    points = np.unique(points[chosen], axis=0)
    kept = np.arange(len(points))
    if len(points) > NEIGHBOURS:
        reach = KDTree(points).query(points, [NEIGHBOURS + 1])[0][:, 0]
        # A scan grows sparser with distance, but leaves no gaps as wide as those between outliers.
        centre, radius = _ball(points)
        is_sparse = reach > 4 * np.median(reach)
        kept = kept[~is_sparse | (reach <= GAP * np.maximum(lengths(points - centre), radius))]
    return points, kept[:, None], np.ones(len(kept))


def _are_together(points: np.ndarray, cells: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Which cells (m,) a ball holds that has grown from the middle up to a gap with little beyond it."""
    centre, radius = _ball(_corners(points, cells))
    distances = lengths(points - centre)[cells.T]
    nearest, farthest = distances.min(axis=0), distances.max(axis=0)
    while True:
        is_inside = nearest <= (1 + GAP) * radius
        if (reached := farthest[is_inside].max()) > radius:
            radius = reached
        elif shares[~is_inside].sum() > LEAST_SHARE * shares.sum():
            radius = nearest[~is_inside].min()
        else:
            return is_inside


def _ball(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre and radius of a ball that holds about half of the points (n, 3)."""
    some = points[:: max(len(points) // MOST_POINTS, 1)]
    centre = np.median(some, axis=0)
    return centre, float(np.median(lengths(some - centre)))


def _corners(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return points[np.bincount(cells.ravel(), minlength=len(points)) > 0]
