"""Sorting and search."""

from __future__ import annotations

from typing import Any

import mlx.core as mx

from kernelgate_conformance.device.attributes import constant
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls


def _sortable(x: Any, descending: bool = False) -> Any:
    if x.ndim == 0:
        raise Unsupported("MLX sorts only arrays with an axis")
    if descending:
        raise Unsupported("MLX sorts only in ascending order")
    return x


def _kthvalue(x: Any, k: int, axis: int, keepdim: bool) -> Any:
    indices = mx.take(mx.argpartition(_sortable(x), k - 1, axis), mx.array([k - 1]), axis)
    found = mx.take_along_axis(x, indices, axis), indices
    return found if keepdim else [mx.squeeze(each, axis) for each in found]


def _topk(x: Any, k: Any, axis: int, largest: bool, sorted: bool) -> Any:
    """mx.topk gives no indices, so models partition instead."""
    if sorted:
        raise Unsupported("MLX does not sort the top k")
    k, length = constant(k), _sortable(x).shape[axis]
    order = mx.argpartition(x, length - k if largest else k - 1, axis)
    indices = mx.take(order, mx.arange(length - k, length) if largest else mx.arange(k), axis)
    return mx.take_along_axis(x, indices, axis), indices


def _searchsorted(sequence: Any, values: Any, right: bool, out_int32: bool) -> Any:
    if sequence.ndim > 1:
        raise Unsupported("mx.searchsorted takes one sequence")
    places = mx.searchsorted(sequence, values, side="right" if right else "left")
    return places.astype(mx.int32) if out_int32 else places


def _unique(x: Any, axis: Any, details: bool) -> Any:
    """mx.unique pads to a size that the caller gives, with counts of 0."""
    if axis is not None:
        raise Unsupported("mx.unique takes no axis")
    values, first, inverse, counts = mx.unique(x, x.size, True, True, True)
    found = mx.sum(counts > 0).item()
    extras = [first[:found], inverse.reshape(-1), counts[:found]] if details else []
    return [values[:found], *extras]


CALLS: Calls = {
    "argsort": lambda x, axis, descending, stable: mx.argsort(_sortable(x, descending), axis),
    "kthvalue": _kthvalue,
    "searchsorted": _searchsorted,
    "sort": lambda x, axis, descending, stable: mx.sort(_sortable(x, descending), axis),
    "topk": _topk,
    "unique": _unique,
}
_FROM_THE_END = "mx.argpartition counts a negative place from the end"
ACCEPTS = {
    "kthvalue": {"k-zero": _FROM_THE_END},
    "topk": {"k-too-large": _FROM_THE_END},
}
