"""Soft matches by entropy-regularised optimal transport."""

from typing import NamedTuple

import torch
from torch import Tensor

_SIGMA, _ROUNDS = 0.1, 3
# Smaller entries change nothing beside a 1, but slow a CPU down as denormal numbers.
_LEAST_LOGARITHM = -25.0


class Transport(NamedTuple):
    """The plan diag(row_scale) kernel diag(column_scale) between points of X and Y, never multiplied out."""

    kernel: Tensor  # (B, s, t)
    row_scale: Tensor  # (B, s, 1)
    column_scale: Tensor  # (B, t, 1)

    def pull(self, on_y: Tensor) -> Tensor:
        """P f: for each point of X, the mean of f (B, t, d) over its matches."""
        return _average(self.kernel, self.column_scale, on_y)

    def push(self, on_x: Tensor) -> Tensor:
        """Q f: for each point of Y, the mean of f (B, s, d) over its matches."""
        return _average(self.kernel.mT, self.row_scale, on_x)


def sinkhorn(x: Tensor, y: Tensor, rounds: int = _ROUNDS) -> Transport:
    """Match points (B, s, d) and (B, t, d) of equal weight; the cost is squared distance over its mean."""
    centre = y.mean(1, keepdim=True)
    x, y = x - centre, y - centre
    squares = y.square().sum(2, keepdim=True)
    mean_cost = x.square().sum(2, keepdim=True).mean(1, keepdim=True) + squares.mean(1, keepdim=True)
    # Normalising the rows cancels |x|², so it is left out.
    right = torch.cat([2 * y, -squares], 2) / (2 * _SIGMA**2 * mean_cost + 1e-20)
    logarithm = torch.cat([x, torch.ones_like(x[..., :1])], 2) @ right.mT
    # Moving constant factors from the kernel to the scales leaves a 1 in every row and column, so the rounds
    # can be products with vectors, exactly as stable as in logarithms and several times quicker.
    with torch.no_grad():
        logarithm -= logarithm.amax(2, keepdim=True)
        peaks = logarithm.amax(1, keepdim=True)
        logarithm.sub_(peaks).clamp_(min=_LEAST_LOGARITHM)
    kernel = logarithm.exp_()
    row_scale = 1 / (kernel @ peaks.mT.clamp(min=_LEAST_LOGARITHM).exp())
    for _ in range(rounds):
        column_scale = 1 / (row_scale.mT @ kernel).mT
        row_scale = 1 / (kernel @ column_scale)
    return Transport(kernel, row_scale, column_scale)


def _average(kernel: Tensor, scale: Tensor, values: Tensor) -> Tensor:
    sums = kernel @ torch.cat([scale * values, scale], 2)
    return sums[..., :-1] / sums[..., -1:]
