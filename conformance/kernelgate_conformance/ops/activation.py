"""Activations. Each budget is the sum of those of the functions in its stable formula."""

import math
from typing import Any

import numpy as np

from kernelgate_conformance import special
from kernelgate_conformance.answers import Near
from kernelgate_conformance.autodiff.bounded import apply, choose, piecewise
from kernelgate_conformance.autodiff.derivatives import ONE, PI, clipped, window
from kernelgate_conformance.autodiff.functions import logsumexp
from kernelgate_conformance.autodiff.traced import numbers, pointwise
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.inputs.values import ELEMENTWISE, REDUCING
from kernelgate_conformance.ops._elementwise import HIDDEN_STATES, ONE_OPERAND, unary
from kernelgate_conformance.ops._reducing import LOGITS, along_axis, positive_growth, terms
from kernelgate_conformance.spec import Context, Gradient, Op

FAMILY = "activation"

_SELU = {"scale": "1.0507009873554804934193349852946", "alpha": "1.6732632423543772848170429916717"}


def _near(exact: Any, ulps: Any = 0, **terms: Any) -> Near:
    """No framework documents the sign of an activation's zero."""
    return Near(exact, ulps, signed_zero=False, **terms)


def _gated(x: Any, gate: Any, ulps: Any, **terms: Any) -> Near:
    """x * gate. At minus infinity the limit is 0 and the formula gives NaN: either will do."""
    exact = np.where(x == -np.inf, 0, x * gate)
    return _near(exact, ulps, also=[x * gate], **terms)


def _sigmoid(x: Any) -> Any:
    small = np.exp(np.where(x < 0, x, -x))
    return np.where(x < 0, small, 1) / (1 + small)


def _bounded_sigmoid(x: Any) -> Any:
    """1 / (1 + exp(-x)) is 0 once the exponential overflows."""
    result = apply(lambda each: np.exp(-np.logaddexp(0, -each)), x, ulps=6)
    return result.loosened(1 / x.arithmetic.dtype.max)


def _sigmoid_derivative(x: Any) -> Any:
    y = _bounded_sigmoid(x)
    return y * (1 - y)


def _traced_sigmoid(x: Any) -> Any:
    return pointwise(_bounded_sigmoid(x.number), [x], lambda: _sigmoid_derivative(x.number))


def _softplus(x: Any) -> Any:
    return np.logaddexp(x, 0)


def _softplus_derivative(x: Any) -> Any:
    """By way of its rounded output."""
    return np.exp(x - np.logaddexp(x, 0)).loosened(1 / x.arithmetic.dtype.max)


def _mish_derivative(x: Any) -> Any:
    softplus = _softplus(x)
    gate = np.tanh(softplus)
    return gate + x * (1 - np.exp(-softplus)) * (1 - gate * gate)


def _silu(x: Any) -> Near:
    return _gated(x, _sigmoid(x), 7, tiny=x)


def _silu_derivative(x: Any) -> Any:
    y = _bounded_sigmoid(x)
    return y * (1 + x * (1 - y))


def _gelu(x: Any, approximate: bool) -> Near:
    one = x.dtype.type(1)
    if approximate:
        gate = _sigmoid(2 * np.sqrt(2 / special.pi(x)) * (x + one * 44715 / 10**6 * x * x * x))
    else:
        gate = special.erfc(-x / np.sqrt(2 * one)) / 2
    # The definition adds 1 to a function that tends to -1.
    return _gated(x, gate, 4, magnitude=np.where(np.isfinite(x), 4 * np.abs(x), 0))


def _gelu_derivative(x: Any, approximate: bool) -> Any:
    if not approximate:
        cdf = (1 + apply(special.erf, x * np.sqrt(ONE / 2))) * 0.5
        return cdf + x * np.exp(-0.5 * x * x) * (1 / np.sqrt(2 * PI))
    scale, cubic = np.sqrt(2 / PI), ONE * 44715 / 10**6
    gate = np.tanh(scale * (x + cubic * x * x * x))
    return 0.5 * (1 + gate) + 0.5 * x * (1 - gate * gate) * scale * (1 + 3 * cubic * x * x)


def _exp_from_output(x: Any) -> Any:
    """exp(x) for x <= 0, which a kernel may recover from its output, expm1(x)."""
    return (np.expm1(np.minimum(x, 0)) + 1).loosened(2 * x.arithmetic.dtype.eps)


def _elu(x: Any, alpha: float) -> Near:
    return _near(np.where(x > 0, x, alpha * np.expm1(x)), np.where(x > 0, 0, 5))


def _elu_derivative(x: Any, alpha: Any) -> Any:
    return piecewise(x, 0, alpha * _exp_from_output(x), 1)


def _celu(x: Any, alpha: float) -> Near:
    return _near(np.where(x > 0, x, alpha * np.expm1(x / alpha)), np.where(x > 0, 0, 7))


