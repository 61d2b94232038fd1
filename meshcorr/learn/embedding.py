"""A mesh's vertices in the shared space."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize

from meshcorr.geometry.neighbours import nearest
from meshcorr.geometry.surface import Surface
from meshcorr.io import MeshLike

WORKING_VERTICES = 5000


class SpectralEmbedding(nn.Module):
    """E = UÊ with rows of unit length: U (K, Q) is a fixed smooth `basis`, and Ê (Q, D) is learnt.

    Args:
        basis: U, which may belong to a reduced copy of the mesh.
        dimension: D, the length of an embedding.
        rows: In that case, a row (n,) of it for each of the mesh's vertices.
        origin: And a vertex (K,) for each row.
    """

    basis: Tensor
    rows: Tensor
    origin: Tensor

    def __init__(
        self,
        basis: ArrayLike,
        dimension: int = 32,
        rows: ArrayLike | None = None,
        origin: ArrayLike | None = None,
    ) -> None:
        super().__init__()
        self.register_buffer("basis", torch.tensor(np.ascontiguousarray(basis), dtype=torch.float32))
        for name, indices in (("rows", rows), ("origin", origin)):
            indices = np.arange(len(self.basis)) if indices is None else indices
            self.register_buffer(name, torch.tensor(np.ascontiguousarray(indices), dtype=torch.int64))
        self.coefficients = nn.Parameter(0.02 * torch.randn(self.basis.shape[1], dimension))

    @classmethod
    def from_mesh(
        cls, mesh: MeshLike | Surface, modes: int = 128, dimension: int = 32
    ) -> "SpectralEmbedding":
        """A random embedding on the lowest Laplace-Beltrami eigenfunctions, in increasing order.

        The constant one is left out: with it, each mesh could keep to a part of the space of its own.

        Args:
            mesh: A path, a `Mesh`, or a shape in any other form that `align` takes.
            modes: Q, the number of eigenfunctions.
            dimension: D, the length of an embedding.
        """
        surface = mesh if isinstance(mesh, Surface) else Surface.from_mesh(mesh, WORKING_VERTICES)
        return cls(surface.eigenpairs(modes + 1)[1][:, 1:], dimension, surface.nearest, surface.origin)

    def forward(self, vertices: Tensor | np.ndarray | None = None, modes: int | None = None) -> Tensor:
        """The embeddings (n, D) of vertices.

        Args:
            vertices: Their indices; by default all.
            modes: How many of the first basis functions to use; by default all.
        """
        rows = self.rows if vertices is None else self.rows[vertices]
        return normalize(
            embedding(rows, self.basis)[..., :modes] @ self.coefficients[:modes], dim=-1, eps=1e-6
        )

    def reset(self, basis: Tensor, coefficients: Tensor) -> None:
        """Take another basis (K, Q) and coefficients (Q, D), with any Q."""
        self.basis = basis.to(self.basis)
        self.coefficients.data = coefficients.to(self.coefficients)

    @torch.no_grad()
    def closest(self, embeddings: np.ndarray) -> np.ndarray:
        """The vertex (m,) most similar to each of the embeddings (m, D)."""
        return self.origin.cpu().numpy()[nearest(embeddings, self(self.origin).cpu().numpy())]
