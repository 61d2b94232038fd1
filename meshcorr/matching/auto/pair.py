"""One matching problem, as every stage of the default matcher receives it."""

from typing import NamedTuple

import numpy as np

from meshcorr.matching.auto.guidance import NO_LANDMARKS, Guidance, guidance
from meshcorr.matching.auto.prepare.shape import Pyramid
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

    @property
    def weights(self) -> Weights:
        """Of the terms by which its finalists are judged."""
        return self.settings.open_weights if self.is_open else self.settings.closed_weights

    def swapped(self) -> "Pair":
        """The same problem from b into a."""
        return self._replace(
            a=self.b, b=self.a, known=self.known.swapped(), scale=self.scale and 1 / self.scale
        )

    def reflected(self) -> "Pair":
        """The same problem, for a map that reverses orientation."""
        return self._replace(b=self.b.mirror_image, mirrored=True)