def _leaky_relu(x: Any, negative_slope: float, case: Context) -> Near:
    swapped = negative_slope > 1 and case.conventions.get("takes_maximum")
    scaled = x > 0 if swapped else x < 0
    return _near(np.where(scaled, negative_slope * x, x), 1 * scaled)


def _leaky_relu_derivative(x: Any, negative_slope: float, case: Context) -> Any:
    swapped = negative_slope > 1 and case.conventions.get("takes_maximum")
    return piecewise(x, 0, 1, negative_slope) if swapped else piecewise(x, 0, negative_slope, 1)


def _selu(x: Any, case: Context) -> Near:
    scale, alpha = (x.dtype.type(case.conventions.get(*each)) for each in _SELU.items())
    return _near(scale * np.where(x > 0, x, alpha * np.expm1(x)), 7)


def _selu_derivative(x: Any, case: Context) -> Any:
    scale, alpha = (np.longdouble(case.conventions.get(*each)) for each in _SELU.items())
    return scale * _elu_derivative(x, alpha)


def _hard_gate(x: Any) -> Any:
    return np.clip(x / 6 + 0.5, 0, 1)


def _hardswish_derivative(x: Any) -> Any:
    one = x.arithmetic.constant(6) / 6  # as differentiating the definition gives it
    return piecewise(x, -3, 0, piecewise(x, 3, (x + 3) / 6 + x / 6, one))


def _softplus_with(x: Any, beta: float, threshold: float) -> Near:
    near = _near(np.where(x * beta > threshold, x, _softplus(x * beta) / beta), 8, tiny=1 / beta)
    if math.frexp(beta)[0] != 0.5:  # then x * beta is rounded, and the derivative magnifies that
        near.magnitude = x * _sigmoid(x * beta) / 2
    return near


def _softplus_with_derivative(x: Any, beta: float, threshold: float) -> Any:
    return piecewise(x * beta, threshold, _softplus_derivative(x * beta), 1)


def _softsign(x: Any) -> Near:
    formula = x / (1 + np.abs(x))
    return _near(np.where(np.isinf(x), np.sign(x), formula), 3, also=[formula])


def _softsign_derivative(x: Any) -> Any:
    """The quotient rule, as differentiating the definition gives it."""
    bottom = 1 + np.abs(x)
    return 1 / bottom - np.abs(x) / (bottom * bottom)


def _shrink_derivative(x: Any, threshold: float) -> Any:
    return window(x, -threshold, threshold, 0, 1)


def _stanh_derivative(x: Any, scale_a: float, scale_b: float) -> Any:
    return (1 - np.square(np.tanh(scale_a * x))) * scale_a * scale_b


def _shrink(by: float) -> Any:
    """What lies past the threshold moves `by` thresholds towards zero."""

    def reference(x: Any, threshold: float, case: Context) -> Near:
        zeroed = (np.abs(x) <= threshold) | ((x != x) & (case.conventions.get("nan") == "zero"))
        return _near(np.where(zeroed, 0, x - by * threshold * np.sign(x)))

    return reference


def _thresholded(x: Any, threshold: float, value: float) -> Near:
    """Whether NaN counts as above the threshold is not specified."""
    return _near(np.where(x > threshold, x, value), also=[np.where(x <= threshold, value, x)])


def _shifted(x: Any, axis: int) -> tuple[Any, Any, Any]:
    """x less its maximum, the sum of that's exponentials, and the rows with no answer."""
    along = axis if x.ndim else None
    top = np.max(x, along, keepdims=True, initial=-np.inf)
    shifted = x - top
    return shifted, np.sum(np.exp(shifted), along, keepdims=True), np.isinf(top)


def _softmax(x: Any, axis: int, case: Context) -> Near:
    shifted, total, undefined = _shifted(x, axis)
    exact = np.exp(shifted) / total
    # Rounding x - max moves its exponential by that many epsilons.
    slack = positive_growth(case, terms(x, axis)) + 2 * np.abs(shifted)
    return _near(exact, 8, magnitude=exact * slack, tiny=1, free=undefined)


def _log_softmax(x: Any, axis: int, case: Context) -> Near:
    shifted, total, undefined = _shifted(x, axis)
    slack = positive_growth(case, terms(x, axis)) + 4 + 3 * np.log(total)
    return _near(shifted - np.log(total), 2, magnitude=slack, free=undefined)


def _less_maximum(x: Any, axis: int) -> Any:
    """No softmax depends on the shift, but differentiating it leaves rounding at the maximum."""
    return x - np.max(x, axis if x.ndim else None, keepdims=True, initial=-np.inf)


def _traced_softmax(x: Any, axis: int) -> Any:
    powers = np.exp(_less_maximum(x, axis))
    return powers / np.sum(powers, axis, keepdims=True)


