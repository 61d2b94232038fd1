"""Compactness, generalisation and specificity (Davies 2002).

A model's shapes lie in the span of its orthonormal modes, so all three follow from the scores alone.
"""

from typing import NamedTuple

import numpy as np

from meshcorr.geometry.shape_statistics import principal_modes

MOST_FOLDS = 100  # more shapes than this are left out several at a time
SAMPLES = 1000


class Quality(NamedTuple):
    """Each array (k,) is for the first 1, 2, … k modes. Distances are RMS over the mean, in its units.

    Attributes:
        compactness: The share of the variance that those modes hold.
        generalisation: The mean distance of a shape from its projection on a model built without it.
        specificity: The mean distance of a random shape from the nearest of the model's own.
    """

    compactness: np.ndarray
    generalisation: np.ndarray
    specificity: np.ndarray


def quality(scores: np.ndarray) -> Quality:
    """The three measures, from the scores (N, k) of a model's shapes on all of its modes."""
    variances = scores.var(axis=0, ddof=1)
    return Quality(variances.cumsum() / variances.sum(), _generalisation(scores), _specificity(scores))


def _generalisation(scores: np.ndarray) -> np.ndarray:
    fold, errors = np.arange(len(scores)) % MOST_FOLDS, np.zeros(scores.shape)
    for left_out in fold == np.unique(fold)[:, None] if scores.size else ():
        mean, modes, _ = principal_modes(scores[~left_out])
        offsets, explained = scores[left_out] - mean, np.zeros(scores[left_out].shape)
        explained[:, : len(modes)] = np.square(offsets @ modes.T)
        errors[left_out] = np.square(offsets).sum(axis=1, keepdims=True) - explained.cumsum(axis=1)
    return np.sqrt(errors.clip(0)).mean(axis=0)


def _specificity(scores: np.ndarray) -> np.ndarray:
    draws = np.random.default_rng(0).normal(size=(SAMPLES, scores.shape[1])) * scores.std(axis=0, ddof=1)
    squares, means = np.tile(np.square(scores).sum(axis=1), (SAMPLES, 1)), []
    for drawn, own in zip(draws.T, scores.T, strict=True):
        squares += drawn[:, None] * (drawn[:, None] - 2 * own)
        means.append(np.sqrt(squares.min(axis=1).clip(0)).mean())
    return np.array(means)
