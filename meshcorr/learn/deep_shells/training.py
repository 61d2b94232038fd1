"""Train the spectral filter without labels."""

from collections.abc import Callable, Iterable
from os import PathLike

import numpy as np
import torch
from torch import Tensor

from meshcorr._support.options import whole_number
from meshcorr._support.progress import progress
from meshcorr.errors import InputError
from meshcorr.geometry.cache import cached_array
from meshcorr.io import MeshLike, as_mesh, mesh_files
from meshcorr.learn.deep_shells.shapes import FEATURE_MODES, SpectralBatch, rows, working_copy
from meshcorr.learn.deep_shells.shells import fit_soft, shell, with_normals
from meshcorr.learn.deep_shells.sinkhorn import sinkhorn
from meshcorr.learn.deep_shells.spectral_filter import SpectralFilter
from meshcorr.learn.training.processes import usable_device
from meshcorr.mesh import Mesh

LEVELS = 6, 7, 8, 10, 12, 14, 17, 21
_SPECTRAL_WEIGHT = 0.3
_LEARNING_RATE, _LOSS_SCALE, _GRADIENT_LENGTH = 0.005, 1e3, 1e-3
# Entries of one batch of transport plans; a step holds about 50 bytes for each.
_MOST_ENTRIES = 250_000_000


def train(
    meshes: str | PathLike[str] | Iterable[MeshLike],
    *,
    steps: int = 90,
    batch: int = 4,
    samples: int = 450,
    seed: int = 0,
    device: str | None = None,
    report: Callable[[int, float], object] | None = None,
) -> SpectralFilter:
    """A filter trained on a folder or a list of meshes, in any poses and with no ground truth.

    Spectra go through the disk cache.

    Args:
        meshes: Shapes of one kind, each with 200 vertices or more.
        steps: The number of optimiser steps.
        batch: The number of random ordered pairs in a step.
        samples: The number of points on each shape.
        seed: The seed of the first weights, the pairs and the samples.
        device: A torch device; by default a GPU if there is one.
        report: Called as `report(step, loss)` at each step.
    """
    steps, batch = whole_number("steps", steps, 1, 10**7), whole_number("batch", batch, 1, 256)
    samples, seed = whole_number("samples", samples, 50, 6000), whole_number("seed", seed, 0, 2**32)
    if batch * samples**2 > _MOST_ENTRIES:
        raise InputError(f"batch × samples² must be at most {_MOST_ENTRIES:,}, to fit in memory")
    where = usable_device(device)
    given = mesh_files(meshes) if isinstance(meshes, str | PathLike) else meshes
    loaded = [as_mesh(mesh) for mesh in given]
    if len(loaded) < 2:
        raise InputError(f"Deep Shells trains on two meshes or more, not {len(loaded)}")
    shapes = SpectralBatch.stack([_prepare(mesh) for mesh in progress(loaded, label="spectra")])
    return fit_filter(
        SpectralBatch(*(field.to(where) for field in shapes)), steps, batch, samples, seed, report
    )


def fit_filter(
    shapes: SpectralBatch,
    steps: int,
    batch: int,
    samples: int,
    seed: int = 0,
    report: Callable[[int, float], object] | None = None,
) -> SpectralFilter:
    """Minimise the registration loss over pairs of `shapes`, on their device. The result is on the CPU."""
    device, count, rng = shapes.mass.device, len(shapes.mass), np.random.default_rng(seed)
    model = SpectralFilter(seed).to(device)
    optimiser = torch.optim.Adam(model.parameters(), _LEARNING_RATE, fused=True)
    for step in progress(range(steps), label="training"):
        first = rng.integers(count, size=batch)
        second = (first + rng.integers(1, count, size=batch)) % count
        a, b = (shapes.select(torch.as_tensor(indices, device=device)) for indices in (first, second))
        with torch.enable_grad():
            loss = registration_loss(model, a, b, a.sample(samples, rng), b.sample(samples, rng))
            optimiser.zero_grad()
            (_LOSS_SCALE * loss).mean().backward()
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(1, 2 * (1 - step / steps))
        # Cut to one length, the late, small gradients count as much as the first ones.
        if torch.nn.utils.clip_grad_norm_(model.parameters(), _GRADIENT_LENGTH).isfinite():
            optimiser.step()
        if report is not None:
            report(step + 1, loss.mean().item())
    return model.cpu()


def registration_loss(
    model: SpectralFilter, a: SpectralBatch, b: SpectralBatch, on_a: Tensor, on_b: Tensor
) -> Tensor:
    """For each pair (B,), the mean squared gap between the deformed source and its soft matches.

    It is averaged over both directions and all levels, at the vertices `on_a` and `on_b` (B, s).
    """
    plan, gaps = sinkhorn(model(a, on_a), model(b, on_b)), []
    for level in (min(level, a.modes) for level in LEVELS):
        points, radius = shell(b, level, _SPECTRAL_WEIGHT)
        basis, y = a.vectors[..., :level], rows(with_normals(points, b.faces, radius), on_b)
        deformed = basis @ fit_soft(rows(basis, on_a), y[..., :-3], plan)
        x = rows(with_normals(deformed, a.faces, radius), on_a)
        plan = sinkhorn(x, y)
        x, y = x[..., :3], y[..., :3]
        gaps.append(torch.cat([x - plan.pull(y), plan.push(x) - y], 1).square().sum(2).mean(1))
    return torch.stack(gaps).mean(0)


def _prepare(mesh: Mesh) -> SpectralBatch:
    surface = working_copy(mesh)
    if len(surface.vertices) < FEATURE_MODES:
        raise InputError(f"{mesh.name}: too coarse to train on; it needs {FEATURE_MODES} connected vertices")
    key = "working spectrum", Mesh(surface.vertices, surface.faces).fingerprint, FEATURE_MODES
    stacked = cached_array(key, lambda: np.vstack(surface.eigenpairs(FEATURE_MODES)))
    return SpectralBatch.of(surface, stacked[0], stacked[1:])
