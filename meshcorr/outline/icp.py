"""Non-rigid ICP (Amberg, Romdhani and Vetter 2007) from one template to many outlines.

Every template point has its own affine map, tied to those of its Delaunay neighbours with a stiffness
that is lowered step by step. Nearest points jump between fingers and slide along featureless curves, so
the matches here are the best ones that keep their order along each curve, by position and direction.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import Delaunay

from meshcorr._support.kernel import njit
from meshcorr.outline.curves import (
    Outline,
    apply_similarity,
    arc_lengths,
    as_polyline,
    invert_similarity,
    resample,
    to_complex,
    to_points,
)
from meshcorr.outline.poses import Curves, pose

# Lengths are in RMS radii of the template.
_SPACING, _MOST_POINTS = 0.04, 600
_STIFFNESSES = (10.0, 3.0, 1.0)
_END_WEIGHT = 300.0
# Position counts for little until the template has been deformed.
_RIGID_POSITION_WEIGHT, _POSITION_WEIGHT = 0.5, 1.0
# Directions are taken over chords of these lengths.
_CHORDS = (0.04, 0.12)
_OVERSAMPLING = 4
# The cost of advancing 0, 1, ... samples of the target for one point of the template.
_STRETCH = (0.7 * (np.sqrt(np.arange(6 * _OVERSAMPLING + 1) / _OVERSAMPLING) - 1) ** 2).astype(np.float32)
# How often the template is replaced by the mean of its matches, which sharpens its corners.
_ROUNDS = 6
# Where another curve ends on this one, as a vein does on a margin, it marks a point of it.
_JUNCTION_WEIGHT, _JUNCTION_REACH = 1.5, 0.2


def match_outlines(mean: Outline, shapes: Sequence[Curves]) -> tuple[Outline, np.ndarray]:
    """Corresponding points (N, m, 2) on rigidly aligned shapes, and their mean, the template.

    A curve that a shape lacks is placed where the rest of the shape carries it.
    """
    template = sample_evenly(mean)
    for _ in range(_ROUNDS):
        matches = nonrigid_icp(template, shapes, ())
        template = sample_evenly(template.with_points(_mean_of_traced(template, shapes, matches)))
    return template, nonrigid_icp(template, shapes, _STIFFNESSES)


def match_to_template(template: Outline, outline: Outline) -> np.ndarray:
    """Where a template's points (n, 2), however spaced, lie on one outline; NaN on the curves it lacks."""
    radius = np.sqrt(template.points.var(axis=0).sum())
    unit = template.with_points((template.points - template.points.mean(axis=0)) / radius)
    if len(outline.curves) == len(template.curves) == 1:
        outline = Outline(
            dict(zip(template.curves, outline.curves.values(), strict=True)), name=outline.label
        )
    curves, similarity, _ = pose(outline, unit.curves, unit.closed)
    even = sample_evenly(unit)
    matched = even.with_points(
        apply_similarity(invert_similarity(similarity), nonrigid_icp(even, [curves], _STIFFNESSES)[0])
    )
    points = np.full(template.points.shape, np.nan)
    for name in template.curves.keys() & curves.keys():
        lengths, polyline = arc_lengths(unit.polyline(name)), to_complex(matched.polyline(name))
        fractions = lengths[: len(unit.curves[name])] / max(lengths[-1], 1e-12)
        points[template.slices[name]] = to_points(
            np.interp(fractions, np.linspace(0, 1, len(polyline)), polyline)
        )
    return points


def sample_evenly(outline: Outline) -> Outline:
    """An outline of unit RMS radius with its points at equal steps, the same on all curves."""
    lengths = {name: arc_lengths(outline.polyline(name))[-1] for name in outline.curves}
    spacing = max(_SPACING, sum(lengths.values()) / _MOST_POINTS)
    curves = {
        name: resample(
            outline.curves[name],
            max(round(length / spacing), 4) if length > 1e-9 else 1,
            name in outline.closed,
        )
        for name, length in lengths.items()
    }
    return Outline(curves, outline.closed, name=outline.name)


def nonrigid_icp(template: Outline, shapes: Sequence[Curves], stiffnesses: Sequence[float]) -> np.ndarray:
    """For each shape and template point, the matching point on the shape's curve, (N, m, 2)."""
    weights = np.ones(len(template.points))
    for name, part in template.slices.items():
        if name not in template.closed:
            weights[[part.start, part.stop - 1]] = _END_WEIGHT
    deformed = np.repeat(template.points[None], len(shapes), axis=0)
    matches, position_weight = deformed.copy(), _RIGID_POSITION_WEIGHT
    for stiffness in (*stiffnesses, None):
        for name, part in template.slices.items():
            junctions = _junctions(template, name)
            for n, curves in enumerate(shapes):
                if name in curves:
                    pairs = [
                        (deformed[n, i], curves[other][end]) for other, end, i in junctions if other in curves
                    ]
                    ends = np.reshape(pairs, (-1, 2, 2))
                    matches[n, part] = ordered_matches(
                        deformed[n, part], curves[name], name in template.closed, ends, position_weight
                    )
                else:
                    matches[n, part] = deformed[n, part]
        if stiffness is not None:
            deformed = deformation_operator(template.points, weights, stiffness) @ matches
            position_weight = _POSITION_WEIGHT
    return matches


