"""Batches of maps between the samples of two shapes, and how they differ from one another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meshcorr.matching.auto.prepare.sketch import Sketch
from meshcorr.matching.auto.settings import Settings

# A point that lands this far from another is on another part of the shape.
ELSEWHERE = 0.25


class SampleMaps(NamedTuple):
    """c maps between the s samples of a and the t samples of b."""

    forward: np.ndarray  # (c, s) a sample of b
    backward: np.ndarray  # (c, t) a sample of a
    pins: np.ndarray  # (c, s) the sample of b that each is held to, or -1

    def take(self, rows: np.ndarray | Sequence[int] | slice) -> "SampleMaps":
        return SampleMaps(*(field[rows] for field in self))

    def reversed(self) -> "SampleMaps":
        pins = np.full(self.backward.shape, -1, np.int32)
        rows, pinned = np.nonzero(self.pins >= 0)
        pins[rows, self.pins[rows, pinned]] = pinned
        return SampleMaps(self.backward, self.forward, pins)


def unpinned(forward: np.ndarray, backward: np.ndarray) -> SampleMaps:
    return SampleMaps(
        forward.astype(np.int32), backward.astype(np.int32), np.full(forward.shape, -1, np.int32)
    )


def concatenate(batches: Sequence[SampleMaps]) -> SampleMaps:
    return SampleMaps(*map(np.concatenate, zip(*batches, strict=True)))


def round_trips(a: Sketch, forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
    """How far (c, s) each sample of a lands from itself, there and back."""
    back = backward.take(forward + np.arange(0, backward.size, backward.shape[1])[:, None])
    return a.distances.take(back + np.arange(0, a.distances.size, len(a.distances)))


def shared_part(
    a: Sketch, b: Sketch, forward: np.ndarray, backward: np.ndarray, settings: Settings
) -> np.ndarray:
    """Weights (c, s): about 0 for samples of a that b lacks, which land on its rim and do not come back."""
    if not b.on_rim.any():
        return np.ones(forward.shape, np.float32)
    is_lacking = b.on_rim.take(forward) & (round_trips(a, forward, backward) > settings.rim_gap)
    return np.where(is_lacking, np.float32(1e-3), np.float32(1))


def inverses(a: Sketch, b: Sketch, forward: np.ndarray, is_shared: np.ndarray, lead: float) -> np.ndarray:
    """For each sample of b (c, t), the shared sample of a that lands nearest.

    Those on a's rim have a `lead`, so that they claim all that lies beyond it.
    """
    handicaps = np.where(is_shared, -lead * a.on_rim, 9).astype(np.float32)
    return np.array(
        [(b.distances[:, row] + each).argmin(axis=1) for row, each in zip(forward, handicaps, strict=True)]
    )


def separation(a: Sketch, b: Sketch, maps: SampleMaps, row: int) -> np.ndarray:
    """The mean distance (c,) from each map to the one in `row`, in the direction where it is less.

    It is more for maps that differ much in one small place, as by a twisted head.
    """
    gaps = b.distances[maps.forward, maps.forward[row]], a.distances[maps.backward, maps.backward[row]]
    peaks = np.minimum(*(np.square(np.square(each)).mean(axis=1) for each in gaps)) ** 0.25
    return np.maximum(np.minimum(*(each.mean(axis=1) for each in gaps)), 0.4 * peaks)


def disagreement(a: Sketch, b: Sketch, maps: SampleMaps, row: int) -> np.ndarray:
    """The share (c,) of the area that each map and the one in `row` send apart, in the lesser direction."""
    there, back = b.distances[maps.forward, maps.forward[row]], a.distances[maps.backward, maps.backward[row]]
    return np.minimum((there > ELSEWHERE) @ a.area, (back > ELSEWHERE) @ b.area)


def distinct(
    a: Sketch, b: Sketch, maps: SampleMaps, energies: np.ndarray, count: int, gap: float
) -> list[int]:
    """The rows of up to `count` maps of finite energy, best first, no two of them within `gap`."""
    rows: list[int] = []
    energies = energies.copy()
    while len(rows) < count and np.isfinite(energies).any():
        rows.append(int(energies.argmin()))
        energies[separation(a, b, maps, rows[-1]) <= gap] = np.inf
    return rows
