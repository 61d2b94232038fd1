"""Batches of pairs, the loss, and the steps that lower it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from assets.variation import Random
from benchmarks.prior.examples import Example
from meshcorr.matching.auto.prior.invariants import Invariants
from meshcorr.matching.auto.prior.network import DEPTH, HEADS, LAYERS, Backend, predict

Tensors = dict[str, torch.Tensor]
TORCH = Backend(
    torch,
    partial(torch.softmax, dim=-1),
    functional.gelu,
    lambda x: functional.layer_norm(x, x.shape[-1:]),
)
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


class Plan(NamedTuple):
    steps: int
    batch: int  # pairs
    rate: float
    frozen: tuple[str, ...] = ()  # layers that stay as they are


def initial_parameters(random: Random) -> dict[str, np.ndarray]:
    parameters = {name: random.normal(0, (3 * shape[1]) ** -0.5, shape) for name, shape in LAYERS.items()}
    offsets = {
        f"{name}.offset": np.zeros(shape[0])
        for name, shape in LAYERS.items()
        if not name.endswith(("bias", "vectors"))
    }
    return parameters | offsets | {f"{block}.decay": np.linspace(3.3, -1, HEADS) for block in range(DEPTH)}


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


def descend(state: Tensors, examples: Sequence[Example], plan: Plan) -> Iterator[dict[str, float]]:
    """Take the remaining steps, and yield the losses after each.

    `state` holds the parameters, the `step` and the optimiser's moments, and changes in place. Each step's
    batch depends only on its number, so a run that is resumed ends as one that was not.
    """
    steps, batch, rate, frozen = plan
    parameters = {name: each for name, each in state.items() if " " not in name and name != "step"}
    learnt = {name: each.requires_grad_() for name, each in parameters.items() if not name.startswith(frozen)}
    for step in range(int(state["step"]), steps):
        random = np.random.default_rng([steps, step])
        pairs = [drawn_pair(examples, SIZES[step % len(SIZES)], random) for _ in range(batch)]
        shapes, lessons = zip(*(pair[side] for side in (0, 1) for pair in pairs), strict=True)
        stacked = [
            [
                torch.tensor(np.array(field, np.float32), device=state["step"].device)
                for field in zip(*each, strict=True)
            ]
            for each in (shapes, lessons)
        ]
        found = losses(parameters, Invariants(*stacked[0]), Lesson(*stacked[1]))  # type: ignore[arg-type]
        gradients = torch.autograd.grad(torch.stack(list(found.values())).sum(), list(learnt.values()))
        pace = rate * min((step + 1) / 60, 1 - step / steps)
        with torch.no_grad():
            damping = 1 / torch.stack([each.norm() for each in gradients]).norm().clip(min=1)
            for (name, parameter), gradient in zip(learnt.items(), gradients, strict=True):
                parameter -= pace * (
                    _direction(state, name, damping * gradient, step)
                    + 0.03 * parameter * (parameter.ndim > 1)
                )
        state["step"] += 1
        yield {name: each.item() for name, each in found.items()}


def _direction(state: Tensors, name: str, gradient: torch.Tensor, step: int) -> torch.Tensor:
    """Muon's (Jordan et al. 2024) for the large matrices, scaled like Adam's, which does the rest."""
    mean = state.setdefault(f"mean {name}", torch.zeros_like(gradient)).lerp_(gradient, 0.07)
    if gradient.ndim == 1 or min(gradient.shape) < 64:
        square = state.setdefault(f"square {name}", torch.zeros_like(gradient)).lerp_(gradient.square(), 0.02)
        return mean / ((square / (1 - 0.98 ** (step + 1))).sqrt() + 1e-8)
    is_tall, x = gradient.shape[0] > gradient.shape[1], mean.lerp(gradient, 0.07)
    x = (x.T if is_tall else x) / (x.norm() + 1e-12)
    for _ in range(5):  # brings every singular value near 1
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return 0.2 * max(x.shape) ** 0.5 * (x.T if is_tall else x)


def _spread(distances: np.ndarray, count: int, random: Random) -> np.ndarray:
    """Farthest points (count,). Other ones each time keep a shape from being learnt by heart."""
    distances = distances.astype(np.float32) * random.uniform(0.85, 1.15, len(distances)).astype(np.float32)
    rows, gaps = np.empty(count, int), distances[random.integers(len(distances))].copy()
    for k in range(count):
        rows[k] = gaps.argmax()
        np.minimum(gaps if k else np.inf, distances[rows[k]], out=gaps)
    return rows
