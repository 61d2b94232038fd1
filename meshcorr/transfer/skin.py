"""Skin weights on another shape: blurred where it is built otherwise, and rigid on what the source lacks."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from meshcorr.correspondence import Correspondence
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.net import Net
from meshcorr.geometry.wrap import BARE_REACH, shear
from meshcorr.mesh.topology import face_areas, lengths, sum_at_vertices, vertex_areas

# Lengths are those of a target of unit area.
BLUR = 0.04  # the reach of the blur, for each unit of shear in the wrap
ROOT_REACH = 0.02  # over which the skin around a rigid part comes to move with it
SWOLLEN = 3.0  # times the usual area for each unit of the source's: such a part may have no counterpart
TIP = 0.01  # the most area that lies beyond a part that the source lacks and still belongs to it
_COLUMNS = 16  # of weights that are solved for at a time


def carried_weights(match: Correspondence, weights: sp.csr_array) -> tuple[sp.csr_array, np.ndarray]:
    """The source's weights (n, j) on the target (m, j), and which of its vertices (m,) the source lacks.

    A bend that suits a long, thin leg would pinch a short, thick one. So the weights are blurred by as much
    as the map has to shear the skin. A copy gets them as they are.
    """
    back = match.inverse
    net = Net(match.target.vertices, match.target.faces, back.overlap)
    pull, matched = back.matrix[net.origin], back.overlap[net.origin]
    reach = BLUR * net.smoother(BLUR / 2, matched)(pull @ _vertex_shear(match)[:, None])[:, 0] + 1e-6
    given = pull @ weights
    bone, lacking = _rigid_parts(match, net, given)
    if (is_rigid := bone >= 0).any():
        gaps = KDTree(net.points[is_rigid]).query(net.points, distance_upper_bound=8 * ROOT_REACH)[0]
        reach += ROOT_REACH * np.exp(-np.square(gaps / (2 * ROOT_REACH)))
        whole = sp.csr_array((1.0 * is_rigid, (np.arange(len(bone)), bone.clip(0))), given.shape)
        given = sp.diags_array(1.0 * ~is_rigid) @ given + whole
    blur = net.smoother(reach[net.edges].mean(axis=1), np.where(is_rigid, 1e12, ~lacking))
    blocks = (blur(given[:, k : k + _COLUMNS].toarray()) for k in range(0, weights.shape[1], _COLUMNS))
    blurred = sp.hstack([sp.csr_array(block * (block > 1e-4)) for block in blocks], "csr")
    # Players read four joints to a vertex unless the file has more.
    result = _largest(blurred, max(np.diff(weights.indptr).max(), 4))
    return result[net.node], lacking[net.node] | (net.node < 0)


def _vertex_shear(match: Correspondence) -> np.ndarray:
    """How much the wrap shears the faces around each of the source's vertices (n,)."""
    rest, wrapped = match.source.vertices, match.wrap().vertices
    faces = match.source.faces[match.source.finite_faces]
    areas = face_areas(wrapped, faces)
    total, area = (sum_at_vertices(x, faces, len(rest)) for x in (areas * shear(rest, wrapped, faces), areas))
    return total / (area + 1e-300)


def _suspects(match: Correspondence, net: Net, covered: np.ndarray) -> np.ndarray:
    """The nodes (k,) that have no match, that the wrap leaves bare, or that the map crushes together."""
    matched = match.inverse.overlap[net.origin]
    gaps = ClosestPoints(match.wrap()).distances(match.target.vertices[net.origin])
    density = net.smoother(BARE_REACH, matched)((covered / net.mass)[:, None])[:, 0]
    suspect = ~matched | (gaps > BARE_REACH * net.size)
    suspect |= SWOLLEN * density < covered.sum() / (net.mass @ matched)
    # A loose horn is one thing from its tip to its root, and the tip of any goes with the rest.
    area = np.bincount(net.piece, net.mass)
    suspect |= ((np.bincount(net.piece, net.mass * suspect) > area / 3) & (area < area.max() / 10))[net.piece]
    island = net.patches(~suspect)[0] + 1
    return suspect | (np.bincount(island, net.mass) < TIP)[island]


def _rigid_parts(match: Correspondence, net: Net, pulled: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """For each node (k,) of the target, the bone that alone moves it, or -1; and whether the source lacks it.

    A map may give a horn to the spot that it grows from. So a suspect part also counts as lacking if it
    stands out and has no bone of its own.
    """
    back, unmatched = match.inverse, ~match.inverse.overlap[net.origin]
    # The area of the source that each node stands for.
    covered = ~unmatched * (vertex_areas(back.points[net.origin], net.faces) if len(net.faces) else net.mass)
    patch, rim = net.patches(_suspects(match, net, covered))
    if not len(rim):
        return np.full(len(patch), -1), unmatched

    count, nodes = patch.max() + 1, np.flatnonzero(patch >= 0)
    members = sp.csr_array((np.ones(len(nodes)), (patch[nodes], nodes)), (count, len(patch)))
    around = sp.csr_array((1 / np.bincount(rim[:, 0])[rim[:, 0]], tuple(rim.T)), members.shape)
    areas, roots = members @ net.mass, around @ net.points
    # Half of a ball has this much area for the spread of its rim.
    stands_out = areas > 2 * np.pi * (around @ lengths(net.points) ** 2 - lengths(roots) ** 2)
    skins = covered @ pulled
    has_bone = (members @ sp.diags_array(covered) @ pulled).toarray() > skins / 2
    is_lacking = ~has_bone.any(axis=1) | (members @ (net.mass * unmatched) > areas / 2)
    # A plinth that all the feet stand on is no one bone's.
    has_root = (around @ (pulled > 0.05)).toarray().max(axis=1) > 0.7
    is_rigid, owner = np.append(stands_out & is_lacking & has_root, False), np.full(count + 1, -1)
    tree = KDTree(net.points, balanced_tree=False)
    for own in np.flatnonzero(is_rigid):
        # A horn belongs to the skull, though its root is beside an ear.
        near = [*tree.query_ball_point(roots[own], 2 * ROOT_REACH), *rim[rim[:, 0] == own, 1]]
        owner[own] = ((net.mass * (patch != own))[near] @ pulled[near] * skins).argmax()
    bone, rim = owner[patch], rim[is_rigid[rim[:, 0]]]
    bone[rim[:, 1]] = owner[rim[:, 0]]
    return bone, unmatched | is_rigid[patch]


def _largest(weights: sp.csr_array, count: int) -> sp.csr_array:
    """The `count` largest weights in each row, scaled to sum to 1.

    The next largest is taken off them, so that no crease shows where one bone takes another's place.
    """
    entries = weights.tocoo()
    order = np.lexsort((-entries.data, entries.row))
    rank = np.arange(len(order)) - weights.indptr[entries.row]
    kept, cut = order[rank < count], order[rank == count]
    rows = entries.row[kept]
    next_largest = np.bincount(entries.row[cut], entries.data[cut], weights.shape[0])
    shares = entries.data[kept] - 0.999 * next_largest[rows]
    return sp.csr_array((shares / np.bincount(rows, shares)[rows], (rows, entries.col[kept])), weights.shape)