def _traced_log_softmax(x: Any, axis: int) -> Any:
    shifted = _less_maximum(x, axis)
    return shifted - logsumexp(shifted, axis)


def _glu(x: Any, axis: int) -> Near:
    value, gate = np.split(x, 2, axis)
    # Where the gate underflows to 0, an infinite value has no answer.
    return _near(value * _sigmoid(gate), 7, tiny=value, free=np.isinf(value))


def _traced_glu(x: Any, axis: int) -> Any:
    value, gate = np.split(x, 2, axis)
    return value * _traced_sigmoid(gate)


def _swiglu(x: Any, y: Any, case: Context) -> Near:
    x, y = np.split(x, 2, -1) if y is None else (x, y)
    gate = x * _sigmoid(x)
    # Models round silu(x) to the dtype before they multiply, so a kernel may too.
    rounded = np.abs(y) * case.dtype.ulp(gate)
    tiny, unbounded = np.abs(y) * (1 + np.abs(x)), np.isinf(x * y) | np.isinf(x) | np.isinf(y)
    return _near(gate * y, 8, absolute=rounded, tiny=tiny, peak=x * y, free=unbounded)


def _traced_swiglu(x: Any, y: Any) -> Any:
    x, y = np.split(x, 2, -1) if y is None else (x, y)
    return x * _traced_sigmoid(x) * y


def _by_channel(x: Any, weight: Any, data_format: str) -> Any:
    if weight.size > 1 and data_format == "NCHW":
        return np.reshape(weight, (-1,) + (1,) * (x.ndim - 2))
    return weight if weight.size > 1 else weight[0]


def _prelu(x: Any, weight: Any, data_format: str) -> Near:
    return _near(np.where(x > 0, x, _by_channel(x, weight, data_format) * x))


def _traced_prelu(x: Any, weight: Any, data_format: str) -> Any:
    operands = [x, _by_channel(x, weight, data_format)]
    value, factor = numbers(*operands)
    below = np.minimum(value, 0)
    result = np.maximum(value, 0) + factor * below
    return pointwise(result, operands, lambda: (piecewise(value, 0, factor, 1), below))


def _halves(d: Draw) -> Call:
    shape, axis = d["shape"]
    return Call({"x": d.tensor(shape)}, {"axis": axis})


def _gate_and_value(d: Draw) -> Call:
    shape = d["shape"]
    if d["operands"] == "packed":
        return Call({"x": d.tensor((*shape[:-1], 2 * shape[-1])), "y": None})
    return Call({"x": d.tensor(shape), "y": d.tensor(shape, "ordinary")})


def _channels(d: Draw) -> Call:
    shape = d["shape"]
    count = 1 if d["weight"] == "shared" else shape[1 if d["data_format"] == "NCHW" else -1]
    weight = d.wrap(d.values((count,), "ordinary") + 0.001)
    return Call({"x": d.tensor(shape), "weight": weight}, d.pick("data_format"))


_HALVED = {
    "empty": ((0, 4), 1),
    "few": ((2,), 0),
    "inner": ((9, 134), -1),
    "outer": ((34, 17), 0),
    "middle": ((3, 10, 4, 7), 1),
    "long": ((131_078,), 0),
}
_ROWS = {"empty": (0, 4), "one": (1, 1), "odd": (9, 67), "blocks": (2, 4, 64), "long": (2, 32_771)}
_IMAGES = {
    "empty": (0, 3, 2, 2),
    "one": (1, 1, 1, 1),
    "odd": (2, 5, 7, 9),
    "square": (4, 4, 4, 4),
    "long": (1, 3, 149, 149),
}
_ALONG = {label: each for label, each in shapes.ALONG.items() if label != "many"}
# Paddle's log_softmax takes quadratic time on the CPU, seconds for 2^16 terms, so only the 16-bit
# cases have that long an axis.
_SHORTER = {label: each for label, each in shapes.ALONG.items() if label != "long"}
_SCORES = (*REDUCING, "masked")

