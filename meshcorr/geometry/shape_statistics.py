"""Statistics of shapes whose points correspond, in any dimension."""

import numpy as np

from meshcorr.geometry.procrustes import best_rotation

REFLECTION = np.array([-1, 1, 1])


def is_mirror_image(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether the finite ones among points x (n, 3) fit y far better reflected than turned."""
    both = np.isfinite(x).all(axis=1) & np.isfinite(y).all(axis=1)
    if both.sum() < 4:
        return False
    x, y = (points[both] - points[both].mean(axis=0) for points in (x, y))
    covariance = x.T @ y / (np.linalg.norm(x) * np.linalg.norm(y) or 1)
    s = np.linalg.svd(covariance, compute_uv=False)
    reflected, turned = 1 - s.sum() ** 2, 1 - (s.sum() - 2 * s[2]) ** 2
    # A nearly flat shape has no side: a bump in it and a dent are each other's mirror images.
    return bool(np.linalg.det(covariance) < 0 and s[2] > 0.01 and reflected < turned / 2)


def filled_from_mean(shapes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Shapes (N, n, d) whose NaN points are those of the others' mean, laid on the points that each has.

    Such points pull on no later superimposition. One that no shape has stays NaN.
    """
    measured = ~np.isnan(shapes).any(axis=2)
    if measured.all():
        return shapes
    points, counts = np.where(measured[..., None], shapes, 0), measured.sum(axis=0)
    fullest = (measured @ weights).argmax()
    mean, known = points[fullest], measured[fullest]
    for _ in range(8):
        total = sum(
            _laid_on(x, mean, weights * has * (known + 1e-9)) * has[:, None]
            for x, has in zip(points, measured, strict=True)
        )
        mean, known = total / np.maximum(counts, 1)[:, None], counts > 0
    for x, has in zip(points, measured, strict=True):
        x[~has] = _laid_on(mean, x, weights * has)[~has]
    return np.where(known[:, None], points, np.nan)


def _laid_on(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """x (n, d), moved, turned and scaled onto y."""
    shares = weights / weights.sum()
    x, centre = x - shares @ x, shares @ y
    scale = np.sqrt((shares @ np.square(y - centre)).sum() / (shares @ np.square(x)).sum())
    return scale * x @ best_rotation(x, y, weights) + centre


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


def in_tangent_space(shapes: np.ndarray, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Shapes (..., n, d), moved, turned and scaled until they differ from the mean (n, d) in form alone.

    The difference is then orthogonal, under the `weights` (n,), to every small similarity of the mean. So a
    sum of the mean and such differences is left as it is.
    """
    shares = weights / weights.sum()
    centre = shares @ mean
    shapes, mean = shapes - (shares @ shapes)[..., None, :], mean - centre
    shapes = shapes @ best_rotation(shapes, mean, weights)
    along = shares[:, None] * mean
    return shapes * (np.vdot(mean, along) / np.tensordot(shapes, along, 2))[..., None, None] + centre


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
