"""One level of the registration: deform the source's first k modes onto the target's k-th shell.

The paper solves for a displacement τ of the truncated source, X* = Φ(c + τ). Least squares on c + τ is
the same problem, and shows that X* does not depend on c: the two shapes need no common orientation.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from meshcorr.learn.deep_shells.shapes import SpectralBatch, rows
from meshcorr.learn.deep_shells.sinkhorn import Transport

# A shell fades out over this many modes on either side of its level.
TAPER = 10
# Only the normals tell a match from its mirror image. At the authors' weights, 0.025 in soft levels and
# 0.04 in hard ones, they are often outvoted.
_NORMAL_WEIGHT = 0.1


def shell(target: SpectralBatch, level: int, spectral_weight: float) -> tuple[Tensor, Tensor]:
    """The points (B, n, 3 + k) of the target's k-th shell, and their radius (B, 1, 1).

    A point is a smoothed position followed by eigenvectors, which are scaled to `spectral_weight` times
    the radius: the positions' root mean square.
    """
    width = min(level, TAPER)
    modes = min(level + width - 2, target.modes)
    order = torch.arange(1, modes + 1, device=target.mass.device)
    fade = torch.sigmoid((level - order) * math.log(99) / (width - 1))
    coordinates = fade[:, None] * target.coordinates[:, :modes]
    radius = coordinates.norm(dim=(1, 2), keepdim=True)
    spectral = target.vectors[..., :level] * (spectral_weight * radius / math.sqrt(level))
    return torch.cat([target.vectors[..., :modes] @ coordinates, spectral], 2), radius


def fit_soft(basis: Tensor, points: Tensor, plan: Transport) -> Tensor:
    """Coefficients (B, k, d) that take `basis` (B, s, k) to `points` (B, t, d), matched both ways."""
    stacked = torch.cat([basis, plan.push(basis)], 1)
    return _solve(stacked.mT @ stacked, stacked.mT @ torch.cat([plan.pull(points), points], 1))


def fit_hard(
    source: SpectralBatch, target: SpectralBatch, points: Tensor, forward: Tensor, backward: Tensor
) -> Tensor:
    """`fit_soft` on all vertices, weighted by area, for vertex maps (B, n) and a shell's points."""
    basis = source.vectors[..., : points.shape[2] - 3]
    weights = source.mass.scatter_add(1, backward, target.mass)[..., None]
    wanted = source.mass[..., None] * rows(points, forward)
    wanted.scatter_add_(1, backward[..., None].expand_as(points), target.mass[..., None] * points)
    return _solve(basis.mT @ (weights * basis), basis.mT @ wanted)


def with_normals(points: Tensor, faces: Tensor, radius: Tensor) -> Tensor:
    """Points (B, n, 3 + k), followed by the weighted unit normals of their first three coordinates."""
    corners = rows(points[..., :3], faces.flatten(1)).unflatten(1, (-1, 3))
    areas = torch.linalg.cross(corners[:, :, 1] - corners[:, :, 0], corners[:, :, 2] - corners[:, :, 0])
    at_corners = faces.mT.flatten(1)[..., None].expand(-1, -1, 3)
    normals = torch.zeros_like(points[..., :3]).scatter_add(1, at_corners, areas.repeat(1, 3, 1))
    return torch.cat([points, _NORMAL_WEIGHT * radius * normalize(normals, dim=2, eps=1e-10)], 2)


def _solve(gram: Tensor, right: Tensor) -> Tensor:
    # The ridge matters only when there are fewer distinct samples than modes.
    ridge = 1e-6 * gram[:, :1, :1] * torch.eye(gram.shape[1], device=gram.device)
    return torch.linalg.solve_ex(gram + ridge, right).result
