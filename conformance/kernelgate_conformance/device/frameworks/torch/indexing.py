"""Reading and writing at given places."""

from __future__ import annotations

from typing import Any

import torch

from kernelgate_conformance.device.attributes import constant
from kernelgate_conformance.device.frameworks.torch.shape import forwards
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls

_REDUCTIONS = {"add": "sum", "mul": "prod", "amax": "amax", "amin": "amin"}


def _gather(x: Any, index: Any, axis: Any) -> Any:
    """By torch.gather, since index_select is an op of its own."""
    axis = range(x.ndim)[constant(axis)]
    size = (*x.shape[:axis], index.numel(), *x.shape[axis + 1 :])
    spread = index.reshape([n if each == axis else 1 for each, n in enumerate(size)]).expand(size)
    gathered = torch.gather(x, axis, spread)
    return gathered if index.ndim else gathered.squeeze(axis)


def _take_along_axis(x: Any, indices: Any, axis: int) -> Any:
    if indices.dtype != torch.int64:
        raise Unsupported("take_along_dim takes only int64 indices")
    return torch.take_along_dim(x, indices, axis)


def _put_along_axis(
    x: Any, indices: Any, values: Any, axis: int, reduce: str, include_self: bool
) -> Any:
    if reduce == "assign":
        return torch.scatter(x, axis, indices, values)
    if reduce == "add" and include_self:
        return torch.scatter_add(x, axis, indices, values)
    how = _REDUCTIONS[reduce]
    return torch.scatter_reduce(x, axis, indices, values, how, include_self=include_self)


def _scatter(x: Any, index: Any, updates: Any, overwrite: bool) -> Any:
    if overwrite:
        return torch.index_copy(x, 0, index.long(), updates)
    return torch.index_add(torch.index_fill(x, 0, index.long(), 0), 0, index, updates)


def _assign(x: Any, index: Any, value: Any) -> Any:
    x[forwards(index)] = value
    return x


CALLS: Calls = {
    "embedding_bag": "torch.nn.functional.embedding_bag",
    "index_fill": lambda x, index, axis, value: torch.index_fill(x, axis, index, value),
    "index_sample": lambda x, index: torch.gather(x, 1, index),
    "masked_scatter": "torch.masked_scatter",
    "segment_sum": lambda x, ids: torch.segment_reduce(x, "sum", lengths=torch.bincount(ids)),
    "take": "torch.take",
    "embedding": "torch.nn.functional.embedding",
    "gather": _gather,
    "gather_nd": lambda x, index: x[index.unbind(-1)],
    "getitem": lambda x, index: x[forwards(index)],
    "index_add": lambda x, index, updates, axis: torch.index_add(x, axis, index, updates),
    "index_put": "torch.index_put",
    "index_select": lambda x, index, axis, **out: torch.index_select(x, axis, index, **out),
    "masked_fill": "torch.masked_fill",
    "masked_select": "torch.masked_select",
    "one_hot": lambda x, num_classes: torch.nn.functional.one_hot(x, constant(num_classes)),
    "put_along_axis": _put_along_axis,
    "scatter": _scatter,
    "scatter_nd_add": lambda x, index, updates: torch.index_put(x, index.unbind(-1), updates, True),
    "setitem": lambda x, index, value: _assign(x.clone(), index, value),
    "take_along_axis": _take_along_axis,
}
INPLACE: Calls = {
    "index_add": lambda x, index, updates, axis: x.index_add_(axis, index, updates),
    "index_put": "torch.Tensor.index_put_",
    "masked_fill": "torch.Tensor.masked_fill_",
    "setitem": _assign,
}
OUT = ["index_select"]
LACKS = {"one_hot": "int32"}
CONVENTIONS: dict[str, dict[str, Any]] = {
    **{
        op: {"no_negative_indices": True}
        for op in ("gather", "index_add", "index_select", "put_along_axis", "scatter")
    },
    "one_hot": {"result": "int64"},
}
