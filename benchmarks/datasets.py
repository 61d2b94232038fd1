"""A folder of meshes with ground truth, and the pairs to match in it."""

import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from meshcorr import InputError, Mesh, load
from meshcorr._support.tables import read_rows
from meshcorr.evaluation.truth import KEYPOINT_SUFFIXES, read_keypoints
from meshcorr.mesh.files import mesh_files

BUNDLED = Path(__file__).resolve().parents[1] / "assets"

Pair = tuple[str, str]
Shape = tuple[Mesh, dict[str, int]]


class Dataset:
    """Meshes in a folder or its subfolders, each with a .vts, .mat or .json file of the same name.

    One keypoints.json for all of them will do instead.
    """

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder}: is not a folder")
        self.folder = folder
        self.name = "bundled animals" if folder.resolve() == BUNDLED else folder.resolve().name
        places = [folder, *sorted(path for path in folder.glob("[!.]*") if path.is_dir())]
        self._meshes = _by_name(path for place in places for path in mesh_files(place))
        files = (path for place in places for path in sorted(place.iterdir()))
        self._truth = _by_name(
            path
            for path in files
            if path.suffix.lower() in KEYPOINT_SUFFIXES and path.stem in (*self._meshes, "keypoints")
        )
        self.names = sorted(self._meshes)
        if len(self.names) < 2:
            raise InputError(f"{folder}: has fewer than two meshes in it and its subfolders")
        self._shapes: dict[str, Shape] = {}

    def shape(self, name: str) -> Shape:
        """A mesh, and the vertex of each of its named points."""
        if name not in self._shapes:
            if name not in self._meshes:
                raise InputError(f"{self.folder}: has no mesh named {name!r}")
            if not (truth := self._truth.get(name) or self._truth.get("keypoints")):
                raise InputError(f"{self.folder}: has no {name}.vts, .mat or .json, and no keypoints.json")
            mesh = load(self._meshes[name], textures=False)
            self._shapes[name] = Mesh(mesh.vertices, mesh.faces, mesh.name), read_keypoints(truth, mesh)
        return self._shapes[name]

    def is_held_out(self, pair: Pair) -> bool:
        """Whether a pair touches a shape set aside from tuning: every third one, in order of name."""
        return not set(pair).isdisjoint(self.names[2::3])

    def pairs(
        self, listing: str | None = None, count: int | None = None, reverse: bool = False
    ) -> list[Pair]:
        """The pairs in a list (by default pairs.txt, or else all ordered pairs), or a fixed sample."""
        path = self.folder / f"{listing or 'pairs'}.txt"
        if listing and not path.is_file():
            path = Path(listing)
            if not path.is_file():
                raise InputError(f"{self.folder}: has no {listing}.txt, and {listing} is not a file either")
        pairs = self._read_pairs(path) if path.is_file() else list(itertools.permutations(self.names, 2))
        if count is not None and count < len(pairs):
            pairs = [pairs[i] for i in np.random.default_rng(0).permutation(len(pairs))[:count]]
        return [(b, a) for a, b in pairs] if reverse else pairs

    def _read_pairs(self, path: Path) -> list[Pair]:
        pairs = []
        for line, cells in read_rows(path):
            if len(cells) != 2 or not set(cells) <= self._meshes.keys():
                raise InputError(f"{path}, line {line}: expected the names of two meshes, not {cells!s:.80}")
            pairs.append((cells[0], cells[1]))
        if not pairs:
            raise InputError(f"{path}: lists no pairs")
        return list(dict.fromkeys(pairs))


def _by_name(paths: Iterable[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        if named.setdefault(path.stem, path) != path:
            raise InputError(f"{named[path.stem]} and {path} are both files of {path.stem!r}; keep one")
    return named
