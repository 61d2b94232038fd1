"""Estimating the part that a shape lacks from the part that it has, by regression on whole examples.

The examples are cut as the shape is. Leaving each out in turn then tells how far to trust the regression,
and how far off it is at every vertex, so that neither rests on a model of the noise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meshcorr.geometry.procrustes import best_similarity, transformed
from meshcorr.geometry.shape_statistics import in_tangent_space
from meshcorr.mesh.clean import are_finite
from meshcorr.shape_model.continuation import Gap, Sheet

# Leaving examples out chooses among these. The first of each is the most cautious, and wins a tie.
SYMMETRIES = (0.0, 0.9)
RIDGES = np.logspace(3, -4, 22)  # in units of an example's mean squared deviation


class _Regression(NamedTuple):
    loss: float
    bare_loss: float  # with no regression
    mixture: np.ndarray  # (N,) of the examples' outputs, which is the prediction
    leave_one_out: np.ndarray  # (N, N) takes those outputs to their errors when each is left out


@dataclass(frozen=True, eq=False)
class Completion:
    """A whole shape, whose `points` (n, 3) are unchanged where it had them."""

    points: np.ndarray
    _sheet: Sheet
    _gap: Gap
    _outputs: np.ndarray
    _errors: np.ndarray

    def uncertainty(self) -> np.ndarray:
        """The root-mean-square error (n,) to expect of each point, in the shape's units.

        A point that was given lies on the true surface, but a map may have let it slide. There the error is
        taken to be what the examples leave unexplained along the surface, and the gap inherits that.
        """
        errors, gap = np.tensordot(self._errors, self._outputs, 1), self._gap.vertices
        whole = np.square(errors).sum(axis=2).mean(axis=0)
        variances = whole - np.square((errors * self._sheet.normals).sum(axis=2)).mean(axis=0)
        variances[gap] = whole[gap] + self._gap.membrane(variances)
        return np.sqrt(variances.clip(0))


def complete(
    shape: np.ndarray, examples: np.ndarray, sheet: Sheet, guess: np.ndarray | None = None
) -> Completion:
    """Fill the NaN points of a shape (n, 3), in any pose and size, from whole examples (N, n, 3).

    Its deviation from their mean is continued over the gap. To that is added what such a continuation
    misses in the examples, as far as the rest of the shape predicts it. A `guess` (n, 3) that was made
    without the examples is blended in, as an independent estimate that is as good as the bare continuation.
    """
    has, weights = are_finite(shape), sheet.weights
    shapes = np.concatenate([examples, np.where(has[:, None], shape, 0)[None]])
    fields = in_tangent_space(shapes, sheet.mean, weights * has)
    back, mean = best_similarity(fields[-1, has], shape[has], weights[has]), fields[:-1].mean(axis=0)
    fields -= mean
    gap, inputs = Gap(sheet, has), _gram(fields[:, has], weights[has])

    def trial(symmetry: float) -> tuple[_Regression, np.ndarray]:
        continued = gap.continued(fields, symmetry)
        outputs = _gram((fields[:, ~has] - continued)[:-1], weights[~has]) if weights[~has].any() else inputs
        return _ridge_regression(inputs, outputs), continued

    trials = [trial(symmetry) for symmetry in SYMMETRIES]
    regression, continued = min(trials, key=lambda each: each[0].loss)
    fields[:, ~has] -= continued
    estimate = mean[~has] + continued[-1] + np.tensordot(regression.mixture, fields[:-1, ~has], 1)
    points, scale = shape.copy(), np.linalg.norm(back[:3, 0])
    points[~has] = transformed(back, estimate)
    if guess is not None:
        share = regression.loss / (regression.loss + trials[0][0].bare_loss + 1e-100)
        points[~has] += share * (guess - points)[~has]
    return Completion(points, sheet, gap, fields[:-1], scale * regression.leave_one_out)


def _gram(fields: np.ndarray, weights: np.ndarray) -> np.ndarray:
    flat = (fields * np.sqrt(weights)[:, None]).reshape(len(fields), -1)
    return flat @ flat.T


def _ridge_regression(inputs: np.ndarray, outputs: np.ndarray) -> _Regression:
    """Kernel regression with an intercept, at the ridge that best predicts each example from the others.

    Both are Gram matrices of N centred examples. The `inputs` have a further, last row for the new shape.
    """
    count = len(inputs) - 1
    if count == 1:
        return _Regression(0, 0, np.zeros(1), np.zeros((1, 1)))
    contrasts = np.linalg.svd(np.ones((1, count)))[2][1:].T
    energies, axes = np.linalg.eigh(contrasts.T @ inputs[:-1, :-1] @ contrasts)
    axes, ridges = contrasts @ axes, (energies.mean() + 1e-100) * RIDGES[:, None]
    inverses = (axes / (energies.clip(0) + ridges)[:, None]) @ axes.T
    errors = inverses / np.diagonal(inverses, axis1=1, axis2=2)[..., None]
    losses = ((errors @ outputs[:count, :count]) * errors).sum(axis=(1, 2))
    best = np.argmax(losses <= 1.001 * losses.min() + 1e-100)
    return _Regression(losses[best], losses[0], inverses[best] @ inputs[-1, :-1], errors[best])
