"""Clutter and touching pieces, which the pair decides."""

import gc
import tracemalloc
from dataclasses import replace
from functools import partial

import igl
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import meshcorr
from assets.solids import assembly, bent, lump, sheet, solid, together, tray
from meshcorr import Correspondence, Mesh
from meshcorr.geometry.procrustes import best_similarity, transformed
from meshcorr.geometry.surface import Surface
from meshcorr.matching.method import WorkingMap
from meshcorr.matching.readings import best_reading
from meshcorr.mesh.objects import find_scenes
from meshcorr.mesh.topology import face_areas

THINGS = {"solid": solid, "sheet": sheet, "assembly": assembly, "tray": partial(tray, lumps=3)}
THINGS["tray on a board"] = partial(tray, board=True)


def disguised(vertices, faces, seed):
    """A moved and renumbered copy, and the old number of each of its vertices."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(vertices))
    moved = Rotation.random(rng=random).apply(vertices[order]) * 10 ** random.uniform(-2, 2) + random.normal(
        size=3
    )
    return (moved, np.argsort(order)[random.permutation(faces)]), order


def matched(a, b, moved_to=None, seed=0):
    """The match of disguised copies; and for each vertex of a, its image on b and whether it has one."""
    first, order_a = disguised(*a, 2 * seed)
    second, order_b = disguised(b[0] if moved_to is None else moved_to, b[1], 2 * seed + 1)
    match, back = meshcorr.align(first, second), np.argsort(order_a)
    return match, match.pull(b[0][order_b], extend=True)[back], match.overlap[back]


def error(shape, images):
    """The mean distance of each vertex from its image, times 100 at unit area."""
    return 100 * np.linalg.norm(images - shape[0], axis=1).mean() / np.sqrt(face_areas(*shape).sum())


def ground(under, width):
    square, faces = igl.triangulated_grid(20, 20)
    return np.c_[(square - 0.5) * width, np.full(len(square), under[0][:, 2].min())], faces


def box(half, centre):
    cube = trimesh.creation.box(2 * np.array(half))
    return np.array(cube.vertices) + centre, np.array(cube.faces)


@pytest.mark.parametrize(("seed", "strain"), [(0, 0), (2, 0.04)])
@pytest.mark.parametrize("kind", THINGS)
def test_any_thing_goes_all_over_its_own_copy(kind, seed, strain):
    thing, copy = (THINGS[kind](seed, meshing) for meshing in (seed + 1, seed + 2))
    match, images, overlap = matched(thing, copy, bent(copy[0], seed, strain), seed)
    assert overlap.mean() > 0.97 and match.inverse.overlap.mean() > 0.97
    # None of them has a symmetry, so the map is the identity.
    assert error(thing, images) < 2 and not match.doubtful


def test_the_things_have_parts_that_one_file_takes_for_supports():
    assert all(find_scenes(Mesh(*thing(0, 1)))[-1].supports for thing in (solid, sheet))


def test_a_table_of_other_proportions_goes_onto_it_in_one_piece():
    def table(width, height):
        legs = [
            box((0.015, 0.015, height), (0.9 * x * width, 0.4 * y, -height)) for x in (-1, 1) for y in (-1, 1)
        ]
        return together(box((width, 0.5, 0.04), (0, 0, 0.04)), *legs)

    a, b = table(0.8, 0.4), table(0.85, 0.42)
    _, images, overlap = matched(a, a, b[0])
    symmetry = best_similarity(a[0], images, np.ones(len(images)))
    assert overlap.all() and error((transformed(symmetry, a[0]), a[1]), images) < 1.5


def test_a_box_beside_other_objects_is_turned_as_they_lie():
    things = together(lump(1), box((0.9, 0.6, 0.4), (4, 0, 0)), (lump(2)[0] + (1, 4, 0), lump(2)[1]))
    match, images, _ = matched(things, things, seed=3)
    assert np.abs(images - things[0])[400:408].max() < 0.05 and not match.doubtful


def test_a_heap_that_was_shaken_is_taken_apart():
    def heap(order, seed):
        placed, touch = {}, np.zeros(3)
        for k in order:
            vertices = Rotation.random(rng=seed + k).apply(lump(k)[0])
            vertices += touch + 1e-3 - vertices[vertices[:, 0].argmin()]
            placed[k], touch = (vertices, lump(k)[1]), vertices[vertices[:, 0].argmax()]
        return together(*(placed[k] for k in sorted(placed)))

    a = heap([0, 1, 2], 0)
    assert find_scenes(Mesh(*a))[0].together.is_plain
    _, images, overlap = matched(a, a, heap([1, 0, 2], 5)[0])
    assert overlap.all() and error(a, images) < 0.5


def test_the_floor_goes_and_the_slab_on_it_stays():
    thing, copy = solid(0, 1), solid(0, 2)
    match, images, overlap = matched(together(thing, ground(thing, 5)), copy)
    count = len(thing[0])
    assert overlap[:count].all() and not overlap[count:].any() and match.inverse.overlap.all()
    assert error(thing, images[:count]) < 1 and not match.doubtful


def test_small_things_on_a_wide_board_are_not_flattened_onto_it():
    things = together(tray(0, lumps=3), box((25, 20, 0.1), (0, 0, -0.1)))
    match, images, overlap = matched(things, things)
    assert overlap.all() and np.abs(images - things[0])[:1200].max() < 0.1 and not match.doubtful


def test_a_floor_that_both_have_is_matched_where_they_share_it():
    thing, copy = lump(0, 1), lump(0, 2)
    small = together(thing, ground(thing, 8))
    match, images, overlap = matched(small, together(copy, ground(thing, 20)))
    assert overlap.all() and error(small, images) < 1.5
    assert match.inverse.overlap.mean() < 0.75 and not match.doubtful


def by_position(here, there, *_):
    """Each vertex to the nearest, since the files lie alike."""
    nearest = np.linalg.norm(here.mesh.vertices[:, None] - there.mesh.vertices, axis=2).argmin(axis=1)
    return replace(Correspondence.from_vertex_map(here.mesh, there.mesh, nearest), score=1.0, scale=1.0)


def test_a_landmark_on_the_floor_keeps_it():
    thing = lump(0)
    scenes = find_scenes(Mesh(*together(thing, ground(thing, 6)))), find_scenes(Mesh(*thing))
    on_thing, on_floor = (best_reading(*scenes, by_position, np.array([[k, 5]])).a for k in (5, 405))
    assert len(on_thing.supports) == 1 and not on_floor.supports


def test_the_score_covers_a_floor_that_a_close_rival_matched():
    thing = lump(0)
    floor, faces = ground(thing, 10)
    a, b = (Mesh(*together(thing, (side * floor, faces))) for side in (1, -1))

    def by_number(here, there, *_):
        """Exact on the lumps alone. With the floors it is exact on those, and loses half of a lump."""
        if len(here.vertices) != len(there.vertices) or here.vertices[0] > 0:
            raise meshcorr.InputError("not these")
        is_lost = (here.vertices < 400) & (here.mesh.vertices[:, 0] > 0) & (len(here.vertices) > 400)
        same = np.where(is_lost, -1, np.arange(len(is_lost)))
        match = Correspondence.from_vertex_map(here.mesh, there.mesh, same)
        return replace(match, score=1.0, scale=1.0, mirrored=False)

    match = best_reading(find_scenes(a), find_scenes(b), by_number, np.array([[0, 0]])).match
    assert match.overlap[:400].all() and not match.overlap[400:].any() and 0.3 < match.score < 0.8
    assert match.alternatives[0].overlap[400:].all()


def test_the_score_covers_pieces_that_both_copies_had_to_drop():
    places, (grain, faces) = np.random.default_rng(0).uniform(3, 20, (300, 3)), lump(1, count=20)
    grains = [(0.1 * grain + place, faces) for place in places]
    scattered = together(lump(0), *grains)
    match = meshcorr.align(scattered, scattered)
    assert match.overlap[:400].all() and not match.overlap[400:].any() and match.doubtful


def test_a_collection_keeps_slabs_and_drops_a_floor():
    things = [solid(0, meshing, 36) for meshing in (1, 2, 3)]
    on_floor = together(things[2], ground(things[2], 5))
    collection, count = meshcorr.align_collection([*things[:2], on_floor], mirror=False), len(things[2][0])
    assert collection[0, 1].overlap.all() and error(things[0], collection[0, 1].points) < 1
    overlap = collection[2, 0].overlap
    assert overlap[:count].all() and not overlap[count:].any()


def test_the_order_of_repeated_faces_changes_nothing():
    vertices, faces = lump(0)
    # A fin makes a patch without an outside, whose winding is taken as it is given.
    vertices, fin = np.r_[vertices, [2 * vertices[faces[0, 0]]]], np.array([[*faces[0, :2], len(vertices)]])
    faces = np.r_[fin, faces, fin[:, ::-1], faces[::9, ::-1]]
    forwards, backwards = (Surface.from_mesh((vertices, own)) for own in (faces, faces[::-1]))
    assert np.array_equal(forwards.faces, backwards.faces)
    assert np.array_equal(forwards.vertices, backwards.vertices)


def test_small_objects_leave_nothing_of_the_matcher_behind():
    shapes = [meshcorr.prepare(tray(0, meshing, 9)) for meshing in (1, 2)]

    def hoarder(a, b):
        ballast = np.ones(2**20)
        own = [x.at_vertices(np.arange(len(y.vertices)) % len(x.vertices)) for x, y in ((b, a), (a, b))]
        confidence = np.ones(len(a.vertices)), np.ones(len(b.vertices))
        return WorkingMap(*own, confidence, 1.0, make_alternatives=lambda: ballast[:0])

    meshcorr.align(*shapes, method=hoarder)  # so that no import is counted
    tracemalloc.start()
    match = meshcorr.align(*shapes, method=hoarder)
    gc.collect()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert match.overlap.all() and kept < 4e6 and peak < 3 * 8 * 2**20
    assert sum(len(shape._copies) for shape in shapes) <= 4
