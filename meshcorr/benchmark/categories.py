"""Sets laid out as DT4D-H is: a template for each category, and maps between some of the templates."""

from pathlib import Path

import numpy as np

from meshcorr._support.tables import number, read_rows
from meshcorr.benchmark.datasets import Dataset, Truth
from meshcorr.benchmark.layouts import BRIDGES, find_root
from meshcorr.benchmark.true_maps import Pair
from meshcorr.errors import InputError


def open_dataset(
    folder: Path, base: int | None = None, truth: str | None = None, backwards: bool = False
) -> Dataset:
    """The set in a folder, of whichever layout. The arguments are those of `Dataset`."""
    kind = CategorisedSet if (find_root(folder) / BRIDGES).is_dir() else Dataset
    return kind(folder, base, truth, backwards)


class CategorisedSet(Dataset):
    """The mesh CATEGORY_NAME is off/CATEGORY/NAME.off, and its points are in corres/CATEGORY/NAME.vts."""

    def category(self, name: str) -> str:
        return self._meshes[name].parent.name

    def _find_keypoints(self, files: list[Path]) -> dict[str, Path]:
        return {
            name: self._root / BRIDGES.parent / path.parent.name / f"{path.stem}.vts"
            for name, path in self._meshes.items()
        }

    def has_truth(self, pair: Pair) -> bool:
        return self.category(pair[0]) == self.category(pair[1]) or self._bridge(pair).is_file()

    def _bridge(self, pair: Pair) -> Path:
        """The file whose line k has the point of the source's template for point k of the target's."""
        return self._root / BRIDGES / f"{self.category(pair[1])}_{self.category(pair[0])}.vts"

    def _read_truth(self, pair: Pair) -> Truth:
        on_a, on_b = (np.array(list(self.shape(name)[1].values())) for name in pair)
        if self.category(pair[0]) == self.category(pair[1]):
            return super()._read_truth(pair)
        if not (path := self._bridge(pair)).is_file():
            raise InputError(f"{path}: is missing, so {pair[0]} and {pair[1]} have no ground truth")
        points = np.array([number(" ".join(cells)) for _, cells in read_rows(path)], float)
        if len(points) != len(on_b) or not np.isin(points, np.arange(len(on_a)) + 1).all():
            raise InputError(
                f"{path}: should have {len(on_b):,} lines, each a number from 1 to {len(on_a):,}"
            )
        return Truth(np.column_stack([on_a[points.astype(int) - 1], on_b]), True)
