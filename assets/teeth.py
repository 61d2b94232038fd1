"""Molar crowns: open patches with cusps, of a random kind of tooth and a random individual of that kind."""

import numpy as np
from scipy.spatial import Delaunay

from assets.variation import Random, waves


def crown(kind: int, random: Random, count: int, amount: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vertices, faces, and the place (n, 2) of each vertex, which all crowns of one `kind` share.

    `amount` is about the relative spread of the individuals' cusps.
    """
    common = np.random.default_rng(kind)
    # A place is a point of the unit sphere, drawn flat about its pole, so that the walls get their share.
    rank = np.arange(count) + 0.5
    rim = random.uniform(1.45, 1.7)
    polar = np.arccos(1 - rank / count * (1 - np.cos(rim)))
    turn = rank * np.pi * (3 - np.sqrt(5)) + random.uniform(0, 2 * np.pi)
    place = polar[:, None] * np.c_[np.cos(turn), np.sin(turn)]
    place += random.normal(0, 0.3 / np.sqrt(count), place.shape)
    polar = np.linalg.norm(place, axis=1)
    plan = place * (np.tanh(1.15 * polar) / polar)[:, None]

    cusps = int(common.integers(4, 7))
    angles = 2 * np.pi * (np.arange(cusps) + common.uniform(-0.25, 0.25, cusps)) / cusps
    tips = common.uniform(0.5, 0.72, (cusps, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    tips += random.normal(0, 0.1 * amount, tips.shape)
    heights = common.uniform(0.35, 0.8) * common.uniform(0.5, 1.3, cusps)
    heights *= np.exp(random.normal(0, amount) + random.normal(0, 0.7 * amount, cusps))
    widths = common.uniform(0.24, 0.36, cusps) * np.exp(random.normal(0, 0.5 * amount, cusps))
    wear = random.uniform(0.04, 0.16)
    reach = np.hypot(np.linalg.norm(plan[:, None] - tips, axis=2), wear) / widths
    relief = np.exp(-(reach**1.5)) @ heights
    for first in common.choice(cusps, 3, replace=False):  # Crests run from cusp to cusp.
        start, crest = tips[first], tips[first - common.integers(1, 3)] - tips[first]
        off = plan - start - np.outer(np.clip((plan - start) @ crest / (crest @ crest), 0, 1), crest)
        relief += 0.11 * np.exp(random.normal(0, 2 * amount) - (off**2).sum(1) / 0.015)
    # One end of a molar stands higher than the other.
    relief += common.uniform(0, 0.14) * np.exp(random.normal(0, amount)) * np.tanh(4 * plan[:, 0])
    wall = common.uniform(0.6, 1) * np.logaddexp(0, 6 * (polar - 0.95)) / 6
    vertices = np.c_[
        plan * (common.uniform(1, 1.4) * np.exp(random.normal(0, 0.4 * amount)), 1), relief - wall
    ]
    for source, wavelength, size in (
        (common, 3, 0.07), (common, 1, 0.015), (random, 3, 0.25 * amount), (random, 0.7, 0.05 * amount)
    ):  # fmt: skip
        vertices += size * waves(plan, source, wavelength, 3)
    faces = Delaunay(place).simplices.astype(np.int64)
    margin = rim - 0.1 + 0.05 * waves(plan, random, 3)[:, 0]
    return vertices, faces[(polar < np.minimum(margin, rim - 0.04))[faces].all(1)], place
