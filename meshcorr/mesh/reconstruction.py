"""The surface that a point cloud was scanned from.

Each Delaunay tetrahedron of the samples is labelled inside or outside by a minimum cut, and the surface is
what lies between (Labatut, Pons and Keriven 2009). That has no holes and one winding by construction, and
needs no grid, which would fuse limbs. Walls that span an opening are then taken away again.
"""

from operator import call

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, maximum_flow
from scipy.spatial import Delaunay, KDTree

from meshcorr._support.threads import in_threads
from meshcorr.errors import InputError
from meshcorr.mesh.clean import are_finite, distinct_points, join_pieces, principal_frame, snapped
from meshcorr.mesh.debris import MOST_PIECES, within_reach
from meshcorr.mesh.mesh import Mesh
from meshcorr.mesh.samples import check_enough, even_samples
from meshcorr.mesh.topology import (
    area_vectors,
    components,
    face_areas,
    lengths,
    side_lengths,
    sides,
    sum_by,
    twin_sides,
    unit,
    vertex_normals,
)
from meshcorr.mesh.winding import agreeing_signs

# In radii of the bulk of the cloud. Points beyond are outliers whatever their neighbours.
FARTHEST = 10.0
# Lengths and areas from here on are in units of the samples' local spacing.
# Against a vote of at most 1 from each corner of a tetrahedron, a facet costs AREA for each unit of area and
# SPAN for each unit by which its longest side squared is over USUAL_SPAN, up to LARGEST_FACET in all. It
# costs twice OVERLAP more if the balls around its two tetrahedra coincide.
AREA, SPAN, USUAL_SPAN, LARGEST_FACET, OVERLAP = 0.7, 0.3, 6.0, 30.0, 0.5
# Adjacent faces with a radius over WIDE span an opening, if they have the area OPENING and one of them is
# BARE of samples for that distance. Chance leaves gaps with a radius of up to about 1.7.
WIDE, BARE, OPENING = 1.5, 2.0, 30.0
# Pieces this close are one limb, broken where it is thinner than the spacing.
BREAK = 3.0
# Rounds of smoothing, and how many times the median a sample may move in them: noise is much the same
# everywhere, and a fingertip is not noise.
SMOOTHING, MOST_MOVE = 3, 4.0
# The weight of given normals' signs. The empty balls give about 1.3 where the surface is well sampled.
GIVEN = 0.6

_FACETS = np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]])  # opposite each corner, facing out
_EDGES = np.array([[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]])
_FACET_EDGES = np.array([[3, 4, 5], [1, 2, 5], [0, 2, 4], [0, 1, 3]])
_BOX = 2.0 * np.indices((2, 2, 2)).reshape(3, 8).T - 1


def reconstruct(cloud: Mesh) -> Mesh:
    """A triangle mesh of some thousands of vertices on a point cloud, in the cloud's coordinates.

    It is closed except where the cloud has a real opening, and is the same for any pose, scale and order of
    the points. Samples that no face passes through stay as unused vertices.
    """
    try:
        # Repeats go first, since a depth camera puts all that it failed to measure at one place.
        kept = np.sort(distinct_points(cloud.vertices)[0])
        check_enough(len(kept))
        points = cloud.vertices.take(kept, axis=0)
        if not (is_near := within_reach(points, points, FARTHEST)).all():
            kept, points = kept[is_near], points[is_near]
        frame = principal_frame(points, np.full(len(points), points.var(axis=0).sum() / len(points)))
        order = distinct_points(points := snapped(frame(points)))[0]
        normals = np.zeros((0, 3))
        if cloud.normals is not None:
            normals = cloud.normals[kept[order]]
            normals = snapped(unit(np.where(are_finite(normals)[:, None], normals, 0)) @ frame.rotation)
        samples, normals, spacing = even_samples(points.take(order, axis=0), normals)
        faces = _surface(samples, normals, spacing)
    except InputError as error:
        raise InputError(f"{cloud.name}: {error}") from None
    return Mesh(frame.undo(_smoothed(samples, faces, spacing)), faces, cloud.name)


