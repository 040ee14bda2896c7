"""Reductions and scans."""

from __future__ import annotations

from typing import Any

import mlx.core as mx

from kernelgate_conformance.device.frameworks import numpys_axes, through
from kernelgate_conformance.device.tables import Calls, named


def _reducer(name: str) -> Any:
    return lambda x, axis, keepdim: getattr(mx, name)(x, axis=axis, keepdims=keepdim)


def _moment(name: str) -> Any:
    def call(x: Any, axis: Any, unbiased: bool, keepdim: bool) -> Any:
        return getattr(mx, name)(x, axis=axis, ddof=int(unbiased), keepdims=keepdim)

    return call


def _vector_norm(x: Any, axis: Any, p: float, keepdim: bool) -> Any:
    """Given two axes, MLX takes a matrix norm, so several are merged first."""
    if isinstance(axis, int):
        return mx.linalg.norm(x, p, axis, keepdim)
    axes = [each % x.ndim for each in (range(x.ndim) if axis is None else axis)]
    kept = [each for each in range(x.ndim) if each not in axes]
    merged = mx.transpose(x, kept + axes).reshape([x.shape[each] for each in kept] + [-1])
    found = mx.linalg.norm(merged, p, -1)
    return mx.expand_dims(found, axes) if keepdim else found


_SAME = "all any argmax argmin count_nonzero logsumexp max mean median min prod sum"

CALLS: Calls = {
    **{name: _reducer(name) for name in _SAME.split()},
    **named("mlx.core", "cummax cummin cumprod cumsum logcumsumexp"),
    "std": _moment("std"),
    "var": _moment("var"),
    "vector_norm": _vector_norm,
}
CALLS = through(numpys_axes, CALLS)

_KEPT = {name: name for name in ("uint8", "int8", "int16", "int32")}
_TO_32_BITS = {**dict.fromkeys(("bool", "int8", "int16", "int32"), "int32"), "uint8": "uint32"}
CONVENTIONS = {
    "sum": {"result": _TO_32_BITS},
    "prod": {"result": _TO_32_BITS},
    "cumsum": {"result": _KEPT},
    "cumprod": {"result": _KEPT},
    "cummax": {"indices": False},
    "cummin": {"indices": False},
}
