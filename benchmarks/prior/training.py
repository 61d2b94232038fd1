"""Batches of pairs, the loss, and the steps that lower it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from assets.variation import Random
from benchmarks.training import TORCH, Example, Tensors, random_layers, stacked
from meshcorr.matching.auto.prior.invariants import Invariants
from meshcorr.matching.auto.prior.network import DEPTH, HEADS, LAYERS, predict

STRANGERS, WRONG_SIDES, LEAST_OVERLAP = 0.08, 0.4, 0.2
# Samples of each shape, in turns. The cost grows with their square.
SIZES = 96, 128


class Lesson(NamedTuple):
    """What the network should say of one shape of a pair."""

    misses: np.ndarray  # (s, t) how far each sample of the other shape is from the true place
    shared: np.ndarray  # (s,)
    lid: np.ndarray  # (s,)
    alike: float
    symmetric: float


def initial_parameters(random: Random) -> dict[str, np.ndarray]:
    decays = {f"{block}.decay": np.linspace(3.3, -1, HEADS) for block in range(DEPTH)}
    return random_layers(LAYERS, random) | decays


def drawn_pair(examples: Sequence[Example], size: int, random: Random) -> list[tuple[Invariants, Lesson]]:
    """Two shapes of `size` samples each. A few are of different families, and some of different sides."""
    while True:
        first, second = (examples[k] for k in random.integers(len(examples), size=2))
        is_stranger = random.random() < STRANGERS and first["family"] != second["family"]
        groups = first, second if is_stranger else first
        members = random.permutation(
            min(len(each["lid"]) for each in groups) if is_stranger else len(first["lid"])
        )[:2]
        is_turned = random.random() < (0.5 if first["symmetric"] else WRONG_SIDES)
        truths = first["truth"][int(is_turned), members, members[::-1]]
        if (truths >= 0).mean(axis=1).max() > LEAST_OVERLAP:
            break
    alike, is_reflected = not is_stranger and (first["symmetric"] or not is_turned), random.random() < 0.5
    shapes = [
        Invariants(*(group[name][k] for name in Invariants._fields))
        for group, k in zip(groups, members, strict=True)
    ]
    rows = [_spread(shape.distances, size, random) for shape in shapes]
    drawn = []
    for own, other in (0, 1), (1, 0):
        shape = Invariants(*(each.astype(np.float32) for each in shapes[own].take(rows[own])))
        # Real surfaces are rougher or smoother than generated ones.
        noise = 0.12 * random.normal(size=shape.traits.shape) + 0.1 * random.normal(
            size=shape.traits.shape[1]
        )
        shape = shape._replace(traits=shape.traits + noise)
        true, group = truths[own][rows[own]], groups[own]
        misses = shapes[other].distances[true][:, rows[other]]
        lesson = Lesson(
            misses, true >= 0, group["lid"][members[own], rows[own]], alike, float(group["symmetric"])
        )
        drawn.append((shape.reflected() if is_reflected ^ (is_turned and own) else shape, lesson))
    return drawn


def losses(parameters: Tensors, shapes: Invariants, lesson: Lesson) -> Tensors:
    """Cross entropies, of a batch of tensors. Only pairs that are alike teach matches."""
    misses, shared, lid, alike, symmetric = map(torch.as_tensor, lesson)
    found, entropy = predict(parameters, shapes, TORCH), functional.binary_cross_entropy_with_logits
    log_chances = (found.embedding @ found.embedding.roll(len(alike) // 2, 0).mT).log_softmax(-1)
    # The true place lies between samples, and the samples' cells share the unit area.
    wanted, taught = (
        (-1.3 * misses.shape[-1] * misses.square()).clip(min=-40).softmax(-1),
        shared * alike[:, None],
    )
    return {
        "match": -((wanted * log_chances).sum(-1) * taught).sum() / (taught.sum() + 1),
        "shared": entropy(found.shared, shared, alike[:, None]),
        "lid": entropy(found.lid, lid),
        "alike": 0.5 * entropy(found.alike, alike),
        "symmetric": 0.3 * entropy(found.symmetric, symmetric),
    }


def batch_losses(
    examples: Sequence[Example], batch: int, parameters: Tensors, step: int, random: Random
) -> Tensors:
    """Of so many drawn pairs."""
    pairs = [drawn_pair(examples, SIZES[step % len(SIZES)], random) for _ in range(batch)]
    shapes, lessons = zip(*(pair[side] for side in (0, 1) for pair in pairs), strict=True)
    return losses(parameters, Invariants(*stacked(shapes, parameters)), Lesson(*stacked(lessons, parameters)))  # type: ignore[arg-type]


def _spread(distances: np.ndarray, count: int, random: Random) -> np.ndarray:
    """Farthest points (count,). Other ones each time keep a shape from being learnt by heart."""
    distances = distances.astype(np.float32) * random.uniform(0.85, 1.15, len(distances)).astype(np.float32)
    rows, gaps = np.empty(count, int), distances[random.integers(len(distances))].copy()
    for k in range(count):
        rows[k] = gaps.argmax()
        np.minimum(gaps if k else np.inf, distances[rows[k]], out=gaps)
    return rows
