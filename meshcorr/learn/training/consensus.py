"""Bring several meshes' embeddings into agreement, guided by what their parts look like.

This is not in the paper, whose losses align meshes only as far as the encoder happens to confuse them.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.geometry.smooth_fit import smooth_fit
from meshcorr.learn.data.templates import Template
from meshcorr.mesh.topology import unit

SAMPLES, PARTNERS, FEATURES, TEMPERATURE = 1000, 10, 64, 0.015
FEW = 400  # The first samples are evenly spread too, and enough to find a rotation.
NORMAL, POSITION, KEPT = 0.5, 0.3, 0.3
# Between shapes whose geodesic distances differ by less than this share, geometry is the more exact guide.
ALIKE = 0.125


def consensus(
    templates: Sequence[Template],
    embeddings: Sequence[np.ndarray],
    looks: Sequence[np.ndarray],
    rounds: int = 6,
    modes: int = 128,
) -> list[np.ndarray]:
    """New embeddings (n, D) of the working vertices, smooth and of about unit length.

    `looks` are image features (samples, C). In each round every sample is matched softly into other meshes,
    by embedding, features, and position and normal after the best rotation. It then takes the mean
    embedding and features of its matches. Features alone confuse left and right; a rotation cannot.
    """
    surfaces = [each.surface for each in templates]
    samples = [each.surface.nearest[each.samples[:SAMPLES]] for each in templates]
    # The mean over a mesh says only what species it is.
    centred = [each[:SAMPLES] - each.mean(0) for each in looks]
    axes = _principal_axes(np.concatenate(centred), FEATURES)
    features = [unit(each @ axes) for each in centred]
    spectra = [each.eigenpairs(modes + 1) for each in surfaces]
    fits = [
        smooth_fit(basis[rows], 5e-5 * values, np.ones(len(rows)), np.eye(len(rows)))[1:]
        for (values, basis), rows in zip(spectra, samples, strict=True)
    ]
    frames = [
        np.stack([NORMAL * each.normals[rows], POSITION * _rounded(each.vertices[rows])], axis=1)
        for each, rows in zip(surfaces, samples, strict=True)
    ]
    count, dimension, rng = len(surfaces), embeddings[0].shape[1], np.random.default_rng(0)
    current = list(embeddings)
    for _ in range(rounds):
        parts = [(unit(e[rows]), f) for e, f, rows in zip(current, features, samples, strict=True)]
        keys = [np.hstack(part) / np.sqrt(2) for part in parts]
        values = [np.hstack([embedding, KEPT * feature]) for embedding, feature in parts]
        totals, ring = [each.copy() for each in values], rng.permutation(count)
        for i in range(count):
            for j in range(i):
                if min(gap := abs(ring[i] - ring[j]), count - gap) <= PARTNERS // 2:
                    plan = _soft_match(keys[i] @ keys[j].T, frames[i], frames[j])
                    totals[i] += plan @ values[j] / plan.sum(1)[:, None]
                    totals[j] += plan.T @ values[i] / plan.sum(0)[:, None]
        projection = _principal_axes(np.concatenate(totals), dimension)
        current = [
            basis[:, 1:] @ (fit @ total @ projection)
            for (_, basis), fit, total in zip(spectra, fits, totals, strict=True)
        ]
    return [each / np.linalg.norm(each, axis=1).mean() for each in current]


def _principal_axes(values: np.ndarray, count: int) -> np.ndarray:
    """(C, count), for rows (n, C). The weak directions are raised, so that small parts stay distinct."""
    variances, axes = np.linalg.eigh(np.cov(values.T))
    return (axes / (variances + 1e-6 * variances[-1]) ** 0.25)[:, ::-1][:, :count]


def _soft_match(similarity: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A plan (s, t) by similarity, and by how close the vectors (s, 2, 3) and (t, 2, 3) are once turned."""
    matched = _balanced(similarity[:FEW, :FEW]) @ b[:FEW].reshape(-1, 6)
    turn = nearest_rotation(a[:FEW].reshape(-1, 3).T @ matched.reshape(-1, 3))
    gaps = cdist((a @ turn).reshape(len(a), -1), b.reshape(len(b), -1), "sqeuclidean")
    return _balanced(similarity - gaps / 2)


def _balanced(scores: np.ndarray) -> np.ndarray:
    """exp(scores / T), with one of Sinkhorn's steps towards a one-to-one match."""
    plan = np.exp((scores - scores.max()) / TEMPERATURE)
    plan /= plan.sum(1, keepdims=True)
    return plan / plan.sum(0)


def _rounded(points: np.ndarray) -> np.ndarray:
    """The points stretched to an equal spread in every direction, with a mean squared length of one."""
    centred = points - points.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(points))
    return centred @ (axes / np.sqrt(3 * variances.clip(0.01 * variances[-1]))) @ axes.T
