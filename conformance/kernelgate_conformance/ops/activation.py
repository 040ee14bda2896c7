"""Activations. Each budget is the sum of those of the functions in its stable formula."""

import math
from typing import Any

import numpy as np

from kernelgate_conformance import special
from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.values import ELEMENTWISE, REDUCING
from kernelgate_conformance.ops._elementwise import unary
from kernelgate_conformance.ops._reducing import along_axis, positive_growth, terms
from kernelgate_conformance.spec import Context, Op

FAMILY = "activation"

SELU = {"scale": "1.0507009873554804934193349852946", "alpha": "1.6732632423543772848170429916717"}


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


def _softplus(x: Any) -> Any:
    return np.logaddexp(x, 0)


def _silu(x: Any) -> Near:
    return _gated(x, _sigmoid(x), 7, tiny=x)


def _gelu(x: Any, approximate: bool) -> Near:
    one = x.dtype.type(1)
    if approximate:
        gate = _sigmoid(2 * np.sqrt(2 / special.pi(x)) * (x + one * 44715 / 10**6 * x * x * x))
    else:
        gate = special.erfc(-x / np.sqrt(2 * one)) / 2
    # The definition adds 1 to a function that tends to -1.
    return _gated(x, gate, 4, magnitude=np.where(np.isfinite(x), 4 * np.abs(x), 0))


def _elu(x: Any, alpha: float) -> Near:
    return _near(np.where(x > 0, x, alpha * np.expm1(x)), np.where(x > 0, 0, 5))


def _celu(x: Any, alpha: float) -> Near:
    return _near(np.where(x > 0, x, alpha * np.expm1(x / alpha)), np.where(x > 0, 0, 7))


def _leaky_relu(x: Any, negative_slope: float, case: Context) -> Near:
    swapped = negative_slope > 1 and case.conventions.get("takes_maximum")
    scaled = x > 0 if swapped else x < 0
    return _near(np.where(scaled, negative_slope * x, x), 1 * scaled)


def _selu(x: Any, case: Context) -> Near:
    scale, alpha = (x.dtype.type(case.conventions.get(*each)) for each in SELU.items())
    return _near(scale * np.where(x > 0, x, alpha * np.expm1(x)), 7)


def _hard_gate(x: Any) -> Any:
    return np.clip(x / 6 + 0.5, 0, 1)


def _softplus_with(x: Any, beta: float, threshold: float) -> Near:
    near = _near(np.where(x * beta > threshold, x, _softplus(x * beta) / beta), 8, tiny=1 / beta)
    if math.frexp(beta)[0] != 0.5:  # then x * beta is rounded, and the slope magnifies that
        near.magnitude = x * _sigmoid(x * beta) / 2
    return near


def _softsign(x: Any) -> Near:
    formula = x / (1 + np.abs(x))
    return _near(np.where(np.isinf(x), np.sign(x), formula), 3, also=[formula])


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


def _glu(x: Any, axis: int) -> Near:
    value, gate = np.split(x, 2, axis)
    # Where the gate underflows to 0, an infinite value has no answer.
    return _near(value * _sigmoid(gate), 7, tiny=value, free=np.isinf(value))


def _swiglu(x: Any, y: Any, case: Context) -> Near:
    x, y = np.split(x, 2, -1) if y is None else (x, y)
    gate = x * _sigmoid(x)
    # Models round silu(x) to the dtype before they multiply, so a kernel may too.
    rounded = np.abs(y) * case.dtype.ulp(gate)
    tiny, unbounded = np.abs(y) * (1 + np.abs(x)), np.isinf(x * y) | np.isinf(x) | np.isinf(y)
    return _near(gate * y, 8, absolute=rounded, tiny=tiny, peak=x * y, free=unbounded)


def _prelu(x: Any, weight: Any, data_format: str) -> Near:
    if weight.size > 1 and data_format == "NCHW":
        weight = np.reshape(weight, (-1,) + (1,) * (x.ndim - 2))
    return _near(np.where(x > 0, x, (weight if weight.size > 1 else weight[0]) * x))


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
    unary("celu", _celu, alpha=[1.0, 0.75, 2.0]),
    unary("elu", _elu, alpha=[1.0, 0.75, 2.0]),
    unary("gelu", _gelu, slow=True, approximate=[False, True]),
    Op(
        "glu",
        _glu,
        FLOATS,
        [Grid(_halves, values=ELEMENTWISE, shape=_HALVED, layout=LAYOUTS)],
        refusals={"odd-size": lambda d: Call({"x": d.tensor((2, 5))}, {"axis": 1})},
    ),
    unary("hardshrink", _shrink(0), threshold=[0.5, 2.0]),
    unary("hardsigmoid", lambda x: _near(_hard_gate(x), 2, magnitude=np.abs(x) < 4)),
    unary("hardswish", lambda x: _gated(x, _hard_gate(x), 3, magnitude=x * (np.abs(x) < 4))),
    unary(
        "hardtanh",
        lambda x, min, max: _near(np.clip(x, min, max)),
        min=[-1.0, 0.25],
        max=[1.0, 2.5],
    ),
    unary("leaky_relu", _leaky_relu, negative_slope=[0.01, 1.5, -0.25]),
    unary("log_sigmoid", lambda x: _near(-_softplus(-x), 8, tiny=1)),
    along_axis("log_softmax", _log_softmax, FLOATS, _SHORTER, values=_SCORES),
    unary("mish", lambda x: _gated(x, np.tanh(_softplus(x)), 14, tiny=x)),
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
    ),
    unary("relu", lambda x: _near(np.maximum(x, 0))),
    unary("relu6", lambda x: _near(np.clip(x, 0, 6))),
    unary("selu", _selu),
    unary("sigmoid", lambda x: _near(_sigmoid(x), 6, tiny=1)),
    unary("silu", _silu),
    along_axis("softmax", _softmax, FLOATS, _ALONG, values=_SCORES),
    unary("softplus", _softplus_with, edges=[10, 40], beta=[1.0, 2.0, 0.5], threshold=[20.0, 5.0]),
    unary("softshrink", _shrink(1), threshold=[0.5, 2.0]),
    unary("softsign", _softsign),
    unary(
        "stanh",
        lambda x, scale_a, scale_b: _near(scale_b * np.tanh(scale_a * x), 7),
        scale_a=[0.75, 2.0],
        scale_b=[1.75, -0.5],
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
    ),
    unary("swish", _silu),
    unary("tanhshrink", lambda x: _near(x - np.tanh(x), 1, magnitude=5 * np.tanh(x))),
    unary("thresholded_relu", _thresholded, threshold=[1.0, -0.5], value=[0.0, 2.5]),
]
