"""The working copy of a point cloud is the surface that was scanned."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import meshcorr
from meshcorr import InputError, Mesh
from meshcorr.geometry.surface import Surface
from meshcorr.mesh.reconstruction import reconstruct
from meshcorr.mesh.topology import area_vectors, components, face_areas, lengths, unit

AXES = np.array([1.5, 1.0, 0.7])


def directions(count, seed=0):
    return unit(np.random.default_rng(seed).normal(size=(count, 3)))


def scanned(creature, count):
    return trimesh.sample.sample_surface(
        trimesh.Trimesh(creature.vertices, creature.faces, process=False), count, seed=0
    )[0]


def solid(surface):
    return trimesh.Trimesh(surface.frame.undo(surface.vertices), surface.faces, process=False)


def torus(count):
    u, v = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, count))
    ring = 1 + 0.3 * np.cos(v)
    return np.column_stack([ring * np.cos(u), ring * np.sin(u), 0.3 * np.sin(v)])


def lattice_on_a_box():
    points = np.indices((30, 20, 12)).reshape(3, -1).T
    return points[((points == 0) | (points == [29, 19, 11])).any(axis=1)]


@pytest.mark.parametrize(
    ("points", "volume", "euler"),
    [
        (directions(2000) * AXES, 4 / 3 * np.pi * AXES.prod(), 2),
        (unit(directions(4000) + np.array([0.7, 0, 0])), 4 / 3 * np.pi, 2),  # 30 times as dense on one side
        (directions(70_000) + np.random.default_rng(1).normal(0, 0.02, (70_000, 3)), 4 / 3 * np.pi, 2),
        (torus(4000), 2 * np.pi**2 * 0.09, 0),
        (lattice_on_a_box(), 29 * 19 * 11, 2),
    ],
    ids=["ellipsoid", "uneven", "dense and noisy", "torus", "lattice"],
)
def test_closed_shapes_come_out_closed_and_outwards(points, volume, euler):
    surface = Surface.from_mesh(points)
    mesh = solid(surface)
    assert mesh.is_volume and mesh.euler_number == euler
    assert mesh.volume == pytest.approx(volume, rel=0.05)
    assert surface.is_matched.mean() > 0.99


def test_a_single_view_stays_open():
    points = directions(6000)
    surface = Surface.from_mesh(points[points[:, 2] > 0.3])
    mesh = solid(surface)
    assert mesh.area == pytest.approx(2 * np.pi * 0.7, rel=0.05)
    assert (mesh.face_normals * mesh.triangles_center).sum(axis=1).min() > 0
    assert surface.on_boundary.sum() > 30 and mesh.vertices[surface.on_boundary, 2].max() < 0.42


def test_the_turns_of_a_spring_stay_apart():
    # The gap is about one and a half times the distance between samples.
    u, v = np.random.default_rng(0).uniform(0, [[4 * np.pi], [2 * np.pi]], (2, 6000))
    ring = 1 + 0.3 * np.cos(v)
    points = np.column_stack([ring * np.cos(u), ring * np.sin(u), 0.3 * np.sin(v) + 0.72 * u / (2 * np.pi)])
    mesh = reconstruct(Mesh(points))
    along = u[KDTree(points).query(mesh.vertices)[1]]
    assert np.ptp(along[mesh.faces], axis=1).max() < 1
    assert face_areas(mesh.vertices, mesh.faces).sum() == pytest.approx(8 * np.pi**2 * 0.3, rel=0.05)


def test_an_animal_keeps_its_legs(quadruped):
    horse = quadruped("horse", "trot", 2000)
    surface = Surface.from_mesh(scanned(horse, 6000))
    mesh, size = solid(surface), np.sqrt(face_areas(horse.vertices, horse.faces).sum())
    assert not surface.on_boundary.any() and components(surface.faces, len(surface.vertices)).max() == 0
    assert np.quantile(KDTree(mesh.vertices).query(horse.vertices)[0], 0.98) < 0.025 * size
    expected = (horse.vertices[horse.faces[:, 0]] * area_vectors(horse.vertices, horse.faces)).sum() / 3
    assert mesh.volume == pytest.approx(expected, rel=0.06)


def test_outliers_repeats_and_non_finite_points():
    points, rng = directions(3000), np.random.default_rng(1)
    outliers = np.vstack([rng.uniform(-2, 2, (300, 3)), [[1e9, 0, 0], [0, 1e300, 0]]])
    with pytest.warns(UserWarning, match="1 vertices are not finite"):
        surface = Surface.from_mesh(np.vstack([points, points[:50], [[np.nan, 0, 0]], outliers]))
    assert solid(surface).volume == pytest.approx(4 / 3 * np.pi, rel=0.03)
    assert surface.is_matched[:3050].mean() > 0.995 and not surface.is_matched[[3050, -2, -1]].any()
    assert not surface.is_matched[3051:-2][np.abs(lengths(outliers[:-2]) - 1) > 0.2].any()
    assert np.array_equal(surface.nearest[:50], surface.nearest[3000:3050])
    assert surface.is_matched[surface.origin].all()


def test_pose_scale_order_and_repeats_change_nothing(quadruped):
    points, rng = scanned(quadruped("dog", "walk", 2000), 3000), np.random.default_rng(0)
    order = rng.permutation(np.r_[np.arange(3000), np.arange(500)])
    one = Surface.from_mesh(points)
    other = Surface.from_mesh(Rotation.random(rng=rng).apply(points.copy())[order] * 40 + 7)
    assert np.array_equal(one.faces, other.faces)
    assert np.allclose(one.vertices, other.vertices, atol=1e-6)
    assert np.array_equal(one.nearest[order], other.nearest)


@pytest.mark.parametrize("kind", ["outwards", "inwards", "unsigned", "half turned", "random", "zero"])
def test_no_normals_do_harm(kind):
    points, sign = directions(1500), np.random.default_rng(2).choice([-1, 1], (1500, 1))
    normals = {
        "outwards": 3,
        "inwards": -1,
        "unsigned": sign,
        "half turned": np.sign(points[:, :1]),
        "zero": 0,
    }.get(kind, 1) * points
    mesh = solid(
        Surface.from_mesh(Mesh(points, normals=directions(1500, 3) if kind == "random" else normals))
    )
    assert mesh.is_volume and mesh.volume == pytest.approx(4 / 3 * np.pi, rel=0.03)


def test_given_normals_tell_a_thin_solid_from_a_noisy_plane():
    axes, around = np.array([1, 0.8, 0.035]), directions(2500)
    with pytest.raises(InputError, match="too flat"):
        reconstruct(Mesh(around * axes))
    mesh = reconstruct(Mesh(around * axes, normals=around / axes))
    assert face_areas(mesh.vertices, mesh.faces).sum() == pytest.approx(2 * np.pi * 0.8, rel=0.1)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (directions(50), "too sparse"),
        (np.tile(directions(10), (100, 1)), "too sparse"),
        (np.random.default_rng(0).random((3000, 3)), "fill a volume"),
        (np.random.default_rng(0).random((3000, 2)) @ [[1, 2, 3], [0, 1, -1]], "too flat"),
        (np.random.default_rng(0).random((3000, 3)) * [1, 1, 0.03], "too flat"),
        (np.linspace([0, 0, 0], [1, 2, 3], 1000), "too flat"),
    ],
)
def test_what_cannot_be_matched_says_why(points, cause):
    with pytest.raises(InputError, match=f"^scan: .*{cause}"):
        Surface.from_mesh(Mesh(points, name="scan"))


def test_the_laplacian_of_a_ball_of_points():
    points = directions(2000)
    stiffness, mass = meshcorr.laplacian(np.vstack([points, points[:1]]))
    height = np.append(points[:, 2], 0)
    assert mass.sum() == pytest.approx(4 * np.pi, rel=0.03) and mass[-1, -1] == 0
    assert height @ stiffness @ height / (height @ mass @ height) == pytest.approx(2, rel=0.05)
    with pytest.raises(InputError, match="more than 30"):
        meshcorr.laplacian(points[:20])
