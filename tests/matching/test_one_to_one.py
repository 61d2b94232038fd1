import pickle
from dataclasses import replace

import igl
import numpy as np
import pytest
import trimesh
from click.testing import CliRunner

import meshcorr
from assets.creature import keypoint_pairs
from meshcorr import Correspondence, InputError, Mesh
from meshcorr.cli import main
from meshcorr.evaluation import quality
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.projection import interpolate
from meshcorr.io import save
from meshcorr.matching.one_to_one import checked_patches, one_to_one
from meshcorr.mesh.topology import lengths, unit
from meshcorr.transfer import transfer_texture
from meshcorr.transfer.sampling import sample


def ball(levels=3):
    vertices, faces = igl.upsample(*igl.icosahedron(), levels)
    return Mesh(unit(vertices), faces)


def square(side):
    """The unit square. The faces in two of its corners have all their vertices on the rim."""
    points = np.stack(np.divmod(np.arange(side * side), side), axis=1) / (side - 1)
    corner = np.flatnonzero((points < 1).all(axis=1))[:, None]
    faces = np.concatenate([corner + np.array([0, side, side + 1]), corner + np.array([0, side + 1, 1])])
    return Mesh(np.column_stack([points, 0 * points[:, 0]]), faces)


def soup(mesh):
    return Mesh(mesh.vertices[mesh.faces.ravel()], np.arange(mesh.faces.size).reshape(-1, 3))


def nearest(a, b):
    return Correspondence.from_vertex_map(a, b, ClosestPoints(b)(a.vertices), ClosestPoints(a)(b.vertices))


def made_bijective(match, landmarks=()):
    landmarks = np.array(landmarks, int).reshape(-1, 2)
    return one_to_one(match, *checked_patches(match.source, match.target, landmarks), landmarks)


