"""Tangent vectors as complex numbers, and the way between a mesh's vertices and a few samples of it.

A frame (3,) is one tangent plus i times the next. The vector x is the number x @ frame there.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from meshcorr.mesh.topology import unit


def tangent_frames(normals: np.ndarray) -> np.ndarray:
    """Right-handed frames (n, 3), each turned about its normal in no particular way."""
    across = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    return across + 1j * np.cross(normals, across)


class Stencil(NamedTuple):
    """Smooth bumps about s samples, which sum to 1 at each of n vertices."""

    bumps: sp.csr_array  # (n, s)
    carriers: sp.csr_array  # (n, s) the same, times the turn from the sample's frame to the vertex's
    frames: np.ndarray  # (n, 3)

    @classmethod
    def of(
        cls, normals: np.ndarray, frames: np.ndarray, near: np.ndarray, distances: np.ndarray
    ) -> "Stencil":
        """From vertex normals, the samples' frames, and each vertex's samples (n, k), nearest first."""
        heights = (1 - np.square(distances / (1.9 * distances[:, 0].max() + 1e-6))).clip(0) ** 4
        heights /= heights.sum(axis=1, keepdims=True)
        own = tangent_frames(normals).astype(np.complex64)
        # This shrinks to 0 where the normals are opposed, and no turn is better than another.
        turns = np.vecdot(frames[near], own[:, None]) / 2
        pattern, shape = (near.ravel(), np.arange(0, near.size + 1, near.shape[1])), (len(own), len(frames))
        values = heights, heights * turns / (np.sqrt(np.abs(turns)) + 1e-6)
        bumps, carriers = (sp.csr_array((each.ravel(), *pattern), shape) for each in values)
        return cls(bumps, carriers, own)

    def gathered(self, vectors: np.ndarray) -> np.ndarray:
        """The sums (s, k) of vectors (n, k, 3) over each bump."""
        return self.carriers.T.conj() @ np.vecdot(self.frames.conj()[:, None], vectors)

    def spread(self, field: np.ndarray) -> np.ndarray:
        """A field (s,) on the samples, as vectors (n, 3)."""
        return ((self.carriers @ field)[:, None] * self.frames.conj()).real
