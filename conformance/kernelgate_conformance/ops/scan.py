"""Ops that accumulate along an axis."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Holds, Near, Shaped
from kernelgate_conformance.autodiff.bounded import size
from kernelgate_conformance.autodiff.functions import logsumexp
from kernelgate_conformance.autodiff.traced import plain
from kernelgate_conformance.dtypes import COMPLEX, FLOATS, NUMBERS, REALS
from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.values import REDUCING
from kernelgate_conformance.ops._reducing import (
    FACTORS,
    LOGITS,
    along,
    along_axis,
    integer_result,
    positive_growth,
    product_bound,
    sum_magnitude,
)
from kernelgate_conformance.spec import Context, Gradient

FAMILY = "reduction and scan"

# Frameworks disagree on whether the scan of a 0-d tensor is 0-d.
_ALONG = {label: each for label, each in shapes.ALONG.items() if label != "0d"}


def _counts(x: Any, axis: int) -> Any:
    """How many elements have gone into each result."""
    shape = [1] * x.ndim
    shape[axis] = x.shape[axis]
    return np.arange(1, x.shape[axis] + 1).reshape(shape)


def _cumsum(x: Any, axis: int, case: Context) -> Near:
    if not case.dtype.is_inexact:
        return integer_result(np.cumsum(x, axis, np.int64), case)
    size = np.cumsum(np.abs(x), axis)
    finite = np.cumsum(np.where(np.isfinite(x), np.abs(x), 0), axis)
    return Near(
        np.cumsum(x, axis), magnitude=sum_magnitude(case, size, _counts(x, axis)), peak=finite
    )


def _cumprod(x: Any, axis: int, case: Context) -> Near:
    if not case.dtype.is_inexact:
        return integer_result(np.cumprod(x, axis, np.int64), case)
    exact = np.cumprod(x, axis)
    return product_bound(exact, x, _counts(x, axis), lambda each: np.cumsum(each, axis), case)


def _logcumsumexp(x: Any, axis: int, case: Context) -> Near:
    exact = np.logaddexp.accumulate(x, axis)
    # Each step rounds a running result, which the largest term so far dominates.
    return Near(exact, 2, magnitude=positive_growth(case, _counts(x, axis)) * (4 + np.abs(exact)))


def points_at_running_value(outputs: list[Any], x: Any, axis: int) -> str | None:
    """Of tied elements, any one seen so far may be named."""
    values, indices = (np.moveaxis(each, axis, -1) for each in outputs)
    outside = (indices < 0) | (indices > np.arange(indices.shape[-1]))
    named = np.take_along_axis(np.moveaxis(x, axis, -1), np.where(outside, 0, indices), -1)
    wrong = outside | ~((named == values) | ((named != named) & (values != values)))
    if not wrong.any():
        return None
    at = tuple(np.argwhere(wrong)[0])
    return f"got index {indices[at]} at position {at[-1]}, wanted that of the value {values[at]}"


def _running(function: Any) -> Any:
    def reference(x: Any, axis: int, case: Context) -> Any:
        values = Near(function.accumulate(x, axis), signed_zero=False)
        if not case.conventions.get("indices", True):
            return values
        return values, Shaped(x.shape, "index"), Holds(points_at_running_value, x, axis)

    return reference


def _traced_scan(reduce: Callable[..., Any], identity: float, x: Any, axis: int) -> Any:
    """Each result reduces its own copy of the line, with the later elements blanked."""
    seen = np.tri(x.shape[axis], dtype=bool)
    copies = np.where(seen, np.moveaxis(x, axis, -1)[..., None, :], identity)
    return np.moveaxis(reduce(copies, -1, keepdims=False), -1, axis)


def _traced_cumprod(x: Any, axis: int, case: Context) -> Near:
    """Its backward pass reads its outputs, and 0 * inf spoils the whole line."""
    output = _traced_scan(np.prod, 1, x, axis)
    return Near(output, free=size(plain(output)) > case.dtype.max)


def _traced_logcumsumexp(x: Any, axis: int) -> Any:
    return _traced_scan(partial(logsumexp, running=True), -np.inf, x, axis)


#: Tracing a scan takes time in the square of the axis's length.
_SHORT = {
    "shape": [
        x for x, (shape, _) in {**_ALONG, **shapes.MIDDLING}.items() if math.prod(shape) < 2000
    ]
}


OPS = [
    along_axis(
        "cummax",
        _running(np.maximum),
        REALS,
        _ALONG,
        values=(*REDUCING, "special"),
        gradient=Gradient(ties="along-axis"),
    ),
    along_axis(
        "cummin",
        _running(np.minimum),
        REALS,
        _ALONG,
        values=(*REDUCING, "special"),
        gradient=Gradient(ties="along-axis"),
    ),
    along_axis(
        "cumprod",
        _cumprod,
        ("int32", "int64", *FLOATS, *COMPLEX),
        _ALONG,
        values=FACTORS,
        gradient=Gradient(definition=_traced_cumprod, values=("signs", "zeros"), axes=_SHORT),
    ),
    along_axis("cumsum", _cumsum, NUMBERS, _ALONG, models=LOGITS),
    along_axis(
        "logcumsumexp",
        _logcumsumexp,
        FLOATS,
        _ALONG,
        values=(*REDUCING, "masked"),
        gradient=Gradient(definition=_traced_logcumsumexp, axes=_SHORT),
    ),
]

SIGNATURES = dict.fromkeys(("cumprod", "logcumsumexp"), along(_ALONG, longest=67))
