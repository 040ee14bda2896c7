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
from kernelgate_conformance.autodiff import derivatives
from kernelgate_conformance.autodiff.bounded import Bounded, apply, size
from kernelgate_conformance.autodiff.fourier import transform
from kernelgate_conformance.autodiff.functions import logsumexp
from kernelgate_conformance.autodiff.traced import Traced, arithmetic_of, numbers, plain, pointwise
from kernelgate_conformance.spec import Context, Op


def sigmoid(x: Any) -> Any:
    number = x.number
    return pointwise(
        derivatives.sigmoid(number), [x], lambda: derivatives.SLOPES["sigmoid"](number)
    )


def erf(x: Any) -> Any:
    number = x.number
    return pointwise(apply(special.erf, number), [x], lambda: derivatives.SLOPES["erf"](number))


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
    return pointwise(
        result, operands, lambda: (derivatives.SLOPES["leaky_relu"](value, factor), below)
    )


def _shifted(x: Any, axis: int) -> Any:
    """No softmax depends on the shift, but differentiating it leaves rounding at the maximum."""
    return x - np.max(x, axis if x.ndim else None, keepdims=True, initial=-np.inf)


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


def _allowing(x: Any, extra: Callable[[Bounded], Any]) -> Traced:
    """`x`, whose gradient may be off by `extra(gradient)` more."""
    return Traced(x.number, [(x, lambda gradient: gradient.loosened(extra(gradient)))])


def _unbounded_where(x: Any, condition: Any) -> Traced:
    return _allowing(x, lambda _: np.where(condition, np.inf, 0))


def _grid_off_kinks(x: Any, grid: Any, align_corners: bool) -> Traced:
    """Sampling has a kink wherever a point meets a pixel's centre or edge."""
    lengths = np.array(x.shape[:1:-1])
    halves = (grid.number + 1) * (lengths - align_corners)
    near = (
        np.abs(halves.value - np.round(halves.value))
        <= 4 * halves.error + 4 * halves.arithmetic.dtype.eps
    )
    return _unbounded_where(grid, near)


def _prepared(op: Op, args: Sequence[Any], attrs: Mapping[str, Any], case: Context) -> list[Any]:
    """The inputs, marked with what tracing the reference cannot show about their gradients."""
    args = list(args)
    if op.name == "grid_sample":
        args[1] = _grid_off_kinks(args[0], args[1], attrs["align_corners"])
    if op.name == "moe_dispatch_combine":
        # A softmax over all the experts, then renormalised, leaves rounding in each.
        args[1] = _allowing(args[1], lambda g: np.max(g.errors, -1, keepdims=True, initial=0))
    if op.name == "put_along_axis" and attrs["reduce"] == "mul":
        # A factor's slope is taken as the product over that factor, even where it is alone.
        args[0] = _allowing(args[0], lambda g: 4 * case.dtype.eps * size(g.value))
    if op.name == "cross_entropy" and args[0].size:
        # A probability is recovered from its rounded logarithm.
        scores = plain(args[0])
        depth = np.nan_to_num(size(scores - np.max(scores, attrs["axis"], keepdims=True)), posinf=0)
        args[0] = _allowing(args[0], lambda g: case.dtype.eps * depth * size(g.value))
    if op.name == "std" and args[0].ndim and args[0].size:
        spread = np.ptp(plain(args[0]), attrs["axis"], keepdims=True)
        args[0] = _unbounded_where(args[0], spread == 0)  # the tip of a cone
    padding = attrs.get("padding_idx")
    if padding is not None and not case.conventions.get("trains_padding"):
        is_padding = np.arange(len(args[1]))[:, None] == padding % len(args[1])
        args[1] = np.where(is_padding, plain(args[1]), args[1])
    return args


def _table_error(op: Op, x: Any, attrs: Mapping[str, Any], case: Context) -> Any:
    """Weights that come from a rounded coordinate or angle are off by as much as it is."""
    if op.name == "interpolate":
        return 8.0 * max(x.shape[1:]) * case.dtype.accumulator.eps
    if op.name == "rotary_embedding":
        return 4.0 * (attrs["offset"] + x.shape[1] + 1) * 2.0**-23
    return 0.0


_RESTATED: dict[str, Callable[..., Any]] = {
    **{name: partial(transform, name) for name in ("fft", "ifft", "irfft", "rfft")},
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
    taken = derivatives.CONVENTIONS.get(op.name, ())
    declared = {name: each for name, each in case.conventions.items() if name in taken}
    traced = pointwise(
        result, args, lambda: derivatives.SLOPES[op.name](*operands, **attrs, **declared)
    )
    # Outside its domain an op has no derivative, even where the formula for one has a value.
    return _unbounded_where(traced, ~np.isfinite(result.value))


def outputs(op: Op, args: Sequence[Any], attrs: Mapping[str, Any], case: Context) -> list[Near]:
    """The op's outputs for Traced inputs. Those that depend on none of them are plain."""
    if op.name in _RESTATED:
        output = _RESTATED[op.name](*args, **attrs)
        # cumprod's backward pass reads its outputs, and 0 * inf spoils the whole line.
        overflows = size(plain(output)) > case.dtype.max if op.name == "cumprod" else None
        return [Near(output, free=overflows)]
    if op.name in derivatives.SLOPES:
        return [Near(_elementwise(op, args, attrs, case))]
    arithmetic_of(list(args)).table_error = _table_error(op, args[0], attrs, case)
    answers = op.evaluate(_prepared(op, args, attrs, case), attrs, case)
    return [
        x if isinstance(x, Near) else Near(None) for x in answers if isinstance(x, Near | Shaped)
    ]
