"""Statistics of shapes whose points correspond, in any dimension."""

import numpy as np

from meshcorr.geometry.procrustes import best_rotation


def generalised_procrustes(
    shapes: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Shapes (N, n, d) with position, size and rotation taken out, and their mean (n, d).

    Each shape is centred, given unit RMS radius and turned, never mirrored, to fit the mean. The mean is
    then scaled to unit RMS radius, and the shapes with it; it lies about as the first shape does.
    `weights` (n,) say how much each point counts.
    """
    weights = np.full(shapes.shape[1], 1 / shapes.shape[1]) if weights is None else weights / weights.sum()
    aligned = shapes - (weights @ shapes)[:, None]
    aligned /= np.sqrt((aligned**2).sum(axis=2) @ weights)[:, None, None]
    mean = aligned[0]
    for _ in range(100):
        aligned = aligned @ best_rotation(aligned, mean, weights)
        previous, mean = mean, aligned.mean(axis=0)
        if np.abs(mean - previous).max() < 1e-9:
            break
    radius = np.sqrt((mean**2).sum(axis=1) @ weights)
    return aligned / radius, mean / radius


def principal_modes(
    samples: np.ndarray, count: int | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean (...), leading modes (k, ...) and their variances (k,) of samples (N, ...).

    The modes are orthonormal when flattened, and each one's largest entry is positive. There are fewer
    than `count` if the samples span fewer directions.
    """
    mean = samples.mean(axis=0)
    centred = (samples - mean).reshape(len(samples), -1)
    # With far more coordinates than samples, the Gram matrix is much the cheaper way to the modes.
    energies, mixtures = np.linalg.eigh((centred @ centred.T).astype(np.float64))
    epsilon = np.finfo(centred.dtype).eps
    noise = 10 * epsilon * energies[-1] + (10 * epsilon * np.linalg.norm(mean)) ** 2 * len(samples)
    kept = np.flatnonzero(energies > noise)[::-1][:count]
    modes = (mixtures[:, kept] / np.sqrt(energies[kept])).T.astype(centred.dtype) @ centred
    modes *= np.sign(modes[np.arange(len(kept)), np.abs(modes).argmax(axis=1)])[:, None]
    return mean, modes.reshape(len(kept), *mean.shape), energies[kept] / max(len(samples) - 1, 1)
