"""The derivatives of elementwise ops, one for each operand, in their textbook form.

They are evaluated on Bounded numbers, so a formula also yields its own error bound. Where
kernels reuse the rounded output, as in 1 - tanh(x)^2, the formula does too.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelgate_conformance import special
from kernelgate_conformance.autodiff.bounded import Bounded, Ratio, apply, choose, piecewise, size
from kernelgate_conformance.ops.activation import SELU

_ONE = np.longdouble(1)
_PI = special.pi(_ONE)


def _logistic(x: Any) -> Any:
    return np.exp(-np.logaddexp(0, -x))


def sigmoid(x: Any) -> Any:
    """1 / (1 + exp(-x)) is 0 once the exponential overflows."""
    return apply(_logistic, x, ulps=6).loosened(1 / x.arithmetic.dtype.max)


def _logaddexp(x: Any, y: Any) -> Any:
    """A kernel may take the smaller slope as 1 minus the larger."""
    total, lost = np.logaddexp(x, y), 4 * x.arithmetic.dtype.eps
    return np.exp(x - total).loosened(lost), np.exp(y - total).loosened(lost)


def _softplus(x: Any) -> Any:
    """Its slope, by way of its rounded output."""
    return np.exp(x - np.logaddexp(x, 0)).loosened(1 / x.arithmetic.dtype.max)


def _logit(x: Any, eps: float | None) -> Any:
    slope = 1 / (x * (1 - x))
    return slope if eps is None else _window(x, eps, 1 - eps, slope)


def _softsign(x: Any) -> Any:
    """The quotient rule, as differentiating the definition gives it."""
    bottom = 1 + np.abs(x)
    return 1 / bottom - np.abs(x) / (bottom * bottom)


def _window(x: Any, low: Any, high: Any, inside: Any = 1, outside: Any = 0) -> Bounded:
    return piecewise(x, low, outside, piecewise(x, high, inside, outside))


def _abs(x: Any) -> Any:
    return np.conj(x) / np.abs(x) if x.value.dtype.kind == "c" else piecewise(x, 0, -1, 1)


def _acosh(x: Any) -> Any:
    slope = 1 / np.sqrt(x * x - 1)
    return choose(x.value.real < 0, -slope, slope)  # the principal branch, for complex x


def _gelu(x: Any, approximate: bool) -> Any:
    if not approximate:
        cdf = (1 + apply(special.erf, x * np.sqrt(_ONE / 2))) * 0.5
        return cdf + x * np.exp(-0.5 * x * x) * (1 / np.sqrt(2 * _PI))
    scale, cubic = np.sqrt(2 / _PI), _ONE * 44715 / 10**6
    gate = np.tanh(scale * (x + cubic * x * x * x))
    return 0.5 * (1 + gate) + 0.5 * x * (1 - gate * gate) * scale * (1 + 3 * cubic * x * x)


def _sigmoid(x: Any) -> Any:
    y = sigmoid(x)
    return y * (1 - y)


def _silu(x: Any) -> Any:
    y = sigmoid(x)
    return y * (1 + x * (1 - y))


def _mish(x: Any) -> Any:
    softplus = np.logaddexp(x, 0)
    gate = np.tanh(softplus)
    return gate + x * (1 - np.exp(-softplus)) * (1 - gate * gate)


def _exp_from_output(x: Any) -> Any:
    """exp(x) for x <= 0, which a kernel may recover from its output, expm1(x)."""
    return (np.expm1(np.minimum(x, 0)) + 1).loosened(2 * x.arithmetic.dtype.eps)


def _leaky_relu(x: Any, negative_slope: Any, takes_maximum: bool = False) -> Any:
    if takes_maximum and negative_slope > 1:
        return piecewise(x, 0, 1, negative_slope)
    return piecewise(x, 0, negative_slope, 1)


def _selu(x: Any, scale: str = SELU["scale"], alpha: str = SELU["alpha"]) -> Any:
    return np.longdouble(scale) * piecewise(x, 0, np.longdouble(alpha) * _exp_from_output(x), 1)


def _hardswish(x: Any) -> Any:
    one = x.arithmetic.constant(6) / 6  # as differentiating the definition gives it
    return piecewise(x, -3, 0, piecewise(x, 3, (x + 3) / 6 + x / 6, one))


def _sinc(x: Any) -> Any:
    angle = _PI * x
    return choose(x == 0, 0, np.cos(angle) / x - np.sin(angle) / (angle * x))


def _with_floor(x: Any, result: Bounded, terms: Any) -> Bounded:
    """Recurrences add terms of this size, which may cancel. Reflection first rounds pi * x."""
    return result.loosened(8 * x.arithmetic.dtype.accumulator.eps * size(terms))


def _lgamma(x: Any) -> Any:
    cotangent = np.where(x < 0, np.pi / np.tan(np.pi * (x.value - np.round(x.value))), 0)
    terms = 4 + np.log1p(size(x.value)) + size(cotangent) + size(cotangent) ** 2 / 8
    return _with_floor(x, apply(special.digamma, x, ulps=16), terms)


def _trigamma(x: Any) -> Any:
    """Reflection, 24 steps of the recurrence, then the asymptotic series."""
    z = np.where(x < 0, 1 - x, x)
    total, far = sum(1 / (z + step) ** 2 for step in range(24)), z + 24
    bernoulli = ((1, 6), (-1, 30), (1, 42), (-1, 30), (5, 66), (-691, 2730), (7, 6))
    tail = sum(top / (bottom * far ** (2 * k + 3)) for k, (top, bottom) in enumerate(bernoulli))
    value = total + 1 / far + 1 / (2 * far * far) + tail
    cosecant = special.pi(x) / np.sin(special.pi(x) * (x - np.round(x)))
    return np.where(x < 0, cosecant**2 - value, value)


def _digamma(x: Any) -> Any:
    slope = apply(_trigamma, x, ulps=16)
    turn = np.where(x < 0, np.pi * x.value / np.tan(np.pi * (x.value - np.round(x.value))), 0)
    return _with_floor(x, slope, slope.value * turn / 2)


def _bessel(scaled: special.Special, x: Any) -> Any:
    return np.exp(np.abs(x)) * apply(scaled, x, ulps=16)


def _i1(x: Any) -> Any:
    return choose(x == 0, 0.5, _bessel(special.i0e, x) - _bessel(special.i1e, x) / x)


def _pow(x: Any, y: Any) -> Any:
    # 0 ** y has a slope in y only by convention, and a negative base has none.
    in_y = (x**y * np.log(x)).loosened(np.where(x > 0, 0, np.inf))
    return choose(y == 0, 0, y * x ** (y - 1)), in_y


def _remainder(x: Any, y: Any) -> Any:
    quotient = x / y
    whole = x.arithmetic.constant(-np.floor(quotient.value))
    jumps = np.floor(quotient.value + quotient.error) - np.floor(quotient.value - quotient.error)
    flushed = np.where(size(y.value) < x.arithmetic.dtype.accumulator.smallest_normal, np.inf, 0)
    # Built on a truncating remainder, the slope arrives in two rounded parts.
    parts = x.arithmetic.dtype.eps * (size(whole.value) + 2)
    return x.arithmetic.constant(1).loosened(flushed), whole.loosened(size(jumps) + flushed + parts)


def _copysign(x: Any, y: Any) -> Any:
    return _abs(x) * np.where(np.signbit(y.value), -1, 1), 0


def _greater(x: Any, y: Any) -> Any:
    return piecewise(x, y, 0, 1), piecewise(x, y, 1, 0)


def _lesser(x: Any, y: Any) -> Any:
    return _greater(x, y)[::-1]


def _ignoring_nan(slopes: Callable[..., Any]) -> Callable[..., Any]:
    def ignoring(x: Any, y: Any) -> Any:
        in_x, in_y = slopes(x, y)
        no_x, no_y = np.isnan(x), np.isnan(y)
        return choose(no_x | no_y, no_y, in_x), choose(no_x | no_y, no_x, in_y)

    return ignoring


def _clip(x: Any, min: Any, max: Any) -> Any:
    return _window(x, -np.inf if min is None else min, np.inf if max is None else max)


def _flat(*operands: Any) -> Any:
    return (0,) * len(operands)


SLOPES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("ceil", "floor", "round", "sign", "trunc"), _flat),
    "abs": _abs,
    "acos": lambda x: -1 / np.sqrt(1 - x * x),
    "acosh": _acosh,
    "asin": lambda x: 1 / np.sqrt(1 - x * x),
    "asinh": lambda x: 1 / np.sqrt(x * x + 1),
    "atan": lambda x: 1 / (1 + x * x),
    "atanh": lambda x: 1 / (1 - x * x),
    "clip": _clip,
    "cos": lambda x: -np.sin(x),
    "cosh": np.sinh,
    "deg2rad": lambda x: _PI / 180,
    "digamma": _digamma,
    "erf": lambda x: np.exp(-x * x) * (2 / np.sqrt(_PI)),
    "erfinv": lambda x: np.exp(np.square(apply(special.erfinv, x))) * (np.sqrt(_PI) / 2),
    "exp": np.exp,
    "expm1": lambda x: np.expm1(x) + 1,
    "frac": lambda x: 1,
    "i0": lambda x: _bessel(special.i1e, x),
    "i1": _i1,
    "lgamma": _lgamma,
    "log": lambda x: 1 / x,
    "log10": lambda x: 1 / (x * np.log(10 * _ONE)),
    "log1p": lambda x: 1 / (1 + x),
    "log2": lambda x: 1 / (x * np.log(2 * _ONE)),
    "logit": _logit,
    "nan_to_num": lambda x, **_: np.isfinite(x),
    "negative": lambda x: -1,
    "rad2deg": lambda x: 180 / _PI,
    "reciprocal": lambda x: -np.square(1 / x),
    "rsqrt": lambda x: -0.5 * (1 / np.sqrt(x)) ** 3,
    "scale": lambda x, scale, **_: scale,
    "sin": np.cos,
    "sinc": _sinc,
    "sinh": np.cosh,
    "sqrt": lambda x: 0.5 / np.sqrt(x),
    "square": lambda x: 2 * x,
    "tan": lambda x: 1 + np.square(np.tan(x)),
    "tanh": lambda x: 1 - np.square(np.tanh(x)),
    # Activations.
    "celu": lambda x, alpha: choose(x > 0, 1, _exp_from_output(x / alpha)),
    "elu": lambda x, alpha: piecewise(x, 0, alpha * _exp_from_output(x), 1),
    "gelu": _gelu,
    "hardshrink": lambda x, threshold: _window(x, -threshold, threshold, 0, 1),
    "hardsigmoid": lambda x: _window(x, -3, 3, _ONE / 6),
    "hardswish": _hardswish,
    "hardtanh": _clip,
    "leaky_relu": _leaky_relu,
    "log_sigmoid": lambda x: _softplus(-x).loosened(4 * x.arithmetic.dtype.eps),
    "mish": _mish,
    "relu": lambda x: piecewise(x, 0, 0, 1),
    "relu6": lambda x: _window(x, 0, 6),
    "selu": _selu,
    "sigmoid": _sigmoid,
    "silu": _silu,
    "softplus": lambda x, beta, threshold: piecewise(x * beta, threshold, _softplus(x * beta), 1),
    "softshrink": lambda x, threshold: _window(x, -threshold, threshold, 0, 1),
    "softsign": _softsign,
    "stanh": lambda x, scale_a, scale_b: (1 - np.square(np.tanh(scale_a * x))) * scale_a * scale_b,
    "swish": _silu,
    "tanhshrink": lambda x: 1 - (1 - np.square(np.tanh(x))),
    "thresholded_relu": lambda x, threshold, value: piecewise(x, threshold, 0, 1),
    # Two or three operands.
    "add": lambda x, y: (1, 1),
    "atan2": lambda x, y: (Ratio(y, x * x + y * y), Ratio(-x, x * x + y * y)),
    "copysign": _copysign,
    "divide": lambda x, y: (Ratio(1, y), Ratio(-x, y * y)),
    "fmax": _ignoring_nan(_greater),
    "fmin": _ignoring_nan(_lesser),
    "heaviside": lambda x, y: (0, x == 0),
    "hypot": lambda x, y: (Ratio(x, np.hypot(x, y)), Ratio(y, np.hypot(x, y))),
    "lerp": lambda x, y, weight: (1 - weight, weight, y - x),
    "logaddexp": _logaddexp,
    "maximum": _greater,
    "minimum": _lesser,
    "multiply": lambda x, y: (y, x),
    "pow": _pow,
    "remainder": _remainder,
    "subtract": lambda x, y: (1, -1),
}
#: The conventions of a backend that an op's slope takes.
CONVENTIONS = {"leaky_relu": ("takes_maximum",), "selu": tuple(SELU)}

#: The slopes of NumPy's functions, for references that are built from them.
UFUNCS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, x): f for x, f in SLOPES.items() if isinstance(getattr(np, x, 0), np.ufunc)},
    np.rint: _flat,
}
