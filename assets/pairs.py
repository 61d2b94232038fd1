"""Random pairs of shapes with dense ground truth, for fitting and testing a matcher."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from assets import people
from assets.body_plans import PLANS
from assets.creature import GRID_STEP
from assets.meshing import contour, remesh
from assets.skeleton import Body, Species, blend_motions
from assets.teeth import crown
from assets.variation import Random, carried, varied, warp, waves
from meshcorr._support.storage import read_archive, write_archive
from meshcorr.benchmark.damage import Damaged, damage, overlapping_cuts, surviving_map
from meshcorr.mesh.topology import compact, edge_table, face_areas, vertex_normals

Arrays = Mapping[str, np.ndarray]
CACHE_VERSION = 1
"""Part of each cached file's name. Raise it when the bodies or their meshing change."""

# fmt: off
FAMILIES = {
    "quadruped": 0.36, "person": 0.18, "person_hand": 0.04, "head": 0.03, "face": 0.04, "hand": 0.03,
    "insect": 0.04, "spider": 0.02, "fish": 0.025, "snake": 0.01, "bird": 0.025, "bone": 0.09, "tooth": 0.11,
}
"""How often each is drawn. The four after the first need Anny: see `assets.people`."""
DAMAGES = {
    "": 0.34, "cut": 0.18, "ball": 0.08, "holes": 0.09, "view": 0.07, "overlap": 0.12, "fused": 0.06,
    "noise": 0.03, "cut+noise": 0.03,
}
"""How often each is drawn. Any other string that `meshcorr.benchmark.damage` takes can be asked for."""
# fmt: on
OPEN_FAMILIES = ("person_hand", "head", "face", "tooth")
SPECIES_COUNT = {"quadruped": 24, "bone": 16}
"""Species meshed for each body plan; 4 for those not listed."""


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
    kinship: str
    """"same" for one individual in two poses, "kin" for two of one species, or "other" species."""
    strength: float
    """Of the poses: 0.3 is mild and 1 is strong."""
    scale: float
    """The square root of intact B's area over intact A's."""
    intact_b: tuple[np.ndarray, np.ndarray]
    """B before any damage, on which to measure geodesic errors."""
    b_origin: np.ndarray
    """For each vertex of B, the vertex of `intact_b` at its place; -1 on a floor."""

    @property
    def truth(self) -> np.ndarray:
        """Rows (vertex of A, vertex of B), for every vertex of A that has a counterpart."""
        shared = np.flatnonzero(self.a_to_b >= 0)
        return np.c_[shared, self.a_to_b[shared]]


