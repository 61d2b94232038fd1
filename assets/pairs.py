"""Random pairs of shapes with dense ground truth, for fitting and testing a matcher."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from assets.populations import PEOPLE, Individual, population, vertices_at
from assets.variation import Random, warp
from meshcorr.benchmark.damage import Damaged, damage, overlapping_cuts, surviving_map
from meshcorr.mesh.topology import edge_table, face_areas

# fmt: off
FAMILIES = {
    "quadruped": 21, "person": 9, "person_hand": 2, "head": 1.5, "face": 1.5, "bust": 4, "hand": 1,
    "insect": 2, "spider": 1, "fish": 2, "snake": 0.3, "bird": 2, "tooth": 5, "organ": 7, "sheet": 1.5,
    "creature": 11, "doll": 4, "branches": 1.5, "star": 2, "bone": 4, "vertebra": 2, "furniture": 5,
    "vehicle": 2, "aircraft": 4, "vessel": 3.5, "machine": 3, "tongs": 2,
}
"""How often each is drawn. The five after the first need Anny: see `assets.people`."""
UNFAMILIAR = {"lamp": 1, "hull": 1, "tool": 1}
"""Families on which the prior is never trained, so that they show how far to trust it."""
DAMAGES = {
    "": 42, "cut": 14, "ball": 3, "holes": 5, "view": 7, "overlap": 12, "capped": 7, "fused": 3, "noise": 2,
    "tip": 5, "cut+noise": 2, "points": 2, "view+noise+points": 1,
}
"""How often each is drawn. Any other string that `meshcorr.benchmark.damage` takes can be asked for."""
# fmt: on
KINSHIPS = {"same": 25, "kin": 25, "other": 50}
OPEN_FAMILIES = ("person_hand", "head", "face", "bust", "tooth", "sheet")


@dataclass(frozen=True, eq=False)
class Pair:
    """Two meshes, each (vertices, faces), in unrelated positions, units and vertex orders."""

    a: tuple[np.ndarray, np.ndarray]
    b: tuple[np.ndarray, np.ndarray]
    a_to_b: np.ndarray
    """For each vertex of A, the vertex of B nearest to its true place; -1 where B has no counterpart."""
    b_to_a: np.ndarray
    mirrored: bool
    """Whether the true map reverses orientation. Never so for a symmetric body."""
    symmetric: bool
    """Whether the intact body is its own mirror image, pose aside."""
    family: str
    damage: str
    intact_b: tuple[np.ndarray, np.ndarray]
    """B before any damage, on which to measure geodesic errors."""
    b_origin: np.ndarray
    """For each vertex of B, the vertex of `intact_b` at its place; -1 on a floor or a lid."""

    @property
    def truth(self) -> np.ndarray:
        """Rows (vertex of A, vertex of B), for every vertex of A that has a counterpart."""
        shared = np.flatnonzero(self.a_to_b >= 0)
        return np.c_[shared, self.a_to_b[shared]]


def random_pair(
    seed: int, cache: Path | str, family: str | None = None, kind: str | None = None, opposed: bool = False
) -> Pair:
    """The pair of this number, of a random one of `FAMILIES` and `DAMAGES` unless they are given.

    The folder `cache` keeps the meshed rest bodies. If `opposed`, B is nearly the reflection of A, pose and
    all, so that the mirrored map fits best even where it is wrong.
    """
    random = np.random.default_rng(seed)
    family = family or draw(FAMILIES, random)
    kind = draw_damage(family, random) if kind is None else kind
    (a, b), reflection = population(family, 2, draw(KINSHIPS, random), random, Path(cache))
    is_reflected = random.random() < 0.5 or opposed
    if opposed:
        size = np.sqrt(face_areas(*a[:2]).sum())
        b = a._replace(vertices=a.vertices + warp(a.vertices, random, size, random.uniform(0, 0.15), None))
    if is_reflected and reflection is not None:
        b = b._replace(place=b.place * reflection)  # each limb is then posed as the other side's was
    a, b = _scattered(a, False, random), _scattered(b, is_reflected, random)
    a_to_b, b_to_a = vertices_at(a.place, b), vertices_at(b.place, a)
    if kind == "overlap":
        first, second = overlapping_cuts(a[:2], b[:2], a_to_b, random)
    else:
        kinds = (kind, "") if random.random() < 0.7 else ("", kind)
        first, second = damage(*a[:2], kinds[0], random), damage(*b[:2], kinds[1], random)
    return Pair(
        trimmed(first, random),
        trimmed(second, random),
        surviving_map(a_to_b, first, second),
        surviving_map(b_to_a, second, first),
        is_reflected and reflection is None,
        reflection is not None,
        family,
        kind,
        b[:2],
        second.origin,
    )


def draw(odds: Mapping[str, float], random: Random) -> str:
    return str(random.choice(list(odds), p=np.divide(list(odds.values()), sum(odds.values()))))


def are_strangers(first: str, second: str) -> bool:
    """Whether two families have nothing in common. Those of the human body may: a head has a face."""
    return first != second and not {first, second} <= {*PEOPLE, "hand"}


def draw_damage(family: str, random: Random) -> str:
    """One of `DAMAGES`. An open patch has no inside to fuse or close, no tips, and no hidden side."""
    kind = draw(DAMAGES | ({"fused": 20} if family == "person" else {}), random)  # their limbs often touch
    return "" if family in OPEN_FAMILIES and kind.startswith(("fused", "capped", "view", "tip")) else kind


def trimmed(mesh: Damaged, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """The mesh, more often than not with the saw teeth of its rims evened out, as a clean cut leaves them."""
    if not len(mesh.faces) or random.random() < 0.4:
        return mesh.vertices, mesh.faces
    edges, _, uses = edge_table(mesh.faces)
    here, there = np.r_[edges[uses == 1], edges[uses == 1, ::-1]].T
    vertices = mesh.vertices.copy()
    np.add.at(vertices, here, 0.6 * (vertices[there] - vertices[here]) / np.bincount(here)[here, None])
    return vertices, mesh.faces


def _scattered(shape: Individual, reflected: bool, random: Random) -> Individual:
    """The shape in a random vertex order, position and unit."""
    order = random.permutation(len(shape.vertices))
    vertices, faces = damage(
        shape.vertices[order], np.argsort(order)[shape.faces], "mirror" * reflected, random
    )[:2]
    vertices = Rotation.random(random_state=random).apply(vertices) + random.normal(size=3)
    return Individual(vertices * np.exp(random.normal(0, 0.5)), faces, shape.place[order])
