"""The elementwise ops as their textbook formulas, on one element.

A float is an mpmath number, and an integer is Python's. Hundreds of bits make a stable formula
needless, so none of these shares its form with the suite's reference.
"""

import ctypes.util
import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from mpmath import mp

#: Significant bits, and the exponent of the least subnormal.
_FORMATS = {
    "float16": (11, -24),
    "bfloat16": (8, -133),
    "float32": (24, -149),
    "float64": (53, -1074),
}


def divide(x: Any, y: Any) -> Any:
    """mpmath raises where IEEE 754 gives an infinity or NaN."""
    return x / y if y != 0 else x * mp.inf


def largest(*numbers: Any) -> Any:
    return mp.nan if any(x != x for x in numbers) else max(numbers)


def least(*numbers: Any) -> Any:
    return -largest(*(-x for x in numbers))


def sigmoid(x: Any) -> Any:
    return 1 / (1 + mp.exp(-x))


def _softplus(x: Any, beta: Any = 1, threshold: Any = math.inf) -> Any:
    return x if x * beta > threshold else mp.log1p(mp.exp(x * beta)) / beta


def _clip(x: Any, min: Any, max: Any) -> Any:
    x = x if min is None else largest(x, min)
    return x if max is None else least(x, max)


def _gelu(x: Any, approximate: bool) -> Any:
    if approximate:
        return x * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3))) / 2
    return x * (1 + mp.erf(x / mp.sqrt(2))) / 2


def _elu(x: Any, alpha: Any) -> Any:
    return x if x > 0 else alpha * mp.expm1(x)


def _selu(x: Any, declared: Mapping[str, Any]) -> Any:
    """The constants give a standard normal input an output of mean 0 and variance 1."""
    tail, far = mp.erfc(1 / mp.sqrt(2)) * mp.sqrt(mp.e), mp.erfc(mp.sqrt(2)) * mp.e**2
    alpha = mp.sqrt(2 / mp.pi) / (1 - tail)
    scale = mp.sqrt(2 / (1 + alpha**2 * (far - 2 * tail + 1)))
    return mp.mpf(declared.get("scale", scale)) * _elu(x, mp.mpf(declared.get("alpha", alpha)))


def _leaky_relu(x: Any, negative_slope: Any, declared: Mapping[str, Any]) -> Any:
    if declared.get("takes_maximum"):
        return largest(x, negative_slope * x)
    return x if x > 0 else negative_slope * x


def _logit(x: Any, eps: Any) -> Any:
    x = x if eps is None else _clip(x, eps, 1 - eps)
    return mp.log(divide(x, 1 - x))


def _bessel(order: int) -> Callable[[Any], Any]:
    return lambda x: mp.besseli(order, x) if mp.isfinite(x) else mp.sign(x) ** order * abs(x)


def _erfinv(x: Any) -> Any:
    return mp.erfinv(x) if abs(x) <= 1 else mp.nan


def _fraction(x: Any) -> Fraction:
    fraction, exponent = mp.frexp(x)
    return Fraction(int(mp.ldexp(fraction, mp.prec)), 2**mp.prec) * Fraction(2) ** exponent


def _floor_divide(x: Any, y: Any) -> Any:
    return _fraction(x) // _fraction(y)


def _remainder(x: Any, y: Any) -> Any:
    rest = _fraction(x) % _fraction(y)
    return mp.mpf(rest.numerator) / rest.denominator


def _cast(x: Any, dtype: str) -> Any:
    if dtype not in _FORMATS:
        return x != 0 if dtype == "bool" else int(x)
    if x == 0 or not mp.isfinite(x):
        return x
    bits, lowest = _FORMATS[dtype]
    gap = mp.ldexp(1, max(mp.frexp(x)[1] - bits, lowest))
    return mp.nint(x / gap) * gap


def _isclose(x: Any, y: Any, rtol: Any, atol: Any, equal_nan: bool) -> bool:
    near = mp.isfinite(x - y) and abs(x - y) <= atol + rtol * abs(y)
    return bool(x == y or near or (equal_nan and x != x and y != y))


def _scale(x: Any, scale: Any, bias: Any, bias_after_scale: bool) -> Any:
    return x * scale + bias if bias_after_scale else (x + bias) * scale


