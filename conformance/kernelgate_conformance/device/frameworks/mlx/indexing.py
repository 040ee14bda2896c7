"""Reading and writing at given places."""

from __future__ import annotations

from typing import Any

import mlx.core as mx

from kernelgate_conformance.device.attributes import along, along_axis, constant
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls

_REDUCTIONS = {"add": "add", "mul": "multiply", "amax": "maximum", "amin": "minimum"}


def _has_mask(index: Any) -> bool:
    return any(isinstance(each, mx.array) and each.dtype == mx.bool_ for each in index)


def _getitem(x: Any, index: Any) -> Any:
    if _has_mask(index):
        raise Unsupported("MLX cannot select by a mask")
    return x[index]


def _assign(x: Any, index: Any, value: Any) -> Any:
    if _has_mask(index) and len(index) > 1:
        raise Unsupported("MLX assigns by a mask only if that is the whole subscript")
    x = mx.array(x)
    x[index[0] if _has_mask(index) else index] = value
    return x


def _coordinates(index: Any) -> tuple[Any, ...]:
    return tuple(index[..., n] for n in range(index.shape[-1]))


def _put_along_axis(
    x: Any, indices: Any, values: Any, axis: int, reduce: str, include_self: bool
) -> Any:
    if reduce == "assign":
        return mx.put_along_axis(x, indices, values, axis)
    if not include_self:
        raise Unsupported("MLX always combines updates with the old value")
    places = x.at[along_axis(x.shape, indices, axis, mx.arange)]
    return getattr(places, _REDUCTIONS[reduce])(values)


def _index_put(x: Any, indices: Any, value: Any, accumulate: bool) -> Any:
    return x.at[indices].add(value) if accumulate else _assign(x, indices, value)


def _scatter(x: Any, index: Any, updates: Any, overwrite: bool) -> Any:
    if overwrite:
        return _assign(x, (index,), updates)
    return _assign(x, (index,), 0).at[index].add(updates)


CALLS: Calls = {
    "embedding": lambda x, weight, padding_idx: weight[x],
    "gather": lambda x, index, axis: mx.take(x, index, constant(axis)),
    "gather_nd": lambda x, index: x[_coordinates(index)],
    "getitem": _getitem,
    "index_add": lambda x, index, updates, axis: x.at[along(x.ndim, axis, index)].add(updates),
    "index_put": _index_put,
    "index_select": lambda x, index, axis: x[along(x.ndim, axis, index)],
    "masked_fill": lambda x, mask, value: mx.where(mask, value, x),
    "put_along_axis": _put_along_axis,
    "scatter": _scatter,
    "scatter_nd_add": lambda x, index, updates: x.at[_coordinates(index)].add(updates),
    "setitem": _assign,
    "take_along_axis": "mlx.core.take_along_axis",
}
# MLX documents that it does not check indices, so these calls touch memory outside the array.
_UNCHECKED = ("index-too-large", "index-too-small", "integer-too-large")
CONVENTIONS: dict[str, dict[str, Any]] = {op: {"undefined": _UNCHECKED} for op in CALLS}
# An embedding is a plain lookup, with no padding row to freeze.
CONVENTIONS["embedding"]["trains_padding"] = True
