"""SHOT: signatures of histograms of orientations. Tombari, Salti and Di Stefano 2010."""

import math

import numpy as np
from scipy.spatial import KDTree

from meshcorr._support.kernel import njit

_AZIMUTHS, _ELEVATIONS, _RADII, _SLOTS = 8, 2, 2, 11
SHOT_SIZE = _AZIMUTHS * _ELEVATIONS * _RADII * _SLOTS
_FEWEST_NEIGHBOURS = 5
_BATCH = 2048


def shot(points: np.ndarray, normals: np.ndarray, radius: float) -> np.ndarray:
    """A histogram of the normals within `radius` of each point, in that point's own frame.

    Returns float32 (n, 352): 8 azimuths × 2 elevations × 2 radii × 11 slots for the cosine between a
    neighbour's normal and the frame's z axis. Rows have unit length, or are zero where there are fewer than 5
    neighbours. Rotating the points changes nothing; mirroring them reverses the azimuths, which is what tells
    left from right.

    Args:
        points: Positions (n, 3).
        normals: Their unit normals (n, 3).
        radius: The size of a neighbourhood, in the points' units.
    """
    points, normals = (np.ascontiguousarray(rows, dtype=np.float64) for rows in (points, normals))
    tree, signatures = KDTree(points), np.zeros((len(points), SHOT_SIZE), np.float32)
    for start in range(0, len(points), _BATCH):
        centres = points[start : start + _BATCH]
        pairs = KDTree(centres).sparse_distance_matrix(tree, radius, output_type="ndarray")
        pairs = pairs[(pairs["v"] > 0) & (pairs["v"] < radius)]
        owners, neighbours = pairs["i"].copy(), pairs["j"].copy()
        offsets = (points[neighbours] - centres[owners]) / radius
        covariances = _covariances(owners, offsets, len(centres))
        axes = np.linalg.eigh(covariances)[1]
        x, z = (_towards_most(axes[:, :, i].copy(), owners, offsets) for i in (2, 0))
        frames = np.stack([x, np.cross(z, x), z], axis=1)
        rows = _histograms(frames, owners, offsets, normals[neighbours])
        enough = np.bincount(owners, minlength=len(centres)) >= _FEWEST_NEIGHBOURS
        signatures[start : start + _BATCH][enough] = (
            rows[enough] / np.linalg.norm(rows[enough], axis=1)[:, None]
        )
    return signatures


@njit(cache=True)
def _covariances(owners: np.ndarray, offsets: np.ndarray, count: int) -> np.ndarray:
    covariances = np.zeros((count, 3, 3))
    for n, owner in enumerate(owners):
        weight = 1 - math.sqrt(offsets[n, 0] ** 2 + offsets[n, 1] ** 2 + offsets[n, 2] ** 2)
        for i in range(3):
            for j in range(3):
                covariances[owner, i, j] += weight * offsets[n, i] * offsets[n, j]
    return covariances


def _towards_most(axes: np.ndarray, owners: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each axis, turned to the side with more neighbours. Their mean offset breaks a tie."""
    along = np.einsum("ij,ij->i", axes[owners], offsets)
    votes, total = (np.bincount(owners, weights, len(axes)) for weights in (np.sign(along), along))
    return np.where(np.where(votes == 0, total, votes)[:, None] < 0, -axes, axes)


@njit(cache=True)
def _histograms(
    frames: np.ndarray, owners: np.ndarray, offsets: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """Each neighbour's vote is shared linearly between the two nearest cells along all four axes."""
    cells = np.zeros((len(frames), _AZIMUTHS, _ELEVATIONS, _RADII, _SLOTS))
    for n, owner in enumerate(owners):
        x = y = z = cosine = 0.0
        for i in range(3):
            x += frames[owner, 0, i] * offsets[n, i]
            y += frames[owner, 1, i] * offsets[n, i]
            z += frames[owner, 2, i] * offsets[n, i]
            cosine += frames[owner, 2, i] * normals[n, i]
        # Positions are in cells, with the cells' centres at whole numbers.
        azimuth = (math.atan2(y, x) / (2 * math.pi) + 1) * _AZIMUTHS - 0.5
        elevation = min(max(math.atan2(z, math.hypot(x, y)) / (math.pi / 2) + 0.5, 0.0), 1.0)
        distance = min(max(2 * math.sqrt(x * x + y * y + z * z) - 0.5, 0.0), 1.0)
        slot = min(max((cosine + 1) / 2, 0.0), 1.0) * (_SLOTS - 1)
        first_azimuth, first_slot = int(azimuth), min(int(slot), _SLOTS - 2)
        for a in range(first_azimuth, first_azimuth + 2):
            for s in range(first_slot, first_slot + 2):
                share = (1 - abs(azimuth - a)) * (1 - abs(slot - s))
                for e in range(_ELEVATIONS):
                    for r in range(_RADII):
                        cell_share = (1 - abs(elevation - e)) * (1 - abs(distance - r))
                        cells[owner, a % _AZIMUTHS, e, r, s] += share * cell_share
    return cells.reshape(len(frames), SHOT_SIZE)
