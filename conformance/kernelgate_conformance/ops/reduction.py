"""Ops that reduce axes away."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import BOOL, COMPLEX, EVERY, FLOATS, REALS
from kernelgate_conformance.ops._reducing import along_axis, sum_magnitude, terms
from kernelgate_conformance.spec import Context

FAMILY = "reduction and scan"

KEEPDIM = (False, True)


def _widened(case: Context) -> str:
    """The dtype of a sum or product of integers, on which frameworks differ."""
    return str(case.conventions.get("result", {}).get(case.dtype.name, "int64"))


def _sum(x: Any, axis: Any, keepdim: bool, case: Context) -> Near:
    if not case.dtype.is_inexact:
        dtype = _widened(case)
        return Near(np.sum(x, axis, keepdims=keepdim, dtype=np.int64).astype(dtype), dtype=dtype)
    size = np.sum(np.abs(x), axis, keepdims=keepdim)
    magnitude = sum_magnitude(case, size, terms(x, axis))
    return Near(np.sum(x, axis, keepdims=keepdim), magnitude=magnitude, peak=size)


def _mean(x: Any, axis: Any, keepdim: bool, case: Context) -> Near:
    count, size = terms(x, axis), np.sum(np.abs(x), axis, keepdims=keepdim)
    exact = np.sum(x, axis, keepdims=keepdim) / count
    # A kernel may scale each term first, so small integers are not exact here.
    return Near(exact, 1, magnitude=case.growth(count) * size / count, peak=size)


def _extreme(function: Any) -> Any:
    return lambda x, axis, keepdim: Near(function(x, axis, keepdims=keepdim), signed_zero=False)


OPS = [
    along_axis(
        "all",
        lambda x, axis, keepdim: np.all(x, axis, keepdims=keepdim),
        BOOL + REALS,
        keepdim=KEEPDIM,
    ),
    along_axis(
        "any",
        lambda x, axis, keepdim: np.any(x, axis, keepdims=keepdim),
        BOOL + REALS,
        keepdim=KEEPDIM,
    ),
    along_axis("max", _extreme(np.max), REALS, without=["empty-axis"], keepdim=KEEPDIM),
    along_axis("mean", _mean, FLOATS + COMPLEX, keepdim=KEEPDIM),
    along_axis("min", _extreme(np.min), REALS, without=["empty-axis"], keepdim=KEEPDIM),
    along_axis("sum", _sum, EVERY, keepdim=KEEPDIM),
]
