"""The field's protocols by name: which pairs of which set, and how they are scored.

All but those of SHREC'20 follow the loaders of ULRSSM (Cao, Roetzer and Bernard 2023) and EchoMatch (Xie et
al. 2025), whose maps run from the second shape of a pair into the first. ULRSSM does not score SHREC'20, so
those lists are the track's own.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from meshcorr._support.tables import plain_name
from meshcorr.benchmark.categories import CategorisedSet, open_dataset
from meshcorr.benchmark.datasets import Dataset
from meshcorr.benchmark.layouts import find_root
from meshcorr.benchmark.trials import Protocol
from meshcorr.benchmark.true_maps import Pair
from meshcorr.errors import InputError

DISTANCE = "edges"
TEST_SHAPES = 20


@dataclass(frozen=True)
class Published:
    name: str
    folders: tuple[str, ...]
    """What the set's folder is called, in order of preference."""
    pairs: Callable[[Dataset], list[Pair]]
    count: int | None = None
    """How many pairs a whole copy of the set has, if that is known."""
    part: str = ""
    """The folder within the set that has the parts."""
    base: int | None = None
    backwards: bool = False
    own_units: bool = False

    @property
    def protocol(self) -> Protocol:
        return Protocol(keep_orientation=True, points=0, own_units=self.own_units)

    def folder_among(self, folders: Sequence[Path]) -> Path | None:
        """The folder that has this set's name, however it is capitalised and punctuated."""
        named = {plain_name(folder.resolve().name): folder for folder in folders}
        return next((named[name] for name in map(plain_name, self.folders) if name in named), None)

    def open(self, folder: Path) -> Dataset:
        if self.part and not plain_name(folder.resolve().name).endswith(self.part):
            folder = find_root(folder) / self.part
        return open_dataset(folder, self.base, backwards=self.backwards)


def _all_pairs(names: Sequence[str]) -> list[Pair]:
    """The loaders pair each shape with itself too."""
    return [(a, b) for a in names for b in names]


def _last_shapes(total: int, dataset: Dataset) -> list[Pair]:
    if len(dataset.names) not in (total, TEST_SHAPES):
        raise InputError(
            f"{dataset.folder}: has {len(dataset.names)} meshes, not {total} or the last {TEST_SHAPES}"
        )
    names = sorted(dataset.names, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
    return _all_pairs(names[-TEST_SHAPES:])


def _smal(dataset: Dataset) -> list[Pair]:
    return _all_pairs(dataset.split("test_cat"))


def _dt4d(across: bool, dataset: Dataset) -> list[Pair]:
    if not isinstance(dataset, CategorisedSet):
        raise InputError(f"{dataset.folder}: has no corres/cross_category_corres, as DT4D-H has")
    names = [name for name in dataset.split("test") if dataset.category(name) != "pumpkinhulk"]
    pairs = filter(dataset.has_truth, _all_pairs(names))
    return [(a, b) for a, b in pairs if (dataset.category(a) != dataset.category(b)) == across]


def _mapped(dataset: Dataset) -> list[Pair]:
    if not dataset.mapped_pairs:
        raise InputError(f"{dataset.folder}: has no true map of a pair")
    return dataset.mapped_pairs


def _shrec19(dataset: Dataset) -> list[Pair]:
    """Shape 40 is partial, and is left out."""
    return [(b, a) for a, b in _mapped(dataset) if "40" not in (a, b)]


def _shrec20(numbers: Sequence[int], dataset: Dataset) -> list[Pair]:
    return [pair for number in numbers for pair in dataset.pairs(f"test-set{number}")]


PROTOCOLS = {
    published.name: published
    for published in (
        Published("faust_r", ("FAUST_r",), partial(_last_shapes, 100), 400),
        Published("scape_r", ("SCAPE_r",), partial(_last_shapes, 71), 400),
        Published("smal_r", ("SMAL_r",), _smal, 400),
        Published("shrec19", ("SHREC19_r", "SHREC19"), _shrec19, 407, base=1, backwards=True),
        Published("dt4d_intra", ("DT4D_r", "DT4D-H", "DT4D"), partial(_dt4d, False)),
        Published("dt4d_inter", ("DT4D_r", "DT4D-H", "DT4D"), partial(_dt4d, True)),
        Published("topkids", ("TOPKIDS",), _mapped, 25),
        Published("shrec16_cuts", ("SHREC16_test", "SHREC16_cuts", "SHREC16"), _mapped, 200, "cuts"),
        Published("shrec16_cuts24", ("SHREC16_test", "SHREC16_cuts24"), _mapped, None, "cuts24"),
        Published("shrec16_holes", ("SHREC16_test", "SHREC16_holes", "SHREC16"), _mapped, 200, "holes"),
        Published("cp2p", ("CP2P24", "CP2P"), _mapped, base=0, own_units=True),
        Published("shrec20", ("SHREC20",), partial(_shrec20, (1, 2, 3, 4)), 20),
        Published("shrec20_partial", ("SHREC20",), partial(_shrec20, (0,)), 10),
    )
}
