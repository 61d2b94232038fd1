"""Things that are not animals: made solids, reliefs, assemblies of boxes and trays of lumps.

Each generator draws the thing from `seed` and its triangulation from `meshing`. Two meshings of one thing
lie in the same place, so a vertex's true match is the point at its own position.
"""

import igl
import numpy as np
import trimesh
from scipy.spatial import ConvexHull, Delaunay
from scipy.spatial.transform import Rotation

from assets.meshing import Triangulation
from assets.variation import waves
from meshcorr.mesh.topology import lengths, unit


def solid(seed: int, meshing: int = 0, cells: int = 48) -> Triangulation:
    """One closed surface: a broad slab with blocks and knobs let into it, as a truck or a monitor has."""
    centres, halves = _slab_with_blocks(np.random.default_rng(seed), sunk=0.06)
    ticks = np.linspace(-1.4, 1.4, cells)
    grid = np.stack(np.meshgrid(ticks, ticks, ticks, indexing="ij")[::-1], axis=-1).reshape(-1, 3)
    turn = Rotation.random(rng=meshing)
    offsets = np.abs(turn.apply(grid)[:, None] - centres)
    blocks = (offsets - halves).max(axis=2)[:, ::2]
    knobs = ((lengths(offsets / halves) - 1) * halves.min(axis=1))[:, 1::2]
    vertices, faces = igl.marching_cubes(np.c_[blocks, knobs].min(axis=1), grid, cells, cells, cells, 0.0)[:2]
    return turn.apply(vertices), faces.astype(np.int64)


def sheet(seed: int, meshing: int = 0, count: int = 2500) -> Triangulation:
    """An open relief: a few mounds on an oblong that is otherwise flat."""
    random, half = np.random.default_rng(seed), np.array([1.0, 0.7])
    centres, widths = random.uniform(-0.5, 0.5, (3, 2)) * half, random.uniform(0.2, 0.35, 3)
    square = igl.triangulated_grid(*[round(count**0.5) + meshing % 7] * 2)[0] * 2 - 1
    jitter = np.random.default_rng(meshing).uniform(-0.7, 0.7, square.shape) / count**0.5
    plan = (square + jitter * (np.abs(square) < 1 - 1e-9)) * half
    mounds = np.maximum(1 - np.square((plan[:, None] - centres) / widths[:, None]).sum(axis=2), 0) ** 2
    return np.c_[plan, mounds @ random.uniform(0.15, 0.4, 3)], Delaunay(plan).simplices.astype(np.int64)


def assembly(seed: int, meshing: int = 0) -> Triangulation:
    """Separate boxes that touch, as in a modelled chair: a slab, and blocks and posts on either side."""
    random, boxes = np.random.default_rng(meshing), []
    for centre, half in zip(*_slab_with_blocks(np.random.default_rng(seed), sunk=0), strict=True):
        box = trimesh.creation.box(2 * half)
        boxes.append(igl.upsample(box.vertices + centre, np.array(box.faces), random.integers(4)))
    return together(*boxes)


def tray(seed: int, meshing: int = 0, lumps: int = 4, board: bool = False) -> Triangulation:
    """Unlike lumps in rows, clear of one another. With `board`, they rest on one."""
    across, things = int(np.ceil(lumps**0.5)), []
    for k in range(lumps):
        vertices, faces = lump(lumps * seed + k, meshing)
        things.append(
            (vertices + np.r_[4.5 * (k % across), 4.5 * (k // across), -vertices[:, 2].min()], faces)
        )
    if board:
        box, middle = trimesh.creation.box((4.5 * across + 3, 4.5 * across + 2, 0.2)), 2.25 * (across - 1)
        things.append(igl.upsample(box.vertices + np.r_[middle, middle, -0.1], np.array(box.faces), 3))
    return together(*things)


def lump(seed: int, meshing: int = 0, count: int = 400) -> Triangulation:
    """A closed shape without symmetry, of a radius of about 1."""
    random, turns = np.random.default_rng(seed), np.arange(count)
    height = (2 * turns + 1) / count - 1
    ring = np.sqrt(1 - height**2) * np.exp(1j * np.pi * (3 - 5**0.5) * turns)
    points = Rotation.random(rng=meshing).apply(np.c_[ring.real, ring.imag, height])
    faces = ConvexHull(points).simplices.astype(np.int64)
    knobs = np.exp(8 * (points @ unit(random.normal(size=(5, 3))).T - 1)) @ random.uniform(0.2, 0.6, 5)
    return points * (1 + knobs[:, None]) * random.uniform((0.9, 0.6, 0.4), (1.2, 0.9, 0.6)), faces


def bent(vertices: np.ndarray, seed: int, strain: float = 0.05) -> np.ndarray:
    """The vertices (n, 3) under one smooth deformation, which changes lengths by about `strain`."""
    wavelength = 6 * np.sqrt(vertices.var(axis=0).sum())
    return vertices + strain * wavelength / 4 * waves(vertices, np.random.default_rng(seed), wavelength, 3)


def together(*meshes: Triangulation) -> Triangulation:
    """Several meshes as the pieces of one."""
    starts = np.cumsum([0, *(len(vertices) for vertices, _ in meshes[:-1])])
    shifted = [faces + start for (_, faces), start in zip(meshes, starts, strict=True)]
    return np.vstack([vertices for vertices, _ in meshes]), np.vstack(shifted)


def _slab_with_blocks(random: np.random.Generator, sunk: float) -> tuple[np.ndarray, np.ndarray]:
    """Centres (5, 3) and half sides of a slab, and of a block on each quarter of it, `sunk` into it."""
    slab = random.uniform((0.8, 0.5, 0.07), (1, 0.7, 0.1))
    halves = random.uniform((0.1, 0.1, 0.15), (0.25, 0.2, 0.4), (4, 3))
    if not sunk:
        halves[0, :2] = 0.02  # a post, with next to none of the area
    places = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) * random.uniform(0.42, 0.55, (4, 2)) * slab[:2]
    heights = np.array([1, 1, 1, random.choice([-1, 1])]) * (slab[2] + halves[:, 2] - 2 * sunk)
    return np.vstack([np.zeros(3), np.c_[places, heights]]), np.vstack([slab, halves])