def scattered(mesh, count=3000):
    """Points inside faces, on their sides and at their corners."""
    random = np.random.default_rng(0)
    weights = random.dirichlet(np.ones(3), count)
    weights[: count // 3, 0] = weights[: count // 6, 1] = 0
    return random.integers(len(mesh.faces), size=count), weights / weights.sum(axis=1, keepdims=True)


def positions(mesh, points):
    return interpolate(mesh.vertices, mesh.faces[points[0]], points[1])


def assert_round_trips(match):
    for way in (match, match.inverse):
        points = scattered(way.source)
        back = way.inverse.map_points(*way.map_points(*points))
        gaps = positions(way.source, back) - positions(way.source, points)
        assert way.bijective and np.abs(gaps).max() < 1e-10 * np.ptp(way.source.vertices)


@pytest.fixture(scope="module")
def animals(dog_and_horse):
    return made_bijective(dog_and_horse[2])


@pytest.fixture(scope="module")
def squares():
    return made_bijective(nearest(square(12), square(7)), [(0, 0), (11, 6), (143, 48), (132, 42)])


def test_it_is_exactly_invertible_and_as_accurate_as_the_default(dog_and_horse, animals, keypoint_error):
    dog, horse, default = dog_and_horse
    assert_round_trips(animals)
    assert not default.bijective and animals.overlap.all() and animals.score > 0.9 * default.score
    # Keypoints are scored at the nearest vertex, which is worth a few tenths on meshes so coarse.
    assert keypoint_error(animals, dog, horse) < keypoint_error(default, dog, horse) + 0.3
    figures = quality(animals)
    assert figures["round_trip"] < 1e-8 and figures["conformal"] < 1.1 * quality(default)["conformal"]


def test_it_is_continuous_across_edges_and_agrees_with_its_vertices(animals):
    source, target = animals.source, animals.target
    neighbours, sides = igl.triangle_triangle_adjacency(source.faces)
    middles = (np.eye(3) + np.roll(np.eye(3), 1, axis=1)) / 2
    own = animals.map_points(np.arange(len(source.faces)), middles[np.zeros(len(source.faces), int)])
    other = animals.map_points(neighbours[:, 0], middles[sides[:, 0]])
    assert positions(target, own) == pytest.approx(positions(target, other), abs=1e-9)
    corners = animals.map_points(np.arange(len(source.faces)), np.eye(3)[np.zeros(len(source.faces), int)])
    assert positions(target, corners) == pytest.approx(animals.points[source.faces[:, 0]], abs=1e-9)


def test_landmarks_are_met_by_the_map_itself(dog_and_horse):
    dog, horse, default = dog_and_horse
    pairs = keypoint_pairs(dog, horse)
    match = made_bijective(default, pairs)
    assert_round_trips(match)
    found = match.map_points(*ClosestPoints(dog.mesh)(dog.vertices[pairs[:, 0]]))
    assert positions(horse.mesh, found) == pytest.approx(horse.vertices[pairs[:, 1]], abs=1e-9)
    assert np.array_equal(match.inverse.vertex_map[pairs[:, 1]], pairs[:, 0])


def test_discs_go_rim_to_rim(squares):
    assert_round_trips(squares)
    assert np.abs(squares.points - squares.source.vertices).max() < 0.03
    from_rim = [
        np.minimum(each, 1 - each)[:, :2].min(axis=1) for each in (squares.source.vertices, squares.points)
    ]
    assert np.array_equal(from_rim[0] < 1e-12, from_rim[1] < 1e-12)


@pytest.mark.parametrize(
    ("landmarks", "message"),
    [([(0, 6)], "landmark 0 .* on the rim of .* only"), ([(0, 0), (4, 20), (24, 24), (20, 4)], "swapped")],
)
def test_landmarks_that_no_bijection_meets_are_named(monkeypatch, landmarks, message):
    monkeypatch.setattr("meshcorr.geometry.bijection.embedding.ATTEMPTS", (np.inf, 32))
    with pytest.raises(InputError, match=message):
        made_bijective(nearest(square(5), square(5)), landmarks)


def test_a_mirrored_map_stays_mirrored():
    a, b = ball(), ball(2)
    given = Correspondence.from_vertex_map(a, b, ClosestPoints(b)(a.vertices * [-1, 1, 1]))
    match = made_bijective(replace(given, mirrored=True))
    assert_round_trips(match)
    assert lengths(match.points - a.vertices * [-1, 1, 1]).max() < 0.1


def test_a_senseless_map_still_gives_a_bijection_but_a_doubtful_one():
    a = ball(2)
    given = Correspondence.from_vertex_map(a, a, np.random.default_rng(0).permutation(len(a.vertices)))
    match = made_bijective(replace(given, score=1.0))
    assert_round_trips(match)
    assert match.doubtful


def test_a_long_thin_shape_keeps_its_digits():
    a = Mesh(ball().vertices * [1, 1, 25], ball().faces)
    match = made_bijective(nearest(a, a))
    assert_round_trips(match)
    assert lengths(match.points - a.vertices).mean() < 0.1


def test_seams_are_closed_and_a_surface_that_touches_itself_is_not():
    dented = ball(2)
    top, bottom = dented.vertices[:, 2].argmax(), dented.vertices[:, 2].argmin()
    dented = Mesh(np.where(np.isin(np.arange(162), [top, bottom])[:, None], 0, dented.vertices), dented.faces)
    with_litter = Mesh(
        np.vstack([dented.vertices, [9, 9, 9]]),
        np.vstack([dented.faces, dented.faces[0, [0, 0, 1]], dented.faces[:1]]),
    )
    assert_round_trips(made_bijective(nearest(with_litter, soup(dented))))


def holed(mesh, *faces):
    return Mesh(mesh.vertices, np.delete(mesh.faces, faces, axis=0))


def moebius(count=20):
    angle, width = np.repeat(np.arange(count) * 2 * np.pi / count, 2), np.tile([-0.2, 0.2], count)
    radius, rungs = 1 + width * np.cos(angle / 2), np.arange(2 * count).reshape(-1, 2)
    (p, q), (r, s) = rungs.T, np.vstack([rungs[1:], [1, 0]]).T
    vertices = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), width * np.sin(angle / 2)])
    return Mesh(vertices, np.vstack([np.column_stack([p, q, r]), np.column_stack([q, s, r])]))


BALL, TORUS = ball(1), trimesh.creation.torus(1, 0.3, 8, 6)