_IN_MPMATH = """acos acosh asin asinh atan atan2 atanh cos cosh digamma erf exp expm1 hypot log
    log10 log1p sin sinh sqrt tan tanh"""

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(mp, name) for name in _IN_MPMATH.split()},
    "abs": abs,
    "cast": _cast,
    "clip": _clip,
    "deg2rad": mp.radians,
    "erfinv": _erfinv,
    "i0": _bessel(0),
    "i1": _bessel(1),
    "lgamma": lambda x: mp.re(mp.loggamma(x)),
    "log2": lambda x: mp.log(x) / mp.ln2,
    "logit": _logit,
    "negative": operator.neg,
    "rad2deg": mp.degrees,
    "reciprocal": lambda x: divide(1, x),
    "rsqrt": lambda x: divide(1, mp.sqrt(x)),
    "scale": _scale,
    "sinc": lambda x: mp.sincpi(x) if mp.isfinite(x) else mp.nan,
    "square": lambda x: x * x,
    # Activations.
    "celu": lambda x, alpha: alpha * _elu(x / alpha, 1),
    "elu": _elu,
    "gelu": _gelu,
    "hardshrink": lambda x, threshold: 0 if abs(x) <= threshold else x,
    "hardsigmoid": lambda x: _clip(x + 3, 0, 6) / mp.mpf(6),
    "hardswish": lambda x: x * _clip(x + 3, 0, 6) / 6,
    "hardtanh": _clip,
    "leaky_relu": _leaky_relu,
    "log_sigmoid": lambda x: -_softplus(-x),
    "mish": lambda x: x * mp.tanh(_softplus(x)),
    "relu": lambda x: largest(x, 0),
    "relu6": lambda x: _clip(x, 0, 6),
    "selu": _selu,
    "sigmoid": sigmoid,
    "silu": lambda x: x * sigmoid(x),
    "softplus": _softplus,
    "softshrink": lambda x, threshold: x - _clip(x, -threshold, threshold),
    "softsign": lambda x: x / (1 + abs(x)),
    "stanh": lambda x, scale_a, scale_b: scale_b * mp.tanh(scale_a * x),
    "swish": lambda x: x * sigmoid(x),
    "tanhshrink": lambda x: x - mp.tanh(x),
    "thresholded_relu": lambda x, threshold, value: x if x > threshold else value,
    # Two or three operands.
    "add": operator.add,
    "copysign": lambda x, y: -abs(x) if y < 0 else abs(x),
    "divide": divide,
    "equal": operator.eq,
    "floor_divide": _floor_divide,
    "fmax": lambda x, y: y if x != x or y > x else x,
    "fmin": lambda x, y: y if x != x or y < x else x,
    "heaviside": lambda x, y: y if x == 0 else int(x > 0),
    "isclose": _isclose,
    "lcm": math.lcm,
    "lerp": lambda x, y, weight: (1 - weight) * x + weight * y,
    "logaddexp": lambda x, y: mp.log(mp.exp(x) + mp.exp(y)),
    "maximum": largest,
    "minimum": least,
    "multiply": operator.mul,
    "not_equal": operator.ne,
    "pow": operator.pow,
    "remainder": _remainder,
    "subtract": operator.sub,
    "where": lambda condition, x, y: x if condition else y,
}


def _in_c(name: str) -> Callable[..., float]:
    function = getattr(ctypes.CDLL(ctypes.util.find_library("m")), name)
    function.restype = ctypes.c_double
    return lambda *operands: float(function(*map(ctypes.c_double, operands)))


_C_SQRT, _C_POW = _in_c("sqrt"), _in_c("pow")

#: mpmath has one zero, and its own rules for infinities. Where an operand is one of those, these
#: give C's answer, which its standard fixes.
AT_SPECIAL_VALUES: dict[str, Callable[..., float]] = {
    **{name: _in_c(name) for name in ("atan2", "erf", "hypot", "pow", "sin", "sqrt")},
    "deg2rad": math.radians,
    "erfinv": lambda x: x if x == 0 else math.nan,
    "multiply": operator.mul,
    "negative": operator.neg,
    "rad2deg": math.degrees,
    "rsqrt": lambda x: _C_POW(_C_SQRT(x), -1),
}
