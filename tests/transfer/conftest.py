from dataclasses import replace

import numpy as np
import pytest
import trimesh

from assets.rigged import write_rigged
from meshcorr import Correspondence, Mesh
from meshcorr.correspondence import point_map
from meshcorr.geometry.closest_points import ClosestPoints


@pytest.fixture(scope="session")
def spheres():
    """The exact map from a unit sphere to a differently triangulated one that is twice as large."""
    a, b = (trimesh.creation.icosphere(level) for level in (3, 2))
    rotation = trimesh.transformations.euler_matrix(0.3, 0.5, 0.7)[:3, :3]
    a, b = Mesh(a.vertices, a.faces, "small"), Mesh(2 * b.vertices @ rotation, b.faces, "large")
    forward = point_map(b, *ClosestPoints(b)(2 * a.vertices), np.ones(len(a.vertices)))
    backward = point_map(a, *ClosestPoints(a)(b.vertices / 2), np.ones(len(b.vertices)))
    return replace(
        Correspondence.from_vertex_map(a, b, forward.vertex_map), forward=forward, backward=backward
    )


@pytest.fixture(scope="session")
def rigged_dog(tmp_path_factory):
    """The file of the generated, rigged dog, whose mesh is `quadruped("dog")`."""
    path = tmp_path_factory.mktemp("rig") / "dog.glb"
    write_rigged(path, vertices=1000)
    return path
