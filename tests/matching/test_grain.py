import numpy as np
import trimesh

import meshcorr
from assets.variation import waves
from meshcorr import Mesh, Settings
from meshcorr.matching.auto.prepare.shape import pyramid, working_copy
from meshcorr.mesh.topology import lengths, vertex_normals


def test_a_ball_has_its_total_curvature_and_no_grain():
    ball = trimesh.creation.icosphere(5)
    shape = pyramid(working_copy(Mesh(ball.vertices, ball.faces)))
    radius = (4 * np.pi) ** -0.5
    np.testing.assert_allclose(shape.curvature.integrals.sum(axis=0), [2 / radius, 1], rtol=1e-3)
    assert np.abs(shape.curvature.grain(shape.fine, 1.0)).mean() < 0.1


def test_faint_bumps_keep_the_skin_from_sliding(quadruped):
    a, b = quadruped("dog", "walk", 12_002), quadruped("dog", "gallop", 12_002, seed=1)

    def bumpy(dog):
        height = 0.002 * waves(dog.rest, np.random.default_rng(0), 0.15)
        return meshcorr.prepare((dog.vertices + height * vertex_normals(dog.vertices, dog.faces), dog.faces))

    match = meshcorr.align(bumpy(a), bumpy(b), mirror=False, settings=Settings(detail_regions=0))
    places = (match.barycentric[..., None] * b.rest[b.faces[match.faces]]).sum(axis=1)
    assert lengths(places - a.rest).mean() < 0.004
