"""Match two shapes: soft matches of the learned features, then hard matches of ever finer shells."""

from os import PathLike

import numpy as np
import torch

from meshcorr._support.options import whole_number
from meshcorr._support.progress import progress
from meshcorr._support.threads import in_threads
from meshcorr.errors import InputError
from meshcorr.geometry.neighbours import nearest_both_ways
from meshcorr.geometry.surface import Triangulation
from meshcorr.learn.deep_shells.shapes import FEATURE_MODES, SpectralBatch, rows
from meshcorr.learn.deep_shells.shells import TAPER, fit_hard, fit_soft, shell, with_normals
from meshcorr.learn.deep_shells.sinkhorn import sinkhorn
from meshcorr.learn.deep_shells.spectral_filter import SpectralFilter
from meshcorr.learn.deep_shells.training import LEVELS, fit_filter

_MODES, _HARD_LEVELS = 200, 20
_SPECTRAL_WEIGHT = 0.25
_SAMPLES = 2000
_PAIR_STEPS, _PAIR_SAMPLES = 40, 500


def match(
    a: Triangulation,
    b: Triangulation,
    *,
    weights: SpectralFilter | str | PathLike[str] | None = None,
    modes: int | str = _MODES,
    steps: int | str | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Vertex maps from a into b and back, registering shells of up to `modes` eigenvectors.

    Args:
        a: The source.
        b: The target.
        weights: A trained filter or its file. Without it, one is trained on this pair.
        modes: The number of eigenvectors in the finest shell.
        steps: The number of steps of that training. It cannot be given with `weights`.
    """
    modes = whole_number("modes", modes, LEVELS[0], 1000)
    if weights is not None and steps is not None:
        raise InputError("steps are for training on the pair, and are not used with weights")
    steps = whole_number("steps", _PAIR_STEPS if steps is None else steps, 1, 10**7)
    if isinstance(weights, str | PathLike):
        weights = SpectralFilter.load(weights)
    if not isinstance(weights, SpectralFilter | None):
        raise InputError(f"weights must be a path or a SpectralFilter, not {type(weights).__name__}")

    count = min(max(modes + TAPER - 2, FEATURE_MODES), len(a.vertices), len(b.vertices))
    source, target = in_threads(lambda s: SpectralBatch.of(s, *s.eigenpairs(count)), [(a,), (b,)])
    if weights is None:
        weights = fit_filter(SpectralBatch.stack([source, target]), steps, batch=1, samples=_PAIR_SAMPLES)
    return register(weights, source, target, min(modes, count))


@torch.no_grad()
def register(
    model: SpectralFilter, a: SpectralBatch, b: SpectralBatch, modes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Vertex maps both ways between two batches of one shape."""
    rng = np.random.default_rng(0)
    on_a, on_b = a.sample(_SAMPLES, rng), b.sample(_SAMPLES, rng)
    plan = sinkhorn(model(a, on_a), model(b, on_b))
    maps = None
    levels = np.geomspace(min(LEVELS[0], modes), modes, _HARD_LEVELS) + 1e-9
    for level in progress([int(level) for level in (levels[0], *levels)], label="shells"):
        basis, (points, radius) = a.vectors[..., :level], shell(b, level, _SPECTRAL_WEIGHT)
        if maps is None:
            coefficients = fit_soft(rows(basis, on_a), rows(points, on_b), plan)
        else:
            coefficients = fit_hard(a, b, points, *(torch.from_numpy(one)[None] for one in maps))
        x = with_normals(basis @ coefficients, a.faces, radius)
        y = with_normals(points, b.faces, radius)
        maps = nearest_both_ways(x[0].numpy(), y[0].numpy())
    assert maps is not None
    return maps
