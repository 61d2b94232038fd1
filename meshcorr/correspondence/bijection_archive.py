"""The charts of a one-to-one map, as arrays in its .npz file."""

from dataclasses import fields

import numpy as np

from meshcorr._support.storage import PathLike
from meshcorr.errors import InputError
from meshcorr.geometry.bijection.chart import Bijection, Chart, Crossing
from meshcorr.mesh import Mesh

Arrays = dict[str, np.ndarray]


def bijection_arrays(bijection: Bijection, name: str) -> Arrays:
    """The arrays of each chart, in the order in which the map passes through them."""
    charts = [chart for each in bijection.crossings for chart in (each.source, each.target)]
    return {
        f"{name}_{number}_{field.name}": getattr(chart, field.name)
        for number, chart in enumerate(charts)
        for field in fields(Chart)
    }


def bijection_from_arrays(
    path: PathLike, arrays: Arrays, name: str, count: int, a: Mesh, b: Mesh
) -> Bijection:
    """The map from a into b, of `count` crossings, that `bijection_arrays` took apart."""
    charts = [
        Chart(*(arrays[f"{name}_{number}_{field.name}"] for field in fields(Chart)))
        for number in range(2 * count)
    ]
    bijection = Bijection(tuple(map(Crossing, charts[::2], charts[1::2])))
    # The kernels that walk on a chart trust its indices.
    if not (
        all(map(_is_whole, charts))
        and charts[0].parents.max() < len(a.faces)
        and charts[-1].parents.max() < len(b.faces)
        and bijection.is_joined
    ):
        raise InputError(f"{path}: damaged: the one-to-one map does not fit its meshes")
    return bijection


def _is_whole(chart: Chart) -> bool:
    count, arrays = chart.parents.size, [getattr(chart, field.name) for field in fields(Chart)]
    return (
        [each.dtype for each in arrays] == [np.int64, np.int64, float, float]
        and [each.shape for each in arrays]
        == [(count, 3), (count,), (count, 3, 3), (chart.sphere.size // 3, 3)]
        and count > 0
        and 0 <= chart.faces.min() <= chart.faces.max() < len(chart.sphere)
        and 0 <= chart.parents.min() <= chart.parents.max() < 2**31
        and 0 <= chart.corners.min() <= chart.corners.max() <= 1
        and chart.is_sound
    )
