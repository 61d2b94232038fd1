"""One matching problem, as every stage of the default matcher receives it."""

from typing import NamedTuple

import numpy as np

from meshcorr.matching.auto.cuts import Cut, cut_down
from meshcorr.matching.auto.guidance import NO_LANDMARKS, Guidance, guidance
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.prior.belief import Belief
from meshcorr.matching.auto.settings import Settings, Weights
from meshcorr.matching.method import Arrays


class Pair(NamedTuple):
    """Two shapes, of which a is the more likely to be a part, and what is known of the map."""

    a: Pyramid
    b: Pyramid
    known: Guidance
    settings: Settings
    scale: float | None = None  # length on b for a unit of length on a, if the caller knows it
    mirrored: bool = False  # whether b is the mirror image of the caller's shape
    belief: Belief | None = None
    charges: Weights | None = None  # the terms for mirroring a shape unasked, or for leaving its lid on
    cuts: tuple[Cut, ...] = ()  # by which a and b came from the caller's shapes, in order

    @classmethod
    def of(
        cls,
        a: Pyramid,
        b: Pyramid,
        settings: Settings | None = None,
        *,
        landmarks: np.ndarray = NO_LANDMARKS,
        features: Arrays | None = None,
        scale: float | None = None,
    ) -> "Pair":
        """With any landmarks (L, 2) and features on the vertices of the working copies."""
        settings = settings or Settings()
        return cls(a, b, guidance(a, b, settings, landmarks, features), settings, scale)

    @property
    def is_open(self) -> bool:
        return self.a.is_open or self.b.is_open

    def swapped(self) -> "Pair":
        """The same problem from b into a."""
        return self._replace(
            a=self.b,
            b=self.a,
            known=self.known.swapped(),
            scale=self.scale and 1 / self.scale,
            belief=self.belief and self.belief._replace(ways=self.belief.ways[::-1]),
            cuts=tuple(each._replace(side=1 - each.side) for each in self.cuts),
        )

    def cut(self, rows: np.ndarray, is_skin: bool) -> "Pair":
        """The same problem with only these faces of a; see `cut_down`. It forgets any features."""
        shape, cut = cut_down(self.a, rows, is_skin)
        on_a, on_b = self.known.on_surfaces.T
        known = guidance(shape, self.b, self.settings, np.c_[cut.stand_in[on_a], on_b], None)
        return self._replace(a=shape, known=known, belief=None, cuts=(*self.cuts, cut))

    def reflected(self) -> "Pair":
        """The same problem, for a map that reverses orientation."""
        return self._replace(b=self.b.mirror_image, mirrored=True, belief=None)
