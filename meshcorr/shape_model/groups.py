"""Where groups of shapes differ: a permutation test on the largest statistic (Westfall and Young 1993)."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from meshcorr.errors import InputError
from meshcorr.geometry.shape_statistics import in_tangent_space
from meshcorr.mesh.topology import vertex_normals
from meshcorr.mesh.winding import wind_outwards
from meshcorr.shape_model.continuation import Sheet

PERMUTATIONS = 9999
LEVEL = 0.05
BLOCK = 1000  # permutations, and vertices, at a time


@dataclass(frozen=True, eq=False, repr=False)
class Difference:
    """How the mean shape of one group differs from that of another, at the n vertices of a model.

    Attributes:
        groups: The two groups' names, and `counts` how many shapes of each are in the model.
        displacement: (n, 3) from the first group's mean to the second's, in the model's frame and units.
        outward: (n,) its part along the mean's outward normal; NaN for a model of clouds.
        p_values: (n,) corrected for testing all vertices and all pairs of groups.
    """

    groups: tuple[str, str]
    counts: tuple[int, int]
    displacement: np.ndarray
    outward: np.ndarray
    p_values: np.ndarray

    def __repr__(self) -> str:
        return f"<Difference from {self.groups[0]} to {self.groups[1]}, least p {self.p_values.min():.2g}>"

    @property
    def significant(self) -> np.ndarray:
        """(n,) where p is at most 0.05. If groups are alike, the chance of any such vertex is at most 5%."""
        return self.p_values <= LEVEL

    def at(self, vertices: np.ndarray) -> "Difference":
        """The same for some of the vertices.

        Args:
            vertices: Which of the mean's vertices to keep.
        """
        arrays = self.displacement, self.outward, self.p_values
        return Difference(self.groups, self.counts, *(values[vertices] for values in arrays))


def differences(
    scores: np.ndarray, modes: np.ndarray, sheet: Sheet, labels: Sequence[str], permutations: int
) -> list[Difference]:
    """Those between every two groups of shapes, given their scores (N, k) and `labels` (N,).

    Each pair is permuted by itself, so that a third group cannot disturb it. Bonferroni's bound joins them.
    """
    pairs, found = list(itertools.combinations(check_groups(labels), 2)), []
    normals = (
        vertex_normals(sheet.mean, wind_outwards(sheet.mean, sheet.faces)) if len(sheet.faces) else np.nan
    )
    for pair in pairs:
        first, second = ([k for k, label in enumerate(labels) if label == name] for name in pair)
        fields = _laid_on_steady_parts(sheet.mean + np.tensordot(scores[first + second], modes, 1), sheet)
        step = fields[len(first) :].mean(axis=0) - fields[: len(first)].mean(axis=0)
        chances = np.minimum(len(pairs) * family_wise_p_values(fields, len(first), permutations), 1)
        found.append(Difference(pair, (len(first), len(second)), step, (step * normals).sum(axis=1), chances))
    return found


def _laid_on_steady_parts(shapes: np.ndarray, sheet: Sheet) -> np.ndarray:
    """Shapes (N, n, 3), superimposed again with less weight where they vary more than usual.

    Least squares would spread a difference in one place over the whole shape. This does not look at the
    groups, so the permutation test stays exact.
    """
    for _ in range(3):
        variances = shapes.var(axis=0).sum(axis=1) + 1e-300
        usual = np.quantile(variances, 0.5, weights=sheet.weights, method="inverted_cdf")
        shapes = in_tangent_space(shapes, sheet.mean, sheet.weights * np.minimum(usual / variances, 1) ** 2)
    return shapes


def check_groups(labels: Sequence[str]) -> list[str]:
    """The distinct labels that are not empty, in order, given that they can be compared."""
    counts = Counter(filter(None, labels))
    if len(counts) < 2 or min(counts.values()) < 2:
        found = ", ".join(f"{name} has {count}" for name, count in counts.most_common()[::-1][:5])
        raise InputError(
            f"a comparison needs two or more groups, of two or more shapes each; {found or 'none'}"
        )
    return list(counts)


def family_wise_p_values(fields: np.ndarray, count: int, permutations: int) -> np.ndarray:
    """For each vertex, the share (n,) of regroupings in which any vertex differs as much as it does.

    The first `count` of the vector fields (N, n, 3) are one group. The statistic is Pillai's trace, which
    orders groupings as Hotelling's T² does, and whose covariance no permutation changes.
    """
    fields = fields - fields.mean(axis=0)
    by_vertex = fields.swapaxes(0, 1)
    spreads, axes = np.linalg.eigh(by_vertex.mT @ by_vertex)
    # A direction in which a vertex varies only by rounding must not be blown up to unit variance.
    whitened = by_vertex @ (axes / np.sqrt(spreads.clip(0) + 1e-9 * spreads.max() + 1e-300)[:, None])
    blocks = [
        np.ascontiguousarray(whitened[start : start + BLOCK].transpose(2, 1, 0), np.float32)
        for start in range(0, len(whitened), BLOCK)
    ]

    def statistics(groupings: np.ndarray) -> Iterator[np.ndarray]:
        return (np.square(groupings @ block).sum(axis=0) for block in blocks)

    groupings = _groupings(len(fields), count, permutations)
    observed = np.concatenate([each[0] for each in statistics(groupings[:1])])
    largest = np.concatenate(
        [
            np.max([each.max(axis=1) for each in statistics(groupings[start : start + BLOCK])], axis=0)
            for start in range(0, len(groupings), BLOCK)
        ]
    )
    return (len(largest) - np.searchsorted(np.sort(largest), observed * (1 - 1e-4))) / len(largest)


def _groupings(total: int, count: int, permutations: int) -> np.ndarray:
    """Rows (P, total) with `count` ones, the given grouping first: all of them if they are that few."""
    if math.comb(total, count) <= permutations + 1:
        chosen = np.array(list(itertools.combinations(range(total), count)))
        return (chosen[..., None] == np.arange(total)).any(axis=1).astype(np.float32)
    rows = np.tile(np.arange(total) < count, (permutations + 1, 1)).astype(np.float32)
    rows[1:] = np.random.default_rng(0).permuted(rows[1:], axis=1)
    return rows
