"""Deforming one shape as another is deformed (Sumner and Popović 2004).

What is carried is how the surface turns and stretches at each place, not where it goes. The target's edges
are turned and stretched alike, and one Poisson equation joins them up again. So an error of the map moves a
deformation a little along the surface, and tears nothing.
"""

import numpy as np
import scipy.sparse as sp
from scipy import ndimage

from meshcorr.geometry.net import Net
from meshcorr.geometry.procrustes import turned
from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.geometry.spectrum import factorise
from meshcorr.mesh.clean import distinct_points
from meshcorr.mesh.moving import deformation_gradients
from meshcorr.mesh.topology import lengths, unit

FRAME_REACH = 0.1  # over which the turn from source to target is averaged, at unit area
RIGID = 100.0  # how much stiffer the edges are where the source has no counterpart
STILL = 1e-4  # of the longest step; no more than this is no movement
ASTRAY = 0.25  # of the longest step; what goes so far with its surroundings is not held still


def transfer_deformation(
    source: tuple[np.ndarray, np.ndarray],
    posed: np.ndarray,
    target: tuple[np.ndarray, np.ndarray],
    pull: sp.csr_array,
    overlap: np.ndarray,
    mirrored: bool = False,
    hold_still: bool = False,
) -> np.ndarray:
    """The target's vertices (..., m, 3), deformed as the source's are in each of `posed` (..., n, 3).

    The shapes are (vertices, faces), in any places, sizes and poses; the target may be a cloud. Each part
    of the target is deformed in its own axes, and a similar copy exactly so. All poses share one
    factorisation.

    Args:
        pull: (m, n) interpolates values on the source at each target vertex's match.
        overlap: (m,) which have a match. Each patch of the others moves rigidly, with its surroundings.
        mirrored: Whether the map reverses orientation.
        hold_still: Keep in place what the source keeps in place, as a blend shape must. That takes a
            further solve for each pose, on the part that moves.
    """
    flip = np.array([-1 if mirrored else 1, 1, 1])
    rest, faces = source[0] * flip, source[1]
    with np.errstate(invalid="ignore"):
        steps = np.nan_to_num(np.reshape(posed, (-1, *rest.shape)) * flip - rest, posinf=0, neginf=0)
    overlap = overlap & np.isfinite(pull @ rest).all(axis=1)
    net = Net(*target, overlap, _sides(rest, steps)[pull.argmax(axis=1)])
    pull, matched = pull[net.origin], overlap[net.origin]
    spans, on_map = net.spans(net.points), matched[net.edges].all(axis=1)[:, None]
    images = np.where(on_map, net.spans(np.nan_to_num(pull @ rest, posinf=0, neginf=0)), 0)
    turns, scales = _frames(net, spans, images, matched)
    edge_turns = turns[net.edges].mean(axis=1)
    # Where the map stretches an edge, the detail along its image is more than the edge has room for.
    room = np.minimum(scales[net.edges].mean(axis=1), lengths(spans) / (lengths(images) + 1e-300))
    is_tie = net.spans(net.piece) != 0
    room = on_map * np.where(is_tie, scales[net.edges[:, 0]], room)[:, None]

    patch, rim = net.patches(~matched)
    factors = np.where(~matched[net.edges].any(axis=1) & ~is_tie, RIGID, 1)
    laplacian, share = net.laplacian(factors), net.mass * matched / (net.mass @ matched)
    solve = factorise(laplacian + sp.diags_array(1.0 * (np.arange(len(share)) == share.argmax())))
    result = np.repeat(target[0][None], len(steps), axis=0)
    for step, vertices in zip(steps, result, strict=True):
        change = deformation_gradients(rest, rest + step, faces) - np.eye(3)
        change, pulled = (pull @ change.reshape(-1, 9)).reshape(-1, 3, 3), pull @ step
        # The mean gradient at an edge's ends misses what happens between them.
        detail = net.spans(pulled) - turned(change[net.edges].mean(axis=1), images)
        change = turns @ change @ turns.mT
        change[~matched] = nearest_rotation(np.eye(3) + _at_rims(change, rim))[patch[~matched]] - np.eye(3)
        wanted = turned(change[net.edges].mean(axis=1), spans) + room * turned(edge_turns, detail)
        moves = solve(net.sums((net.stiffness * factors)[:, None] * wanted, -1))
        moves += share @ (scales[:, None] * turned(turns, pulled) - moves)
        if hold_still:
            still = lengths(pulled) <= STILL * lengths(step).max()
            still[~matched] = _at_rims(1.0 * still, rim)[patch[~matched]] > 0.5
            moves = _held(laplacian, moves, still)
        vertices[net.node >= 0] += net.size * moves[net.node[net.node >= 0]]
    return result.reshape(*np.shape(posed)[:-2], -1, 3)


def _sides(rest: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Numbers (n,) that tell apart the vertices at one position if a pose parts them, as it may two lips."""
    first, position = distinct_points(rest)
    parting = sum((lengths(step - step[first[position]]) for step in steps), np.zeros(len(rest)))
    return np.unique(
        np.round(parting / (10 * STILL * np.abs(steps).max(initial=1e-300))), return_inverse=True
    )[1]


def _frames(
    net: Net, spans: np.ndarray, images: np.ndarray, matched: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rotation (k, 3, 3) and scale (k,) that take the edges' images (e, 3) to the edges around a node."""
    pairs = (spans[:, :, None] * unit(images)[:, None]).reshape(-1, 9)
    known = matched[net.edges].all(axis=1)
    terms = np.column_stack([pairs, known * lengths(spans), lengths(images)])
    weights = net.stiffness * lengths(spans)
    means = net.smoother(FRAME_REACH, matched)(net.sums(weights[:, None] * terms) / net.mass[:, None])
    return nearest_rotation(means[:, :9].reshape(-1, 3, 3)), means[:, 9] / (means[:, 10] + 1e-300)


def _at_rims(values: np.ndarray, rim: np.ndarray) -> np.ndarray:
    """The median of values (k, ...) around each patch, given rows (patch, node beside it)."""
    if not len(rim):
        return values[:0]
    columns, patches = values[rim[:, 1]].reshape(len(rim), -1).T, np.arange(rim[:, 0].max() + 1)
    medians = [ndimage.median(column, rim[:, 0], patches) for column in columns]
    return np.transpose(medians).reshape(-1, *values.shape[1:])


def _held(laplacian: sp.csr_array, moves: np.ndarray, still: np.ndarray) -> np.ndarray:
    """The moves (k, 3) with the nodes that should be `still` put back, and the others following smoothly."""
    if not still.any():
        return moves
    moves = moves - np.median(moves[still], axis=0)
    # A stray match, or a point on a hinge, is no reason to pin a part that moves.
    still = still & (lengths(moves) <= ASTRAY * lengths(moves).max())
    if not still.any():
        return moves
    free, held = np.flatnonzero(~still), np.zeros(moves.shape)
    if len(free):
        held[free] = factorise(laplacian[free][:, free])(laplacian[free] @ moves)
    return held
