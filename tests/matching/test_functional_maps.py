import numpy as np
import pytest
import trimesh
from pyFM.refine.zoomout import zoomout_refine
from scipy.spatial.transform import Rotation

import meshcorr
from assets.creature import keypoint_pairs
from meshcorr.geometry.descent import descend, terrain
from meshcorr.geometry.neighbours import nearest
from meshcorr.geometry.surface import Surface
from meshcorr.matching import functional_maps as fm
from meshcorr.matching.zoomout import zoomout
from meshcorr.mesh.topology import area_vectors, face_areas


def error(match, a, b, rows=slice(None)):
    """Mean straight distance of the keypoints from their partners, at unit area."""
    on_a, on_b = keypoint_pairs(a, b)[rows].T
    gaps = np.linalg.norm(match.points[on_a] - b.vertices[on_b], axis=1)
    return gaps.mean() / np.sqrt(face_areas(b.vertices, b.faces).sum())


@pytest.fixture(scope="module")
def dogs(quadruped):
    return quadruped("dog"), quadruped("dog", "walk", seed=1)


@pytest.fixture(scope="module")
def fine_pair(quadruped):
    """Two bases fine enough to be searched by walking, and a first map between them."""
    creatures = quadruped("dog", vertices=2200), quadruped("dog", "walk", vertices=2000, seed=1)
    a, b = (Surface.from_mesh(creature.mesh) for creature in creatures)
    on_a, on_b = keypoint_pairs(*creatures).T
    bases = fm.bases(a, b, 60)
    return *bases, fm.fit_functional_map(*bases, np.c_[a.nearest[on_a], b.nearest[on_b]], modes=20)


def test_the_solve_minimises_its_energy():
    rng = np.random.default_rng(0)
    a, b, penalty = rng.normal(size=(5, 3)), rng.normal(size=(4, 3)), rng.random((5, 4))
    on_a, on_b = rng.normal(size=(2, 5, 5)), rng.normal(size=(2, 4, 4))

    def energy(c):
        return np.square(c @ b - a).sum() + np.square(c @ on_b - on_a @ c).sum() + (penalty * c**2).sum()

    best = fm.solve_functional_map(a, b, on_a, on_b, penalty, constant=-1)
    assert best[:, 0].tolist() == [-1, 0, 0, 0, 0]
    for nudge in rng.normal(size=(5, 5, 4)) * [0, 1, 1, 1]:
        assert energy(best + nudge) == pytest.approx(energy(best - nudge), rel=1e-6)


def test_operators_integrate_what_they_claim():
    sphere = trimesh.creation.icosphere(2)
    xyz, faces = np.array(sphere.vertices), np.array(sphere.faces)
    # (∇x × ∇y)·n is n_z, and ∫ z n_z is the enclosed volume.
    operator = fm.orientation_operators(xyz, faces, xyz[:, :1])[0]
    assert operator[2, 1] == pytest.approx(xyz[faces, 2].mean(axis=1) @ area_vectors(xyz, faces)[:, 2])
    assert operator[2, 1] == pytest.approx(sphere.volume)
    assert np.allclose(fm.orientation_operators(xyz, faces[:, ::-1], xyz[:, :1])[0], -operator, atol=1e-5)
    vectors, mass = meshcorr.spectrum(sphere, 9)[1], meshcorr.laplacian(sphere)[1].diagonal()
    assert np.allclose(fm.multiplication_operators(vectors, mass, np.ones((162, 1))), np.eye(9), atol=1e-5)


@pytest.mark.parametrize("method", ["fmap", "zoomout"])
def test_a_moved_and_renumbered_copy_is_matched_exactly(dogs, method):
    dog, rng = dogs[0], np.random.default_rng(0)
    order = rng.permutation(len(dog.vertices))
    copy = Rotation.random(rng=rng).apply(dog.vertices[order]) * 40 + 5, np.argsort(order)[dog.faces]
    match = meshcorr.align(copy, dog.mesh, method=method)
    assert np.mean(match.vertex_map == order) > 0.98
    assert np.mean(match.inverse.vertex_map == np.argsort(order)) > 0.98


def test_the_orientation_term_prefers_a_rotation_to_an_exact_mirror_image(dogs):
    dog = dogs[0]
    mirrored = dog.vertices * [1, 1, -1], dog.faces[:, ::-1]
    with_term, without = (
        meshcorr.align(dog.mesh, mirrored, method="fmap", orientation=weight).points[:, 2]
        for weight in (100, "0")
    )
    assert np.corrcoef(with_term, dog.vertices[:, 2])[0, 1] > 0.8
    assert np.corrcoef(without, dog.vertices[:, 2])[0, 1] < -0.8


