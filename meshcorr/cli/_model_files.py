"""What a folder run writes of its shape model."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from meshcorr._support.tables import write_rows
from meshcorr.io import save
from meshcorr.shape_model import Difference, Quality, ShapeModel
from meshcorr.shape_model.archive import FILE_IN_FOLDER

MODES_AS_MESHES = 5
DEVIATIONS = 2


def write_model_files(model: ShapeModel, differences: Sequence[Difference], out: Path) -> None:
    model.save(out / FILE_IN_FOLDER)
    model.to_html(out / "model.html", differences)
    save(model.mean, out / "mean.ply")
    modes = mode_names(model)
    (out / "modes").mkdir()
    for k, mode in enumerate(modes[:MODES_AS_MESHES]):
        for side, sign in ("minus", -1), ("plus", 1):
            save(model.along(k, sign * DEVIATIONS), out / "modes" / f"{mode}_{side}.ply")
    rows = ([model.names[k], float(model.sizes[k]), *model.scores[k].tolist()] for k in model.members)
    write_rows(out / "scores.csv", [["mesh", "size", *modes], *rows])
    shares = model.variances / model.variances.sum()
    write_rows(out / "variances.csv", [["mode", "variance", "share"], *table(modes, model.variances, shares)])
    write_rows(
        out / "quality.csv", [["modes", *Quality._fields], *table(range(1, len(modes) + 1), *model.quality())]
    )
    if differences:
        rows = (
            [*each.groups, *row]
            for each in differences
            for row in table(range(len(each.outward)), *each.displacement.T, each.outward, each.p_values)
        )
        write_rows(
            out / "differences.csv", [["from", "to", "vertex", "dx", "dy", "dz", "outward", "p"], *rows]
        )


def mode_names(model: ShapeModel) -> list[str]:
    return [f"mode_{k + 1}" for k in range(len(model.modes))]


def table(labels: Iterable[str | int], *columns: np.ndarray) -> Iterable[tuple]:
    """Rows of a label and plain Python values."""
    return zip(labels, *(column.tolist() for column in columns), strict=True)
