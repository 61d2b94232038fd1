"""What in two files is clutter, and which pieces are one thing: the pair decides, by its maps.

One file cannot tell a floor from a monitor's screen, or a heap of bones from the boxes of a chair. So it has
several scenes, and a *reading* is one scene of each file with the map between them. The first takes
everything, and takes what touches for one thing. Another must be clearly better to replace it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.matching.layers import Layers
from meshcorr.matching.pieces import MOST_ALTERNATIVES, AlignPair, align_along, align_objects
from meshcorr.mesh.objects import Part, Scene

Alternatives = tuple[Correspondence, ...]

CLEARLY_BETTER = 1.1
# A support counts for a reading if it fits better than the first number, and otherwise against it, with the
# second as its weight beside the objects. Its area plays no part, as a floor may have nearly all of that.
ALIKE, SUPPORT_WEIGHT = 0.35, 0.6
WORTH_OFFERING = 0.1  # the doubt that a rival must cast to be among the alternatives


class Reading(NamedTuple):
    """One scene of each file, and the map between them."""

    a: Scene
    b: Scene
    match: Correspondence


def best_reading(
    a: Sequence[Scene],
    b: Sequence[Scene],
    align_pair: AlignPair,
    landmarks: np.ndarray,
    initial: Correspondence | None = None,
    has_features: bool = False,
) -> Reading:
    """The reading of two files, given the scenes of each, fullest first.

    A support with one of the landmarks (L, 2) on it is never set aside.
    """
    a, b = (
        [scene for scene in scenes if not _sets_aside(scene, marked)]
        for scenes, marked in zip((a, b), landmarks.T, strict=True)
    )
    scenes = sorted(product(a, b), key=lambda pair: (max(_depths(*pair)), -min(_depths(*pair))))
    choices = [(here.together, there.together) for here, there in scenes]
    choices += [pair for pair in scenes if any(each.has_touching for each in pair)]
    if len(choices) > 1 or len(a[0].objects) > 1 or len(b[0].objects) > 1:
        align_pair = _Lean(align_pair)
    is_steered = has_features or initial is not None or len(landmarks) > 0
    align = partial(
        align_objects, align_pair=align_pair, landmarks=landmarks, initial=initial, is_steered=is_steered
    )
    if len(choices) == 1:
        return Reading(a[0], b[0], align(a[0], b[0]))

    layers, refusals = (Layers.of(a[-1]), Layers.of(b[-1])), []
    judged: list[_Judged] = []
    best = None
    for pair in choices:
        if best is not None and not best.is_open_to(_depths(*pair)):
            continue
        try:
            each = _Judged.of(Reading(*pair, align(*pair)), layers)
            whole = a[each.depths[0]], b[each.depths[1]]
            is_joined = all(len(x.objects) < len(y.objects) for x, y in zip(pair, whole, strict=True))
            if is_joined and not (each.is_close or is_steered):
                each = each.eased(*whole, align_pair)
        except InputError as refusal:  # a piece, or what is left beside a support, need not be a surface
            refusals.append(refusal)
        else:
            judged.append(each)
            best = each if best is None or each.replaces(best) else best
    if best is None:
        raise refusals[0]
    return best.challenged(max(judged, key=best.doubt_from))


def alternatives_of(again: Callable[[], Correspondence]) -> Alternatives:
    """The alternatives of a map that has to be made again for them."""
    return again().alternatives


class _Judged(NamedTuple):
    reading: Reading
    layers: tuple[Layers, Layers]
    fits: tuple[np.ndarray, np.ndarray]  # of each layer of each file
    depths: tuple[int, int]  # the number of supports that each sets aside

    @classmethod
    def of(cls, reading: Reading, layers: tuple[Layers, Layers]) -> "_Judged":
        fits = layers[0].fits(reading.match), layers[1].fits(reading.match.inverse)
        return cls(reading, layers, fits, _depths(reading.a, reading.b))

    @property
    def closeness(self) -> float:
        """The fit of what is certainly no support."""
        return float(np.sqrt(self.fits[0][-1] * self.fits[1][-1])) + 1e-9

    @property
    def is_close(self) -> bool:
        """Whether all that it keeps fits so well that nothing could be clearly better."""
        worst = min(fits[depth:].min() for fits, depth in zip(self.fits, self.depths, strict=True))
        return bool(worst * CLEARLY_BETTER > 1)

    @property
    def merit(self) -> float:
        """The closeness, raised by each support that finds its like, and lowered by one in the way."""
        factors = []
        for fits, depth in zip(self.fits, self.depths, strict=True):
            if len(own := 1 + SUPPORT_WEIGHT * (fits[:-1] - ALIKE)):
                factors.append(np.maximum(own[:depth], 1).prod() * own[depth:].prod())
        return self.closeness * float(np.mean(factors or [1]))

    def over(self, other: "_Judged") -> float:
        """How many times as good as another reading it is."""
        # A close fit speaks for itself, and a loose one is as good as its score. But pieces that are matched
        # apart are sure of themselves however they are turned, so scores judge only what is set aside.
        own, others = (x.closeness + (1 - x.closeness) * x.reading.match.score for x in (self, other))
        return self.merit / other.merit * (1 if self.depths == other.depths else own / others)

    def replaces(self, best: "_Judged") -> bool:
        """Whether it is clearly better, or is the same map without the strain of the joints."""
        is_same = self.depths == best.depths and self.layers[0].agree(self.reading.match, best.reading.match)
        return self.over(best) > (1 if is_same else CLEARLY_BETTER)

    def is_open_to(self, depths: tuple[int, int]) -> bool:
        """Whether a reading that sets aside so many supports is worth its alignments."""
        steps = np.subtract(depths, self.depths)
        # A support that has found its like, under objects that fit too, is not clutter in one file alone.
        is_alike = (steps > 0).sum() == 1 and self.closeness > ALIKE
        is_alike &= self.fits[steps.argmax()][self.depths[steps.argmax()]] * CLEARLY_BETTER > 1
        return not (self.is_close or is_alike) and (steps.max() <= 1 or self.reading.match.doubtful)

    def eased(self, a: Scene, b: Scene, align_pair: AlignPair) -> "_Judged":
        """With each piece of these scenes laid on its partner, if that is better: joints strain a map."""
        rough = self.reading.match
        match, is_guided = align_along(rough, a, b, align_pair)
        eased = _Judged.of(self.reading._replace(match=match), self.layers)
        if is_guided and not eased.is_close:
            match = replace(match, score=min(match.score, rough.score))
        return eased._replace(reading=self.reading._replace(match=match)) if eased.replaces(self) else self

    def doubt_from(self, rival: "_Judged") -> float:
        """The share of a file that it leaves out and a rival matches, less as the rival is worse."""
        lost = max(
            layers.shares[:-1] @ np.maximum(others - own, 0)[:-1]
            for layers, others, own in zip(self.layers, rival.fits, self.fits, strict=True)
        )
        return float(lost * min(rival.over(self), 1) ** 2)

    def challenged(self, rival: "_Judged") -> Reading:
        doubt, match, other = self.doubt_from(rival), self.reading.match, rival.reading.match
        match = replace(match, score=match.score * (1 - doubt))
        if doubt > WORTH_OFFERING:
            other = replace(other, score=min(other.score, 0.99 * match.score))
            match = replace(match, make_alternatives=partial(_with_rival, match.make_alternatives, other))
        return self.reading._replace(match=match)


@dataclass(eq=False)
class _Lean:
    """Aligns two parts only once, and keeps their map without the matcher's megabytes behind it."""

    align_pair: AlignPair
    known: dict[tuple[str, str], Correspondence] = field(default_factory=dict)

    def __call__(
        self, a: Part, b: Part, landmarks: np.ndarray, initial: Correspondence | None
    ) -> Correspondence:
        if (key := (a.key, b.key)) not in self.known:
            again = partial(self.align_pair, a, b, landmarks, initial)
            self.known[key] = replace(again(), make_alternatives=partial(alternatives_of, again))
        return self.known[key]


def _with_rival(make: Callable[[], Alternatives], rival: Correspondence) -> Alternatives:
    return tuple(sorted((rival, *make()[: MOST_ALTERNATIVES - 1]), key=lambda other: -other.score))


def _depths(a: Scene, b: Scene) -> tuple[int, int]:
    return len(a.supports), len(b.supports)


def _sets_aside(scene: Scene, vertices: np.ndarray) -> bool:
    """Whether any of the vertices is on a support, and on no object."""
    on_supports = (vertices[np.isin(vertices, support.vertices)] for support in scene.supports)
    return any(len(own) and not np.isin(own, scene.core.vertices).all() for own in on_supports)
