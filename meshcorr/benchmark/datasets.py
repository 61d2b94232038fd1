"""A folder of meshes with ground truth, and the pairs to match in it."""

import itertools
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meshcorr import Correspondence, InputError, Mesh, load, sample
from meshcorr._support.tables import Row, plain_name, read_rows
from meshcorr.benchmark.layouts import by_name, find_layout
from meshcorr.benchmark.templates import Template, mismatch
from meshcorr.benchmark.true_maps import Pair, TrueMap, base_of, find_true_maps, pair_files, read_true_map
from meshcorr.evaluation.truth import KEYPOINT_SUFFIXES, read_keypoints, shared_keypoints

BUNDLED = sample("dog").resolve().parent
ANIMALS = ("dog", "elephant", "giraffe", "horse")
MAP_SUFFIXES = (".map", ".txt", ".csv", ".mat", ".npy", ".npz")
KIND_ENDING = "_sampleID.vts"

Shape = tuple[Mesh, dict[str, int]]


class Truth(NamedTuple):
    rows: np.ndarray
    """(k, 2): a vertex of A, and its true vertex of B or -1 where B lacks the place."""
    is_per_mesh: bool
    """Whether the points on B are the same for every map into B, so their distances are worth caching."""


class Dataset:
    """Meshes in a folder or its subfolders, with true maps or with keypoints on each.

    docs/benchmark-command.md lists the layouts. `base` is what maps named A_B count from, if not plain.
    `truth` names the subfolder that has the ground truth: by default "corres" or, failing that, any.
    With `backwards`, the true map A_B scores maps from B into A, at just the vertices of B that it reaches.
    """

    def __init__(
        self, folder: Path, base: int | None = None, truth: str | None = None, backwards: bool = False
    ) -> None:
        self.folder, self._given_base, self._backwards = folder, base, backwards
        self._root, self._places, self._meshes, wholes = find_layout(folder, truth or "corres")
        is_bundled = folder.resolve() == BUNDLED
        name = Path(folder.resolve().name, self._root.relative_to(folder)).as_posix()
        self.name = "bundled animals" if is_bundled else name
        self.names = list(ANIMALS) if is_bundled else sorted(self._meshes)
        if len(self.names) < 2:
            raise InputError(f"{folder}: has fewer than two meshes in it and its subfolders")
        chosen = [place for place in self._places if place.name == (truth or "corres")]
        if truth and not chosen:
            raise InputError(f"{folder}: has no subfolder {truth}")
        files = [path for place in chosen or self._places for path in sorted(place.iterdir())]
        self._true_maps = find_true_maps(files, self.names, wholes)
        self._keypoints = self._find_keypoints(files)
        # Remeshed TOSCA has a template for each class: cat_sampleID.vts is that of cat0, cat1 and so on.
        self._kinds = [
            path.name.removesuffix(KIND_ENDING) for path in files if path.name.endswith(KIND_ENDING)
        ]
        self._templates: dict[str, Template] = {}
        self._loaded: dict[str, Mesh] = {}
        self._shapes: dict[str, Shape] = {}
        self._truths: dict[Pair, Truth] = {}

    def _find_keypoints(self, files: list[Path]) -> dict[str, Path]:
        return by_name(
            path
            for path in files
            if path.suffix.lower() in KEYPOINT_SUFFIXES
            and path.stem in (*self._meshes, "keypoints")
            and path not in self._true_maps.values()
        )

    @property
    def mapped_pairs(self) -> list[Pair]:
        """The pairs that have a true map."""
        return list(self._true_maps)

    def mesh(self, name: str) -> Mesh:
        """A mesh's bare geometry."""
        if name not in self._loaded:
            if name not in self._meshes:
                raise InputError(f"{self.folder}: has no mesh named {name!r}")
            mesh = load(self._meshes[name], textures=False)
            self._loaded[name] = Mesh(mesh.vertices, mesh.faces, mesh.name)
        return self._loaded[name]

    def shape(self, name: str) -> Shape:
        """A mesh, and the vertex of each of its named points."""
        if name not in self._shapes:
            mesh = self.mesh(name)
            if not (path := self._keypoints.get(name) or self._keypoints.get("keypoints")):
                raise InputError(f"{self.folder}: has no {name}.vts, .mat or .json, and no keypoints.json")
            self._shapes[name] = mesh, read_keypoints(path, mesh)
        return self._shapes[name]

    def truth(self, pair: Pair) -> Truth:
        """From a true map, either way round; or from keypoints; or, failing those, from equal faces."""
        if pair not in self._truths:
            self._truths[pair] = self._read_truth(pair)
        return self._truths[pair]

    def _read_truth(self, pair: Pair) -> Truth:
        a, b = map(self.mesh, pair)
        if b.is_cloud:
            raise InputError(
                f"{b.name}: errors are measured along the target's surface, and a cloud has none"
            )
        if self._backwards and pair[::-1] in self._true_maps:
            rows = self._true_map(pair[::-1]).rows
            return Truth(rows[rows[:, 1] >= 0, ::-1], False)
        if pair in self._true_maps:
            return Truth(self._true_map(pair).rows, False)
        if pair[::-1] in self._true_maps:
            return Truth(_reversed(self._true_map(pair[::-1]), b, a), False)
        if self._true_maps and not self._keypoints:
            raise InputError(f"{self.folder}: has no true map between {pair[0]} and {pair[1]}")
        if not self._keypoints and len(a.vertices) == len(b.vertices) and np.array_equal(a.faces, b.faces):
            return Truth(np.arange(len(a.vertices)).repeat(2).reshape(-1, 2), True)
        if reason := mismatch(*map(self._template, pair)):
            raise InputError(
                f"the .vts files of {pair[0]} and {pair[1]} {reason}, so they are of different templates "
                "and the pair has no ground truth"
            )
        shared = shared_keypoints(on_a := self.shape(pair[0])[1], self.shape(pair[1])[1])
        alone = np.setdiff1d(list(on_a.values()), shared[:, 0])
        return Truth(np.concatenate([shared, np.column_stack([alone, np.full_like(alone, -1)])]), True)

    def _true_map(self, pair: Pair) -> TrueMap:
        a, b = map(self.mesh, pair)
        return read_true_map(self._true_maps[pair], a, b, self._base if pair in self._named_maps else 1)

    @cached_property
    def _named_maps(self) -> dict[Pair, Path]:
        """The true maps that are named after both meshes. Only those may count from 0."""
        return pair_files((p for p in self._true_maps.values() if p.stem not in self._meshes), self._meshes)

    @cached_property
    def _base(self) -> int:
        if self._given_base is not None:
            return self._given_base
        return base_of(self._named_maps, lambda name: len(self.mesh(name).vertices))

    def _template(self, name: str) -> Template:
        """The points in a mesh's .vts file; none if it has no such file."""
        if name not in self._templates:
            points = np.empty((0, 3))
            if self._keypoints.get(name, Path()).suffix.lower() == ".vts":
                mesh, named = self.shape(name)
                points = mesh.vertices[list(named.values())]
            kind = max(filter(name.startswith, self._kinds), key=len, default="")
            self._templates[name] = Template.of(points, kind)
        return self._templates[name]

    def is_held_out(self, pair: Pair) -> bool:
        """Whether a pair touches a shape that a user may keep out of tuning: every third, by name."""
        return not set(pair).isdisjoint(self.names[2::3])

    def maps_in(self, folder: Path) -> dict[Pair, Path]:
        """The files of another program's maps, by pair."""
        files = sorted(path for path in folder.glob("*") if path.suffix.lower() in MAP_SUFFIXES)
        return pair_files(files, self._meshes)

    def pairs(
        self, listing: str | None = None, count: int | None = None, reverse: bool = False
    ) -> list[Pair]:
        """The pairs in a list or a folder of maps, or a fixed sample of them.

        By default they are the set's own; or those with a true map; or all that share a template.
        """
        pairs = self._listed_pairs(listing) if listing else self._own_pairs() or self.mapped_pairs
        if not (pairs := pairs or self._pairs_among(self.names)):
            raise InputError(f"{self.folder}: no two of its .vts files are of one template")
        return selection(pairs, count, reverse)

    def split(self, listing: str) -> list[str]:
        """The meshes in one of the set's lists of single names."""
        if not (path := self._find_list(listing)):
            raise InputError(f"{self.folder}: has no {listing}.txt, which lists the shapes to match")
        names = list(dict.fromkeys(cells[0] for _, cells in _listed_names(path)))
        if missing := [name for name in names if name not in self._meshes]:
            raise InputError(f"{path}: lists {missing[0]!r:.80}, and the set has no such mesh")
        return names

    def has_truth(self, pair: Pair) -> bool:
        """Whether the two meshes' points are of one template."""
        return not mismatch(*map(self._template, pair))

    def _find_list(self, listing: str) -> Path | None:
        lists = [place / f"{listing}.txt" for place in (*self._places, self._root.resolve().parent)]
        return next(filter(Path.is_file, [*lists, Path(listing)]), None)

    def _listed_pairs(self, listing: str) -> list[Pair]:
        if path := self._find_list(listing):
            return self._read_pairs(path)
        if not (pairs := list(self.maps_in(Path(listing)))):
            raise InputError(
                f"{self.folder}: has no {listing}.txt, and {listing} is no list or folder of maps"
            )
        return pairs

    def _own_pairs(self) -> list[Pair]:
        for path in self._root / "pairs.txt", self._root / "test_pairs.txt":
            if path.is_file():
                return self._read_pairs(path)
        # Given the meshes' own folder, the list is one up. If it names other meshes, it is another set's.
        if (path := self._root.resolve().parent / "test_pairs.txt").is_file():
            with suppress(InputError):
                return self._read_pairs(path)
        return []

    def _pairs_among(self, names: list[str]) -> list[Pair]:
        """All ordered pairs of one template."""
        return list(filter(self.has_truth, itertools.permutations(names, 2)))

    def _read_pairs(self, path: Path) -> list[Pair]:
        """A list has a pair to a line, or a mesh to a line, as the lists of a set's splits do."""
        rows, pairs = _listed_names(path), []
        if all(len(cells) == 1 and cells[0] in self._meshes for _, cells in rows):
            rows, pairs = [], self._pairs_among(list(dict.fromkeys(cells[0] for _, cells in rows)))
        known = set(map(plain_name, self._meshes))
        for line, cells in rows:
            if not pairs and known.isdisjoint(plain_name(cell.partition(".")[0]) for cell in cells):
                continue  # a title or a heading
            if len(cells) != 2 or not set(cells) <= self._meshes.keys():
                raise InputError(f"{path}, line {line}: expected the names of two meshes, not {cells!s:.80}")
            pairs.append((cells[0], cells[1]))
        if not pairs:
            raise InputError(f"{path}: lists no pair of the set's meshes, by their names without suffixes")
        return list(dict.fromkeys(pairs))


def selection(pairs: list[Pair], count: int | None, reverse: bool) -> list[Pair]:
    """A fixed sample of the pairs, or all of them, either way round."""
    if count is not None and count < len(pairs):
        pairs = [pairs[i] for i in np.random.default_rng(0).permutation(len(pairs))[:count]]
    return [(b, a) for a, b in pairs] if reverse else pairs


def _listed_names(path: Path) -> list[Row]:
    """The rows of a list of meshes. DT4D-H lists its mesh CATEGORY_NAME as CATEGORY/NAME."""
    return [(line, [cell.replace("/", "_") for cell in cells]) for line, cells in read_rows(path)]


def _reversed(true_map: TrueMap, a: Mesh, b: Mesh) -> np.ndarray:
    """A true map from a into b, as rows for the vertices of b."""
    indices = np.full(len(a.vertices), -1)
    indices[true_map.rows[:, 0]] = true_map.rows[:, 1]
    back = Correspondence.from_vertex_map(a, b, indices).inverse
    overlap = back.overlap if true_map.overlap_of_b is None else true_map.overlap_of_b
    return np.column_stack([np.arange(len(b.vertices)), np.where(overlap, back.vertex_map, -1)])
