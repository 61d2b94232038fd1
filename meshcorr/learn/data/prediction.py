"""An animal in a photograph, mapped onto a mesh."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize

from meshcorr.errors import InputError
from meshcorr.learn.data.instances import cell_centres, look_up, window_around
from meshcorr.learn.encoder import sample

TEMPERATURE = 0.1


@dataclass(frozen=True, eq=False)
class Prediction:
    """The canonical map of one animal. Coordinates are the photograph's pixels."""

    box: np.ndarray
    """x0, y0, x1, y1."""
    score: float
    """The detector's confidence; 1 for a box that was given."""
    category: int
    """The mesh that the animal looks most like."""
    mesh: int
    """The mesh that it is mapped onto."""
    vertices: np.ndarray
    """(112, 112), over the box: each cell's vertex of that mesh, or -1 on the background."""
    embedding: Tensor
    """(g, g, D), over the encoder's window, as are the next two."""
    features: Tensor
    """(g, g, C): the trunk's last layer."""
    foreground: Tensor
    """(4g, 4g) logits."""

    @property
    def mask(self) -> np.ndarray:
        """(112, 112) bool, over the box."""
        return self.vertices >= 0

    def vertex_at(self, points: ArrayLike) -> np.ndarray:
        """The vertex (...) at each point (..., 2), or -1 off the animal.

        Args:
            points: x and y in the photograph's pixels.
        """
        return look_up(self.vertices, self.box, np.asarray(points, dtype=float), outside=-1)

    def transfer(
        self, points: ArrayLike, target: "Prediction", weights: tuple[float, float, float] = (1, 2, 0.06)
    ) -> np.ndarray:
        """Where the points (n, 2) of this animal are on another: (n, 2) in the other's photograph.

        A position scores the cosine of the trunk's features, which knows an eye from an ear, that of the
        embeddings, which knows left from right, and the foreground's log-probability, by `weights`.

        Args:
            points: x and y in this photograph's pixels.
            target: The prediction for the other animal.
            weights: Those of the three scores, in that order.
        """
        points = np.asarray(points, dtype=float)
        if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
            raise InputError(f"expected finite points of shape (n, 2), not {points.shape}")
        if not len(points):
            return points
        own, other = self._descriptors(weights), target._descriptors(weights)
        scores = other @ at_points(own, self.box, points).T
        # A place that some other part of this animal matches better is less likely.
        rivals = other @ own[::2, ::2].flatten(0, 1).T / TEMPERATURE
        if weights[2]:
            rivals += logsigmoid(self.foreground[2::8, 2::8].flatten())
        scores -= 0.5 * TEMPERATURE * rivals.logsumexp(-1, keepdim=True)
        cells = cell_centres(target.box, 40, 40).reshape(-1, 2)
        scores = at_points(scores, target.box, cells)
        scores += weights[2] * logsigmoid(at_points(target.foreground[..., None], target.box, cells))
        # The mean around the peak is finer than a patch, and does not land half way to another leg.
        gaps = np.linalg.norm(cells[:, None] - cells[scores.argmax(0).numpy()], axis=-1)
        far = torch.from_numpy(gaps > 0.15 * max(target.box[2:] - target.box[:2]))
        sharpness = 3 / (TEMPERATURE * (weights[0] + weights[1]))
        return (sharpness * scores).masked_fill(far, -torch.inf).softmax(0).numpy().T @ cells

    def _descriptors(self, weights: tuple[float, float, float]) -> Tensor:
        parts = zip((self.features, self.embedding), weights[:2], strict=True)
        return torch.cat([weight**0.5 * normalize(part, dim=-1) for part, weight in parts], -1)


def at_points(grid: Tensor, box: np.ndarray, points: np.ndarray) -> Tensor:
    """A grid (h, w, C) over the window around a box, interpolated at the photograph's points (n, 2)."""
    window = window_around(box)
    positions = 2 * (points - window[:2]) / (window[2:] - window[:2]) - 1
    return sample(grid[None], torch.from_numpy(positions).to(grid)[None])[0]
