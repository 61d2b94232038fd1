"""`align(method="universal")`: the default matcher, with image features to propose and judge its maps."""

from functools import partial

import numpy as np

from meshcorr._support.options import whole_number
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.surface import Surface
from meshcorr.geometry.upright import best_stance, upright_rotation
from meshcorr.learn.data.appearance import appearance, shared_features
from meshcorr.learn.data.people import as_person, is_quadruped, limb_pairs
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
    mirror: bool | None = None,
    scale: float | None = None,
    trunk: str = DEFAULT_TRUNK,
    views: int | str = 16,
) -> WorkingMap:
    """The map between two working copies, from `views` renders of each as the `trunk` sees them.

    Between a person and an animal, and with no `landmarks`, arms go to forelegs and legs to hind legs.
    """
    views, network = whole_number("views", views, 4, 1000), Trunk(trunk)
    ups = [_up(each) for each in (a, b)]
    if not len(landmarks) and not mirror and _are_person_and_animal(a, b):
        on_a, on_b = limb_pairs(a.mesh, b.mesh).T
        landmarks, mirror = np.c_[a.nearest[on_a], b.nearest[on_b]], False
    matched = partial(pipeline.match, a, b, landmarks=landmarks, mirror=mirror, scale=scale)
    # The views of both shapes must agree on which way is up: features of a shape on its head would mislead.
    levels = [upright_rotation(up).T for up in ups if up is not None]
    if len(levels) < 2:
        level, rough = side_view(a.vertices, a.faces), matched()
        # A mirror image is seen from the reflected places, by cameras that still keep left and right.
        flip = np.array([-1 if rough.mirrored else 1, 1, 1])
        turn = best_rotation(a.vertices * flip, b.sample(b.vertices, rough.forward), a.mass)
        levels = [level, flip[:, None] * level * flip @ turn]
    on_a, on_b = shared_features(
        (a, b), [appearance(each, network, level, views) for each, level in zip((a, b), levels, strict=True)]
    )
    return matched(features=(on_a, on_b))


def _up(surface: Surface) -> np.ndarray | None:
    """Which way is up in the working copy of a person, or of a shape that stands on four legs."""
    if person := as_person(surface.mesh):
        return person.up @ surface.frame.rotation
    stance = best_stance(surface.vertices, surface.mass)
    return stance.up if stance.legs >= 4 else None


def _are_person_and_animal(a: Surface, b: Surface) -> bool:
    return any(as_person(one.mesh) and is_quadruped(other.mesh) for one, other in ((a, b), (b, a)))
