"""Linear models whose weights cannot be negative: a term may count against a map, or not at all."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.optimize import Bounds, minimize, nnls
from scipy.special import expit, log_expit, softmax

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]
# A map whose error is this much above the best one's is e times less welcome, down to e to the -7.
TOLERANCE, WORST = 2.0, 7.0
# Pairs with no candidate under this error say nothing about how to rank.
FOUND = 14.0


def fit_ranking(
    names: Sequence[str],
    groups: Sequence[tuple[np.ndarray, np.ndarray]],
    prior: Mapping[str, float],
    shrinkage: float,
    held: Mapping[str, float],
) -> dict[str, float]:
    """Weights, in log odds, under which each group of terms (c, k) and errors (c,) favours its best maps."""
    groups = [(terms, errors) for terms, errors in groups if len(errors) > 1 and errors.min() < FOUND]
    width = max(len(errors) for _, errors in groups)
    table, welcome = np.zeros((len(groups), width, len(names))), np.zeros((len(groups), width))
    for row, (terms, errors) in enumerate(groups):
        table[row, : len(errors)] = terms - terms[errors.argmin()]
        welcome[row, : len(errors)] = np.exp(-np.minimum((errors - errors.min()) / TOLERANCE, WORST))
    spread = np.sqrt(np.square(table[welcome > 0]).mean(axis=0)) + 1e-9
    table /= spread

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chances = softmax(np.where(welcome > 0, -table @ weights, -np.inf), axis=1)
        gains = (chances * welcome).sum(axis=1, keepdims=True)
        return -np.log(gains).mean(), np.einsum(
            "gc,gck->k", chances * welcome / gains - chances, table
        ) / len(table)

    start, least = (np.array([each.get(name, 0) for name in names]) * spread for each in (prior, held))
    most = np.where([name in held for name in names], least, np.inf)
    return _named(names, _least(loss, start, np.full(len(names), shrinkage), Bounds(least, most)) / spread)


def fit_odds(
    names: Sequence[str], table: np.ndarray, wrong: np.ndarray, shrinkage: float, floors: Mapping[str, float]
) -> dict[str, float]:
    """Weights of the columns (p, k) in the log odds of being `wrong` (p,). The first is a bias of -1."""
    mean, spread = table[:, 1:].mean(axis=0), table[:, 1:].std(axis=0) + 1e-9
    scaled = np.column_stack([table[:, 0], (table[:, 1:] - mean) / spread])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = scaled @ weights
        return -log_expit(np.where(wrong, odds, -odds)).mean(), (expit(odds) - wrong) @ scaled / len(wrong)

    least = np.r_[-np.inf, spread * [floors.get(name, 0) for name in names[1:]]]
    weights = _least(loss, np.zeros(len(names)), np.r_[0, np.full(len(spread), shrinkage)], Bounds(least))
    return _named(names, np.r_[weights[0] + weights[1:] @ (mean / spread), weights[1:] / spread])


def fit_differences(
    names: Sequence[str], groups: Sequence[tuple[np.ndarray, np.ndarray]]
) -> dict[str, float]:
    """Weights of the terms (c, k) that best predict how the values (c,) differ within each group."""
    table, values = (np.concatenate([x - x.mean(axis=0) for x in each]) for each in zip(*groups, strict=True))
    return _named(names, nnls(table, values)[0])


def _least(loss: Loss, prior: np.ndarray, shrinkage: np.ndarray, bounds: Bounds) -> np.ndarray:
    def shrunk(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = loss(weights)
        return value + shrinkage @ np.square(weights - prior), slope + 2 * shrinkage * (weights - prior)

    return minimize(shrunk, np.maximum(prior, bounds.lb), jac=True, bounds=bounds, method="L-BFGS-B").x


def _named(names: Sequence[str], weights: np.ndarray) -> dict[str, float]:
    return {str(name): float(f"{weight:.4g}") for name, weight in zip(names, weights, strict=True) if weight}
