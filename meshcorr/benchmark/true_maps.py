"""Ground truth that public sets give as one map to a pair, and the ways in which they name those files."""

import io
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice
from pathlib import Path

import numpy as np

from meshcorr._support.tables import read_text
from meshcorr.errors import InputError
from meshcorr.mesh import Mesh

Pair = tuple[str, str]

SEPARATORS = ("__", "_to_", "-to-", "_", "-")
MOST_EXAMINED = 50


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
    found = pair_files((path for path in files if path.suffix == ".map"), set(names))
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


def read_true_map(path: Path, a: Mesh, b: Mesh, base: int) -> np.ndarray:
    """Rows (vertex of a, vertex of b or -1), counted from 0.

    Each line of the file has a vertex of b; or a vertex of each; or a face of b and its corners' weights.
    """
    table = _table(path)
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
    return rows.astype(np.int32)


def base_of(maps: Mapping[Pair, Path], vertex_count: Callable[[str], int]) -> int:
    """What a set's .map files count from. Some sets have 0 and -1 for none, and others 1 and 0."""
    has_zero = False
    for (_, target), path in islice(maps.items(), MOST_EXAMINED):
        ends = _table(path)[:, -1]
        values, uses = np.unique(ends, return_counts=True)
        if values[-1] == vertex_count(target) or uses[values == 0].sum() > 10 * uses[values != 0].max(
            initial=1
        ):
            return 1
        if values[0] < 0:
            return 0
        has_zero |= values[0] == 0
    if not has_zero:
        raise InputError(f"{path.parent}: its maps could count from 0 or from 1; say which with --truth-base")
    return 0


def _table(path: Path) -> np.ndarray:
    if not (text := read_text(path)).strip():
        raise InputError(f"{path}: is empty")
    try:
        table = np.loadtxt(io.StringIO(text), ndmin=2)
    except ValueError as error:
        raise InputError(f"{path}: is not a table of numbers ({error})") from None
    return np.nan_to_num(table, nan=-1)
