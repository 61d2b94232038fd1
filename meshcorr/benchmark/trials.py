"""One matcher on one pair under one seed: damage, hide the pose and the order, match, and score."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from meshcorr import Correspondence, InputError, Mesh
from meshcorr._support.digests import file_digest
from meshcorr.benchmark.damage import Damaged, damage
from meshcorr.benchmark.datasets import Pair, Truth
from meshcorr.benchmark.flaws import ASTRAY
from meshcorr.benchmark.isolation import Crash, run_isolated
from meshcorr.benchmark.matchers import Arrays, Matcher
from meshcorr.correspondence import PointMap
from meshcorr.evaluation import accuracy, overlap_iou, pck, quality
from meshcorr.evaluation.geodesic_error import Errors
from meshcorr.evaluation.plots import THRESHOLDS
from meshcorr.geometry.cache import cached_array, cached_geodesics
from meshcorr.geometry.geodesics import Geodesics
from meshcorr.map_files import read_map

# Raise the first when the protocol changes, and everything is matched again. Raise the second when a
# figure is added or changed, and the saved maps are scored again.
FORMAT_VERSION, SCORING_VERSION = 1, 3
MOST_POINTS, MOST_LANDMARKS = 500, 25
LEAST_SHARED, MOST_DRAWS = 0.15, 30
"""Damage is drawn again, up to so many times, until it spares this share of the true pairs."""

Record = dict[str, Any]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def generator(*parts: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(*parts), 16))


@dataclass(frozen=True)
class Protocol:
    """What is done to the meshes before a matcher sees them, and how many true pairs it is scored on."""

    keep_orientation: bool = False
    damage: str = ""
    damage_target: str = ""
    points: int = MOST_POINTS
    own_units: bool = False
    """Whether errors stay in the files' units, as for parts that were scaled with their wholes."""

    @property
    def changes(self) -> list[str]:
        """How this differs from the default, in words."""
        return [
            *["own orientation"] * self.keep_orientation,
            *[f"source: {self.damage}"] * bool(self.damage),
            *[f"target: {self.damage_target}"] * bool(self.damage_target),
            *[f"{self.points or 'all'} points"] * (self.points != MOST_POINTS),
            *["errors in the files' units"] * self.own_units,
        ]