@pytest.mark.parametrize(
    ("mesh", "message"),
    [
        (TORUS, "has 1 handle;"),
        (soup(holed(TORUS, 0)), r"has 1 handle and 1 hole \(at vertex \d+\)"),
        (
            holed(BALL, 0, BALL.vertices[BALL.faces[:, 0]].dot(BALL.vertices[BALL.faces[0, 0]]).argmin()),
            "has 2 holes",
        ),
        (holed(BALL, 0), "has 1 hole, and .* has none"),
        (
            Mesh(np.vstack([BALL.vertices, BALL.vertices + 3]), np.vstack([BALL.faces, BALL.faces + 42])),
            "2 separate pieces",
        ),
        (
            Mesh(np.vstack([BALL.vertices, [2, 2, 2]]), np.vstack([BALL.faces, [*BALL.faces[0, :2], 42]])),
            "1 edge with more",
        ),
        (moebius(), "Möbius"),
        (ball().vertices, "point cloud"),
    ],
)
def test_other_topologies_are_named(mesh, message):
    with pytest.raises(InputError, match=message):
        meshcorr.align(BALL, mesh, bijective=True)


def test_it_survives_saving_pickling_and_composing(animals, tmp_path):
    there_and_back, points = animals.then(animals.inverse), scattered(animals.source)
    assert there_and_back.points == pytest.approx(animals.source.vertices, abs=1e-9)
    for match in (replace(animals, make_alternatives=tuple), there_and_back):
        match.save(tmp_path / "map.npz")
        for copy in (Correspondence.load(tmp_path / "map.npz"), pickle.loads(pickle.dumps(match))):
            assert_round_trips(copy)
            assert np.array_equal(copy.map_points(*points)[1], match.map_points(*points)[1])


def test_alternatives_are_one_to_one_too(tmp_path):
    given = nearest(square(5), square(4))
    made_bijective(replace(given, make_alternatives=lambda: (given,))).save(
        tmp_path / "map.npz", alternatives=True
    )
    assert_round_trips(*Correspondence.load(tmp_path / "map.npz").alternatives)


@pytest.mark.parametrize("name", ["faces", "parents", "corners", "sphere"])
@pytest.mark.parametrize("spoil", [lambda array: array[1:], lambda array: array + 10_000])
def test_damaged_charts_are_refused(squares, tmp_path, name, spoil):
    squares.save(path := tmp_path / "map.npz")
    with np.load(path) as saved:
        arrays = dict(saved)
    np.savez(path, **arrays | {f"charts_0_1_{name}": spoil(arrays[f"charts_0_1_{name}"])})
    with pytest.raises(InputError, match="damaged"):
        Correspondence.load(path)


def test_a_bake_follows_the_map_inside_faces(squares):
    ramp = np.dstack([*np.meshgrid(np.arange(256), np.arange(256)[::-1]), np.zeros((256, 256))]).astype(
        np.uint8
    )
    a, b = (
        replace(each, uv=each.vertices[each.faces][..., :2], texture=ramp)
        for each in (squares.source, squares.target)
    )
    # These landmarks bend the map inside b's faces, where their corners know nothing of it.
    match = made_bijective(nearest(a, b), [(65, 24), (66, 32)])
    points = scattered(b, 500)
    baked = sample(
        transfer_texture(match, bake=True, size=256).texture, positions(b, points)[:, :2].clip(0.002, 0.998)
    )
    assert np.abs(baked[:, :2] / 255 - positions(a, match.inverse.map_points(*points))[:, :2]).max() < 0.02


def test_any_map_carries_points_and_checks_them():
    match, points = nearest(square(5), square(4)), scattered(square(5), 50)
    assert positions(match.target, match.map_points(*points)) == pytest.approx(
        positions(match.source, points), abs=1e-6
    )
    assert match.map_points([-1], [[1, 0, 0]])[0] == [-1]
    with pytest.raises(InputError, match="faces 0 to 31"):
        match.map_points([32], [[1, 0, 0]])


def test_the_commands(dog_and_horse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dog, horse, _ = dog_and_horse
    trimesh.Trimesh(dog.vertices, dog.faces).export("dog.stl")
    save(horse.mesh, "horse.ply")
    for command, shown in (
        ("align dog.stl horse.ply -o map.npz --bijective", "one-to-one"),
        ("evaluate map.npz", "conformal"),
        ("wrap dog.stl horse.ply -o wrapped.ply --bijective", "one-to-one"),
    ):
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        assert result.exit_code == 0 and shown in result.output, result.output
    assert_round_trips(Correspondence.load("map.npz"))
