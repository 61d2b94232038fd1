"""One matcher on one pair under one seed: hide the pose and the order, match, and score."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.datasets import Pair, Shape
from benchmarks.isolation import Crash, run_isolated
from benchmarks.matchers import Arrays, Matcher
from meshcorr import Correspondence, InputError, Mesh
from meshcorr.correspondence import PointMap
from meshcorr.evaluation import accuracy, pck, quality
from meshcorr.evaluation.geodesic_error import Errors
from meshcorr.evaluation.plots import THRESHOLDS
from meshcorr.evaluation.truth import shared_keypoints
from meshcorr.geometry.cache import cached_array, cached_geodesics
from meshcorr.geometry.geodesics import Geodesics

# Raise this when the protocol or a metric changes: it is part of every key.
FORMAT_VERSION = 1
MOST_POINTS, MOST_LANDMARKS = 500, 25

Record = dict[str, Any]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def generator(*parts: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(*parts), 16))


@dataclass(frozen=True)
class Disguise:
    """A mesh turned, moved, scaled and renumbered, with the original index of each vertex and face."""

    arrays: Arrays
    old_vertex: np.ndarray
    old_face: np.ndarray

    @classmethod
    def of(cls, mesh: Mesh, rng: np.random.Generator) -> "Disguise":
        old_vertex, old_face = rng.permutation(len(mesh.vertices)), rng.permutation(len(mesh.faces))
        turned = mesh.vertices[old_vertex] @ Rotation.random(rng=rng).as_matrix()
        moved = (turned + rng.normal(size=3) * np.nanstd(turned)) * 10 ** rng.uniform(-1, 1)
        return cls((moved, np.argsort(old_vertex)[mesh.faces[old_face]]), old_vertex, old_face)

    @property
    def new_vertex(self) -> np.ndarray:
        return np.argsort(self.old_vertex)

    def undo(self, found: PointMap, target: "Disguise") -> PointMap:
        """A map from this mesh into the target, on the original vertices and faces of both."""
        vertices, faces, *rest = (field[self.new_vertex] for field in found)
        return PointMap(target.old_vertex[vertices], target.old_face[faces], *rest)


@dataclass(frozen=True, eq=False)
class Trial:
    """All that a worker needs, since it may share no disk with the process that writes the results."""

    matcher: Matcher
    pair: Pair
    source: Shape
    target: Shape
    seed: int

    @cached_property
    def truth(self) -> np.ndarray:
        """True pairs (k, 2). Dense ground truth is sampled, in the same way for every map into one target."""
        pairs = shared_keypoints(self.source[1], self.target[1])
        if len(pairs) < 1 + self.matcher.half_keypoints:
            raise InputError(f"{' and '.join(self.pair)} have too few keypoints in common")
        return pairs[np.sort(generator(self.pair[1]).permutation(len(pairs))[:MOST_POINTS])]

    @cached_property
    def halves(self) -> tuple[np.ndarray | None, np.ndarray]:
        """The landmarks that the matcher is given, and the rows of `truth` that it is scored on."""
        if not self.matcher.half_keypoints:
            return None, np.arange(len(self.truth))
        scored, given = np.array_split(generator(self.pair, self.seed).permutation(len(self.truth)), 2)
        places, gap = self.source[0].vertices[self.truth[given, 0]], np.full(len(given), np.inf)
        chosen: list[int] = []
        # Nobody clicks hundreds of points, so a dense half is thinned to well-spread ones.
        while len(chosen) < MOST_LANDMARKS and gap.max() > 0:
            chosen.append(int(gap.argmax()))
            gap = np.minimum(gap, np.linalg.norm(places - places[chosen[-1]], axis=1))
            gap[self.truth[given, 1] == self.truth[given[chosen[-1]], 1]] = 0
        return self.truth[given[chosen]], scored

    @cached_property
    def key(self) -> str:
        """A digest of everything that the result depends on, but for the distance that scores it."""
        matcher = self.matcher
        settings = matcher.name, sorted(matcher.options.items()), matcher.half_keypoints, matcher.version
        data = self.pair, self.source[0].fingerprint, self.target[0].fingerprint, self.truth.tolist()
        return digest(FORMAT_VERSION, settings, data, self.seed)

    def match(self, timeout: float) -> Record:
        """The matcher's maps, score and time, or else the cause of its crash."""
        rng = generator("pose", self.pair, self.seed)
        a, b = Disguise.of(self.source[0], rng), Disguise.of(self.target[0], rng)
        if (landmarks := self.halves[0]) is not None:
            landmarks = np.column_stack([a.new_vertex[landmarks[:, 0]], b.new_vertex[landmarks[:, 1]]])
        try:
            maps, score, seconds = run_isolated(self.matcher, a.arrays, b.arrays, landmarks, timeout)
        except Crash as crash:
            return {"crash": str(crash)}
        record: Record = {"score": score, "seconds": seconds}
        for way, (found, start, end) in enumerate(zip(maps, (a, b), (b, a), strict=False)):
            record |= {f"{field}_{way}": value for field, value in start.undo(found, end)._asdict().items()}
        return record

    def correspondence(self, record: Record) -> Correspondence:
        """The map in a record. Its inverse is derived from it unless the matcher gave one."""
        match = Correspondence.from_vertex_map(self.source[0], self.target[0], record["vertex_map_0"])
        for way, name in enumerate(("forward", "backward")):
            if f"faces_{way}" in record:
                given: Any = PointMap(*(record[f"{field}_{way}"] for field in PointMap._fields))
                match = replace(match, **{name: given})
        return match

    def score(self, record: Record, distance: str) -> Record:
        """The figures and PCK curve of the map in a record."""
        if "crash" in record:
            return record
        match, target, scored = self.correspondence(record), self.target[0], self.halves[1]
        rows = cached_geodesics(target, self.truth[:, 1], method=distance)
        diameter = cached_array(
            ("diameter", target.fingerprint, distance),
            lambda: np.array([Geodesics(target, distance).diameter]),
        )
        errors = Errors.on(target, rows[scored, match.vertex_map[self.truth[scored, 0]]], float(diameter[0]))
        return {
            **accuracy(errors),
            **quality(match, distance=distance, round_trip="faces_1" in record),
            **{name: record[name] for name in ("score", "seconds")},
            "pck": pck(errors, THRESHOLDS),
        }
