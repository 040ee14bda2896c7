"""The kernels that move or make data for other kernels."""

from __future__ import annotations

from typing import Any

import paddle
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls


def _contiguous(x: Any) -> Any:
    if x.is_contiguous():
        raise Unsupported("this tensor is dense already, so no kernel would run")
    return x.contiguous()


def _copies_into_views() -> bool:
    """In Paddle 3.0, `copy_` gives a view new memory instead. Tried on the CPU."""
    whole, source = (paddle.to_tensor(x, place=paddle.CPUPlace()) for x in ([0.0] * 4, [1.0] * 2))
    whole[::2].copy_(source, True)
    return bool(whole.numpy()[2])


def _strided_copy(x: Any, source: Any, index: Any) -> Any:
    view = x[index]
    if view.is_contiguous():
        raise Unsupported("with no view kernels, nothing is copied into a view")
    if _copies_into_views():
        view.copy_(source, True)
    else:
        paddle.assign(source, view)
    return x


CALLS: Calls = {
    "assign": lambda x: paddle.assign(x),
    "contiguous": _contiguous,
    "fill": lambda x, value: x.fill_(value),
    "memcpy": lambda x: x,
    "strided_copy": _strided_copy,
}
HELPERS = {
    **{name: name for name in (*CALLS, "cast", "full", "full_like")},
    **dict.fromkeys(("assign_value", "empty", "empty_like", "full_int_array"), ""),
    **dict.fromkeys(("memcpy_d2h", "memcpy_h2d"), ""),
}
UNLOGGED = {"strided_copy": "strided_copy"}
