"""`align(method="universal")`: the default matcher, with image features to propose and judge its maps."""

import numpy as np

from meshcorr._support.options import whole_number
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.surface import Surface
from meshcorr.geometry.upright import stances, upright_rotation
from meshcorr.learn.data.appearance import appearance, shared_features
from meshcorr.learn.data.pretrained import DEFAULT_TRUNK
from meshcorr.learn.encoder import Trunk
from meshcorr.matching.auto import pipeline
from meshcorr.matching.auto.guidance import NO_LANDMARKS
from meshcorr.matching.auto.pipeline import working_copy
from meshcorr.matching.method import WorkingMap
from meshcorr.render.views import side_view

__all__ = ["match", "working_copy"]


def match(
    a: Surface,
    b: Surface,
    *,
    landmarks: np.ndarray = NO_LANDMARKS,
    trunk: str = DEFAULT_TRUNK,
    views: int | str = 16,
) -> WorkingMap:
    """The map between two working copies, from `views` renders of each as the `trunk` sees them."""
    views, network = whole_number("views", views, 4, 1000), Trunk(trunk)
    looks = [
        appearance(each, network, level, views)
        for each, level in zip((a, b), _levels(a, b, landmarks), strict=True)
    ]
    on_a, on_b = shared_features((a, b), looks)
    return pipeline.match(a, b, landmarks=landmarks, features=(on_a, on_b))


def _levels(a: Surface, b: Surface, landmarks: np.ndarray) -> list[np.ndarray]:
    """Views of both shapes that agree on which way is up; features of a shape on its head would mislead."""
    best = [max(stances(each.vertices, each.mass), key=lambda s: (s.legs >= 3, s.score)) for each in (a, b)]
    if all(stance.legs >= 4 for stance in best):
        return [upright_rotation(stance.up).T for stance in best]
    level = side_view(a.vertices, a.faces)
    points = b.sample(b.vertices, pipeline.match(a, b, landmarks=landmarks).forward)
    return [level, level @ best_rotation(a.vertices, points, a.mass)]
