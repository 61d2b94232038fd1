"""What the network expects of the map between two shapes, on their samples."""

from functools import cache
from importlib.resources import as_file, files
from importlib.resources.abc import Traversable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from meshcorr._support.storage import read_archive
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.prior.invariants import Invariants
from meshcorr.matching.auto.prior.network import HINTS, NUMPY, Parameters, predict

WEIGHTS, KIND, FORMAT_VERSION = files(__package__) / "weights.npz", "prior", 1
# The network reads only the first samples, as its cost grows with their square.
READ = 128
# No match is held less likely than this, so a network that is sure and wrong can be outvoted.
LEAST_CHANCE = 0.02


class Expectation(NamedTuple):
    """Of the s samples of one shape, given the t samples of the other."""

    chances: np.ndarray  # (s, t) of each match; rows sum to 1
    nearby: np.ndarray  # (s, t) the chance that the match is near each: see `Sketch.nearness`
    shared: np.ndarray  # (s,) the chance of having a counterpart
    lid: np.ndarray  # (s,) the chance of lying on a surface that only closes a break
    area: np.ndarray  # (s,)

    def surprise(self, images: np.ndarray, is_shared: np.ndarray) -> np.ndarray:
        """In nats, at each sample's match (..., s) or at its having none."""
        nearby = self.nearby[np.arange(len(self.area)), images]
        chance = np.where(is_shared, self.shared * nearby, 1 - self.shared)
        return -np.log((chance + LEAST_CHANCE) / (1 + LEAST_CHANCE))


class Belief(NamedTuple):
    ways: tuple[Expectation, Expectation]  # from a into b, and back
    alike: float  # the log odds that the two are of one kind and side
    symmetric: float  # that the kind has no left and right
    trust: float  # the chance that they are alike, times that of two guesses at one match agreeing

    def given(self, likelihood: np.ndarray) -> "Belief":
        """With the chances after hints of this likelihood (s, t). They propose, but change no surprise."""
        ways = []
        for way, hints, other in zip(self.ways, (likelihood, likelihood.T), self.ways[::-1], strict=True):
            chances = (way.chances + LEAST_CHANCE * other.area) * (hints + 1e-12)
            ways.append(way._replace(chances=chances / chances.sum(axis=1, keepdims=True)))
        return self._replace(ways=(ways[0], ways[1]))

    def beside(self, unaided: "Belief") -> "Belief":
        """With the mean of both surprises: an odd landmark can make the network forget what it knew."""
        there, back = (
            x._replace(nearby=np.sqrt((x.nearby + LEAST_CHANCE) * (y.nearby + LEAST_CHANCE)) - LEAST_CHANCE)
            for x, y in zip(self.ways, unaided.ways, strict=True)
        )
        return self._replace(ways=(there, back), trust=max(self.trust, unaided.trust))


def sureness(trust: float) -> float:
    """From 0 to 1. Even a sure prior spreads its guesses at a match, and has a trust of only a half."""
    return min(2 * trust, 1)


def belief(a: Pyramid, b: Pyramid, landmarks: np.ndarray) -> Belief:
    """Given pairs (L, 2) of samples that match, of which the network reads the first few."""
    count = min(READ, len(a.sketch.samples), len(b.sketch.samples))
    seen = [shape.invariants.first(count) for shape in (a, b)]
    hints = np.full((2, count, HINTS), np.inf, np.float32)
    for own, shape, samples in zip(hints, (a, b), landmarks[:HINTS].T, strict=True):
        own[:, : len(samples)] = shape.sketch.distances[:count, samples]
    found = predict(parameters(), Invariants(*map(np.stack, zip(*seen, strict=True))), hints)
    spreads = [NUMPY.softmax(-4 * count * np.square(shape.sketch.distances[:, :count])) for shape in (a, b)]
    on_a, on_b = (spread @ each for spread, each in zip(spreads, found.embedding, strict=True))
    logits = on_a @ on_b.T

    def expectation(k: int, own: Pyramid, other: Pyramid, logits: np.ndarray) -> Expectation:
        chances = NUMPY.softmax(logits)
        nearby = chances @ other.sketch.nearness
        shared, lid = (spreads[k] @ expit(each[k]) for each in (found.shared, found.lid))
        return Expectation(chances, nearby, shared, lid, own.sketch.area)

    ways = expectation(0, a, b, logits), expectation(1, b, a, logits.T)
    agreement = [
        np.average(np.vecdot(way.chances, way.nearby), weights=way.area * way.shared + 1e-9) for way in ways
    ]
    alike = float(found.alike.mean())
    told = Belief(ways, alike, float(found.symmetric.mean()), float(expit(alike) * np.mean(agreement)))
    return told.beside(belief(a, b, landmarks[:0])) if len(landmarks) else told


@cache
def parameters(weights: Traversable = WEIGHTS, kind: str = KIND) -> Parameters:
    with as_file(weights) as path:
        arrays = read_archive(path, kind, FORMAT_VERSION)
    return {name: each.astype(np.float32) for name, each in arrays.items() if each.dtype.kind == "f"}
