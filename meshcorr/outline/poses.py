"""Rigid alignment of outlines: each one's similarity, and where and which way its curves were traced."""

import warnings
from collections.abc import Collection, Sequence

import numpy as np

from meshcorr.errors import InputError
from meshcorr.outline.curves import (
    Outline,
    apply_similarity,
    arc_lengths,
    best_similarity,
    resample,
    to_complex,
)

_SAMPLES = 64
_ROTATIONS = np.exp(1j * np.radians(np.arange(-180, 180, 2)))
# A large turn must fit this much better than none, so that round and symmetric shapes stay as photographed.
_UPRIGHT_PREFERENCE, _LARGE_TURN = 0.75, np.radians(30)
_NEGLIGIBLE_RESIDUAL = 2e-3
_MIRRORED_RESIDUAL = 0.3

Curves = dict[str, np.ndarray]


def align_rigidly(outlines: Sequence[Outline]) -> tuple[Outline, list[Curves], np.ndarray]:
    """Bring outlines into one frame, in which their mean is centred and has unit RMS radius.

    Returns the mean by arc length; each outline's curves in that frame, starting and running as the
    mean's do; and the similarities (N, 2) from the photographs into the frame. A curve is closed if
    it is so in at least half of the outlines that have it.
    """
    votes: dict[str, list[bool]] = {}
    for outline in outlines:
        if not np.ptp(outline.points, axis=0).any():
            raise InputError(f"{outline.label}: all its points coincide")
        for name in outline.curves:
            votes.setdefault(name, []).append(name in outline.closed)
    if len(outlines) > 2:
        for outline in outlines:
            if lonely := [repr(name) for name in outline.curves if len(votes[name]) == 1]:
                warnings.warn(
                    f"{outline.label}: no other outline has {', '.join(lonely)}; misspelt?", stacklevel=2
                )
    closed = {name for name, flags in votes.items() if np.mean(flags) >= 0.5}

    # The fullest outlines come first, and each adds the curves that the template still lacks.
    template: Curves = {}
    for outline in sorted(outlines, key=lambda outline: -len(outline.curves)):
        if outline.curves.keys() - template.keys():
            curves = pose(outline, template, closed)[0] if template else outline.curves
            template = {name: resample(curves[name], _SAMPLES, name in closed) for name in curves} | template

    for _ in range(3):
        posed, similarities, residuals = zip(
            *(pose(outline, template, closed) for outline in outlines), strict=True
        )
        template = {
            name: np.mean([resample(c[name], _SAMPLES, name in closed) for c in posed if name in c], axis=0)
            for name in votes
        }
    _warn_of_mirror_images(outlines, residuals, template, closed)

    # The frame is turned as the photographs are on average.
    turn = np.exp(-1j * np.angle(sum(a / abs(a) for a, _ in similarities)))
    z, weights = to_complex(np.concatenate(list(template.values()))), _weights(template).repeat(_SAMPLES)
    centre = np.average(z, weights=weights)
    frame = turn * np.array([1, -centre]) / np.sqrt(np.average(abs(z - centre) ** 2, weights=weights))
    mean, *framed = ({name: apply_similarity(frame, c[name]) for name in c} for c in (template, *posed))
    return Outline(mean, closed, name="reference"), framed, np.array(similarities) * frame[0] + [0, frame[1]]


def pose(outline: Outline, template: Curves, closed: Collection[str]) -> tuple[Curves, np.ndarray, float]:
    """An outline's curves laid on a template's, the similarity that does so, and the relative residual.

    Every rotation is tried. Under each, every curve takes the direction and start that suit it best.
    """
    shared = {
        name: resample(template[name], _SAMPLES, name in closed)
        for name in outline.curves
        if name in template
    }
    if not shared:
        raise InputError(
            f"{outline.label}: none of its curves ({', '.join(outline.curves)}) "
            f"has a name that the others use ({', '.join(template)})"
        )
    weights = _weights(shared)
    fixed = np.array(list(shared.values()))
    samples = np.array([resample(outline.curves[name], _SAMPLES, name in closed) for name in shared])
    z, w = (to_complex(points) for points in (samples, fixed))
    z, w = (v - np.average(v.mean(axis=1), weights=weights) for v in (z, w))
    norm = np.sqrt((weights @ abs(z) ** 2).sum() * (weights @ abs(w) ** 2).sum())
    if norm < 1e-18:
        raise InputError(
            f"{outline.label}: shares only a single point with the others, which cannot align it"
        )

    steps = np.arange(_SAMPLES)
    shifts = (steps[:, None] + steps) % _SAMPLES
    orders = [
        np.vstack([shifts, -shifts % _SAMPLES]) if name in closed else np.array([steps, steps[::-1]])
        for name in shared
    ]
    agreement = [(_ROTATIONS[:, None] * (z[c][order] @ w[c].conj())).real for c, order in enumerate(orders)]
    residuals = (
        1 - np.maximum(weights @ np.array([scores.max(axis=1) for scores in agreement]) / norm, 0) ** 2
    )
    handicap = 1 + _UPRIGHT_PREFERENCE * np.minimum((np.angle(_ROTATIONS) / _LARGE_TURN) ** 2, 1)
    best = np.argmin((residuals + _NEGLIGIBLE_RESIDUAL) * handicap)

    chosen = [order[scores[best].argmax()] for order, scores in zip(orders, agreement, strict=True)]
    ordered = np.concatenate([points[order] for points, order in zip(samples, chosen, strict=True)])
    similarity = best_similarity(ordered, fixed.reshape(-1, 2), weights.repeat(_SAMPLES))
    curves = dict(outline.curves)
    for name, order in zip(shared, chosen, strict=True):
        curves[name] = _retrace(curves[name], order, name in closed)
    return {name: apply_similarity(similarity, c) for name, c in curves.items()}, similarity, residuals[best]


def _retrace(points: np.ndarray, order: np.ndarray, closed: bool) -> np.ndarray:
    """The same curve, starting and running as its equally spaced samples do when taken in `order`."""
    backwards = (order[1] - order[0]) % _SAMPLES != 1
    if not closed:
        return points[::-1] if backwards else points
    lengths = arc_lengths(np.vstack([points, points[:1]]))
    after = np.searchsorted(lengths, order[0] / _SAMPLES * lengths[-1], side="right")
    rest = np.roll(points, -after, axis=0)
    return np.vstack([resample(points, _SAMPLES, closed)[order[0]], rest[::-1] if backwards else rest])


def _weights(curves: Curves) -> np.ndarray:
    """Curves count by their length; a landmark counts as a short curve."""
    lengths = np.array([arc_lengths(points)[-1] for points in curves.values()])
    return lengths / lengths.sum() + 0.02 if lengths.any() else np.ones(len(lengths))


def _warn_of_mirror_images(
    outlines: Sequence[Outline], residuals: Sequence[float], template: Curves, closed: Collection[str]
) -> None:
    mirror = {name: points * [-1, 1] for name, points in template.items()}
    mirrored = [
        outline.name
        for outline, residual in zip(outlines, residuals, strict=True)
        if pose(outline, mirror, closed)[2] + _NEGLIGIBLE_RESIDUAL < _MIRRORED_RESIDUAL * residual
    ]
    if mirrored:
        warnings.warn(
            f"these look like mirror images of the rest; flip them: {', '.join(mirrored)}", stacklevel=2
        )
