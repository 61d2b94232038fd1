import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import meshcorr
from meshcorr.geometry import descriptors
from meshcorr.geometry.shot import shot
from meshcorr.mesh.topology import vertex_areas, vertex_normals


@pytest.fixture(scope="module")
def sphere():
    mesh = trimesh.creation.icosphere(3)
    return np.array(mesh.vertices), vertex_areas(mesh.vertices, mesh.faces), *meshcorr.spectrum(mesh, 36)


def test_heat_signature_of_the_unit_sphere(sphere):
    *_, values, vectors = sphere
    times, degree = np.array([0.3, 1.0]), np.arange(20)[:, None]
    expected = ((2 * degree + 1) * np.exp(-degree * (degree + 1) * times)).sum(axis=0) / (4 * np.pi)
    assert np.allclose(descriptors.heat_kernel_signature(values, vectors, times), expected, rtol=0.02)


def test_wave_signature_is_a_density_even_between_eigenvalues(sphere):
    _, mass, values, vectors = sphere
    signature = descriptors.wave_kernel_signature(values, vectors, np.log([2.0, 3.0]), width=1e-3)
    assert np.allclose(mass @ signature, 1)
    assert np.allclose(signature, 1 / mass.sum(), rtol=0.02)


def test_landmark_heat_is_conserved_and_peaks_at_its_landmark(sphere):
    _, mass, values, vectors = sphere
    heat = descriptors.landmark_heat_kernels(values, vectors, np.array([5, 300]), np.array([0.2, 0.5]))
    assert np.allclose(mass @ heat, 1)
    assert heat.argmax(axis=0).tolist() == [5, 5, 300, 300]


def test_shot_ignores_pose_scale_and_order_but_not_mirroring(quadruped):
    dog, rng = quadruped("dog"), np.random.default_rng(0)
    points, normals = dog.vertices, vertex_normals(dog.vertices, dog.faces)
    radius = 0.1 * np.sqrt(vertex_areas(points, dog.faces).sum())
    signatures = shot(points, normals, radius)
    assert signatures.shape == (1000, 352)
    assert np.allclose(np.linalg.norm(signatures, axis=1), 1, atol=1e-5)

    turn, order = Rotation.random(rng=rng).as_matrix(), rng.permutation(1000)
    moved = shot(7 * points[order] @ turn + 3, normals[order] @ turn, 7 * radius)
    assert np.allclose(moved, signatures[order], atol=1e-4)
    mirrored = shot(-points, -normals, radius).reshape(1000, 8, -1)
    assert np.allclose(mirrored[:, ::-1].reshape(1000, -1), signatures, atol=1e-4)


def test_shot_of_a_plane_uses_one_slot_and_of_a_lone_point_none():
    points = np.vstack([np.random.default_rng(1).random((2500, 3)) * [1, 1, 0], [9, 9, 0]])
    signatures = shot(points, np.tile([0.0, 0, 1], (2501, 1)), 0.1).reshape(2501, 32, 11)
    assert not signatures[-1].any()
    assert not signatures[:, :, 1:-1].any()
    assert np.allclose(np.linalg.norm(signatures[:-1], axis=(1, 2)), 1, atol=1e-5)
