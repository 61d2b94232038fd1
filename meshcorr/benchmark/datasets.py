"""A folder of meshes with ground truth, and the pairs to match in it."""

import itertools
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meshcorr import Correspondence, InputError, Mesh, load, sample
from meshcorr._support.tables import plain_name, read_rows
from meshcorr.benchmark.true_maps import Pair, base_of, find_true_maps, pair_files, read_true_map
from meshcorr.evaluation.truth import KEYPOINT_SUFFIXES, read_keypoints, shared_keypoints
from meshcorr.mesh.files import mesh_files

BUNDLED = sample("dog").resolve().parent
ANIMALS = ("dog", "elephant", "giraffe", "horse")
MAP_SUFFIXES = (".map", ".txt", ".csv", ".mat", ".npy", ".npz")

Shape = tuple[Mesh, dict[str, int]]


class Truth(NamedTuple):
    rows: np.ndarray
    """(k, 2): a vertex of A, and its true vertex of B or -1 where B lacks the place."""
    is_per_mesh: bool
    """Whether the points on B are the same for every map into B, so their distances are worth caching."""


class Dataset:
    """Meshes in a folder or its subfolders, with true maps or with keypoints on each.

    docs/benchmark-command.md lists the layouts. `base` is what .map files count from, if they do not show it.
    `truth` names the subfolder that has the ground truth: by default "corres" or, failing that, any.
    """

    def __init__(self, folder: Path, base: int | None = None, truth: str | None = None) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder}: is not a folder")
        self.folder, self._given_base = folder, base
        is_bundled = folder.resolve() == BUNDLED
        self.name = "bundled animals" if is_bundled else folder.resolve().name
        self._places = _places(folder, 1)
        wholes: list[str] = []
        # SHREC'16 keeps its whole shapes in "null", beside the folders of parts.
        for null in (folder / "null", folder.resolve().parent / "null"):
            if null.is_dir() and not wholes:
                wholes = [path.stem for place in _places(null, 1) for path in mesh_files(place)]
                self._places = _places(folder, 2) + ([] if null.parent == folder else _places(null, 1))
        self._meshes = _by_name(path for place in self._places for path in mesh_files(place))
        self.names = list(ANIMALS) if is_bundled else sorted(self._meshes)
        if len(self.names) < 2:
            raise InputError(f"{folder}: has fewer than two meshes in it and its subfolders")
        chosen = [place for place in self._places if place.name == (truth or "corres")]
        if truth and not chosen:
            raise InputError(f"{folder}: has no subfolder {truth}")
        files = [path for place in chosen or self._places for path in sorted(place.iterdir())]
        self._true_maps = find_true_maps(files, self.names, wholes)
        self._keypoints = _by_name(
            path
            for path in files
            if path.suffix.lower() in KEYPOINT_SUFFIXES
            and path.stem in (*self._meshes, "keypoints")
            and path not in self._true_maps.values()
        )
        self._loaded: dict[str, Mesh] = {}
        self._shapes: dict[str, Shape] = {}
        self._truths: dict[Pair, Truth] = {}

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
        if path := self._true_maps.get(pair):
            return Truth(read_true_map(path, a, b, self._base if path.suffix == ".map" else 1), False)
        if pair[::-1] in self._true_maps:
            return Truth(_reversed(self.truth(pair[::-1]).rows, b, a), False)
        if self._true_maps and not self._keypoints:
            raise InputError(f"{self.folder}: has no true map between {pair[0]} and {pair[1]}")
        if not self._keypoints and len(a.vertices) == len(b.vertices) and np.array_equal(a.faces, b.faces):
            return Truth(np.arange(len(a.vertices)).repeat(2).reshape(-1, 2), True)
        if len({self._template(name) for name in pair}) > 1:
            raise InputError(
                f"the .vts files of {pair[0]} and {pair[1]} differ in length, so in their template"
            )
        shared = shared_keypoints(on_a := self.shape(pair[0])[1], self.shape(pair[1])[1])
        alone = np.setdiff1d(list(on_a.values()), shared[:, 0])
        return Truth(np.concatenate([shared, np.column_stack([alone, np.full_like(alone, -1)])]), True)

    @cached_property
    def _base(self) -> int:
        maps = {pair: path for pair, path in self._true_maps.items() if path.suffix == ".map"}
        given = self._given_base
        return base_of(maps, lambda name: len(self.mesh(name).vertices)) if given is None else given

    def _template(self, name: str) -> int:
        """The number of template points that a mesh has in a .vts file, or else 0."""
        return len(self.shape(name)[1]) if self._keypoints.get(name, Path()).suffix.lower() == ".vts" else 0

    def is_held_out(self, pair: Pair) -> bool:
        """Whether a pair touches a shape set aside from tuning: every third one, in order of name."""
        return not set(pair).isdisjoint(self.names[2::3])

    def maps_in(self, folder: Path) -> dict[Pair, Path]:
        """The files of another program's maps, by pair."""
        files = sorted(path for path in folder.glob("*") if path.suffix.lower() in MAP_SUFFIXES)
        return pair_files(files, self._meshes)

    def pairs(
        self, listing: str | None = None, count: int | None = None, reverse: bool = False
    ) -> list[Pair]:
        """The pairs in a list or a folder of maps, or a fixed sample of them.

        By default they are those in pairs.txt; or those with a true map; or all that share a template.
        """
        lists = (
            [place / f"{listing}.txt" for place in self._places] if listing else [self.folder / "pairs.txt"]
        )
        if path := next((path for path in [*lists, Path(listing or "")] if path.is_file()), None):
            pairs = self._read_pairs(path)
        elif listing:
            if not (pairs := list(self.maps_in(Path(listing)))):
                raise InputError(
                    f"{self.folder}: has no {listing}.txt, and {listing} is no list or folder of maps"
                )
        elif not (pairs := list(self._true_maps)):
            templates = {name: self._template(name) for name in self.names}
            pairs = [(a, b) for a, b in itertools.permutations(self.names, 2) if templates[a] == templates[b]]
            if not pairs:
                raise InputError(f"{self.folder}: no two of its .vts files have the same length")
        if count is not None and count < len(pairs):
            pairs = [pairs[i] for i in np.random.default_rng(0).permutation(len(pairs))[:count]]
        return [(b, a) for a, b in pairs] if reverse else pairs

    def _read_pairs(self, path: Path) -> list[Pair]:
        pairs: list[Pair] = []
        known = set(map(plain_name, self._meshes))
        for line, cells in read_rows(path):
            if not pairs and known.isdisjoint(plain_name(cell.partition(".")[0]) for cell in cells):
                continue  # a title or a heading
            if len(cells) != 2 or not set(cells) <= self._meshes.keys():
                raise InputError(f"{path}, line {line}: expected the names of two meshes, not {cells!s:.80}")
            pairs.append((cells[0], cells[1]))
        if not pairs:
            raise InputError(f"{path}: lists no pair of the set's meshes, by their names without suffixes")
        return list(dict.fromkeys(pairs))


def _reversed(rows: np.ndarray, a: Mesh, b: Mesh) -> np.ndarray:
    """True rows from a into b, as rows for the vertices of b."""
    indices = np.full(len(a.vertices), -1)
    indices[rows[:, 0]] = rows[:, 1]
    back = Correspondence.from_vertex_map(a, b, indices).inverse
    return np.column_stack([np.arange(len(b.vertices)), np.where(back.overlap, back.vertex_map, -1)])


def _places(folder: Path, depth: int) -> list[Path]:
    """A folder, and those in it down to this depth."""
    inner = sorted(path for path in folder.glob("[!.]*") if path.is_dir()) if depth else []
    return [folder, *(place for path in inner for place in _places(path, depth - 1))]


def _by_name(paths: Iterable[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        if named.setdefault(path.stem, path) != path:
            raise InputError(f"{named[path.stem]} and {path} are both files of {path.stem!r}; keep one")
    return named
