"""Ground truth that public sets give as one map to a pair, and the ways in which they name those files."""

import io
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meshcorr._support.tables import read_text
from meshcorr.errors import InputError
from meshcorr.mesh import Mesh

Pair = tuple[str, str]

SEPARATORS = ("__", "_to_", "-to-", "_", "-")
MOST_EXAMINED = 50


class TrueMap(NamedTuple):
    rows: np.ndarray
    """(k, 2): a vertex of A, and its vertex of B or -1, counted from 0."""
    overlap_of_b: np.ndarray | None
    """(m,): which vertices of B have a counterpart on A, if the file says."""


def pair_files(paths: Iterable[Path], names: Collection[str]) -> dict[Pair, Path]:
    """Those of the files that are named after two meshes, as in A_B.map, by (A, B)."""
    found: dict[Pair, Path] = {}
    for path in paths:
        pairs = [
            (path.stem[:cut], path.stem[cut + len(separator) :])
            for cut in range(len(path.stem))
            for separator in SEPARATORS
            if path.stem.startswith(separator, cut)
        ]
        pairs = [pair for pair in pairs if pair[0] in names and pair[1] in names]
        if len(pairs) > 1:
            raise InputError(f"{path}: could be the map of {pairs[0]} or {pairs[1]}; part the names with __")
        if pairs and found.setdefault(pairs[0], path) != path:
            raise InputError(f"{found[pairs[0]]} and {path} are both maps of one pair; keep one")
    return found


def find_true_maps(files: list[Path], names: list[str], wholes: list[str]) -> dict[Pair, Path]:
    """The files of true maps by pair. `wholes` are the meshes in SHREC'16's folder "null"."""
    known = set(names)
    # A .vts file that has the name of a mesh holds that mesh's template points.
    maps = (
        path for path in files if path.suffix == ".map" or (path.suffix == ".vts" and path.stem not in known)
    )
    found = pair_files(maps, known)
    # SHREC'16: cuts_cat_shape_1.baryc_gt leads into the whole shape that its name mentions.
    for path in files:
        if path.suffix in (".baryc_gt", ".vts") and path.stem in names and path.stem not in wholes:
            found |= {(path.stem, whole): path for whole in wholes if whole in path.stem.split("_")}
    # TOPKIDS: kid01_ref.txt leads into the first shape that has no such file.
    into_reference = {
        name: path
        for path in files
        if path.name.endswith(("_ref.txt", "_ref.vts")) and (name := path.stem.removesuffix("_ref")) in names
    }
    if reference := next((name for name in names if name not in into_reference), None):
        found |= {(name, reference): path for name, path in into_reference.items()}
    return dict(sorted(found.items()))


def read_true_map(path: Path, a: Mesh, b: Mesh, base: int) -> TrueMap:
    """A file whose lines have a vertex of b; or a vertex of each; or a face of b and its corners' weights."""
    table, overlap_of_b = _table(path, len(a.vertices), len(b.vertices))
    if table.shape[1] not in (1, 2, 4) or (table.shape[1] != 2 and len(table) != len(a.vertices)):
        raise InputError(
            f"{path}: has {len(table):,} rows of {table.shape[1]}, which is no map of the "
            f"{len(a.vertices):,} vertices of {a.name}"
        )
    starts = table[:, 0] - base if table.shape[1] == 2 else np.arange(len(table))
    ends = np.maximum(table[:, int(table.shape[1] == 2)] - base, -1)
    if table.shape[1] == 4:
        # SHREC'16 refers to a few faces that its published cat lacks.
        known = (ends >= 0) & (ends < len(b.faces))
        starts, ends = starts[known], b.faces[ends[known].astype(int), table[known, 1:].argmax(axis=1)]
    rows = np.column_stack([starts, ends])
    if not ((rows % 1 == 0) & (rows >= [0, -1]) & (rows < [len(a.vertices), len(b.vertices)])).all():
        raise InputError(f"{path}: counted from {base}, it names vertices that {a.name} or {b.name} lacks")
    return TrueMap(rows.astype(np.int32), overlap_of_b)


def base_of(maps: Mapping[Pair, Path], vertex_count: Callable[[str], int]) -> int:
    """What a set's true maps count from. Some sets have 0 and -1 for none, and others 1 and 0."""
    is_from_zero = False
    for (source, target), path in islice(maps.items(), MOST_EXAMINED):
        table, overlap_of_b = _table(path, vertex_count(source), vertex_count(target))
        values, uses = np.unique(table[:, -1], return_counts=True)
        if values[-1] == vertex_count(target) or uses[values == 0].sum() > 10 * uses[values != 0].max(
            initial=1
        ):
            return 1
        if values[0] < 0:
            return 0
        is_from_zero |= values[0] == 0 or overlap_of_b is not None
    if not is_from_zero:
        raise InputError(f"{path.parent}: its maps could count from 0 or from 1; say which with --truth-base")
    return 0


def _table(path: Path, count_a: int, count_b: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows of a map and, if it goes on as CP2P's do with a 0 or 1 for each vertex of B, that mask."""
    if not (text := read_text(path)).strip():
        raise InputError(f"{path}: is empty")
    try:
        table = np.loadtxt(io.StringIO(text), ndmin=2)
    except ValueError as error:
        raise InputError(f"{path}: is not a table of numbers ({error})") from None
    table = np.nan_to_num(table, nan=-1)
    if table.shape == (count_a + count_b, 1) and np.isin(table[count_a:], (0, 1)).all():
        return table[:count_a], table[count_a:, 0] == 1
    return table, None
