from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import Delaunay

from meshcorr import Correspondence, Mesh


@pytest.fixture(scope="session")
def crown():
    """A lopsided dome, open below, and eight of its vertices, of which the last three are on its rim."""
    k = np.arange(300)
    polar, azimuth = np.arccos(1 - 1.1 * (k + 0.5) / 300), k * np.pi * (3 - np.sqrt(5))
    around = np.c_[np.cos(azimuth), np.sin(azimuth)]
    vertices = np.c_[np.sin(polar)[:, None] * around * (1.5, 1), np.cos(polar)]
    vertices[:, 2] += 0.2 * vertices[:, 0] * vertices[:, 1]
    return Mesh(vertices, Delaunay(polar[:, None] * around).simplices), np.array(
        [0, 30, 61, 95, 142, 297, 298, 299]
    )


@pytest.fixture
def matcher(monkeypatch):
    """`matcher(verdict)` makes `align` the identity map, with what `verdict(b, mirror, landmarks)` returns.

    That is a dictionary that may give the `score`, `mirrored` and other `indices`.
    """

    def install(verdict):
        def align(a, b, mirror=None, landmarks=None, scale=None):
            facts = {"score": 0.9, "mirrored": bool(mirror)} | verdict(b, mirror, landmarks)
            indices = facts.pop("indices", np.arange(len(a.vertices)))
            return replace(Correspondence.from_vertex_map(a, b, indices), **facts)

        monkeypatch.setattr("meshcorr.api.align", align)
        monkeypatch.setattr("meshcorr.api.prepare", lambda mesh: mesh)

    return install
