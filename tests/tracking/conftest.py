import numpy as np
import pytest

import meshcorr
from assets.quadrupeds import DOG
from assets.walks import walk
from meshcorr.mesh.topology import lengths, vertex_areas


class Walk:
    """A prepared template, its frames, and the truth (t, n, 3)."""

    def __init__(self):
        template, frames = walk(DOG, 10, vertices=800, period=20)
        self.frames, truth = zip(*frames, strict=True)
        self.mesh, self.truth = template.mesh, np.array(truth)
        self.template = meshcorr.prepare(self.mesh)
        self.size = np.sqrt(vertex_areas(template.vertices, template.faces).sum())

    def errors(self, vertices):
        """Distances (t, n) from the truth, in percent of the root of the area."""
        return 100 * lengths(vertices - self.truth[: len(vertices)]) / self.size


@pytest.fixture(scope="session")
def dog_walk():
    return Walk()


@pytest.fixture(scope="session")
def tracked(dog_walk):
    return meshcorr.track(dog_walk.template, dog_walk.frames)
