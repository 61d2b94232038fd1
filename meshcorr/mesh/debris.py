"""What a scan holds beside its shape: spikes, far specks and loose pieces."""

import numpy as np
from scipy.spatial import KDTree

from meshcorr.errors import InputError
from meshcorr.mesh.topology import (
    components,
    face_areas,
    lengths,
    side_lengths,
    side_partners,
    sides,
    sum_by,
)

# A separate piece is loose if it has less than this share of the largest piece's area, or lies farther
# than this from the rest of a unit-area shape. An open piece is usually more of the same surface, seen
# past something in front of it, where a closed one is an eye or a crumb.
LOOSE_AREA, LOOSE_GAP = 0.04, 0.1
LOOSE_OPEN_AREA, LOOSE_OPEN_GAP = 0.005, 0.3
MOST_PIECES = 64
SHATTERED = 0.005  # if no piece has this share of the area, those kept would be a small part of it
# A loose piece belongs to a unit-area shape if it comes within the first distance, as far as the second.
TOUCHING, ATTACHED = 0.02, 0.15
# A spike's edges are this many times the median edge, and this many times the width of its base.
SPIKE_EDGE, SPIKE_HEIGHT = 8.0, 5.0


def within_reach(points: np.ndarray, typical: np.ndarray, radii: float) -> np.ndarray:
    """Which points (n, 3) lie within so many radii of the ball that holds most of the typical ones (t, 3)."""
    typical = typical[:: max(len(typical) // 20_000, 1)]
    centre = np.median(typical, axis=0)
    radius = np.sort(lengths(typical - centre))[9 * len(typical) // 10]
    with np.errstate(over="ignore", invalid="ignore"):
        return lengths(points - centre) <= radii * radius


def on_spikes(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Which faces (m,) have a corner that was flung far from its neighbours, alone or with a few others."""
    length, count = side_lengths(vertices, faces).ravel(), len(vertices)
    is_long = length > SPIKE_EDGE * np.median(length)
    if not is_long.any():
        return np.zeros(len(faces), bool)
    # Without the long edges each piece falls apart. Its largest part stays, and holds the others.
    ends, piece = sides(faces), components(faces, count)
    part = components(ends[~is_long], count)
    members, most = np.bincount(part)[part], np.zeros(piece.max() + 1, np.int64)
    np.maximum.at(most, piece, members)
    is_held = 10 * members < most[piece]
    group = components(ends[is_held[ends].all(axis=1)], count)
    tie = np.flatnonzero(is_held[ends].sum(axis=1) == 1)
    held, base = np.where(is_held[ends[tie, :1]], ends[tie], ends[tie, ::-1]).T
    ties = np.maximum(np.bincount(group[held], minlength=count), 1)
    centre = np.stack([np.bincount(group[held], x, count) / ties for x in vertices[base].T], axis=1)
    width, height = np.zeros(count), np.zeros(count)
    np.maximum.at(width, group[held], 2 * lengths(vertices[base] - centre[group[held]]))
    np.maximum.at(height, group[held], length[tie])
    is_spike = (height > SPIKE_HEIGHT * width)[group] & (10 * np.bincount(group)[group] < most[piece])
    return is_spike[faces].any(axis=1)


def body_faces(vertices: np.ndarray, faces: np.ndarray, name: str) -> np.ndarray:
    """Indices of the faces that are not on loose parts such as eyes, horns or scan debris."""
    label = components(faces, len(vertices))
    piece = label[faces[:, 0]]
    if piece.min() == piece.max():
        return np.arange(len(faces))
    area = np.bincount(piece, face_areas(vertices, faces))
    if area.max() < SHATTERED * area.sum():
        raise InputError(
            f"{name}: is in {np.count_nonzero(area):,} separate pieces, none of them large; merge its "
            "vertices by distance, or pass the vertices alone to match them as a point cloud"
        )
    rim = np.bincount(piece.repeat(3), side_lengths(vertices, faces).ravel() * (side_partners(faces) < 0))
    is_open = rim > 2 * np.sqrt(area)  # half of a ball has 2.5
    is_large = area >= np.where(is_open, LOOSE_OPEN_AREA, LOOSE_AREA) * area.max()
    # A table's leg has as little area as an eye, but is too long to follow the surface that it stands on.
    is_large |= ~is_open & (2 * _radii(vertices, label)[: len(area)] > ATTACHED * np.sqrt(area.sum()))
    pieces = [each for each in np.argsort(-area, kind="stable") if is_large[each]][:MOST_PIECES]
    reach = np.where(is_open, LOOSE_OPEN_GAP, LOOSE_GAP) * np.sqrt(area[pieces].sum())
    body, points = pieces[:1], {each: vertices[label == each] for each in pieces}
    for each in body:  # grows as it is walked
        if others := [other for other in pieces if other not in body]:
            tree = KDTree(points[each], balanced_tree=False)
            for other in others:
                few = points[other][:: max(len(points[other]) // 2000, 1)]
                if tree.query(few, distance_upper_bound=reach[other])[0].min() < reach[other]:
                    body.append(other)
    return np.flatnonzero(np.isin(piece, body))


def _radii(vertices: np.ndarray, label: np.ndarray) -> np.ndarray:
    """For each label, how far its vertices reach from their mean."""
    centres, radii = sum_by(label, vertices) / np.bincount(label)[:, None], np.zeros(label.max() + 1)
    np.maximum.at(radii, label, lengths(vertices - centres[label]))
    return radii


def are_attached(gaps: np.ndarray, piece: np.ndarray) -> np.ndarray:
    """Which loose vertices belong to a unit-area body, given their distances to it and their pieces."""
    least = np.full(piece.max() + 1, np.inf)
    np.minimum.at(least, piece, gaps)
    return (least[piece] < TOUCHING) & (gaps < ATTACHED)
