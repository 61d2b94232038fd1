"""Tangent vectors as complex numbers, and the way between a mesh's vertices and a few samples of it.

A frame (3,) is one tangent plus i times the next. The vector x is the number x @ frame there.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from meshcorr.geometry.surface import Triangulation
from meshcorr.mesh.topology import area_vectors, lengths, unit


def tangent_frames(normals: np.ndarray) -> np.ndarray:
    """Right-handed frames (n, 3), each turned about its normal in no particular way."""
    across = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    return across + 1j * np.cross(normals, across)


def slope_operator(shape: Triangulation, samples: np.ndarray, tangents: np.ndarray) -> sp.csr_array:
    """The matrix (2 s, n) of slopes along two tangents (2, s, 3) at vertices, averaged over their faces."""
    start, ring = shape.rings
    counts = np.diff(start)[samples]
    owner = np.arange(len(samples)).repeat(counts)
    faces = shape.faces[ring[np.arange(len(owner)) + (start[samples + 1] - np.cumsum(counts))[owner]]]
    # Area times gradient on a face is half the sum of its corners' values times the turned opposite sides.
    areas = area_vectors(shape.vertices, faces)
    opposite = shape.vertices.take(faces[:, [2, 0, 1]], axis=0) - shape.vertices.take(
        faces[:, [1, 2, 0]], axis=0
    )
    along = np.einsum("fkx,tfx->tfk", opposite, np.cross(tangents[:, owner], unit(areas)))
    along /= 2 * (np.bincount(owner, lengths(areas)) + 1e-12)[owner, None]
    places = np.append(owner, owner + len(samples)).repeat(3), np.tile(faces.ravel(), 2)
    return sp.csr_array((along.ravel(), places), (2 * len(samples), len(shape.vertices)))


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
