"""Shape flow (Zhou, Antonakos, Alabort-i-Medina, Roussos and Zafeiriou 2016), from outlines to warps."""

import warnings
from collections.abc import Collection, Iterable

import numpy as np
from scipy.ndimage import gaussian_filter

from meshcorr._support.memory import needing_memory
from meshcorr._support.progress import progress
from meshcorr._support.storage import PathLike
from meshcorr._support.threads import in_threads
from meshcorr.errors import InputError
from meshcorr.outline.curves import Outline, apply_similarity, invert_similarity
from meshcorr.outline.files import read_outlines
from meshcorr.outline.flow import combine, refine_flow
from meshcorr.outline.icp import match_outlines
from meshcorr.outline.poses import align_rigidly
from meshcorr.outline.shape_flow import ShapeFlow
from meshcorr.outline.splines import thin_plate_spline
from meshcorr.outline.support_vectors import support_vector_shape
from meshcorr.outline.warps import folded, pixel_grid, unfold

_SIZES = range(64, 1025)
_MARGIN = 15 / 256
_SPLINE_SMOOTHING = 0.01
_COARSEST = 128
_WARPS, _ALTERNATIONS = 5, 3
# A fold is wide where it takes this share of the pixels within about this distance.
_WIDE_FOLD, _FOLD_REACH = 0.15, 4.0
_POOR_RESIDUAL = 0.01


def align(
    outlines: PathLike | Iterable[Outline | PathLike | np.ndarray],
    *,
    size: int = 256,
    rank: int = 160,
    alpha: float = 30.0,
    beta: float = 10.0,
    closed: Collection[str] | bool | None = None,
) -> ShapeFlow:
    """Dense correspondence across two or more outlines: a folder, files, outlines or arrays (n, 2).

    Curves correspond by name, and open curves end to end. Time and memory are linear in the number of
    outlines.

    Args:
        outlines: The tracings, one for each photograph.
        size: The side of the reference canvas in pixels, from 64 to 1024.
        rank: The largest number of basis flows.
        alpha: The weight of the data term against total variation. With 0 the result is the start, from
            non-rigid ICP and splines.
        beta: The weight of the low-rank term.
        closed: The names of the curves that are loops, or True or False for all. By default each tracing
            says which are.
    """
    traced = read_outlines(outlines, closed=closed)
    if len(traced) < 2:
        raise InputError(f"alignment needs at least two outlines, not {len(traced)}")
    if size not in _SIZES:
        raise InputError(f"size must be a whole number from {_SIZES[0]} to {_SIZES[-1]}, not {size}")
    if not (rank >= 1 and 0 <= alpha < np.inf and 0 < beta < np.inf):
        raise InputError("rank and beta must be positive, and alpha must not be negative")

    mean, shapes, similarities = align_rigidly(traced)
    template, matches = match_outlines(mean, shapes)
    low, high = matches.min(axis=(0, 1)), matches.max(axis=(0, 1))
    scale = (size - 1) * (1 - 2 * _MARGIN) / (high - low).max()
    canvas = np.array([scale, complex(*((size - 1) / 2 - scale * (low + high) / 2))])
    reference = template.with_points(apply_similarity(canvas, template.points))
    targets = [
        Outline(
            {name: apply_similarity(canvas, points) for name, points in curves.items()},
            reference.closed & curves.keys(),
        )
        for curves in shapes
    ]

    displacements = (scale * (matches - template.points)).transpose(2, 0, 1).reshape(2 * len(traced), -1)
    grid, count = pixel_grid(size), len(traced)
    # For each pixel of each outline: three flows, the data term's six numbers, and a byte for each curve.
    needed = count * size**2 * (48 + len(reference.curves) if alpha else 24)
    with needing_memory(needed, f"{count} outlines of size {size}", "lower `size`, or align fewer at once"):
        start = thin_plate_spline(reference.points, displacements, grid.reshape(-1, 2), _SPLINE_SMOOTHING)
        flow = start = start.reshape(-1, size, size)
        if alpha:
            basis = np.linalg.svd(displacements, full_matrices=False)[0][:, :rank].astype(np.float32)
            flow = coarse_to_fine(reference, targets, start, basis, alpha, beta)
        warps = np.array(
            in_threads(_as_warp, [(flow[n::count], start[n::count], grid) for n in range(count)])
        )

    to_photographs = np.array([invert_similarity(s * scale + [0, canvas[1]]) for s in similarities])
    result = ShapeFlow(reference, tuple(traced), warps, to_photographs)
    if poor := [
        name
        for name, residual in zip(result.names, result.residuals, strict=True)
        if residual > _POOR_RESIDUAL
    ]:
        warnings.warn(
            f"the reference fits these poorly; check their curves and names: {', '.join(poor)}", stacklevel=2
        )
    return result


def coarse_to_fine(
    reference: Outline,
    targets: list[Outline],
    start: np.ndarray,
    basis: np.ndarray,
    alpha: float,
    beta: float,
) -> np.ndarray:
    """The low-rank flow Qv (2N, size, size) that takes the reference's shape image to each target's.

    Levels hand down their change to `start`, and not the flow itself, which would lose its fine detail.
    """
    names, size = list(reference.curves), start.shape[1]
    strides = [2**level for level in range(max(int(np.log2(size / _COARSEST)), 1), -1, -1)]
    change = None
    for stride in progress(strides, label="shape flow"):
        flow = start[:, ::stride, ::stride] / stride
        initial, side = combine(basis.T, flow), flow.shape[1]
        if change is not None:
            flow += combine(basis, 2 * _doubled(change, side))
        shrunk = [outline.with_points(outline.points / stride) for outline in (reference, *targets)]
        images = np.array(in_threads(support_vector_shape, [(outline, names, side) for outline in shrunk]))
        coefficients = refine_flow(
            images[0],
            images[1:],
            flow,
            basis,
            alpha=alpha,
            beta=beta,
            warps=_WARPS,
            alternations=_ALTERNATIONS,
        )
        change = coefficients - initial
    return combine(basis, coefficients, flow)


def _as_warp(flow: np.ndarray, start: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """One shape's flow (2, size, size) as a map (size, size, 2) without folds.

    Inside a part much thinner than the reference's, the energy finds no background to match, and turns
    the flow over to reach some. Around such wide folds the start is the better answer.
    """
    warp, fallback = (grid + np.stack(list(field), axis=-1) for field in (flow, start))
    crowding = gaussian_filter(np.pad(folded(warp), (0, 1)).astype(np.float32), _FOLD_REACH)
    warp += (np.clip(crowding / _WIDE_FOLD, 0, 1) ** 2)[..., None] * (fallback - warp)
    unfold(warp)
    return warp


def _doubled(images: np.ndarray, side: int) -> np.ndarray:
    """Images at twice the resolution, with pixel i becoming pixel 2i."""
    for axis in (1, 2):
        steps = np.arange(side)
        images = (images.take(steps // 2, axis) + images.take((steps + 1) // 2, axis, mode="clip")) / 2
    return images
