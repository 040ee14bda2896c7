"""Reductions and scans."""

from __future__ import annotations

import paddle
from kernelgate_conformance.device.tables import Calls, named

_SAME = """all any argmax argmin count_nonzero logsumexp max mean median min nanmean nansum prod std
    sum var cummax cummin cumsum logcumsumexp"""

CALLS: Calls = {
    **named("paddle", "amax amin mode quantile"),
    "max_with_index": lambda x, axis, keepdim: tuple(paddle.compat.max(x, axis, keepdim)),
    "min_with_index": lambda x, axis, keepdim: tuple(paddle.compat.min(x, axis, keepdim)),
    "nanmedian": lambda x, axis, keepdim: paddle.nanmedian(x, axis, keepdim, "min")[0],
    **named("paddle", _SAME),
    "cumprod": lambda x, axis: paddle.cumprod(x, axis),
    "vector_norm": "paddle.linalg.vector_norm",
}

_KEPT = {name: name for name in ("uint8", "int8", "int16", "int32")}
CONVENTIONS = {
    "sum": {"result": {**_KEPT, "int32": "int64"}},
    "median": {"result": {"float16": "float32", "bfloat16": "float32"}},
    "prod": {"result": _KEPT},
    "cumprod": {"result": _KEPT},
}
