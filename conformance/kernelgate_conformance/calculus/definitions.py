"""What is differentiated for each op: its own reference, unless it is restated here.

An op is restated where its reference hides a kink, or where kernels take the derivative by
another route than the chain rule of that reference, which rounds differently.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernelgate_conformance import special
from kernelgate_conformance.answers import Near, Shaped
from kernelgate_conformance.calculus import slopes
from kernelgate_conformance.calculus.bounded import apply
from kernelgate_conformance.calculus.functions import logsumexp
from kernelgate_conformance.calculus.traced import Traced, arithmetic_of, numbers, plain, pointwise
from kernelgate_conformance.spec import Context, Op


def sigmoid(x: Any) -> Any:
    number = x.number
    return pointwise(slopes.sigmoid(number), [x], lambda: slopes.SLOPES["sigmoid"](number))


def erf(x: Any) -> Any:
    number = x.number
    return pointwise(apply(special.erf, number), [x], lambda: slopes.SLOPES["erf"](number))


def _glu(x: Any, axis: int) -> Any:
    value, gate = np.split(x, 2, axis)
    return value * sigmoid(gate)


def _swiglu(x: Any, y: Any) -> Any:
    x, y = np.split(x, 2, -1) if y is None else (x, y)
    return x * sigmoid(x) * y


def _prelu(x: Any, weight: Any, data_format: str) -> Any:
    if weight.size > 1 and data_format == "NCHW":
        weight = np.reshape(weight, (-1,) + (1,) * (x.ndim - 2))
    operands = [x, weight if weight.size > 1 else weight[0]]
    value, factor = numbers(*operands)
    below = np.minimum(value, 0)
    result = np.maximum(value, 0) + factor * below
    return pointwise(result, operands, lambda: (slopes.SLOPES["leaky_relu"](value, factor), below))


def _shifted(x: Any, axis: int) -> Any:
    """The shift is a constant: no softmax depends on it."""
    top = np.max(plain(x), axis if x.ndim else None, keepdims=True, initial=-np.inf)
    return x - top


def _softmax(x: Any, axis: int) -> Any:
    powers = np.exp(_shifted(x, axis))
    return powers / np.sum(powers, axis, keepdims=True)


def _log_softmax(x: Any, axis: int) -> Any:
    shifted = _shifted(x, axis)
    return shifted - logsumexp(shifted, axis)


def _scan(reduce: Callable[..., Any], identity: float) -> Callable[..., Any]:
    """Each result reduces its own copy of the line, with the later elements blanked."""

    def scan(x: Any, axis: int) -> Any:
        seen = np.tri(x.shape[axis], dtype=bool)
        copies = np.where(seen, np.moveaxis(x, axis, -1)[..., None, :], identity)
        return np.moveaxis(reduce(copies, -1, keepdims=False), -1, axis)

    return scan


_RESTATED: dict[str, Callable[..., Any]] = {
    "cast": lambda x, dtype: x,
    "cumprod": _scan(np.prod, 1),
    "glu": _glu,
    "log_softmax": _log_softmax,
    "logcumsumexp": _scan(partial(logsumexp, running=True), -np.inf),
    "logsumexp": lambda x, axis, keepdim: logsumexp(x, axis, keepdim),
    "prelu": _prelu,
    "softmax": _softmax,
    "swiglu": _swiglu,
}


def _elementwise(op: Op, args: Sequence[Any], attrs: Mapping[str, Any], case: Context) -> Traced:
    (answer,) = op.evaluate(plain(list(args)), attrs, case)
    assert isinstance(answer, Near)
    result, operands = arithmetic_of(list(args)).constant(answer.exact), numbers(*args)
    traced = pointwise(result, args, lambda: slopes.SLOPES[op.name](*operands, **attrs))
    # Outside its domain an op has no derivative, even where the formula for one has a value.
    outside = np.where(np.isfinite(result.value), 0, np.inf)
    return Traced(result, [(traced, lambda cotangent: cotangent.loosened(outside))])


def outputs(op: Op, args: Sequence[Any], attrs: Mapping[str, Any], case: Context) -> list[Any]:
    """The op's outputs for Traced inputs. Those that depend on none of them are plain."""
    if op.name in _RESTATED:
        return [_RESTATED[op.name](*args, **attrs)]
    if op.name in slopes.SLOPES:
        return [_elementwise(op, args, attrs, case)]
    answers = op.evaluate(args, attrs, case)
    return [getattr(each, "exact", None) for each in answers if isinstance(each, Near | Shaped)]
