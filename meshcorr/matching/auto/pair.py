"""One matching problem, as every stage of the default matcher receives it."""

from typing import NamedTuple

from meshcorr.matching.auto.guidance import Guidance
from meshcorr.matching.auto.prepare.shape import Prepared
from meshcorr.matching.auto.settings import Settings, Weights


class Pair(NamedTuple):
    """Two shapes, of which a is the more likely to be a part, and what is known of the map."""

    a: Prepared
    b: Prepared
    known: Guidance
    settings: Settings
    scale: float | None = None  # length on b for a unit of length on a, if the caller knows it
    mirrored: bool = False  # whether b is the mirror image of the caller's shape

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
