"""Reading and writing at given places."""

from __future__ import annotations

from typing import Any

import paddle
from kernelgate_conformance.device.tables import Calls, named


def _assign(x: Any, index: Any, value: Any) -> Any:
    x[index] = value
    return x


CALLS: Calls = {
    **named("paddle", "index_fill index_sample masked_scatter take"),
    "gather_tree": "paddle.nn.functional.gather_tree",
    "segment_sum": "paddle.geometric.segment_sum",
    **named("paddle", "gather gather_nd index_put index_select masked_fill masked_select"),
    **named("paddle", "put_along_axis scatter scatter_nd_add take_along_axis"),
    **named("paddle.nn.functional", "embedding one_hot"),
    "getitem": lambda x, index: x[index],
    "index_add": lambda x, index, updates, axis: paddle.index_add(x, index, axis, updates),
    "setitem": lambda x, index, value: _assign(x.clone(), index, value),
}
INPLACE: Calls = {
    **named("paddle.Tensor", "index_put masked_fill put_along_axis scatter", "_"),
    "index_add": lambda x, index, updates, axis: x.index_add_(index, axis, updates),
    "setitem": _assign,
}
CONVENTIONS = {"embedding": {"zeroes_padding": True}}
