"""Laying a patch on the unit sphere without overlap. A disc covers the northern half, its rim on the equator.

Edges are collapsed until what is left lies there soundly. They are then split again, and no move on the way
turns a face over, so the result is sound however poor the start was (Praun and Hoppe 2003).
"""

from dataclasses import replace
from functools import partial

import numpy as np

from meshcorr.geometry.bijection.chart import Chart, winding_number
from meshcorr.geometry.bijection.coarsening import coarsen
from meshcorr.geometry.bijection.halfedges import RIM, HalfEdges
from meshcorr.geometry.bijection.patch import Patch
from meshcorr.geometry.bijection.relaxation import Ground, Layout, put, put_back, relax
from meshcorr.geometry.projection import interpolate
from meshcorr.mesh.topology import unit, vertex_areas, vertex_normals

SWEEPS, LAST_SWEEPS = 10, 40  # after each round of splits, and at the end
# The rounds of collapses in each attempt at moving pins. A long way may take the whole mesh apart, but where
# pins jostle it is quicker to give up early and take a shorter step.
ATTEMPTS = (np.inf,) * 4 + (32,) * 96
PINNED = 30.0  # the trust in a pin while it is still free
SLACK = 0.005  # at unit area: about how far a vertex may leave its goal to ease its faces


def embedded(patch: Patch) -> Chart:
    """The chart that best keeps the patch's angles."""
    sphere = np.zeros(patch.vertices.shape)
    _lay(patch, sphere, np.zeros(len(sphere), bool), Ground.empty())
    return Chart(patch.faces, patch.parents, patch.corners, sphere)


def fitted(
    patch: Patch, other: Patch, chart: Chart, goals: np.ndarray, trust: np.ndarray, is_pinned: np.ndarray
) -> Chart:
    """The chart that takes the patch's vertices near their goals (n, 3) on the sphere of another's chart.

    Each is drawn there by its trust (n,) in [0, 1]. Those that are pinned (n,) arrive exactly, if they can.
    """
    ground = partial(_ground, other, chart, goals, np.where(is_pinned, PINNED, trust))
    sphere = unit(np.where(patch.on_rim[:, None], goals * [1, 1, 0], goals))
    _lay(patch, sphere, np.zeros_like(is_pinned), ground(sphere))

    # Pins jump to their goals. Those that then stand in each other's way go in shorter steps.
    shares = np.ones((len(goals), 1))
    for most_rounds in ATTEMPTS:
        if not (is_away := is_pinned & (sphere != goals).any(axis=1)).any():
            break
        aims = np.where(shares < 1, unit(sphere + shares * (goals - sphere)), goals)
        trial = np.where(is_away[:, None], aims, sphere)
        if (is_stuck := _lay(patch, trial, is_pinned, ground(trial), most_rounds)).any():
            shares[is_stuck if (is_stuck & is_away).any() else is_away] /= 2
        else:
            sphere, shares = trial, np.minimum(2 * shares, 1)
    return Chart(patch.faces, patch.parents, patch.corners, sphere)


def eased(patch: Patch, own: Chart, other: Patch, chart: Chart, is_held: np.ndarray) -> Chart:
    """The patch's own chart, with all but the held vertices (n,) moved a little to lie better on another."""
    mesh, layout = _closed(patch, own.sphere, is_held)
    ground = _ground(other, chart, own.sphere, np.ones(len(is_held)), own.sphere)
    relax(mesh, layout, ground, np.ones(len(mesh.kind), bool), LAST_SWEEPS)
    return replace(own, sphere=layout.sphere[: len(is_held)])


def _ground(other: Patch, chart: Chart, goals: np.ndarray, trust: np.ndarray, places: np.ndarray) -> Ground:
    """The other patch as the ground for vertices that have these goals and places (n, 3) on the sphere."""
    normals, (under, weights) = vertex_normals(other.vertices, other.faces), chart.from_sphere(places)
    faces, within = chart.from_sphere(goals, under)
    springs = interpolate(other.vertices, other.faces[faces], within), trust / SLACK**2
    lifted, upwards = (interpolate(each, other.faces[under], weights) for each in (other.vertices, normals))
    return Ground(
        other.vertices, normals, chart.sphere, other.faces, chart.across, *springs, under, lifted, upwards
    )


def _closed(patch: Patch, sphere: np.ndarray, is_held: np.ndarray) -> tuple[HalfEdges, Layout]:
    """The patch and a copy of its layout, with the south pole as one more vertex if it is a disc."""
    mesh = HalfEdges.of(patch.faces, patch.on_rim)
    pole = [(0, len(mesh.kind) - len(sphere)), (0, 0)]
    layout = Layout(np.pad(patch.vertices, pole), np.pad(sphere, pole), np.pad(is_held, pole[0]))
    layout.sphere[len(sphere) :, 2] = -1
    return mesh, layout


def _lay(
    patch: Patch, sphere: np.ndarray, is_held: np.ndarray, ground: Ground, most_rounds: float = np.inf
) -> np.ndarray:
    """Make the places (n, 3) sound and relax them. If held vertices prevent it, mark (n,) where."""
    (mesh, layout), count = _closed(patch, sphere, is_held), len(sphere)
    mass = np.pad(vertex_areas(patch.vertices, patch.faces), (0, len(mesh.kind) - count))
    rounds, is_due = coarsen(mesh, layout, mass, most_rounds)
    if is_due.any():
        if is_held.any():
            return is_due[:count]
        _lay_base(mesh, layout, ground)
    for edges in reversed(rounds):
        relax(mesh, layout, ground, is_due, SWEEPS)
        put_back(mesh, layout, ground, edges, is_due)
    relax(mesh, layout, ground, np.ones_like(is_due), LAST_SWEEPS)
    sphere[:] = layout.sphere[:count]
    return np.zeros_like(is_held)


def _lay_base(mesh: HalfEdges, layout: Layout, ground: Ground) -> None:
    """Put one vertex at the north pole and three in a ring, which is the equator if they are a rim."""
    left = np.flatnonzero(mesh.leaving >= 0)
    base = left[np.argsort(mesh.kind[left], kind="stable")][:4]
    angles, height = 2 * np.pi / 3 * np.arange(3), 0 if mesh.kind[base[1]] == RIM else -(8**-0.5)
    places = unit(np.array([(0, 0, 1), *((np.cos(each), np.sin(each), height) for each in angles)]))
    layout.sphere[base] = places
    side = winding_number(layout.sphere, mesh.faces)
    for vertex, place in zip(base, places * [1, side, 1], strict=True):
        put(layout, ground, vertex, tuple(place))
