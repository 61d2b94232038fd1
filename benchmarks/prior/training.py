"""The network's size, batches of pairs, and the loss."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from assets.pairs import are_strangers
from assets.variation import Random
from benchmarks.training import TORCH, Example, Tensors, noisy, random_layers, stacked
from meshcorr.matching.auto.prior.invariants import FLIP, Invariants
from meshcorr.matching.auto.prior.network import HEADS, HINTS, Array, predict

STRANGERS, WRONG_SIDES, LEAST_OVERLAP = 0.06, 0.3, 0.15
WHOLE_PAIRS = 0.5  # the share of them that is kept, as parts are harder
# The share of pairs that come with landmarks, and of those whose landmarks have left and right exchanged.
HINTED, CROSSED = 0.2, 0.1
WIDTH, DEPTH, RELATIONS, VECTORS, EMBEDDING = 96, 6, 16, 16, 64
_BLOCK = {
    "within": (3 * WIDTH, WIDTH),
    "bias": (HEADS, RELATIONS),
    "vectors": (2 * VECTORS, 3 * HEADS),
    "gathered": (WIDTH, WIDTH + HEADS * RELATIONS + 2 * VECTORS),
    "across": (2 * WIDTH, WIDTH),
    "received": (WIDTH, WIDTH),
    "widened": (2 * WIDTH, WIDTH),
    "narrowed": (WIDTH, 2 * WIDTH),
}
LAYERS = {
    "traits": (WIDTH, 12 + 2 * HINTS),
    "samples": (WIDTH, WIDTH),
    "scalars": (2 * RELATIONS, 8),
    "relations": (RELATIONS, 2 * RELATIONS),
    **{f"{block}.{name}": shape for block in range(DEPTH) for name, shape in _BLOCK.items()},
    "embedding": (EMBEDDING, WIDTH),
    "logits": (4, WIDTH),
}
"""The (outputs, inputs) of each matrix."""


class Lesson(NamedTuple):
    """How one shape of a pair is shown, and what the network should say of it."""

    rows: Any  # (r,) the samples that it reads
    is_reflected: Any
    landmarks: Any  # (HINTS,) samples, or -1
    truth: Any  # (s,) each sample's match, or -1
    lid: Any  # (s,)
    alike: Any
    symmetric: Any


def initial_parameters(random: Random) -> dict[str, np.ndarray]:
    """A block's `decay` (heads,) is the log rate at which its attention fades with distance."""
    decays = {f"{block}.decay": np.linspace(3.3, -1, HEADS) for block in range(DEPTH)}
    return random_layers(LAYERS, random) | decays


def drawn_pair(examples: Sequence[Example], random: Random) -> list[tuple]:
    """The `Invariants` and `Lesson` of two shapes. Some differ in their family or their side."""
    while True:
        first, second = (examples[k] for k in random.integers(len(examples), size=2))
        families = str(first["family"]), str(second["family"])
        is_stranger = random.random() < STRANGERS and are_strangers(*families)
        groups = first, second if is_stranger else first
        members = random.permutation(min(len(each["lid"]) for each in groups))[:2]
        is_turned = random.random() < (0.5 if first["symmetric"] else WRONG_SIDES)
        truths = first["truth"][int(is_turned), members, members[::-1]]
        least, most = sorted((truths >= 0).mean(axis=1))
        if most > LEAST_OVERLAP and (least < 0.9 or random.random() < WHOLE_PAIRS):
            break
    alike, is_reflected = not is_stranger and (first["symmetric"] or not is_turned), random.random() < 0.5
    landmarks, drawn = np.full((2, HINTS), -1), []
    if random.random() < HINTED:
        is_crossed = bool(first["symmetric"]) and random.random() < CROSSED
        matches, alike = first["truth"][int(is_turned ^ is_crossed), *members], alike and not is_crossed
        # People mark tips as often as not, and those are the first samples.
        marked = np.flatnonzero(matches >= 0)[: random.choice([16, len(matches)])]
        marked = random.permutation(marked)[: random.integers(HINTS) + 1]
        landmarks[:, : len(marked)] = marked, matches[marked]
    for own, (group, k) in enumerate(zip(groups, members, strict=True)):
        rows = group["spreads"][k, random.integers(group["spreads"].shape[1])]
        shown = rows, is_reflected ^ (is_turned and own == 1), landmarks[own]
        lesson = Lesson(*shown, truths[own], group["lid"][k], bool(alike), group["symmetric"])
        drawn.append((*(group[name][k] for name in Invariants._fields), *lesson))
    return drawn