def _surface(samples: np.ndarray, given: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Faces (m, 3) on the samples (s, 3), whose given normals (s, 3) may be zero or wrong."""
    count = len(samples)
    # The corners of a box put a tetrahedron on both sides of every facet, and a nudge breaks a grid's ties.
    spacing = np.append(spacing, np.full(8, spacing.min()))
    points = np.vstack([samples, 4 * lengths(samples).max() * _BOX])
    points += 1e-3 * spacing[:, None] * np.random.default_rng(0).normal(size=points.shape)
    delaunay = Delaunay(points, qhull_options="Qt Qbb Q12")
    cells, beside = delaunay.simplices.astype(np.int64), delaunay.neighbors
    corners = points.take(cells, axis=0)
    centre, is_right_handed = _circumcentres(corners)
    towards = centre[:, None] - corners
    radius = lengths(towards[:, 0])
    towards /= radius[:, None, None]

    scale, shared = np.maximum.reduce(spacing[cells].T[_FACETS.T]).T, _FACETS[:, 0]

    def votes() -> np.ndarray:
        normals = _normals(points, spacing, cells, towards, radius / spacing[cells[:, 0]], given)
        outside = np.einsum("tcx,tcx->t", towards, normals.take(cells, axis=0))
        return -outside if outside[cells.max(axis=1) >= count].sum() < 0 else outside

    def costs() -> np.ndarray:
        to_next = centre.take(beside, axis=0) - corners.take(shared, axis=1)
        cosine = np.einsum("tcx,tcx->tc", towards.take(shared, axis=1), to_next) / radius[beside]
        return (_size_cost(corners, scale) + OVERLAP * (1 + cosine)) * (beside >= 0)

    outside, cost = in_threads(call, [(votes,), (costs,)])
    inside = _minimum_cut(outside, beside, cost)

    cell, corner = np.nonzero(inside[:, None] & ~inside[beside] & (beside >= 0))
    faces = cells[cell[:, None], _FACETS[corner]]
    faces = np.where(is_right_handed[cell, None], faces, faces[:, ::-1])
    is_opening = _span_openings(points, faces, scale[cell, corner])
    faces = _mended(samples, faces[~is_opening & (faces < count).all(axis=1)], float(np.median(spacing)))
    is_used, gaps = np.bincount(faces.ravel(), minlength=count) > 0, np.zeros(count)
    gaps[~is_used] = KDTree(samples[is_used], balanced_tree=False).query(samples[~is_used])[0]
    if np.mean(gaps < spacing[:count]) < 0.6:
        raise InputError(
            "the point cloud is too sparse to match: its points are farther apart than the shape is thick"
        )
    return faces


def _circumcentres(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre (t, 3) of the ball through each tetrahedron's corners (t, 4, 3), and its handedness."""
    a, b, c = (corners[:, corner] - corners[:, 0] for corner in (1, 2, 3))
    crosses = np.cross(b, c), np.cross(c, a), np.cross(a, b)
    volume = np.einsum("tx,tx->t", a, crosses[0])
    offset = sum(
        np.square(lengths(edge))[:, None] * cross for edge, cross in zip((a, b, c), crosses, strict=True)
    )
    return corners[:, 0] + offset / (2 * np.where(volume, volume, 1e-30)[:, None]), volume > 0


def _size_cost(corners: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """What its size adds to the cost of each facet (t, 4) of the tetrahedra (t, 4, 3)."""
    squares = np.array([np.square(lengths(corners[:, i] - corners[:, j])) for i, j in _EDGES])
    a, b, c = squares[_FACET_EDGES.T] / np.square(spacing.T)
    area = np.sqrt(np.abs(4 * a * b - np.square(a + b - c))) / 4
    span = np.maximum(np.maximum(a, b), np.maximum(c, USUAL_SPAN)) - USUAL_SPAN
    return np.minimum(AREA * area + SPAN * span, LARGEST_FACET).T


def _normals(
    points: np.ndarray,
    spacing: np.ndarray,
    cells: np.ndarray,
    towards: np.ndarray,
    radius: np.ndarray,
    given: np.ndarray,
) -> np.ndarray:
    """Unit normals that all point to one side of the surface; zero at the corners of the box.

    `towards` (t, 4, 3) leads from each corner of each tetrahedron to the centre of its empty ball.
    """
    count = len(points)
    tail, head = cells[:, _EDGES[:, 0]], cells[:, _EDGES[:, 1]]
    keys, edge_of = np.unique(
        (np.minimum(tail, head) * count + np.maximum(tail, head)).ravel(), return_inverse=True
    )
    edges = np.stack(np.divmod(keys, count), axis=1)
    along = points[edges[:, 0]] - points[edges[:, 1]]
    length = lengths(along) / np.maximum(*spacing[edges.T])
    # A normal points at large empty balls, which holds on thin limbs, and across short edges, which on rims.
    balls = _spread(cells.ravel(), (towards * np.minimum(radius, 4)[:, None, None]).reshape(-1, 3), count)
    short = _spread(
        edges.ravel(), (unit(along) * np.exp(-np.square(length) / 4.5)[:, None]).repeat(2, axis=0), count
    )
    normals = np.linalg.eigh(balls - short)[1][:, :, 2]
    normals[len(given) :] = 0
    given = np.vstack([unit(given), np.zeros_like(_BOX)])
    lie_across = np.median(np.abs(np.einsum("px,px->p", given, normals))) > 0.8
    is_given = given.any(axis=1) & lie_across
    normals[is_given] = given[is_given]

    # Two neighbours agree if the balls that both touch lie on the same side of each.
    side = np.einsum("tcx,tcx->tc", towards, normals.take(cells, axis=0))
    agreement = side[:, _EDGES[:, 0]] * side[:, _EDGES[:, 1]] * np.minimum(radius, 2)[:, None]
    evidence = np.bincount(edge_of, agreement.ravel()) / np.bincount(edge_of) / (1 + np.square(length / 2))
    # The signs of given normals may be missing, or wrong over a whole limb, so they are only more evidence.
    both = is_given[edges].all(axis=1)
    if evidence[both].sum() > 0.5 * np.abs(evidence[both]).sum():
        evidence += GIVEN * (both & (length < 2))
    return normals * agreeing_signs(edges, evidence, count)[:, None]


def _spread(label: np.ndarray, vectors: np.ndarray, count: int) -> np.ndarray:
    """For each label, the second moments (count, 3, 3) of its vectors, scaled to a trace of 1."""
    x, y, z = vectors.T
    moments = sum_by(label, np.array([x * x, y * y, z * z, x * y, x * z, y * z]).T, count)
    return (moments / (moments[:, :3].sum(axis=1, keepdims=True) + 1e-300))[
        :, [[0, 3, 4], [3, 1, 5], [4, 5, 2]]
    ]


def _minimum_cut(outside: np.ndarray, beside: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Which tetrahedra are inside, at the least sum of overruled votes (t,) and of costs (t, 4) of facets."""
    count = len(outside)
    source, sink, cell = count, count + 1, np.arange(count)
    tails = np.concatenate([cell.repeat(4), np.where(outside < 0, source, cell)])
    heads = np.concatenate([beside.ravel() % count, np.where(outside < 0, cell, sink)])
    capacity = np.round(16 * np.concatenate([cost.ravel().clip(0), np.abs(outside)])).astype(np.int32)
    graph = sp.csr_array((capacity, (tails.astype(np.int32), heads.astype(np.int32))), (count + 2, count + 2))
    spare = graph - maximum_flow(graph, source, sink).flow
    spare.eliminate_zeros()
    return (
        np.bincount(breadth_first_order(spare, source, return_predecessors=False), minlength=count)[:count]
        > 0
    )


def _span_openings(points: np.ndarray, faces: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Which faces are walls across a part that was not scanned, and no mere chance gap between samples."""
    length, area = (
        side_lengths(points, faces) / spacing[:, None],
        face_areas(points, faces) / np.square(spacing),
    )
    # The circumradius, except for a sliver, where it says nothing of the size.
    radius = np.minimum(length.prod(axis=1) / (4 * area + 1e-30), 0.7 * length.max(axis=1))
    pairs = np.stack(twin_sides(faces), axis=1) // 3
    wall = components(pairs[(radius > WIDE)[pairs].all(axis=1)], len(faces))
    wide = np.flatnonzero(radius > WIDE)
    is_bare = KDTree(points).query(points[faces[wide]].mean(axis=1))[0] > BARE * spacing[wide]
    return (np.isin(np.arange(wall.max() + 1), wall[wide[is_bare]]) & (np.bincount(wall, area) > OPENING))[
        wall
    ]


def _smoothed(samples: np.ndarray, faces: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The samples without the noise that they still have, which a smooth surface leaves as they are.

    Neighbours are taken along the surface, so the two sides of a thin part do not draw together.
    """
    count = len(samples)
    adjacency = sp.csr_array((np.ones(faces.size), tuple(sides(faces).T)), (count, count))
    adjacency = adjacency + adjacency.T + 1e-9 * sp.eye_array(count)
    mean = sp.diags_array(1 / adjacency.sum(axis=1)) @ adjacency
    smooth = samples
    for step in (0.6, -0.63) * SMOOTHING:  # the second step undoes the shrinking of the first (Taubin 1995)
        smooth = smooth + step * (mean @ smooth - smooth)
    normals = vertex_normals(smooth, faces)
    offset = np.einsum("px,px->p", smooth - samples, normals)
    limit = MOST_MOVE * np.median(np.abs(offset[np.bincount(faces.ravel(), minlength=count) > 0]))
    return samples + offset.clip(-limit, limit)[:, None] * normals


def _mended(samples: np.ndarray, faces: np.ndarray, spacing: float) -> np.ndarray:
    """The faces without bubbles inside the shape, and with the pieces of a broken limb pinned together."""
    if not len(faces):
        return faces
    piece = components(faces, len(samples))[faces[:, 0]]
    size = np.bincount(piece)
    normals = area_vectors(samples, faces)
    volume = np.bincount(piece, np.einsum("fx,fx->f", samples[faces[:, 0]], normals))
    is_closed = lengths(sum_by(piece, normals)) < 1e-9 * spacing**2
    is_bubble = is_closed & (volume < 0) & (size < 0.1 * size.max())
    faces = faces[np.isin(piece, np.argsort(-size, kind="stable")[:MOST_PIECES]) & ~is_bubble[piece]]
    used, faces = np.unique(faces, return_inverse=True)
    return used[join_pieces(samples[used], faces, BREAK * spacing)[faces]]
