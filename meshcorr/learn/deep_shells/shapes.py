"""Surfaces as the tensors that Deep Shells works on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from meshcorr.geometry.shot import shot
from meshcorr.geometry.surface import Surface, Triangulation
from meshcorr.mesh import Mesh

FEATURE_MODES = 200
# The paper's 0.05 sees too little of a limb to tell left from right, and a wide radius also sees other limbs.
# They mistake different poses, so their histograms are added.
_SHOT_RADII = 0.05, 0.12
_MOST_VERTICES = 6000


def working_copy(mesh: Mesh) -> Surface:
    """The surface that is trained on and matched. SHOT's cost grows with the square of its size."""
    return Surface.from_mesh(mesh, _MOST_VERTICES)


class SpectralBatch(NamedTuple):
    """A batch of B centred surfaces of unit area. The smaller ones are padded with zeros."""

    faces: Tensor  # (B, m, 3)
    mass: Tensor  # (B, n)
    values: Tensor  # (B, k)
    vectors: Tensor  # (B, n, k)
    coordinates: Tensor  # (B, k, 3), the positions' spectral coefficients
    descriptors: Tensor  # (B, min(k, 200), 352), SHOT's

    @classmethod
    def of(cls, surface: Triangulation, values: np.ndarray, vectors: np.ndarray) -> "SpectralBatch":
        """A batch of one, from a connected surface and its lowest eigenpairs."""
        area = surface.mass.sum()
        mass, vectors = surface.mass / area, vectors * np.sqrt(area)
        positions = (surface.vertices - mass @ surface.vertices) / np.sqrt(area)
        analysis = vectors.T * mass
        histograms = sum(shot(positions, surface.normals, radius) for radius in _SHOT_RADII)
        descriptors = analysis[:FEATURE_MODES] @ histograms
        arrays = mass, values * area, vectors, analysis @ positions, descriptors
        faces = torch.tensor(surface.faces, dtype=torch.int64)
        return cls(faces[None], *(torch.tensor(array, dtype=torch.float32)[None] for array in arrays))

    @classmethod
    def stack(cls, singles: Sequence["SpectralBatch"], modes: int = FEATURE_MODES) -> "SpectralBatch":
        """Batches of one as one batch, with `modes` eigenpairs or as many as all of them have."""
        modes = min(modes, *(single.modes for single in singles))
        cut = [
            (faces, mass, values[:modes], vectors[:, :modes], coordinates[:modes], descriptors[:modes])
            for (faces,), (mass,), (values,), (vectors,), (coordinates,), (descriptors,) in singles
        ]
        return cls(*(pad_sequence(list(field), batch_first=True) for field in zip(*cut, strict=True)))

    @property
    def modes(self) -> int:
        return self.values.shape[1]

    def select(self, indices: Tensor) -> "SpectralBatch":
        return SpectralBatch(*(field[indices] for field in self))

    def sample(self, count: int, rng: np.random.Generator) -> Tensor:
        """Vertices (B, count), drawn with replacement, one from each of `count` equal shares of the area."""
        shares = (np.arange(count) + rng.random((len(self.mass), count))) / count
        cumulative = self.mass.cumsum(1)
        return torch.searchsorted(cumulative, self.mass.new_tensor(shares) * cumulative[:, -1:])


def rows(values: Tensor, indices: Tensor) -> Tensor:
    """The rows `indices` (B, s) of each item of `values` (B, n, d): (B, s, d)."""
    return values.gather(1, indices[..., None].expand(-1, -1, values.shape[2]))
