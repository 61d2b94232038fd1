"""How well points are found, and how compactly and faithfully a model describes shape."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from meshcorr.errors import InputError
from meshcorr.outline.building import masked_pixels, piecewise_affine, shape_model
from meshcorr.outline.curves import apply_similarity, best_similarity, invert_similarity
from meshcorr.outline.shape_flow import ShapeFlow


class Statistics(NamedTuple):
    mean: float
    deviation: float
    median: float
    within: float
    """The share of errors that are at most the threshold."""


def point_errors(found: ArrayLike, truth: ArrayLike, sizes: ArrayLike | None = None) -> np.ndarray:
    """For each of the shapes (N, n, 2), the mean distance between points over the true box's diagonal.

    Args:
        found: The points to score.
        truth: The true points. Those that are NaN do not count.
        sizes: Lengths to divide by in place of the diagonals; 1 gives pixels.
    """
    found, truth = np.asarray(found, float), np.asarray(truth, float)
    if found.shape != truth.shape or truth.ndim != 3:
        raise InputError(
            f"the points found, {found.shape}, and the true ones, {truth.shape}, must both be (N, n, 2)"
        )
    if sizes is None:
        sizes = np.linalg.norm(np.nanmax(truth, axis=1) - np.nanmin(truth, axis=1), axis=1)
    return np.nanmean(np.linalg.norm(found - truth, axis=2), axis=1) / np.asarray(sizes)


def fitting_statistics(errors: ArrayLike, threshold: float) -> Statistics:
    """The mean, standard deviation and median of errors, and the share of them within a threshold.

    Args:
        errors: One for each shape, as from `point_errors`.
        threshold: The largest error that counts as a success.
    """
    values = np.asarray(errors, float)
    return Statistics(
        float(values.mean()),
        float(values.std()),
        float(np.median(values)),
        float((values <= threshold).mean()),
    )


def explained_variance(variances: np.ndarray) -> np.ndarray:
    """The share of all variance that the first 1, 2, ... modes explain."""
    return np.cumsum(variances) / variances.sum()


def reconstruction_errors(
    flow: ShapeFlow, points: np.ndarray, most_modes: int = 30
) -> tuple[np.ndarray, np.ndarray]:
    """Mean `point_errors` of dense shapes rebuilt with 0, 1, ... modes of a dense and of a sparse model.

    The models are built on the even-numbered shapes and tested on the odd ones. The sparse model knows
    only `points` (N, n, 2), and fills their hull piecewise affinely; both are scored on the object's pixels
    in that hull. The flow itself is taken as the truth.
    """
    if len(flow) < 4:
        raise InputError(f"reconstruction needs at least four outlines, not {len(flow)}")
    count, pixels = points.shape[1], flow.propagate(masked_pixels(flow, 75)[0])
    mean = shape_model(np.concatenate([points, pixels], axis=1)[::2], count, 1)[0]
    weights, inside = piecewise_affine(mean[:count], mean[count:])
    pixels = pixels[:, inside]

    dense = [point_errors(rebuilt, pixels[1::2]).mean() for rebuilt in _rebuilt(pixels, most_modes)]
    filled = (np.array([weights @ shape for shape in rebuilt]) for rebuilt in _rebuilt(points, most_modes))
    return np.array(dense), np.array([point_errors(rebuilt, pixels[1::2]).mean() for rebuilt in filled])


def _rebuilt(shapes: np.ndarray, most_modes: int) -> Iterator[np.ndarray]:
    """The odd shapes projected onto a model of the even ones, with ever more modes."""
    mean, basis, _, _ = shape_model(shapes[::2], shapes.shape[1], 1)
    poses = np.array([best_similarity(mean, shape) for shape in shapes[1::2]])
    offsets = [
        apply_similarity(invert_similarity(pose), shape) - mean
        for pose, shape in zip(poses, shapes[1::2], strict=True)
    ]
    parameters = np.tensordot(offsets, basis, ((1, 2), (1, 2)))
    for k in range(4, min(len(basis), 4 + most_modes) + 1):
        yield apply_similarity(poses.T[..., None], mean + np.tensordot(parameters[:, :k], basis[:k], 1))
