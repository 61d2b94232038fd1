"""Deforming one shape as another is deformed (Sumner and Popović 2004).

What is carried is how the surface turns and stretches at each place, not where it goes. The target's edges
are turned and stretched alike, and one Poisson equation joins them up again. So an error of the map moves a
deformation a little along the surface, and tears nothing.
"""

from collections.abc import Callable, Iterable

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

Shape = tuple[np.ndarray, np.ndarray]
Smoother = Callable[[np.ndarray], np.ndarray]


def transfer_deformation(
    source: Shape,
    posed: np.ndarray,
    target: Shape,
    pull: sp.csr_array,
    overlap: np.ndarray,
    mirrored: bool = False,
    hold_still: bool = False,
) -> np.ndarray:
    """The target's vertices (..., m, 3), deformed as the source's are in each of `posed` (..., n, 3).

    The shapes may be in any places, sizes and poses. Each part of the target is deformed in its own axes,
    and a similar copy exactly so. All poses share one factorisation. The arguments are `Coupling`'s, and:

    Args:
        hold_still: Keep in place what the source keeps in place, as a blend shape must. That takes a
            further solve for each pose, on the part that moves.
    """
    poses = np.reshape(posed, (-1, *source[0].shape))
    coupling = Coupling(source, target, pull, overlap, mirrored, parted_sides(source[0], poses))
    turns, scales = coupling.frames(coupling.net.smoother(FRAME_REACH, coupling.matched))
    result = np.empty((len(poses), *target[0].shape))
    for pose, vertices in zip(poses, result, strict=True):
        step = coupling.step(pose)
        gradients, pulled = coupling.gradients(step), coupling.pull @ step
        changes = coupling.continued(turns @ gradients @ turns.mT) - np.eye(3)
        detail = coupling.room(scales) * coupling.along(turns, coupling.detail(pulled, gradients))
        moves = coupling.joined(coupling.along(changes, coupling.spans) + detail)
        moves += coupling.share @ (scales[:, None] * turned(turns, pulled) - moves)
        if hold_still:
            still, lacking = lengths(pulled) <= STILL * lengths(step).max(), ~coupling.matched
            still[lacking] = coupling.at_rims(1.0 * still) > 0.5
            moves = _held(coupling.laplacian, moves, still)
        vertices[:] = coupling.moved(moves)
    return result.reshape(*np.shape(posed)[:-2], -1, 3)


