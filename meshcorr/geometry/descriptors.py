"""Spectral point descriptors: heat and wave kernel signatures, and heat kernels about landmarks.

All take the Laplacian's eigenvalues (k,) and mass-orthonormal eigenvectors (n, k) of a connected surface.
They are sampled at times and energies that the caller gives, so that two shapes can share them.
"""

import numpy as np


def heat_kernel_signature(values: np.ndarray, vectors: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The heat that remains at each vertex after each time, (n, t). Sun, Ovsjanikov and Guibas 2009.

    Args:
        values: The Laplacian's eigenvalues (k,), ascending.
        vectors: Its eigenvectors (n, k), orthonormal under the mass.
        times: The t times, in the inverse of the eigenvalues' units.
    """
    return vectors**2 @ np.exp(-np.outer(values, times))


def wave_kernel_signature(
    values: np.ndarray, vectors: np.ndarray, energies: np.ndarray, width: float
) -> np.ndarray:
    """Where a particle of each energy is found, (n, e). Aubry, Schlickewei and Cremers 2011.

    Each column integrates to one.

    Args:
        values: The Laplacian's eigenvalues (k,), ascending.
        vectors: Its eigenvectors (n, k), orthonormal under the mass.
        energies: The centres (e,) of the bands, in log λ.
        width: The bands' standard deviation, in log λ.
    """
    exponents = -((np.log(values[1:, None]) - energies) ** 2) / (2 * width**2)
    # Shifting the exponents keeps a band that falls between two eigenvalues from vanishing.
    bands = np.exp(exponents - exponents.max(axis=0))
    return vectors[:, 1:] ** 2 @ (bands / bands.sum(axis=0))


def landmark_heat_kernels(
    values: np.ndarray, vectors: np.ndarray, landmarks: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """A unit of heat from each of L landmark vertices, after each time: (n, L t), landmark by landmark.

    Args:
        values: The Laplacian's eigenvalues (k,), ascending.
        vectors: Its eigenvectors (n, k), orthonormal under the mass.
        landmarks: The vertices (L,), counted from 0.
        times: The t times, in the inverse of the eigenvalues' units.
    """
    decayed = vectors[landmarks].T[:, :, None] * np.exp(-np.outer(values, times))[:, None, :]
    return vectors @ decayed.reshape(len(values), -1)