def deformation_operator(points: np.ndarray, weights: np.ndarray, stiffness: float) -> np.ndarray:
    """The matrix (m, m) that takes matches tᵢ to the deformed points Xᵢpᵢ.

    The affine maps Xᵢ minimise Σ wᵢ‖Xᵢpᵢ − tᵢ‖² + s² Σ‖Xᵢ − Xⱼ‖². That system depends on the template
    alone, so one factorisation serves every shape and iteration.
    """
    count = len(points)
    # Joggling lets collinear and repeated points be triangulated.
    triangles = Delaunay(points, qhull_options="QJ").simplices if count > 3 else np.arange(count)[None]
    edges = sparse.coo_array(
        (np.ones(triangles.size), (triangles.ravel(), np.roll(triangles, 1, 1).ravel())), (count, count)
    )
    laplacian = sparse.csgraph.laplacian(((edges + edges.T) > 0).astype(float))
    homogeneous = np.column_stack([points, np.ones(count)])
    apply = sparse.csr_array((homogeneous.ravel(), np.arange(3 * count), np.arange(0, 3 * count + 1, 3)))
    weighted = apply.T @ sparse.diags_array(weights)
    system = (
        weighted @ apply
        + stiffness**2 * sparse.kron(laplacian, np.eye(3))
        + 1e-9 * sparse.eye_array(3 * count)
    )
    return apply @ splu(system.tocsc()).solve(weighted.toarray())


def ordered_matches(
    source: np.ndarray, target: np.ndarray, closed: bool, junctions: np.ndarray, position_weight: float
) -> np.ndarray:
    """Points on the curve `target` for the points of `source`, in order. Open curves match end to end.

    `junctions` (j, 2, 2) are pairs of places, beside the source and beside the target, that correspond.
    """
    count = len(source)
    if count == 1:
        return target.mean(axis=0, keepdims=True)
    samples = resample(target, _OVERSAMPLING * count if closed else _OVERSAMPLING * (count - 1) + 1, closed)
    rows = _describe(source, closed, junctions[:, 0], position_weight)
    columns = _describe(samples, closed, junctions[:, 1], position_weight)
    if not closed:
        return samples[_cheapest_path(rows, columns, _STRETCH, True)]
    # A loop is unrolled with room at both ends, by which the path has settled when it reaches the seam.
    lead = count // 3 + 1
    slack = _OVERSAMPLING * (lead + count // 4)
    unrolled = np.arange(-slack, len(samples) + slack) % len(samples)
    path = _cheapest_path(
        rows[:, np.arange(-lead, count + lead) % count].copy(), columns[:, unrolled].copy(), _STRETCH, False
    )
    return samples[unrolled[path[lead : lead + count]]]


def _describe(points: np.ndarray, closed: bool, junctions: np.ndarray, position_weight: float) -> np.ndarray:
    """Position, chords behind and ahead, and nearness to junctions, as rows (d, n) to compare by distance."""
    polyline = as_polyline(points, closed)
    lengths, z = arc_lengths(polyline), to_complex(polyline)
    here, total = lengths[: len(points)], max(lengths[-1], 1e-12)
    features = [z[: len(points)] * position_weight]
    for reach in _CHORDS:
        reach = min(reach, total / 4)
        for start in (here - reach, here):
            start = start if closed else np.clip(start, 0, total - reach)
            ends = np.array([start, start + reach])
            tail, head = np.interp(ends % total if closed else ends, lengths, z)
            features.append((head - tail) / reach / np.sqrt(2 * len(_CHORDS)))
    nearness = _JUNCTION_WEIGHT * np.exp(
        -abs(z[: len(points)] - to_complex(junctions)[:, None]) / _JUNCTION_REACH
    )
    return np.concatenate([np.real(features), np.imag(features), nearness]).astype(np.float32)


def _junctions(template: Outline, name: str) -> list[tuple[str, int, int]]:
    """The ends of other curves that lie on or near this one: curve, end (0 or -1), and template point."""
    return [
        (other, end, index)
        for other, part in template.slices.items()
        if other != name and other not in template.closed
        for end, index in ((0, part.start), (-1, part.stop - 1))
        if np.hypot(*(template.curves[name] - template.curves[other][end]).T).min() < _JUNCTION_REACH
    ]


def _mean_of_traced(template: Outline, shapes: Sequence[Curves], matches: np.ndarray) -> np.ndarray:
    parts = template.slices.items()
    return np.concatenate(
        [matches[[name in curves for curves in shapes], part].mean(axis=0) for name, part in parts]
    )


@njit(cache=True, fastmath=True)
def _cheapest_path(rows: np.ndarray, columns: np.ndarray, stretch: np.ndarray, pinned: bool) -> np.ndarray:
    """A column for each row, never decreasing, with the least sum of squared distance and stretch."""
    count, width = rows.shape[1], columns.shape[1]
    total = np.full((count, width), 1e30, np.float32)
    total[0, : 1 if pinned else width] = 0
    for i in range(count):
        best = total[i]
        for step in range(min(len(stretch), width) if i else 0):
            before, after, penalty = total[i - 1], best[step:], stretch[step]
            for j in range(width - step):
                after[j] = min(after[j], before[j] + penalty)
        for d in range(len(rows)):
            value, line = rows[d, i], columns[d]
            for j in range(width):
                best[j] += (value - line[j]) ** 2
    path = np.empty(count, np.int64)
    path[-1] = width - 1 if pinned else total[-1].argmin()
    for i in range(count - 1, 0, -1):
        j, best_step = path[i], 0
        for step in range(1, min(len(stretch), j + 1)):
            if total[i - 1, j - step] + stretch[step] < total[i - 1, j - best_step] + stretch[best_step]:
                best_step = step
        path[i - 1] = j - best_step
    return path
