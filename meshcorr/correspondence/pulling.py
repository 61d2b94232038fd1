"""Carrying values on the vertices of B to those of A, as arrays or as torch tensors."""

import sys
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import scipy.sparse as sp

from meshcorr.errors import InputError

if TYPE_CHECKING:
    from meshcorr.correspondence import Correspondence

Kind = Literal["value", "label"]


def pulled(match: "Correspondence", values: Any, kind: Kind, fill: Any, extend: bool) -> Any:
    """`Correspondence.pull`."""
    values = values if _is_tensor(values) else np.asarray(values)
    if kind not in ("value", "label"):
        raise InputError(f"kind must be 'value' or 'label', not {kind!r}")
    if values.shape[:1] != (len(match.target.vertices),):
        raise InputError(
            f"expected a value for each of the {len(match.target.vertices)} vertices of "
            f"{match.target.name}, not an array of shape {tuple(values.shape)}"
        )
    if extend and fill is not None:
        raise InputError("give fill or extend, not both")
    return (_pulled_tensor if _is_tensor(values) else _pulled_array)(match, values, kind, fill, extend)


def as_array(values: Any, what: str) -> Any:
    """An array of the values, which may be a tensor on any device. A sparse tensor gives a sparse matrix."""
    if _is_tensor(values):
        import torch

        values = values.detach().cpu()
        if values.is_floating_point():  # NumPy lacks some of the narrow types
            values = values.to(torch.promote_types(values.dtype, torch.float32))
        if values.layout != torch.strided and values.ndim == 2:
            entries = values.to_sparse_coo().coalesce()
            return sp.csr_array((entries.values().numpy(), tuple(entries.indices().numpy())), values.shape)
        return values.to_dense().numpy()
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{what} must be an array, but its rows differ in length") from None


def _is_tensor(values: Any) -> bool:
    """Whoever has a tensor has imported torch already."""
    return isinstance(values, getattr(sys.modules.get("torch"), "Tensor", ()))


def _pulled_array(match: "Correspondence", values: np.ndarray, kind: Kind, fill: Any, extend: bool) -> Any:
    if kind == "label":
        carried = values[match.vertex_map]
    elif values.dtype.kind in "biufc":
        carried = (match.matrix @ values.reshape(len(values), -1)).reshape(
            len(match.faces), *values.shape[1:]
        )
    else:
        raise InputError(f"values of type {values.dtype} cannot be blended; pass kind='label'")
    return carried if extend else _filled(carried, ~match.overlap, fill)


def _pulled_tensor(match: "Correspondence", values: Any, kind: Kind, fill: Any, extend: bool) -> Any:
    import torch

    def beside(array: np.ndarray, dtype: Any = None) -> Any:
        return torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=values.device)

    if not (values.is_floating_point() or values.is_complex()):
        if kind == "label":  # These have no gradient, and torch can do little with its unsigned types.
            fill = fill.numpy(force=True) if _is_tensor(fill) else fill
            return beside(_pulled_array(match, values.numpy(force=True), kind, fill, extend))
        values = values.to(torch.get_default_dtype())
    column = (-1, *[1] * (values.ndim - 1))
    if kind == "label":
        carried = values[beside(match.vertex_map, torch.int64)]
    else:
        # Half precision would round each term, and a NaN at a corner without weight would spread.
        wide = values.to(torch.promote_types(values.dtype, torch.float32))
        corners = beside(match.target.corners[match.faces].T, torch.int64)
        weights = beside(match.barycentric.T, wide.dtype).reshape(3, *column)
        carried = (weights * torch.where(weights != 0, wide[corners], 0)).sum(0).to(values.dtype)
    if extend:
        return carried
    if not _is_tensor(fill):
        fill = np.array(np.nan if fill is None else fill)
        if fill.dtype.kind not in "biufc":
            raise InputError(f"fill={fill.tolist()!r} cannot stand among values of type {values.dtype}")
    _check_shape(fill, values)
    fill = torch.as_tensor(fill, dtype=values.dtype, device=values.device)
    return torch.where(beside(match.overlap).reshape(column), carried, fill)


def _filled(values: np.ndarray, where: np.ndarray, fill: Any) -> np.ndarray:
    """The values with these rows replaced, in a wider type if `fill` needs one."""
    kind = values.dtype.kind
    if fill is None:
        missing = {"f": np.nan, "c": np.nan, "i": -1, "u": -1, "M": "NaT", "m": "NaT", "O": None}
        values[where] = (
            np.array(missing[kind]).astype(values.dtype) if kind in missing else np.zeros((), values.dtype)
        )
        return values
    given = np.asarray(fill)
    if kind != "O" and (kind in "US") != (given.dtype.kind in "US"):
        raise InputError(f"fill={fill!r} cannot stand among values of type {values.dtype}")
    _check_shape(given, values)
    with np.errstate(invalid="ignore"):
        fits = kind in "fcO" or np.array_equal(given.astype(values.dtype), given)
    values = values.astype(values.dtype if fits else np.result_type(values, given), copy=False)
    values[where] = given
    return values


def _check_shape(fill: Any, values: Any) -> None:
    given, wanted = tuple(fill.shape), tuple(values.shape[1:])
    if given not in ((), wanted):
        raise InputError(f"fill must be one value, or have the shape {wanted} of a vertex's, not {given}")