OPS = [
    unary(
        "celu",
        _celu,
        alpha=[1.0, 0.75, 2.0],
        derivative=lambda x, alpha: choose(x > 0, 1, _exp_from_output(x / alpha)),
    ),
    unary("elu", _elu, alpha=[1.0, 0.75, 2.0], derivative=_elu_derivative),
    unary("gelu", _gelu, slow=True, approximate=[False, True], derivative=_gelu_derivative),
    Op(
        "glu",
        _glu,
        FLOATS,
        [Grid(_halves, values=ELEMENTWISE, shape=_HALVED, layout=LAYOUTS)],
        refusals={"odd-size": lambda d: Call({"x": d.tensor((2, 5))}, {"axis": 1})},
        gradient=Gradient(definition=_traced_glu),
    ),
    unary("hardshrink", _shrink(0), threshold=[0.5, 2.0], derivative=_shrink_derivative),
    unary(
        "hardsigmoid",
        lambda x: _near(_hard_gate(x), 2, magnitude=np.abs(x) < 4),
        derivative=lambda x: window(x, -3, 3, ONE / 6),
    ),
    unary(
        "hardswish",
        lambda x: _gated(x, _hard_gate(x), 3, magnitude=x * (np.abs(x) < 4)),
        derivative=_hardswish_derivative,
    ),
    unary(
        "hardtanh",
        lambda x, min, max: _near(np.clip(x, min, max)),
        min=[-1.0, 0.25],
        max=[1.0, 2.5],
        derivative=clipped,
    ),
    unary(
        "leaky_relu",
        _leaky_relu,
        negative_slope=[0.01, 1.5, -0.25],
        derivative=_leaky_relu_derivative,
    ),
    unary(
        "log_sigmoid",
        lambda x: _near(-_softplus(-x), 8, tiny=1),
        derivative=lambda x: _softplus_derivative(-x).loosened(4 * x.arithmetic.dtype.eps),
    ),
    along_axis(
        "log_softmax",
        _log_softmax,
        FLOATS,
        _SHORTER,
        values=_SCORES,
        gradient=Gradient(definition=_traced_log_softmax),
    ),
    unary(
        "mish", lambda x: _gated(x, np.tanh(_softplus(x)), 14, tiny=x), derivative=_mish_derivative
    ),
    Op(
        "prelu",
        _prelu,
        FLOATS,
        [
            Grid(
                _channels,
                values=ELEMENTWISE,
                shape=_IMAGES,
                layout=LAYOUTS,
                weight=["shared", "channel"],
                data_format=["NCHW", "NHWC"],
            )
        ],
        gradient=Gradient(definition=_traced_prelu),
    ),
    unary("relu", lambda x: _near(np.maximum(x, 0)), derivative=lambda x: piecewise(x, 0, 0, 1)),
    unary("relu6", lambda x: _near(np.clip(x, 0, 6))).with_gradient(
        derivative=lambda x: window(x, 0, 6), values=["edges"]
    ),
    unary("selu", _selu, derivative=_selu_derivative),
    unary("sigmoid", lambda x: _near(_sigmoid(x), 6, tiny=1), derivative=_sigmoid_derivative),
    unary("silu", _silu, derivative=_silu_derivative),
    along_axis(
        "softmax",
        _softmax,
        FLOATS,
        _ALONG,
        values=_SCORES,
        gradient=Gradient(definition=_traced_softmax),
        models=LOGITS,
    ),
    unary(
        "softplus", _softplus_with, edges=[10, 40], beta=[1.0, 2.0, 0.5], threshold=[20.0, 5.0]
    ).with_gradient(derivative=_softplus_with_derivative, values=["edges"]),
    unary("softshrink", _shrink(1), threshold=[0.5, 2.0], derivative=_shrink_derivative),
    unary("softsign", _softsign, derivative=_softsign_derivative),
    unary(
        "stanh",
        lambda x, scale_a, scale_b: _near(scale_b * np.tanh(scale_a * x), 7),
        scale_a=[0.75, 2.0],
        scale_b=[1.75, -0.5],
        derivative=_stanh_derivative,
    ),
    Op(
        "swiglu",
        _swiglu,
        FLOATS,
        [
            Grid(
                _gate_and_value,
                values=ELEMENTWISE,
                shape=_ROWS,
                layout=LAYOUTS,
                operands=["two", "packed"],
            )
        ],
        gradient=Gradient(definition=_traced_swiglu),
    ),
    unary("swish", _silu, derivative=_silu_derivative),
    unary(
        "tanhshrink",
        lambda x: _near(x - np.tanh(x), 1, magnitude=5 * np.tanh(x)),
        derivative=lambda x: 1 - (1 - np.square(np.tanh(x))),
    ),
    unary(
        "thresholded_relu",
        _thresholded,
        threshold=[1.0, -0.5],
        value=[0.0, 2.5],
        derivative=lambda x, threshold, value: piecewise(x, threshold, 0, 1),
    ),
]

SIGNATURES = {
    "gelu": ONE_OPERAND.but(models=HIDDEN_STATES),
    "glu": Signature(
        inner=lambda rows=5, length=7: ((rows, 2 * length), -1),
        outer=lambda rows=5, length=7: ((2 * length, rows), 0),
    ),
    "prelu": Signature(
        image=lambda rows=2, channels=3, height=4, width=5: (rows, channels, height, width),
        large={"weight": "channel"},
        lacks=dict.fromkeys(("empty-channels", "empty-width"), "The weight has a slope or more."),
    ),
    "swiglu": Signature(matrix=ONE_OPERAND.first),
}
