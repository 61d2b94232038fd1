"""Several individuals of one kind, each in its own pose, with the same places marked on all of them."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy.spatial import KDTree

from assets import people, skins
from assets.body_plans import PLANS
from assets.creature import GRID_STEP
from assets.designs import DESIGNS
from assets.meshing import contour, remesh
from assets.skeleton import Body, Species, blend_motions
from assets.teeth import crown
from assets.things import Thing
from assets.variation import Random, between, carried, varied, warp, waves
from meshcorr._support.storage import read_archive, write_archive
from meshcorr.mesh.topology import compact, edge_table, face_areas, vertex_normals

Arrays = Mapping[str, np.ndarray]
CACHE_VERSION = 3
"""Part of each cached file's name. Raise it when the bodies or their meshing change."""
PEOPLE = {
    "person": ["body"],
    "person_hand": ["hand"],
    "head": ["head"],
    "face": ["face"],
    "bust": ["bust", "head", "face", "mask"],
}
"""The regions of the body that members show. Scans of one kind need not end in the same place."""
STRENGTHS = {"body": 1, "hand": 1, "bust": 0.1}  # of the poses of those regions
SKINS = {"organ": skins.organ, "sheet": skins.sheet}
SPECIES_COUNT = {"quadruped": 360}
"""Species meshed for each body plan; 20 for those not listed."""