class _Shape(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray
    place: np.ndarray
    """Where each vertex lies on the shape's own template."""
    abroad: np.ndarray
    """Where it lies on the other shape's template."""


def random_pair(seed: int, cache: Path | str, family: str | None = None, kind: str | None = None) -> Pair:
    """The pair of this number, of a random one of `FAMILIES` and `DAMAGES` unless they are given.

    Rest bodies take about a second each to mesh, so they are kept in the folder `cache`.
    """
    random = np.random.default_rng(seed)
    drawn_family, drawn_kind = _draw(FAMILIES, random), _draw(DAMAGES, random)
    family = family or drawn_family
    if kind is None:
        # An open patch has no inside to fuse, and one view sees nearly all of it.
        kind = "" if family in OPEN_FAMILIES and drawn_kind in ("fused", "view") else drawn_kind
    kinship = _draw({"same": 0.3, "kin": 0.25, "other": 0.45}, random)
    strength = random.uniform(0.25, 1)
    if family in PLANS:
        kinship = "kin" if family == "bone" else kinship
        shapes = _creatures(family, kinship, strength, random, Path(cache))
    elif family == "tooth":
        kinship, shapes = "kin", _teeth(random)
    else:
        kinship = "same" if kinship == "same" else "kin"
        shapes = _people(family, kinship, strength, random, Path(cache))
    symmetric = PLANS[family].symmetric if family in PLANS else family not in ("tooth", "person_hand")
    mirrored = not symmetric and random.random() < 0.5
    a, b = _scattered(shapes[0], False, random), _scattered(shapes[1], mirrored, random)
    a_to_b, b_to_a = _true_map(a, b), _true_map(b, a)
    if kind == "overlap":
        first, second = overlapping_cuts(a[:2], b[:2], a_to_b, random)
    else:
        kinds = (kind, "") if random.random() < 0.7 else ("", kind)
        first, second = damage(*a[:2], kinds[0], random), damage(*b[:2], kinds[1], random)
    trimmed = random.random() < 0.6
    return Pair(
        _trimmed(first) if trimmed else first[:2],
        _trimmed(second) if trimmed else second[:2],
        surviving_map(a_to_b, first, second),
        surviving_map(b_to_a, second, first),
        mirrored,
        symmetric,
        family,
        kind,
        kinship,
        strength,
        float(np.sqrt(face_areas(*b[:2]).sum() / face_areas(*a[:2]).sum())),
        b[:2],
        second.origin,
    )


def _draw(chances: Mapping[str, float], random: Random) -> str:
    return str(random.choice(list(chances), p=list(chances.values())))


def _cached(cache: Path, name: str, make: Callable[[], Arrays]) -> Arrays:
    path = cache / f"{name}-v{CACHE_VERSION}.npz"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        write_archive(path, "rest body", CACHE_VERSION, make())
    return _read(path)


@lru_cache(maxsize=256)
def _read(path: Path) -> Arrays:
    return read_archive(path, "rest body", CACHE_VERSION)


@lru_cache(maxsize=256)
def _species(plan: str, number: int) -> Species:
    return PLANS[plan].species(np.random.default_rng([crc32(plan.encode()), number]))


def _rest_meshes(species: Species, seed: int) -> Arrays:
    """Two unrelated triangulations."""
    body, meshes = Body(species), {}
    skin = contour(body, GRID_STEP)
    for side, count in enumerate(np.random.default_rng(seed).integers(2800, 4000, 2)):
        meshes[f"vertices{side}"], meshes[f"faces{side}"] = remesh(body, *skin, count, 0, 2 * seed + side)
    return meshes


def _creatures(plan: str, kinship: str, strength: float, random: Random, cache: Path) -> list[_Shape]:
    numbers = random.choice(SPECIES_COUNT.get(plan, 4), 2, replace=False).tolist()
    numbers = numbers if kinship == "other" else numbers[:1] * 2
    individuals = random.integers(2**31, size=2).tolist()
    across = 2 if PLANS[plan].symmetric else None
    shapes = []
    for own, side in enumerate(random.permutation(2)):
        species, other = _species(plan, numbers[own]), _species(plan, numbers[1 - own])
        meshes = _cached(cache, f"{plan}{numbers[own]}", partial(_rest_meshes, species, numbers[own]))
        rest, faces = meshes[f"vertices{side}"], meshes[f"faces{side}"]
        body = Body(species)
        weights = body.weights(rest)
        traits = np.random.default_rng(individuals[0 if kinship == "same" else own])
        individual = varied(species, traits, 0.05 if plan == "hand" else 0.1)
        vertices = carried(rest, weights, species, individual)
        # Capsules are smoother than flesh or bone. A species' lumps are its own, and an individual adds some.
        folded = np.c_[rest[:, :2], np.abs(rest[:, 2])] if across else rest
        lumps = waves(folded, np.random.default_rng(numbers[own]), 0.25) + 0.7 * waves(folded, traits, 0.25)
        vertices += (
            0.05 * np.minimum(body.thickness(rest), 0.1)[:, None] * lumps * vertex_normals(rest, faces)
        )
        vertices += warp(rest, traits, 1.2, 0.08, across)
        pose = PLANS[plan].pose(individual, random, strength)
        vertices = blend_motions(vertices, weights, Body(individual, pose).motions)
        abroad = carried(rest, weights, species, other) if kinship == "other" else rest
        shapes.append(_Shape(vertices, faces, _with_normals(rest, faces), _with_normals(abroad, faces)))
    return shapes


def _people(family: str, kinship: str, strength: float, random: Random, cache: Path) -> list[_Shape]:
    bodies = _cached(cache, "anny", people.anny_bodies)
    region = {"person": "body", "person_hand": "hand"}.get(family, family)

    def attached(seed: int) -> Arrays:
        rest, faces = people.triangulation(bodies, region, 3000 + 100 * seed, seed)
        return {"rest": rest, "faces": faces, **people.attachment(bodies, rest)}

    individuals, shapes = random.integers(2**31, size=2).tolist(), []
    for own, seed in enumerate(random.choice(9 if region == "body" else 4, 2, replace=False).tolist()):
        mesh = _cached(cache, f"{family}{seed}", partial(attached, seed))
        traits = np.random.default_rng(individuals[0 if kinship == "same" else own])
        turns = people.random_turns(bodies, random, strength)
        build = int(traits.integers(people.BUILDS))
        if region in ("head", "face"):  # Builds differ little in their features, and have no expressions.
            vertices = people.posed(bodies, build, 0 * turns, mesh["corners"], mesh["shares"])
            vertices += warp(mesh["rest"], traits, 0.2, 0.1, 0) + warp(mesh["rest"], traits, 0.07, 0.08, 0)
            vertices += warp(mesh["rest"], random, 0.1, 0.08 * strength, None)
        else:
            vertices = people.posed(bodies, build, turns, mesh["corners"], mesh["shares"])
        place = _with_normals(mesh["rest"], mesh["faces"])
        shapes.append(_Shape(vertices, mesh["faces"], place, place))
    return shapes


def _teeth(random: Random) -> list[_Shape]:
    kind, amount, shapes = int(random.integers(2**31)), random.uniform(0.15, 0.4), []
    for count in random.integers(3000, 4200, 2):
        vertices, faces, place = crown(kind, random, count, amount)
        shapes.append(_Shape(vertices, faces, place, place))
    return shapes


def _with_normals(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Places (n, 6) that keep the two sides of an ear, or of a gap between fingers, apart."""
    return np.c_[points, 0.5 * np.sqrt(face_areas(points, faces).mean()) * vertex_normals(points, faces)]


def _scattered(shape: _Shape, mirrored: bool, random: Random) -> _Shape:
    """The shape's used vertices in a random order, position and unit."""
    order = random.permutation(compact(shape.faces, len(shape.vertices))[0])
    renumber = np.empty(len(shape.vertices), np.int64)
    renumber[order] = np.arange(len(order))
    vertices, faces = damage(shape.vertices[order], renumber[shape.faces], "mirror" * mirrored, random)[:2]
    vertices = Rotation.random(random_state=random).apply(vertices) + random.normal(size=3)
    return _Shape(vertices * np.exp(random.normal(0, 0.5)), faces, shape.place[order], shape.abroad[order])


def _trimmed(mesh: Damaged) -> tuple[np.ndarray, np.ndarray]:
    """The mesh with the saw teeth of its rims evened out, as a cut through the faces would leave them."""
    if not len(mesh.faces):
        return mesh.vertices, mesh.faces
    edges, _, uses = edge_table(mesh.faces)
    here, there = np.r_[edges[uses == 1], edges[uses == 1, ::-1]].T
    vertices = mesh.vertices.copy()
    np.add.at(vertices, here, 0.6 * (vertices[there] - vertices[here]) / np.bincount(here)[here, None])
    return vertices, mesh.faces


def _true_map(a: _Shape, b: _Shape) -> np.ndarray:
    distance, nearest = KDTree(b.place).query(a.abroad)
    edges, _, uses = edge_table(b.faces)
    # Beyond B's rim the nearest vertex is on the rim, and further off than the rim's own spacing.
    rim = edges[uses == 1]
    reach = np.full(len(b.place), np.inf)
    reach[rim] = np.linalg.norm(b.place[rim[:, 0]] - b.place[rim[:, 1]], axis=1, keepdims=True)
    return np.where(distance <= reach[nearest], nearest, -1)