def batch_losses(examples: Sequence[Example], batch: int, parameters: Tensors, random: Random) -> Tensors:
    """Of so many drawn pairs."""
    firsts, seconds = zip(*(drawn_pair(examples, random) for _ in range(batch)), strict=True)
    fields: list[Array] = stacked(firsts + seconds, parameters)
    whole: Array = Invariants(*fields[:5])
    lesson = Lesson(*fields[5:])
    shape, rows = torch.arange(2 * batch, device=whole.traits.device)[:, None], lesson.rows.long()
    across = shape[..., None], rows[..., None], rows[:, None]
    is_reflected = lesson.is_reflected.bool()[:, None, None, None]
    frames, bearings = whole.frames[shape, rows], whole.bearings.swapaxes(2, 3)[across].swapaxes(2, 3)
    flip = torch.where(is_reflected, frames.new_tensor(FLIP), 1)
    # Real surfaces are rougher or smoother than generated ones.
    on_each, on_columns = random.uniform(0.05, 0.28, 2)
    chosen: list[Array] = [
        noisy(whole.traits[shape, rows], on_each, on_columns, random),
        whole.positions[shape, rows] * flip[:, 0],
        torch.where(is_reflected, frames[:, :, [1, 0, 2]], frames) * flip,
        whole.distances[across],
        torch.where(is_reflected, bearings.flip(2), bearings),
    ]
    shapes = Invariants(*chosen)
    marked = lesson.landmarks.long()[:, None]
    hints = torch.where(marked < 0, torch.inf, whole.distances[*across[:2], marked])
    truth, other = lesson.truth[shape, rows].long(), shape.roll(batch, 0)
    misses = whole.distances[other[..., None], truth[..., None], rows.roll(batch, 0)[:, None]]
    wanted = misses, (truth >= 0).float(), lesson.lid[shape, rows], lesson.alike, lesson.symmetric
    with torch.autocast("cuda", torch.bfloat16, enabled=misses.is_cuda):
        return (_compiled() if misses.is_cuda else losses)(parameters, shapes, hints, *wanted)


@cache
def _compiled() -> Any:
    return torch.compile(losses)


def losses(parameters: Tensors, shapes: Invariants, hints: torch.Tensor, *wanted: torch.Tensor) -> Tensors:
    """`misses` (2 b, r, r) is how far the other's samples are from each true place, if they are alike."""
    (misses, shared, lid, alike, symmetric), entropy = wanted, functional.binary_cross_entropy_with_logits
    found = predict(parameters, shapes, hints, TORCH)
    log_chances = (found.embedding @ found.embedding.roll(len(alike) // 2, 0).mT).float().log_softmax(-1)
    # The true place lies between samples, and the samples' cells share the unit area.
    chances = (-1.3 * misses.shape[-1] * misses.square()).clip(min=-40).softmax(-1)
    taught = shared * alike[:, None]
    return {
        "match": -((chances * log_chances).sum(-1) * taught).sum() / (taught.sum() + 1),
        "shared": entropy(found.shared, shared, alike[:, None]),
        "lid": entropy(found.lid, lid),
        "alike": 0.5 * entropy(found.alike, alike),
        "symmetric": 0.3 * entropy(found.symmetric, symmetric),
    }