class Individual(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray
    place: np.ndarray  # (n, d) where each vertex lies on the template of its population


class Population(NamedTuple):
    members: list[Individual]
    reflection: np.ndarray | None
    """The signs (d,) that take a place to its opposite, if the kind is its own mirror image, pose aside."""


def population(family: str, count: int, kinship: str, random: Random, cache: Path) -> Population:
    """Members of one family: the "same" individual, "kin" of one species or design, or "other" species.

    Rest bodies take about a second each to mesh, so they are kept in the folder `cache`.
    """
    seeds = random.integers(2**31, size=count)
    traits = [np.random.default_rng(seeds[0] if kinship == "same" else seed) for seed in seeds]
    if family in PLANS:
        members, across = (
            _creatures(family, traits, kinship, random, cache),
            2 if PLANS[family].symmetric else None,
        )
    elif family in PEOPLE:
        members, across = _people(family, traits, random, cache), None if family == "person_hand" else 0
    elif family in DESIGNS:
        members, across = _things(family, traits, kinship, random)
    elif family in SKINS:
        members, across = _skins(family, traits, random)
    else:
        kind, amount, across = int(random.integers(2**31)), random.uniform(0.15, 0.45), None
        members = [
            Individual(*crown(kind, random, size, amount)) for size in random.integers(3000, 4200, count)
        ]
    signs = np.where(np.arange(members[0].place.shape[1]) % 3 == across, -1, 1)
    return Population([_used(each) for each in members], None if across is None else signs)


def vertices_at(places: np.ndarray, shape: Individual) -> np.ndarray:
    """The vertex (p,) of a shape nearest to each place (p, d); -1 for a place beyond its rim."""
    distance, nearest = KDTree(shape.place, balanced_tree=False).query(places)
    edges, _, uses = edge_table(shape.faces)
    # Beyond the rim the nearest vertex is on the rim, and further off than the rim's own spacing.
    rim, reach = edges[uses == 1], np.full(len(shape.place), np.inf)
    reach[rim] = np.linalg.norm(shape.place[rim[:, 0]] - shape.place[rim[:, 1]], axis=1, keepdims=True)
    return np.where(distance <= reach[nearest], nearest, -1)


def _used(shape: Individual) -> Individual:
    used, faces, _ = compact(shape.faces, len(shape.vertices))
    return Individual(shape.vertices[used], faces, shape.place[used])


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


def _creatures(
    plan: str, traits: list[Random], kinship: str, random: Random, cache: Path
) -> list[Individual]:
    numbers = random.integers(SPECIES_COUNT.get(plan, 20), size=len(traits)).tolist()
    numbers = numbers if kinship == "other" else numbers[:1] * len(traits)
    across, template, members = 2 if PLANS[plan].symmetric else None, _species(plan, numbers[0]), []
    for k, (number, own) in enumerate(zip(numbers, traits, strict=True)):
        species = _species(plan, number)
        meshes = _cached(cache, f"{plan}{number}", partial(_rest_meshes, species, number))
        rest, faces, body = meshes[f"vertices{k % 2}"], meshes[f"faces{k % 2}"], Body(species)
        weights, individual = body.weights(rest), varied(species, own, 0.05 if plan == "hand" else 0.12)
        vertices = carried(rest, weights, species, individual)
        # Capsules are smoother than flesh or bone. A species' lumps are its own, and an individual adds some.
        folded, bred = (
            np.c_[rest[:, :2], np.abs(rest[:, 2])] if across else rest,
            np.random.default_rng(number),
        )
        lumps = waves(folded, bred, 0.25) + 0.7 * waves(folded, own, 0.25)
        height = 0.05 * np.minimum(body.thickness(rest), 0.1)[:, None] * lumps
        if kinship == "other":
            height += _outgrowths(folded, body.thickness(rest), own)
        vertices += height * vertex_normals(rest, faces) + warp(rest, own, 1.2, 0.08, across)
        pose = PLANS[plan].pose(individual, random, random.uniform(0.1, 1.25))
        vertices = blend_motions(vertices, weights, Body(individual, pose).motions)
        members.append(
            Individual(vertices, faces, _with_normals(carried(rest, weights, species, template), faces))
        )
    return members


def _outgrowths(points: np.ndarray, thickness: np.ndarray, random: Random) -> np.ndarray:
    """Heights (n, 1) of up to three humps, udders or horns, where the body is thick enough to bear them."""
    roots = random.choice(len(points), random.integers(0, 4), p=thickness**2 / (thickness**2).sum())
    widths, heights = thickness[roots] * random.uniform((0.2, 0.2), (0.9, 0.7), (len(roots), 2)).T
    return (np.exp(-np.square(points[:, None] - points[roots]).sum(axis=2) / widths**2) @ heights)[:, None]


def _people(family: str, traits: list[Random], random: Random, cache: Path) -> list[Individual]:
    bodies, members = _cached(cache, "anny", people.anny_bodies), []

    def attached(region: str, seed: int) -> Arrays:
        rest, faces = people.triangulation(bodies, region, 3000 + 100 * seed, seed)
        return {"rest": rest, "faces": faces, **people.attachment(bodies, rest)}

    meshings = np.resize(random.permutation(9 if family == "person" else 4), len(traits)).tolist()
    for own, seed, region in zip(traits, meshings, random.choice(PEOPLE[family], len(traits)), strict=True):
        mesh = _cached(cache, f"anny-{region}{seed}", partial(attached, region, seed))
        strength = random.uniform(0.1, 1.6)
        rest, faces, build = mesh["rest"], mesh["faces"], int(own.integers(len(bodies["vertices"])))
        turns = people.random_turns(bodies, random, strength * STRENGTHS.get(region, 0))
        vertices = people.posed(bodies, build, turns, mesh["corners"], mesh["shares"])
        if region in PEOPLE["bust"] and own.random() < 0.4:  # Faces differ more than Anny's do.
            vertices += warp(rest, own, 0.2, 0.1, 0) + warp(rest, own, 0.07, 0.08, 0)
            vertices += warp(rest, random, 0.1, 0.05 * strength, None)
        elif region == "body" and own.random() < 0.4:  # Clothes and hair hide the muscles.
            padding = own.uniform(0, 0.012) * np.logaddexp(
                0, waves(rest, own, 0.7) + 0.5 * waves(rest, own, 0.15)
            )
            vertices += padding * vertex_normals(vertices, faces)
        members.append(Individual(vertices, faces, _with_normals(rest, faces)))
    return members


def _things(
    family: str, traits: list[Random], kinship: str, random: Random
) -> tuple[list[Individual], int | None]:
    design, members = DESIGNS[family](random), []
    variety = random.uniform(*(0.1, 0.3) if kinship == "other" else (0.03, 0.12))
    roughness, lumps = random.choice([0, 0.004]) * random.random(), random.integers(2**31)
    grain, across = between(random, 0.1, 0.4), 2 if design.symmetric else None
    for own in traits:
        made = design.variant(own, variety, random.normal(0, random.uniform(0, 1.2), (len(design.parts), 3)))
        thing = Thing(made)
        vertices, place, faces = thing.fitted_to(made), thing.fitted_to(design), thing.faces
        size = np.sqrt(face_areas(vertices, faces).sum())
        folded = np.c_[place[:, :2], np.abs(place[:, 2])] if across else place
        relief = waves(folded, np.random.default_rng(lumps), grain) + 0.5 * waves(folded, own, 0.25)
        vertices += roughness * size * relief * vertex_normals(vertices, faces)
        members.append(Individual(_bent(vertices, size, random), faces, _with_normals(place, faces)))
    return members, across


def _skins(family: str, traits: list[Random], random: Random) -> tuple[list[Individual], int | None]:
    kind, symmetric, variety, members = (
        random.integers(2**31),
        random.random() < 0.55,
        random.uniform(0.05, 0.35),
        [],
    )
    for own in traits:
        vertices, faces, place = SKINS[family](np.random.default_rng(kind), own, symmetric, variety)
        members.append(
            Individual(_bent(vertices, np.sqrt(face_areas(vertices, faces).sum()), random), faces, place)
        )
    return members, 2 if symmetric else None


def _bent(vertices: np.ndarray, size: float, random: Random) -> np.ndarray:
    """Warped as a whole, with no regard to any symmetry."""
    return vertices + warp(vertices, random, size * random.uniform(1, 2.5), random.uniform(0, 0.25), None)


def _with_normals(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Places (n, 6) that keep the two sides of an ear, or of a gap between fingers, apart."""
    return np.c_[points, 0.5 * np.sqrt(face_areas(points, faces).mean()) * vertex_normals(points, faces)]