@dataclass(frozen=True)
class Disguise:
    """A mesh turned, moved, scaled and renumbered, with the original index of each vertex and face."""

    arrays: Arrays
    old_vertex: np.ndarray
    old_face: np.ndarray

    @classmethod
    def of(cls, mesh: Mesh, rng: np.random.Generator, keep_pose: bool = False) -> "Disguise":
        old_vertex, old_face = rng.permutation(len(mesh.vertices)), rng.permutation(len(mesh.faces))
        turned = mesh.vertices[old_vertex] @ Rotation.random(rng=rng).as_matrix()
        moved = (turned + rng.normal(size=3) * np.nanstd(turned)) * 10 ** rng.uniform(-1, 1)
        arrays = (
            mesh.vertices[old_vertex] if keep_pose else moved,
            np.argsort(old_vertex)[mesh.faces[old_face]],
        )
        return cls(arrays, old_vertex, old_vertex if mesh.is_cloud else old_face)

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
    source: Mesh
    target: Mesh
    truth: Truth
    seed: int
    protocol: Protocol = Protocol()
    file: Path | None = None
    """The map, if another program made it."""

    @cached_property
    def sample(self) -> np.ndarray:
        """True pairs (k, 2). Dense ground truth is sampled, in the same way for every map into one target."""
        pairs = self.truth.rows[self.truth.rows[:, 1] >= 0]
        return pairs[np.sort(generator(self.pair[1]).permutation(len(pairs))[: self.protocol.points or None])]

    @cached_property
    def scans(self) -> tuple[Damaged, Damaged]:
        """The two meshes after the protocol's damage, which is the same for every matcher."""
        rng, draws = generator("damage", self.pair, self.seed), []
        for _ in range(MOST_DRAWS):
            a = damage(self.source.vertices, self.source.faces, self.protocol.damage, rng)
            b = damage(self.target.vertices, self.target.faces, self.protocol.damage_target, rng)
            draws.append(((_carried(self.sample, a, b) >= 0).all(axis=1).mean(), (a, b)))
            if draws[-1][0] >= LEAST_SHARED:
                break
        return max(draws, key=lambda draw: draw[0])[1]

    @cached_property
    def halves(self) -> tuple[np.ndarray | None, np.ndarray]:
        """The landmarks on the scans that the matcher is given, and the rows of `sample` to score."""
        pairs = _carried(self.sample, *self.scans)
        spared = np.flatnonzero((pairs >= 0).all(axis=1))
        if len(spared) < 1 + self.matcher.half_keypoints:
            raise Crash("the damage leaves too few true pairs")
        if not self.matcher.half_keypoints:
            return None, spared
        scored, given = np.array_split(generator(self.pair, self.seed).permutation(spared), 2)
        places, gap = self.scans[0].vertices[pairs[given, 0]], np.full(len(given), np.inf)
        chosen: list[int] = []
        # Nobody clicks hundreds of points, so a dense half is thinned to well-spread ones.
        while len(chosen) < MOST_LANDMARKS and gap.max() > 0:
            chosen.append(int(gap.argmax()))
            gap = np.minimum(gap, np.linalg.norm(places - places[chosen[-1]], axis=1))
            gap[pairs[given, 1] == pairs[given[chosen[-1]], 1]] = 0
        return pairs[given[chosen]], scored

    @property
    def scanned_truth(self) -> np.ndarray:
        """The rows of the truth that the source's scan has, as vertices of the scans."""
        rows = _carried(self.truth.rows, *self.scans)
        return rows[rows[:, 0] >= 0]

    @property
    def scored_vertices(self) -> np.ndarray:
        """The vertices of the source's scan at which a map's `errors` are taken."""
        return self.scans[0].stand_in[self.sample[self.halves[1], 0]]

    @cached_property
    def key(self) -> str:
        """A digest of everything that the result depends on, but for the distance that scores it."""
        matcher = self.matcher
        version = file_digest([self.file]) if self.file else matcher.version
        settings = matcher.name, sorted(matcher.options.items()), matcher.half_keypoints, version
        data = self.pair, self.source.fingerprint, self.target.fingerprint, self.sample.tolist()
        return digest(FORMAT_VERSION, settings, data, self.seed, *self.protocol.changes)

    @property
    def meshes(self) -> tuple[Mesh, Mesh]:
        """The scans, which the maps in a record are between."""
        a, b = self.scans
        return Mesh(a.vertices, a.faces, self.source.name), Mesh(b.vertices, b.faces, self.target.name)

    def match(self, timeout: float) -> Record:
        """The matcher's maps, score and time, or else the cause of its crash."""
        rng = generator("pose", self.pair, self.seed)
        a, b = (Disguise.of(mesh, rng, self.protocol.keep_orientation) for mesh in self.meshes)
        try:
            if (landmarks := self.halves[0]) is not None:
                landmarks = np.column_stack([a.new_vertex[landmarks[:, 0]], b.new_vertex[landmarks[:, 1]]])
            maps, score, seconds = run_isolated(self.matcher, a.arrays, b.arrays, landmarks, timeout)
        except Crash as crash:
            return {"crash": str(crash)}
        undone = [start.undo(found, end) for found, start, end in zip(maps, (a, b), (b, a), strict=False)]
        return _record(undone, score, seconds)

    def read(self) -> Record:
        """The map in `file`."""
        if self.file is None:
            raise InputError(f"{self.matcher.label} has no map from {self.pair[0]} into {self.pair[1]}")
        match = read_map(self.file, self.source, self.target, self.matcher.options["base"])
        return _record([match.forward], np.nan, np.nan)

    def correspondence(self, record: Record) -> Correspondence:
        """The map in a record. Its inverse is derived from it unless the matcher gave one."""
        ways = [way for way in (0, 1) if f"faces_{way}" in record]
        maps = [PointMap(*(record[f"{field}_{way}"] for field in PointMap._fields)) for way in ways]
        if len(maps) == 1:
            indices = np.where(maps[0].confidence > 0, maps[0].vertex_map, -1)
            maps.append(Correspondence.from_vertex_map(*self.meshes, indices).backward)
        return Correspondence(*self.meshes, maps[0], maps[1], record["score"])

    def score(self, record: Record, distance: str) -> Record:
        """The figures and PCK curve of the map in a record. Errors are measured on the intact target."""
        if "crash" in record:
            return record
        match, scored = self.correspondence(record), self.halves[1]
        found, on_b = self.scans[1].origin[match.vertex_map[self.scored_vertices]], self.sample[scored, 1]
        if self.truth.is_per_mesh and len(self.sample) <= MOST_POINTS:
            distances = cached_geodesics(self.target, self.sample[:, 1], method=distance)[scored, found]
        else:
            distances = Geodesics(self.target, distance).between(on_b, np.where(found < 0, on_b, found))
        diameter = cached_array(
            ("diameter", self.target.fingerprint, distance),
            lambda: np.array([Geodesics(self.target, distance).diameter]),
        )
        errors = Errors.on(self.target, np.where(found < 0, np.inf, distances), float(diameter[0]))
        if self.protocol.own_units:
            errors = replace(errors, root_area=1.0)
        return {
            **accuracy(errors),
            "astray": 100 * float(np.mean(errors.normalised > ASTRAY)),
            "doubtful": bool(match.doubtful),  # never, if the matcher gives no score
            "IoU": overlap_iou(match, self.scanned_truth),
            **quality(match, distance=distance, round_trip="faces_1" in record),
            **{name: record[name] for name in ("score", "seconds")},
            "pck": pck(errors, THRESHOLDS),
            "errors": errors.normalised.astype(np.float32),
        }


def _carried(rows: np.ndarray, a: Damaged, b: Damaged) -> np.ndarray:
    """Pairs of intact vertices as pairs on the scans, with -1 for a place that is lost."""
    return np.column_stack([a.stand_in[rows[:, 0]], np.append(b.stand_in, -1)[rows[:, 1]]])


def _record(maps: list[PointMap], score: float, seconds: float) -> Record:
    fields = {
        f"{field}_{way}": value for way, found in enumerate(maps) for field, value in found._asdict().items()
    }
    return {"score": score, "seconds": seconds, **fields}
