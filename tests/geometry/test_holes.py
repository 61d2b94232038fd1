import numpy as np
import pytest
import trimesh

from meshcorr.geometry import holes
from meshcorr.mesh.topology import face_areas


@pytest.mark.parametrize("longest", [400, 5])
def test_a_sphere_with_holes_is_made_whole(longest, monkeypatch):
    monkeypatch.setattr(holes, "LONGEST_LOOP", longest)
    sphere = trimesh.creation.icosphere(3)
    faces = sphere.faces[np.abs(sphere.triangles_center[:, 2]) < 0.9]
    assert len(holes.boundary_loops(faces)) == 2
    used, faces = np.unique(faces, return_inverse=True)
    holed = sphere.vertices[used], faces.reshape(-1, 3)
    vertices, closed = holes.faired(*holed, holes.span_holes(*holed), 0.2)
    assert not holes.boundary_loops(closed)
    assert trimesh.Trimesh(vertices, closed, process=False).volume == pytest.approx(sphere.volume, rel=0.02)
    assert np.array_equal(vertices[: len(used)], sphere.vertices[used])
    # Flat caps would lie 0.1 inside.
    assert np.linalg.norm(vertices, axis=1) == pytest.approx(1, abs=0.07)


def test_holes_that_touch_are_separate_loops_and_a_closed_surface_has_none():
    box = trimesh.creation.icosahedron()
    assert not holes.boundary_loops(box.faces)
    touching = next(f for f, face in enumerate(box.faces) if len(set(face) & set(box.faces[0])) == 1)
    faces = np.delete(box.faces, [0, touching], axis=0)
    assert [len(loop) for loop in holes.boundary_loops(faces)] == [3, 3]
    patches = holes.span_holes(box.vertices, faces)
    assert face_areas(box.vertices, patches).sum() == pytest.approx(box.area / 10)
