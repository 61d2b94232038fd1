"""A map from elsewhere is judged only once its score or confidence is read, as most uses need neither."""

from collections.abc import Callable
from dataclasses import fields
from functools import cache, cached_property

import numpy as np

from meshcorr.correspondence import Correspondence
from meshcorr.correspondence.point_maps import jointly
from meshcorr.errors import InputError


def unjudged(match: Correspondence, has_own_inverse: bool) -> Correspondence:
    """The map, whose score is replaced, and whose confidences are lowered in place, on first use."""

    @cache
    def judge() -> float:
        from meshcorr.matching import reviewing

        ways = match.forward, match.backward
        there, back = (np.where(way.confidence > 0, way.vertex_map, -1) for way in ways)
        try:
            score, soundness = reviewing.review(
                match.source, match.target, there, back if has_own_inverse else None, match.mirrored
            )
        except InputError:  # a shape that cannot be matched cannot be vouched for
            return 0.0
        for way, sound in zip(ways, soundness, strict=True):
            way.confidence[:] = jointly(way.confidence, sound)
        return score

    return _Unjudged.of(match, judge)


class _Unjudged(Correspondence):
    """A copy that is made by `replace` or by pickling holds its score, like any other map."""

    @classmethod
    def of(cls, match: Correspondence, judge: Callable[[], float]) -> "_Unjudged":
        made = cls(*(getattr(match, field.name) for field in fields(match)))
        del vars(made)["score"]
        vars(made)["_waiting"] = match, judge
        return made

    @cached_property
    def score(self) -> float:  # type: ignore[override]
        return vars(self)["_waiting"][1]()

    @property
    def confidence(self) -> np.ndarray:
        _ = self.score
        return self.forward.confidence

    @cached_property
    def inverse(self) -> Correspondence:
        if "_waiting" not in vars(self):
            return super().inverse
        match, judge = vars(self)["_waiting"]
        return self.of(match.inverse, judge)