class Coupling:
    """The target as a net of k nodes and e edges, with their images on the source and a Poisson solver.

    Args:
        source: (vertices, faces), of n vertices.
        target: The same, of m vertices. It may be a cloud.
        pull: (m, n) interpolates values on the source at each target vertex's match.
        overlap: (m,) which have a match. Each patch of the others moves rigidly, with its surroundings.
        mirrored: Whether the map reverses orientation. The source is then reflected, with all its poses.
        sides: (n,) from `parted_sides`.

    Attributes:
        rest: (n, 3) the source's vertices, reflected if need be, and `faces` its faces.
        pull: (k, n) the same for the nodes. `matched` (k,) have a match, and `share` (k,) of that area.
        spans: (e, 3) the edges in the net's units, and `images` (e, 3) in the source's, or 0 without a match.
        matches: (k, 3) where the nodes land on `rest`.
    """

    def __init__(
        self,
        source: Shape,
        target: Shape,
        pull: sp.csr_array,
        overlap: np.ndarray,
        mirrored: bool,
        sides: np.ndarray,
    ) -> None:
        self._flip, self._vertices = np.array([-1 if mirrored else 1, 1, 1]), target[0]
        self.rest, self.faces = source[0] * self._flip, source[1]
        overlap = overlap & np.isfinite(pull @ self.rest).all(axis=1)
        self.net = net = Net(*target, overlap, sides[pull.argmax(axis=1)])
        self.pull, self.matched = pull[net.origin], overlap[net.origin]
        self.on_map, self.is_tie = self.matched[net.edges].all(axis=1), net.spans(net.piece) != 0
        self.matches = np.nan_to_num(self.pull @ self.rest, posinf=0, neginf=0)
        self.spans, self.images = net.spans(net.points), self.on_map[:, None] * net.spans(self.matches)
        self._patch, self._rim = net.patches(~self.matched)
        self._factors = np.where(~self.matched[net.edges].any(axis=1) & ~self.is_tie, RIGID, 1)
        self.laplacian = net.laplacian(self._factors)
        self.share = net.mass * self.matched / (net.mass @ self.matched)
        pin = np.arange(len(self.share)) == self.share.argmax()
        self._solve = factorise(self.laplacian + sp.diags_array(1.0 * pin))

    def frames(self, smooth: Smoother) -> tuple[np.ndarray, np.ndarray]:
        """The rotation (k, 3, 3) and scale (k,) that take the images to the edges around each node."""
        net, spans, images = self.net, self.spans, self.images
        pairs = (spans[:, :, None] * unit(images)[:, None]).reshape(-1, 9)
        terms = np.column_stack([pairs, self.on_map * lengths(spans), lengths(images)])
        weights = net.stiffness * lengths(spans) * (~self.is_tie + 1e-6)
        means = smooth(net.sums(weights[:, None] * terms) / net.mass[:, None])
        return nearest_rotation(means[:, :9].reshape(-1, 3, 3)), means[:, 9] / (means[:, 10] + 1e-300)

    def step(self, posed: np.ndarray) -> np.ndarray:
        """How far (n, 3) the source's vertices go in a pose."""
        return _step(self.rest, posed * self._flip)

    def gradients(self, step: np.ndarray) -> np.ndarray:
        """The linear map (k, 3, 3) that a step applies around each node's match."""
        gradients = deformation_gradients(self.rest, self.rest + step, self.faces)
        return (self.pull @ gradients.reshape(-1, 9)).reshape(-1, 3, 3)

    def detail(self, pulled: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        """What (e, 3) the gradients at an image's ends miss of the steps (k, 3) that those ends take."""
        return self.net.spans(pulled) + self.images - self.along(gradients, self.images)

    def room(self, scales: np.ndarray) -> np.ndarray:
        """The scale (e, 1) of detail. Where the map stretches an edge, that has no room for all of it."""
        ends = scales[self.net.edges]
        room = np.minimum(ends.mean(axis=1), lengths(self.spans) / (lengths(self.images) + 1e-300))
        return (self.on_map * np.where(self.is_tie, ends[:, 0], room))[:, None]

    def along(self, matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Each edge's vector (e, 3) times the mean of its ends' matrices (k, 3, 3)."""
        return turned(self.net.on_springs(matrices), vectors)

    def continued(self, matrices: np.ndarray) -> np.ndarray:
        """The matrices (k, 3, 3), with the rotation of its rim over each patch that has no match."""
        matrices = matrices.copy()
        matrices[~self.matched] = nearest_rotation(self.at_rims(matrices))
        return matrices

    def at_rims(self, values: np.ndarray) -> np.ndarray:
        """For each node without a match, the median of the values (k, ...) around its patch."""
        if not len(self._rim):
            return values[:0]
        patch, beside = self._rim.T
        columns, patches = values[beside].reshape(len(beside), -1).T, np.arange(patch.max() + 1)
        medians = np.transpose([ndimage.median(column, patch, patches) for column in columns])
        return medians.reshape(-1, *values.shape[1:])[self._patch[~self.matched]]

    def joined(self, changes: np.ndarray) -> np.ndarray:
        """Moves (k, 3) of the nodes that change the edges most nearly by these vectors (e, 3)."""
        return self._solve(self.net.sums((self.net.stiffness * self._factors)[:, None] * changes, -1))

    def moved(self, moves: np.ndarray) -> np.ndarray:
        """The target's vertices (m, 3) after these moves (k, 3) of the nodes."""
        return self._vertices + self.net.size * moves[self.net.node]


def parted_sides(rest: np.ndarray, poses: Iterable[np.ndarray]) -> np.ndarray:
    """Numbers (n,) that tell apart the vertices at one position if a pose parts them, as it may two lips."""
    first, position = distinct_points(rest)
    parting, longest = np.zeros(len(rest)), 1e-300
    for posed in poses:
        step = _step(rest, posed)
        parting, longest = parting + lengths(step - step[first[position]]), max(longest, np.abs(step).max())
    return np.unique(np.round(parting / (10 * STILL * longest)), return_inverse=True)[1]


def _step(rest: np.ndarray, posed: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(posed - rest, posinf=0, neginf=0)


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
