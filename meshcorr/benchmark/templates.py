"""Whether two .vts files are of one template, so that their lines pair up."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from meshcorr.mesh.topology import lengths

LEAST_POINTS, PROBES = 100, 200
SCATTERED = 0.5
"""A share of the distance between two points at random. Neighbours that part so far are not the same ones."""


class Template(NamedTuple):
    """A template's points (k, 3) on one mesh, and the mesh's class, if the set names one."""

    points: np.ndarray
    kind: str
    neighbours: np.ndarray
    """(p, 2): some points, each with its nearest. Sparse landmarks have none."""

    @classmethod
    def of(cls, points: np.ndarray, kind: str = "") -> "Template":
        finite = np.flatnonzero(np.isfinite(points).all(axis=1))
        if len(finite) < LEAST_POINTS:
            return cls(points, kind, np.empty((0, 2), int))
        probes = points[finite[:: max(len(finite) // PROBES, 1)]]
        return cls(points, kind, finite[KDTree(points[finite]).query(probes, 2)[1]])


def mismatch(a: Template, b: Template) -> str:
    """Why the two are of different templates, or "" if they are of one."""
    if len(a.points) != len(b.points):
        return "differ in length"
    if a.kind != b.kind:
        return "have different files of sampleID"
    if _scatters(a, b) and _scatters(b, a):
        return "send neighbouring points far apart"
    return ""


def _scatters(a: Template, b: Template) -> bool:
    """Whether points that are neighbours on a are typically nothing of the kind on b."""
    if not len(a.neighbours):
        return False
    first, second = b.points[a.neighbours.T]
    at_random = np.random.default_rng(0).permutation(second)
    return bool(np.mean(lengths(first - second) > SCATTERED * np.nanmedian(lengths(first - at_random))) > 0.5)