@pytest.mark.parametrize("method", ["fmap", "zoomout"])
def test_landmarks_guide_the_map_between_species(quadruped, method):
    dog, horse = quadruped("dog"), quadruped("horse")
    match = meshcorr.align(dog.mesh, horse.mesh, method=method, landmarks=keypoint_pairs(dog, horse)[::2])
    assert error(match, dog, horse, slice(1, None, 2)) < 0.06


def test_zoomout_repairs_a_noisy_initial_map(dogs):
    a, b = dogs
    rng, noisy = np.random.default_rng(0), nearest(a.rest, b.rest)
    noisy[::3] = rng.integers(len(b.vertices), size=len(noisy[::3]))
    initial = meshcorr.Correspondence.from_vertex_map(a.mesh, b.mesh, noisy)
    match = meshcorr.align(a.mesh, b.mesh, method="zoomout", initial=initial, start="20", modes="60")
    assert error(match, a, b) < min(0.04, error(initial, a, b) / 3)


def test_zoomout_agrees_with_pyfm(fine_pair):
    a, b, first = fine_pair
    theirs, their_map = zoomout_refine(first, b.vectors, a.vectors, 8, 5, A2=a.mass, return_p2p=True)
    for exact, agreement in ((True, 0.98), (False, 0.93)):
        ours = zoomout(first, a, b, modes=60, exact=exact)
        assert np.linalg.norm(ours - theirs) < 0.03 * np.linalg.norm(theirs)
        assert np.mean(fm.to_vertex_map(ours, a.vectors, b.vectors) == their_map) > agreement


def test_walks_downhill_find_the_nearest_vertex(fine_pair):
    a, b, first = fine_pair
    queries, vectors, surface = a.vectors[:, :20], b.vectors[:, :20], terrain(b.faces, b.values, b.vectors)
    exact = nearest(queries, vectors @ first.T)
    assert np.mean(descend(queries, vectors, first.T, surface, 4) == exact) > 0.98
    assert np.mean(descend(queries, vectors, first.T, surface, 1, exact) == exact) > 0.999


@pytest.mark.parametrize("method", ["fmap", "zoomout"])
def test_meshes_with_few_modes(dogs, method):
    triangle = np.eye(3), [[0, 1, 2]]
    tetrahedron = (
        [[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]],
        [[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]],
    )
    for a, b in ((tetrahedron, tetrahedron), (triangle, tetrahedron), (dogs[0].mesh, tetrahedron)):
        match = meshcorr.align(a, b, method=method)
        assert np.isfinite(match.points).all()
        assert match.vertex_map.max() < 4


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("fmap", {"modes": 500}, "modes must be a whole number from 2 to 64"),
        ("fmap", {"orientation": "nan"}, "orientation must be a finite number"),
        ("fmap", {"step": 5}, "does not use 'step'"),
        ("zoomout", {"step": "many"}, "step must be a whole number"),
        ("zoomout", {"start": 50, "modes": 40}, "start must be a whole number from 2 to 40"),
    ],
)
def test_bad_options_are_named(dogs, method, options, cause):
    with pytest.raises(meshcorr.InputError, match=cause):
        meshcorr.align(dogs[0].mesh, dogs[1].mesh, method=method, **options)


def test_zoomout_takes_one_start_only(dogs):
    mesh = dogs[0].mesh
    initial = meshcorr.Correspondence.from_vertex_map(mesh, mesh, np.arange(len(mesh.vertices)))
    with pytest.raises(meshcorr.InputError, match="only one"):
        meshcorr.align(mesh, mesh, method="zoomout", initial=initial, landmarks=[(0, 0)])


def test_features_take_the_place_of_the_signatures(quadruped):
    dog = quadruped("dog")
    basis = fm.bases(*[Surface.from_mesh(dog.mesh)] * 2, 30)[0]
    signs = np.r_[1, np.random.default_rng(0).choice([-1, 1], 9)]
    features = basis.vectors[:, 1:10], (basis.vectors[:, :10] * signs)[:, 1:]
    fitted = fm.fit_functional_map(basis, basis, modes=10, orientation=0, features=features)
    assert (np.sign(fitted.diagonal()) == signs).all()
    with pytest.raises(meshcorr.InputError, match="same columns"):
        fm.fit_functional_map(basis, basis, features=(features[0], basis.vectors))
