import pytest

from meshcorr import Correspondence, Mesh
from meshcorr.geometry.closest_points import ClosestPoints


@pytest.fixture(scope="session")
def true_match():
    """The exact map between two whole meshes of one species, as points on faces."""

    def match(a, b):
        there, back = (ClosestPoints(Mesh(to.rest, to.faces))(own.rest) for own, to in ((a, b), (b, a)))
        return Correspondence.from_vertex_map(a, b, there, back)

    return match
