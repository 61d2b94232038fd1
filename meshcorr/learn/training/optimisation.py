"""The training loop: its schedule, and checkpoints."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from meshcorr._support.progress import progress
from meshcorr.learn.data.templates import Template
from meshcorr.learn.model import CanonicalMaps
from meshcorr.learn.training import processes
from meshcorr.learn.training.checkpoints import Checkpoint
from meshcorr.learn.training.examples import UNLABELLED, Examples
from meshcorr.learn.training.objective import PHOTOGRAPHS_JOIN, step_loss
from meshcorr.learn.training.settings import Settings
from meshcorr.learn.training.trainee import Trainee

CHECKPOINT_SECONDS = 15.0
SMOOTH_MODES = 8  # The coefficients of this mode move half as fast as those of the first.


def optimise(
    model: CanonicalMaps,
    templates: Mapping[int, Template],
    examples: Examples,
    settings: Settings,
    checkpoint: Checkpoint | None = None,
) -> None:
    """Fit the parameters that require gradients. Only the meshes in `templates` are supervised."""
    has_maps = len(model.meshes) > 1 and not settings.starts_from_pixels(len(templates))
    is_tied = has_maps if settings.embeddings == "auto" else settings.embeddings == "tied"
    trainee = Trainee(model, templates, is_tied, processes.anywhere((examples.mesh == UNLABELLED).any()))
    head = [each for each in model.encoder.parameters() if each.requires_grad]
    spectral = [trainee.metric] if is_tied else [c for c in model.embeddings.parameters() if c.requires_grad]
    optimiser = torch.optim.AdamW(
        [{"params": head, "weight_decay": 0.05}, {"params": spectral, "weight_decay": 0}], fused=True
    )
    (rank, count), first = processes.place(), 0
    if checkpoint is not None:
        checkpoint.describe(
            {"number of processes": count} | ({} if rank else {"labels": examples.fingerprint})
        )
        first = checkpoint.restore(model, trainee, optimiser, examples)
    processes.share(list(trainee.own_state().values()))
    examples = examples.through(model.encoder.standardised)

    factors = 1, 1 if is_tied else 2
    saved = time.monotonic()
    steps = range(first, settings.steps)
    for step in progress(steps, label="training") if rank == 0 else steps:
        elapsed = step / settings.steps
        for group, factor in zip(optimiser.param_groups, factors, strict=True):
            group["lr"] = factor * settings.rate * min((step + 1) / 30, 1, 2 * (1 - elapsed))
        if (step - 1) / settings.steps < PHOTOGRAPHS_JOIN <= elapsed:
            trainee.appoint_teacher()
        # A step's randomness depends on its number alone, so a resumed run repeats an unbroken one.
        rng = np.random.default_rng([settings.seed, step, rank])
        optimiser.zero_grad()
        step_loss(trainee, examples, settings, elapsed, rng).backward()
        processes.average_gradients(head + spectral)
        torch.nn.utils.clip_grad_norm_(head, 1.0)
        with _favouring_smooth_modes([] if is_tied else spectral):
            optimiser.step()
        is_due = time.monotonic() - saved > CHECKPOINT_SECONDS or step + 1 == settings.steps
        if checkpoint is not None and rank == 0 and is_due:
            checkpoint.save(model, trainee, optimiser, step + 1)
            saved = time.monotonic()
    trainee.finish()


@contextmanager
def _favouring_smooth_modes(coefficients: Sequence[Tensor]) -> Iterator[None]:
    """Shorten the steps of coefficients (Q, D) about in proportion to their eigenvalues, which grow linearly.

    Adam gives every mode an equal step. The many fine ones then fill an embedding with noise at any rate
    that lets the smooth ones move.
    """
    before = [each.detach().clone() for each in coefficients]
    yield
    for each, old in zip(coefficients, before, strict=True):
        mode = torch.arange(len(each), device=each.device)[:, None]
        each.detach().lerp_(old, mode / (mode + SMOOTH_MODES))
