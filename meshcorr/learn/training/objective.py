"""The losses of one step, and when each joins."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from meshcorr.learn import losses
from meshcorr.learn.data.precision import fast_products
from meshcorr.learn.encoder import Encoding, grid_positions, sample
from meshcorr.learn.training import processes
from meshcorr.learn.training.examples import UNLABELLED, Batch, Examples
from meshcorr.learn.training.settings import Settings
from meshcorr.learn.training.trainee import Trainee

PHOTOGRAPHS_JOIN = 0.6  # the share of training after which unlabelled ones do


def step_loss(
    trainee: Trainee, examples: Examples, settings: Settings, elapsed: float, rng: np.random.Generator
) -> Tensor:
    """The loss of one random batch, when the share `elapsed` of training is over."""
    size = -(-settings.batch // processes.place()[1])
    batch = examples.draw(rng, examples.mesh != UNLABELLED, size)
    loss = _labelled(trainee, _half_mirrored(trainee, batch, rng), settings, rng)
    if settings.m2m and not trainee.is_tied and len(trainee.embeddings) > 1:
        loss = loss + settings.m2m * _between_meshes(trainee, rng)
    if (examples.mesh == UNLABELLED).any() and elapsed >= PHOTOGRAPHS_JOIN:
        batch = examples.draw(rng, examples.mesh == UNLABELLED, -(-size // 2))
        loss = loss + _unlabelled(trainee, batch, settings.i2m_photos, rng)
    return loss


def _labelled(trainee: Trainee, batch: Batch, settings: Settings, rng: np.random.Generator) -> Tensor:
    """Mask, category, labelled points, and the cycles from these images."""
    encoding, device = _encoded(trainee, batch, rng), batch.features.device
    pixels, known = _pixels(encoding, batch.positions), (batch.mask != 0.5).float()
    loss = 2 * functional.binary_cross_entropy_with_logits(encoding.foreground, batch.mask, known)
    loss = loss + 0.1 * functional.cross_entropy(encoding.category, torch.tensor(batch.mesh, device=device))
    # All else that a photograph without a mask teaches is background, so its points must count as animal.
    at_points = functional.logsigmoid(sample(encoding.foreground[..., None], batch.positions)).mean((1, 2))
    lacks_mask = (batch.mask == 0.5).flatten(1).any(1) & torch.as_tensor(batch.has_points, device=device)
    loss = loss - 0.3 * (at_points * lacks_mask).mean()
    supervised = (
        losses.soft_cross_entropy_loss if settings.supervised == "soft" else losses.expected_geodesic_loss
    )
    shown = np.isin(batch.mesh, list(trainee.templates))
    for rows, vertices in trainee.stacks(batch.mesh, shown & batch.has_points):
        distances = np.stack([trainee.templates[batch.mesh[k]].distances(batch.vertices[k]) for k in rows])
        error = supervised(pixels[rows], vertices, torch.from_numpy(distances).to(device))
        loss = loss + len(rows) / len(shown) * error
    if settings.i2m or settings.i2m_all:
        positions = _on_animal(encoding, batch, rng)
        spread = _pixels(encoding, positions)
        # One mesh at random is an unbiased estimate of the mean over all.
        anywhere = rng.integers(len(trainee.embeddings), size=len(shown))
        for weight, through in ((settings.i2m, batch.mesh), (settings.i2m_all, anywhere)):
            for rows, vertices in trainee.stacks(through, shown & (weight > 0)):
                cycle = losses.image_to_mesh_loss(spread[rows], vertices, positions[rows])
                loss = loss + len(rows) / len(shown) * weight * cycle
    return loss


def _between_meshes(trainee: Trainee, rng: np.random.Generator) -> Tensor:
    """m2m, from some of the samples of a few meshes."""
    cycles, device = [], trainee.metric.device
    for mesh in rng.permutation(list(trainee.templates))[:4].tolist():
        template, other = trainee.templates[mesh], trainee.vertices(_any_mesh(trainee, rng, but=mesh))
        distances = torch.from_numpy(template.distances(template.samples)).to(device)
        starts = torch.as_tensor(rng.permutation(len(distances))[:128], device=device)
        cycles.append(losses.mesh_to_mesh_loss(trainee.vertices(mesh), other, distances, starts=starts))
    return torch.stack(cycles).mean()


def _unlabelled(trainee: Trainee, batch: Batch, weight: float, rng: np.random.Generator) -> Tensor:
    """i2m through any mesh, held close to what the teacher sees.

    Any one-to-one map closes the cycle, and the head can tell a photograph from a render. Left alone,
    it would give photographs a map of their own that ignores anatomy.
    """
    assert trainee.teacher is not None
    with torch.no_grad(), fast_products(batch.features.device):
        taught = trainee.teacher.decode_both_ways(batch.features)
    encoding, positions = _encoded(trainee, batch, rng), _on_animal(taught, batch, rng)
    pixels, vertices = _pixels(encoding, positions), trainee.vertices(_any_mesh(trainee, rng)).detach()
    targets = losses.match_probabilities(_pixels(taught, positions), vertices, temperature=0.035)
    straying = -(targets * losses.log_match_probabilities(pixels, vertices)).sum(-1).mean()
    mask = torch.where(batch.mask == 0.5, taught.foreground.sigmoid(), batch.mask)
    return (
        weight * losses.image_to_mesh_loss(pixels, vertices, positions)
        + 0.5 * straying
        + functional.binary_cross_entropy_with_logits(encoding.foreground, mask)
    )


def _half_mirrored(trainee: Trainee, batch: Batch, rng: np.random.Generator) -> Batch:
    """The batch, with about half of the symmetric animals reflected in place and relabelled.

    The trunk's features of a mirror image are nearly its own, reversed. So this costs nothing, and
    the head cannot tell left from right by anything but the arrangement of the parts.
    """
    for k in np.flatnonzero(rng.random(len(batch.mesh)) < 0.5):
        template = trainee.templates.get(batch.mesh[k])
        if template is not None and template.mirror is not None:
            batch.features[k], batch.mask[k] = batch.features[k].flip(1), batch.mask[k].flip(1)
            batch.positions[k, :, 0] *= -1
            batch.vertices[k] = template.mirror[batch.vertices[k]]
    return batch


def _encoded(trainee: Trainee, batch: Batch, rng: np.random.Generator) -> Encoding:
    features = batch.features
    # Dropping channels keeps the head from leaning on the few that only renders have.
    kept = torch.from_numpy(rng.random((len(features), 1, 1, features.shape[-1])) > 0.1).to(features)
    # Fused attention is slower to differentiate on so few tokens.
    with fast_products(features.device), sdpa_kernel(SDPBackend.MATH):
        return trainee.encoder.decode(features * (kept / 0.9))


def _any_mesh(trainee: Trainee, rng: np.random.Generator, but: int = -1) -> int:
    return int(rng.choice([mesh for mesh in range(len(trainee.embeddings)) if mesh != but]))


def _pixels(encoding: Encoding, positions: Tensor) -> Tensor:
    return functional.normalize(sample(encoding.embedding, positions), dim=-1)


def _on_animal(encoding: Encoding, batch: Batch, rng: np.random.Generator, count: int = 64) -> Tensor:
    """Positions (B, count, 2) of distinct pixels on the true, or else predicted, mask."""
    share = torch.where(batch.mask == 0.5, encoding.foreground.detach().sigmoid() ** 2, batch.mask).flatten(1)
    clocks = torch.from_numpy(rng.standard_exponential(share.shape, np.float32)).to(share.device)
    chosen = ((share + 1e-9) / clocks).topk(count).indices
    return grid_positions(batch.mask.shape[1], share.device).flatten(0, 1)[chosen]
