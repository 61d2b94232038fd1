"""Continuing a displacement of the mean from where it is known over a gap."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from meshcorr.geometry.laplacian import edge_laplacian
from meshcorr.geometry.spectrum import factorise
from meshcorr.mesh.topology import edge_table, lengths, vertex_normals
from meshcorr.shape_model.measures import area_shares, radii

CLOUD_NEIGHBOURS = 8
SAMPLES = 300
REACH = 2.0  # in radii of the mean, over which the correlation of two displacements falls by a factor e
NOISE = 0.02  # the share of a displacement's variance that is its sample's own
OFFSET = 100.0  # the variance of a shift of the whole shape, which is as good as free


class Sheet:
    """A mean without repeated vertices (n, 3), and what every gap in it needs.

    Attributes:
        weights: (n,) shares of the area.
        normals: (n, 3) of either sign; zero for a cloud.
        stiffness: A Laplacian (n, n) with positive weights, on its edges or among a cloud's neighbours.
        axes: (3, 3) its principal axes as columns; the first is that along which it is most symmetric.
        places: (n, 3) the vertices in those axes, at unit radius.
    """

    def __init__(self, mean: np.ndarray, faces: np.ndarray) -> None:
        self.mean, self.faces, self.weights = mean, faces, area_shares(mean[None], faces)
        centred = (mean - self.weights @ mean) / radii(mean, self.weights)
        tree = KDTree(centred)
        if len(faces):
            edges, self.normals = edge_table(faces)[0], vertex_normals(mean, faces)
        else:
            count = min(CLOUD_NEIGHBOURS, len(mean) - 1)
            near = tree.query(centred, range(2, count + 2))[1]
            edges, self.normals = (
                np.c_[np.arange(len(mean)).repeat(count), near.ravel()],
                np.zeros(mean.shape),
            )
        spans = lengths(mean[edges[:, 0]] - mean[edges[:, 1]])
        self.stiffness = edge_laplacian(edges, 1 / (spans / spans.mean() + 1e-3), len(mean))

        axes, few = np.linalg.eigh((centred.T * self.weights) @ centred)[1], centred[_spread(self.weights)]
        misfits = [tree.query(few - 2 * np.outer(few @ axis, axis))[0].mean() for axis in axes.T]
        self.axes = axes[:, np.argsort(misfits)]
        self.places = centred @ self.axes


class Gap:
    """The g vertices of a sheet that are not among those that a shape `has` (n,)."""

    def __init__(self, sheet: Sheet, has: np.ndarray) -> None:
        self._axes, self._samples = sheet.axes, _spread(sheet.weights * has)
        self.vertices = np.flatnonzero(~has)
        rows = sheet.stiffness[self.vertices]
        self._border = np.unique(rows.indices[has[rows.indices]])
        self._pull = -rows[:, self._border]
        inner = rows[:, self.vertices] + 1e-8 * sp.eye_array(len(self.vertices))
        self._solve = factorise(inner) if len(self.vertices) else np.copy
        samples, places = (
            sheet.places[self._samples],
            sheet.places[np.concatenate([self._samples, self._border, self.vertices])],
        )
        self._direct, self._mirrored = (
            np.exp(-cdist(places, samples * [side, 1, 1]) / REACH) for side in (1, -1)
        )

    def membrane(self, values: np.ndarray) -> np.ndarray:
        """Values (n, d), continued harmonically to the gap (g, d). A piece that has no border gets zeros."""
        return self._solve(self._pull @ values[self._border])

    def continued(self, fields: np.ndarray, symmetry: float) -> np.ndarray:
        """Displacements (N, n, 3), continued to the gap (N, g, 3), with no step at its border.

        A Gaussian process carries them through space. In it a place and its mirror image are correlated by
        `symmetry`, from 0 to 1 (Morel-Forster 2016). A membrane takes up what that misses at the border.
        """
        count, ends = len(self._samples), len(self._samples) + len(self._border)
        known, smooth = (fields[:, self._samples] @ self._axes).T, []
        for values, side in zip(known, (-1, 1, 1), strict=True):
            covariance = OFFSET + self._direct + side * symmetry * self._mirrored
            smooth.append(
                covariance[count:] @ np.linalg.solve(covariance[:count] + NOISE * np.eye(count), values)
            )
        on_border, on_gap = np.split(np.stack(smooth, axis=2) @ self._axes.T, [ends - count])
        missed = (fields[:, self._border].swapaxes(0, 1) - on_border).reshape(-1, 3 * len(fields))
        return (on_gap + self._solve(self._pull @ missed).reshape(on_gap.shape)).swapaxes(0, 1)


def _spread(weights: np.ndarray) -> np.ndarray:
    """Up to SAMPLES vertices, drawn in proportion to their weights (n,)."""
    totals = weights.cumsum()
    return np.unique(np.searchsorted(totals, (np.arange(SAMPLES) + 0.5) / SAMPLES * totals[-1]))
