"""The training loop: the losses of a batch, their schedule, and checkpoints."""

import time
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from meshcorr._support.progress import progress
from meshcorr.learn import losses
from meshcorr.learn.data.templates import Template
from meshcorr.learn.encoder import Encoding, grid_positions, sample
from meshcorr.learn.model import CanonicalMaps
from meshcorr.learn.training import processes
from meshcorr.learn.training.checkpoints import Checkpoint
from meshcorr.learn.training.examples import UNLABELLED, Batch, Examples
from meshcorr.learn.training.settings import Settings

CHECKPOINT_SECONDS = 15.0


def optimise(
    model: CanonicalMaps,
    templates: Mapping[int, Template],
    examples: Examples,
    settings: Settings,
    checkpoint: Checkpoint | None = None,
) -> None:
    """Fit the parameters that require gradients. Only the meshes in `templates` are supervised."""
    named = {name: each for name, each in model.named_parameters() if each.requires_grad}
    head = [each for name, each in named.items() if name.startswith("encoder.")]
    spectral = [each for name, each in named.items() if name.startswith("embeddings.")]
    optimiser = torch.optim.AdamW(
        [{"params": head, "weight_decay": 0.05}, {"params": spectral, "weight_decay": 0}], fused=True
    )
    (rank, count), first = processes.place(), 0
    if checkpoint is not None:
        checkpoint.describe(
            {"number of processes": count} | ({} if rank else {"labels": examples.fingerprint})
        )
        first = checkpoint.restore(model, optimiser, examples)
    bases = [model.embedding(mesh).basis for mesh in templates]
    processes.share([*named.values(), *bases, model.encoder.mean, model.encoder.deviation])

    # Embeddings that already agree move slowly: the head can tell meshes apart, and would let them drift.
    from_nothing = settings.start == "random" and (settings.consensus == "never" or len(templates) == 1)
    saved = time.monotonic()
    steps = range(first, settings.steps)
    for step in progress(steps, label="training") if rank == 0 else steps:
        elapsed = step / settings.steps
        for group, factor in zip(optimiser.param_groups, (1, 1.5 if from_nothing else 0.15), strict=True):
            group["lr"] = factor * settings.rate * min((step + 1) / 30, 1, 2 * (1 - elapsed))
        # A step's randomness depends on its number alone, so a resumed run repeats an unbroken one.
        rng = np.random.default_rng([settings.seed, step, rank])
        optimiser.zero_grad()
        step_loss(model, templates, examples, settings, elapsed, rng).backward()
        processes.average_gradients(list(named.values()))
        torch.nn.utils.clip_grad_norm_(head, 1.0)
        optimiser.step()
        is_due = time.monotonic() - saved > CHECKPOINT_SECONDS or step + 1 == settings.steps
        if checkpoint is not None and rank == 0 and is_due:
            checkpoint.save(model, optimiser, step + 1)
            saved = time.monotonic()


def step_loss(
    model: CanonicalMaps,
    templates: Mapping[int, Template],
    examples: Examples,
    settings: Settings,
    elapsed: float,
    rng: np.random.Generator,
) -> Tensor:
    """The loss of one random batch, when the share `elapsed` of training is over."""
    size, device = -(-settings.batch // processes.place()[1]), examples.device
    batch = examples.draw(rng, examples.mesh != UNLABELLED, size)
    # Dropping channels keeps the head from leaning on the few that only renders have.
    kept = torch.from_numpy(rng.random((size, 1, 1, batch.features.shape[-1])) > 0.1).to(device)
    mean = model.encoder.mean
    encoding = model.encoder.head(torch.addcmul(mean, batch.features - mean, kept / 0.9))
    pixels = functional.normalize(sample(encoding.embedding, batch.positions), dim=-1)
    known = batch.mask != 0.5
    loss = 2 * functional.binary_cross_entropy_with_logits(encoding.foreground, batch.mask, known.float())
    loss = loss + 0.1 * functional.cross_entropy(
        encoding.category, torch.as_tensor(batch.mesh, device=device)
    )

    def vertices(mesh: int) -> Tensor:
        embedding = model.embedding(mesh)
        return embedding(templates[mesh].samples if mesh in templates else embedding.origin)

    def any_mesh(but: int = -1) -> int:
        return int(rng.choice([mesh for mesh in range(len(model.meshes)) if mesh != but]))

    supervised = (
        losses.soft_cross_entropy_loss if settings.supervised == "soft" else losses.expected_geodesic_loss
    )
    spread, positions = _foreground_pixels(encoding, batch, rng)
    for mesh in np.intersect1d(batch.mesh, list(templates)).tolist():
        own, template, shown = vertices(mesh), templates[mesh], batch.mesh == mesh
        if (labelled := shown & batch.has_points).any():
            distances = torch.from_numpy(template.distances(batch.vertices[labelled].ravel())).to(device)
            loss = loss + labelled.mean() * supervised(pixels[labelled].flatten(0, 1), own, distances)
        if settings.i2m:
            loss = loss + shown.mean() * settings.i2m * losses.image_to_mesh_loss(
                spread[shown], own, positions[shown]
            )
        if settings.i2m_all:  # One mesh at random is an unbiased estimate of the mean over all.
            cycle = losses.image_to_mesh_loss(spread[shown], vertices(any_mesh()), positions[shown])
            loss = loss + shown.mean() * settings.i2m_all * cycle

    # m2m locks in whatever map it first meets, so it waits.
    if settings.m2m and len(model.meshes) > 1 and elapsed >= 0.5:
        for mesh in (chosen := rng.permutation(list(templates))[:4].tolist()):
            template = templates[mesh]
            distances = torch.from_numpy(template.distances(template.samples)).to(device)
            starts = torch.as_tensor(rng.permutation(len(distances))[:128], device=device)
            cycle = losses.mesh_to_mesh_loss(
                vertices(mesh), vertices(any_mesh(mesh)), distances, starts=starts
            )
            loss = loss + settings.m2m / len(chosen) * cycle

    weight = settings.i2m + settings.i2m_all
    if weight and (examples.mesh == UNLABELLED).any() and elapsed >= 0.4:
        batch = examples.draw(rng, examples.mesh == UNLABELLED, -(-size // 2))
        spread, positions = _foreground_pixels(model.encoder.head(batch.features), batch, rng)
        loss = loss + weight * losses.image_to_mesh_loss(spread, vertices(any_mesh()), positions)
    return loss


def _foreground_pixels(
    encoding: Encoding, batch: Batch, rng: np.random.Generator, count: int = 48
) -> tuple[Tensor, Tensor]:
    """Embeddings (B, count, D) and positions of distinct pixels on the true, or else predicted, mask."""
    share = torch.where(batch.mask == 0.5, encoding.foreground.detach().sigmoid() ** 2, batch.mask).flatten(1)
    clocks = torch.from_numpy(rng.standard_exponential(share.shape, np.float32)).to(share.device)
    chosen = ((share + 1e-9) / clocks).topk(count).indices
    positions = grid_positions(batch.mask.shape[1], share.device).flatten(0, 1)[chosen]
    return functional.normalize(sample(encoding.embedding, positions), dim=-1), positions
