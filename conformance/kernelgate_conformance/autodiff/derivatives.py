"""The derivatives of NumPy's elementwise functions, one for each operand, in their textbook form.

They are evaluated on Bounded numbers, so a formula also yields its own error bound. Where
kernels reuse the rounded output, as in 1 - tanh(x)^2, the formula does too.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelgate_conformance import special
from kernelgate_conformance.autodiff.bounded import Bounded, Ratio, choose, piecewise, size

ONE = np.longdouble(1)
PI = special.pi(ONE)


def window(x: Any, low: Any, high: Any, inside: Any = 1, outside: Any = 0) -> Bounded:
    return piecewise(x, low, outside, piecewise(x, high, inside, outside))


def clipped(x: Any, min: Any, max: Any) -> Bounded:
    return window(x, -np.inf if min is None else min, np.inf if max is None else max)


def erf_derivative(x: Any) -> Any:
    return np.exp(-x * x) * (2 / np.sqrt(PI))


def _logaddexp(x: Any, y: Any) -> Any:
    """A kernel may take the smaller derivative as 1 minus the larger."""
    total, lost = np.logaddexp(x, y), 4 * x.arithmetic.dtype.eps
    return np.exp(x - total).loosened(lost), np.exp(y - total).loosened(lost)


def _abs(x: Any) -> Any:
    return np.conj(x) / np.abs(x) if x.value.dtype.kind == "c" else piecewise(x, 0, -1, 1)


def _acosh(x: Any) -> Any:
    principal = 1 / np.sqrt(x * x - 1)
    return choose(x.value.real < 0, -principal, principal)  # its branch, for complex x


def _pow(x: Any, y: Any) -> Any:
    # 0 ** y has a derivative in y only by convention, and a negative base has none.
    in_y = (x**y * np.log(x)).loosened(np.where(x > 0, 0, np.inf))
    return choose(y == 0, 0, y * x ** (y - 1)), in_y


def _remainder(x: Any, y: Any, rounding: np.ufunc = np.floor) -> Any:
    quotient = x / y
    whole = x.arithmetic.constant(-rounding(quotient.value))
    jumps = rounding(quotient.value + quotient.error) - rounding(quotient.value - quotient.error)
    flushed = np.where(size(y.value) < x.arithmetic.dtype.accumulator.smallest_normal, np.inf, 0)
    # Built on a truncating remainder, the derivative arrives in two rounded parts.
    parts = x.arithmetic.dtype.eps * (size(whole.value) + 2)
    return x.arithmetic.constant(1).loosened(flushed), whole.loosened(size(jumps) + flushed + parts)


def _greater(x: Any, y: Any) -> Any:
    return piecewise(x, y, 0, 1), piecewise(x, y, 1, 0)


def _lesser(x: Any, y: Any) -> Any:
    return _greater(x, y)[::-1]


def _ignoring_nan(derivatives: Callable[..., Any]) -> Callable[..., Any]:
    def ignoring(x: Any, y: Any) -> Any:
        in_x, in_y = derivatives(x, y)
        no_x, no_y = np.isnan(x), np.isnan(y)
        return choose(no_x | no_y, no_y, in_x), choose(no_x | no_y, no_x, in_y)

    return ignoring


DERIVATIVES: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys((np.ceil, np.floor, np.rint, np.sign, np.trunc), lambda x: 0),
    **dict.fromkeys((np.abs, np.fabs), _abs),
    **dict.fromkeys((np.deg2rad, np.radians), lambda x: PI / 180),
    **dict.fromkeys((np.rad2deg, np.degrees), lambda x: 180 / PI),
    **dict.fromkeys((np.pow, np.float_power), _pow),
    np.acos: lambda x: -1 / np.sqrt(1 - x * x),
    np.acosh: _acosh,
    np.asin: lambda x: 1 / np.sqrt(1 - x * x),
    np.asinh: lambda x: 1 / np.sqrt(x * x + 1),
    np.atan: lambda x: 1 / (1 + x * x),
    np.atanh: lambda x: 1 / (1 - x * x),
    np.cbrt: lambda x: 1 / (3 * np.square(np.cbrt(x))),
    np.cos: lambda x: -np.sin(x),
    np.cosh: np.sinh,
    np.exp: np.exp,
    np.exp2: lambda x: np.exp2(x) * np.log(2 * ONE),
    np.expm1: lambda x: np.expm1(x) + 1,
    np.log: lambda x: 1 / x,
    np.log10: lambda x: 1 / (x * np.log(10 * ONE)),
    np.log1p: lambda x: 1 / (1 + x),
    np.log2: lambda x: 1 / (x * np.log(2 * ONE)),
    np.negative: lambda x: -1,
    np.positive: lambda x: 1,
    np.reciprocal: lambda x: -np.square(1 / x),
    np.sin: np.cos,
    np.sinh: np.cosh,
    np.sqrt: lambda x: 0.5 / np.sqrt(x),
    np.square: lambda x: 2 * x,
    np.tan: lambda x: 1 + np.square(np.tan(x)),
    np.tanh: lambda x: 1 - np.square(np.tanh(x)),
    np.add: lambda x, y: (1, 1),
    np.atan2: lambda x, y: (Ratio(y, x * x + y * y), Ratio(-x, x * x + y * y)),
    np.copysign: lambda x, y: (_abs(x) * np.where(np.signbit(y.value), -1, 1), 0),
    np.divide: lambda x, y: (Ratio(1, y), Ratio(-x, y * y)),
    np.fmax: _ignoring_nan(_greater),
    np.fmin: _ignoring_nan(_lesser),
    np.fmod: lambda x, y: _remainder(x, y, np.trunc),
    np.heaviside: lambda x, y: (0, x == 0),
    np.hypot: lambda x, y: (Ratio(x, np.hypot(x, y)), Ratio(y, np.hypot(x, y))),
    np.logaddexp: _logaddexp,
    np.logaddexp2: lambda x, y: _logaddexp(x * np.log(2 * ONE), y * np.log(2 * ONE)),
    np.maximum: _greater,
    np.minimum: _lesser,
    np.multiply: lambda x, y: (y, x),
    np.remainder: _remainder,
    np.subtract: lambda x, y: (1, -1),
}
