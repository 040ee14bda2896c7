"""Reductions and scans."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from kernelgate_conformance.device.frameworks import numpys_axes, through
from kernelgate_conformance.device.tables import Calls, named


def _reducer(name: str) -> Any:
    return lambda x, axis, keepdim: getattr(jnp, name)(x, axis=axis, keepdims=keepdim)


def _moment(name: str) -> Any:
    def call(x: Any, axis: Any, unbiased: bool, keepdim: bool) -> Any:
        return getattr(jnp, name)(x, axis=axis, ddof=int(unbiased), keepdims=keepdim)

    return call


def _scan(name: str) -> Any:
    """lax takes no negative axis."""
    return lambda x, axis: getattr(jax.lax, name)(x, axis + x.ndim if axis < 0 else axis)


def _vector_norm(x: Any, axis: Any, p: float, keepdim: bool) -> Any:
    return jnp.linalg.vector_norm(x, axis=axis, keepdims=keepdim, ord=p)


_SAME = "all any argmax argmin count_nonzero max mean median min nanmean nansum prod sum"

CALLS: Calls = {
    **{name: _reducer(name) for name in _SAME.split()},
    **named("jax.numpy", "cumprod cumsum"),
    "cummax": _scan("cummax"),
    "cummin": _scan("cummin"),
    "logcumsumexp": _scan("cumlogsumexp"),
    "logsumexp": lambda x, axis, keepdim: jax.nn.logsumexp(x, axis, keepdims=keepdim),
    "std": _moment("std"),
    "var": _moment("var"),
    "vector_norm": _vector_norm,
}
CALLS = through(numpys_axes, CALLS)

_KEPT = {name: name for name in ("uint8", "int8", "int16", "int32")}
CONVENTIONS = {
    "sum": {"result": {"uint8": "uint64"}},
    "prod": {"result": {"uint8": "uint64"}},
    "cumsum": {"result": _KEPT},
    "cumprod": {"result": _KEPT},
    "cummax": {"indices": False},
    "cummin": {"indices": False},
}
