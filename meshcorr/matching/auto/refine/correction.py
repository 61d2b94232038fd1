"""Skin that has slid is put back, as far as a network trained on generated pairs can tell where."""

from importlib.resources import files

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.geometry.procrustes import turned
from meshcorr.geometry.shell import moved_normals
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prior.belief import parameters
from meshcorr.matching.auto.refine.clues import Sighting, clues, sightings
from meshcorr.matching.auto.refine.corrector import slide
from meshcorr.matching.auto.refine.elastic import Maps, OneWay

WEIGHTS, KIND = files(__package__) / "corrector.npz", "corrector"
CAUTION = 0.85  # the share of its step that is taken, as it knows real shapes less well than generated ones


def corrected(pair: Pair, maps: Maps) -> Maps:
    """Relaxed maps between the surfaces, moved by the mean of what the network says of either direction."""
    both = tuple(sightings(pair, maps))

    def slid(own: Sighting, other: Sighting) -> np.ndarray:
        weights = parameters(WEIGHTS, KIND)  # type: ignore[arg-type]
        field = slide(weights, clues(own, other).batched())[0]
        coarse = own.shape.coarsened
        return coarse.sample(own.stencil.spread(CAUTION / 2 * field), coarse.feet)

    def moved(own: Sighting, other: Sighting, forth: np.ndarray, back: np.ndarray) -> OneWay:
        points, target = own.way.points, other.shape.surface
        step = own.way.shared[:, None] * (turned(jacobians(own), forth) - target.sample(back, points))
        images = target.sample(target.vertices, points) + step
        return own.way._replace(points=target.closest(images, target.vertex_near(points)))

    slides = in_threads(slid, [both, both[::-1]])
    forward, backward = in_threads(moved, [(*both, *slides), (*both[::-1], *slides[::-1])])
    return forward, backward


def jacobians(seen: Sighting) -> np.ndarray:
    """The rotation and scale (n, 3, 3) that the map is around each vertex."""
    shell, moved = seen.shape.fine, seen.way.moved
    rotations, log_scale = shell.local_similarities(moved, moved_normals(moved, shell.shape.faces))
    return rotations * np.exp(shell.smooth(log_scale[:, None], 0.04 * seen.size))[..., None]
