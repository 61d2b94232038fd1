"""One matching problem, as every stage of the default matcher receives it."""

from typing import NamedTuple

import numpy as np

from meshcorr.matching.auto.changes import Change, Cut, Reflection, Swap
from meshcorr.matching.auto.guidance import NO_LANDMARKS, Guidance, guidance, sample_descriptors
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.prepare.sketch import Sketch
from meshcorr.matching.auto.prior.belief import Belief, belief
from meshcorr.matching.auto.settings import DEFAULT, Settings, Weights
from meshcorr.matching.method import Arrays


class Pair(NamedTuple):
    """Two shapes, on one side and with some cuts, and what is known of the map between them."""

    a: Pyramid
    b: Pyramid
    known: Guidance
    settings: Settings
    given: tuple[Sketch, Sketch]  # of the caller's shapes
    changes: tuple[Change, ...] = ()  # by which a and b came from those, in order
    scale: float | None = None  # length on b for a unit of length on a, if the caller knows it
    belief: Belief | None = None
    charges: Weights | None = None  # the terms for mirroring a shape unasked, or for leaving its lid on
    doubt: float = 0.0  # 1 less the prior's sureness, on the side where that is greater

    @classmethod
    def of(
        cls,
        a: Pyramid,
        b: Pyramid,
        settings: Settings = DEFAULT,
        *,
        landmarks: np.ndarray = NO_LANDMARKS,
        features: Arrays | None = None,
        scale: float | None = None,
    ) -> "Pair":
        """With any landmarks (L, 2) and features on the vertices of the working copies."""
        known = guidance(a, b, settings, landmarks, sample_descriptors(a, b, features, settings))
        return cls(a, b, known, settings, (a.sketch, b.sketch), scale=scale)

    @property
    def is_open(self) -> bool:
        return self.a.is_open or self.b.is_open

    @property
    def mirrored(self) -> bool:
        return any(isinstance(each, Reflection) for each in self.changes)

    def ordered(self) -> "Pair":
        """The same problem, from the shape that is the more likely to be a part."""
        return self.swapped() if self.b.rank > self.a.rank else self

    def swapped(self) -> "Pair":
        """The same problem, from b into a."""
        return self._replace(
            a=self.b,
            b=self.a,
            known=self.known.swapped(),
            changes=(*self.changes, Swap()),
            scale=self.scale and 1 / self.scale,
            belief=self.belief and self.belief._replace(ways=self.belief.ways[::-1]),
        )

    def reflected(self) -> "Pair":
        """The same problem, for a map that reverses orientation."""
        return self._replace(b=self.b.mirror_image, changes=(*self.changes, Reflection()), belief=None)

    def cut(self, cut: Cut) -> "Pair":
        """The same problem, for what a cut leaves of a."""
        (on_a, on_b), (own, other) = self.known.on_surfaces.T, self.known.descriptors
        landmarks, descriptors = np.c_[cut.stand_in[on_a], on_b], (own[cut.samples_on_whole], other)
        known = guidance(cut.rest, self.b, self.settings, landmarks, descriptors)
        return self._replace(a=cut.rest, known=known, changes=(*self.changes, cut), belief=None)

    def informed(self) -> "Pair":
        """The same problem, with the prior's belief about it."""
        return self._replace(belief=belief(self.a, self.b, self.known.on_samples))

    def steered(self) -> "Pair":
        """The same informed problem, with a belief that has taken in the landmarks and features."""
        if not (self.belief and self.known.gaps.any()):
            return self
        likelihood = np.exp(-self.settings.hint_weight / 2 * np.square(self.known.gaps, dtype=np.float32))
        return self._replace(belief=self.belief.given(likelihood))

    def guided_like(self, given: "Pair") -> "Pair":
        """The same problem, with what is known of the unchanged one that it came from."""
        for change in self.changes:
            if not isinstance(change, Reflection):
                given = given.cut(change) if isinstance(change, Cut) else given.swapped()
        return self._replace(known=given.known)

    def with_landmarks(self, landmarks: np.ndarray = NO_LANDMARKS) -> "Pair":
        """The same problem, with these landmarks (L, 2) in place of its own."""
        return self._replace(known=guidance(self.a, self.b, self.settings, landmarks, self.known.descriptors))
