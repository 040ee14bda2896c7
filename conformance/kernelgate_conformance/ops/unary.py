"""Functions of one element. Budgets are those of OpenCL's full profile, where it has one."""

from typing import Any

import numpy as np

from kernelgate_conformance import special
from kernelgate_conformance.answers import Holds, Near, Shaped
from kernelgate_conformance.autodiff.bounded import Bounded, apply, choose, size
from kernelgate_conformance.autodiff.derivatives import DERIVATIVES, PI, erf_derivative, window
from kernelgate_conformance.dtypes import COMPLEX, FLOATS, NUMBERS, REALS, SIGNED
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Grid
from kernelgate_conformance.ops._elementwise import (
    HIDDEN_STATES,
    ONE_OPERAND,
    unary,
    with_far_complex,
)
from kernelgate_conformance.ops._huge import with_huge_case
from kernelgate_conformance.spec import Context

FAMILY = "unary"

INEXACT = FLOATS + COMPLEX
UNIT, POSITIVE = (-1.0, 1.0), (0.0, np.inf)


def _not_finite(d: Draw) -> Call:
    parts = (0, 1, -1, np.inf, -np.inf, np.nan)
    x = np.array([complex(a, b) for a in parts for b in parts])
    return Call({"x": d.wrap(x[~np.isfinite(x)])})


def has_parts(outputs: list[Any], x: Any, exact: Any) -> str | None:
    """As C's Annex G gives them, which leaves some signs open."""
    got, wanted = (np.abs([each.real, each.imag]) for each in (outputs[0], exact))
    wrong = ~np.isclose(got, wanted, 1e-5, 0, equal_nan=True).all(0)
    if not wrong.any():
        return None
    at = wrong.argmax()
    return f"got {outputs[0][at]:.6g} for {x[at]:.0f}, wanted {exact[at]:.6g}; {wrong.sum()} wrong"


def _analytic(name: str, function: Any, ulps: float, **options: Any) -> Any:
    """A function that is also defined for complex numbers."""

    def reference(x: Any, case: Context) -> Any:
        if x.dtype.kind != "c":
            return Near(function(x), ulps)
        if "parts" in case.classes:
            return Shaped(x.shape), Holds(has_parts, x, function(x))
        # On an axis the sign of a zero picks the side of a branch cut, which libraries ignore.
        on_cut = (x.imag == 0) | (x.real == 0)
        exact = function(x)
        return Near(exact, 2 * ulps + 4, free=on_cut if options.get("domain") else None)

    options.setdefault("derivative", DERIVATIVES.get(function))
    op = unary(name, reference, ulps, INEXACT, **options)
    if not isinstance(function, np.ufunc):
        return op
    grid = Grid(_not_finite, dtypes=COMPLEX, parts=["not-finite"])
    return op.but(grids=[*op.grids, grid]).with_gradient(axes={"parts": []})


def _abs(x: Any, case: Context) -> Near:
    if case.dtype.is_complex:
        return Near(np.abs(x), 4, dtype="float32" if case.dtype.precision == 24 else "float64")
    return Near(np.abs(x))


def _sign(x: Any, case: Context) -> Near:
    zeroed = case.conventions.get("nan") == "zero"
    return Near(np.where(x != x, 0, np.sign(x)) if zeroed else np.sign(x), signed_zero=False)


def _sinc(x: Any) -> Near:
    turns = x - 2 * np.round(x / 2)
    exact = np.where(x == 0, 1, np.sin(special.pi(x) * turns) / (special.pi(x) * x))
    # Rounding pi * x moves the sine by eps * |pi x|, and so the quotient by eps.
    return Near(exact, 6, magnitude=2.0, peak=special.pi(x) * x)


def _sinc_derivative(x: Any) -> Any:
    angle = PI * x
    return choose(x == 0, 0, np.cos(angle) / x - np.sin(angle) / (angle * x))


def _logit(x: Any, eps: float | None) -> Near:
    x = x if eps is None else np.clip(x, eps, 1 - eps)
    # Near 1/2 the logarithm's argument is near 1, so its roundings become absolute errors.
    return Near(np.log(x / (1 - x)), 3, magnitude=2.0)


def _logit_derivative(x: Any, eps: float | None) -> Any:
    inside = 1 / (x * (1 - x))
    return inside if eps is None else window(x, eps, 1 - eps, inside)


def _with_floor(x: Any, result: Bounded, terms: Any) -> Bounded:
    """Recurrences add terms of this size, which may cancel. Reflection first rounds pi * x."""
    return result.loosened(8 * x.arithmetic.dtype.accumulator.eps * size(terms))


def _lgamma(x: Any) -> Near:
    # OpenCL sets no budget. Near a zero only the absolute error is bounded, and for negative x
    # the reflection formula subtracts lgamma(1 - x).
    cancelled = np.where(x < 0, np.abs(special.lgamma((1 - x).astype(float))), 0)
    exact = np.where(np.isinf(x), np.inf, special.lgamma(x))
    return Near(exact, 16, magnitude=8 * (1 + cancelled))


def _lgamma_derivative(x: Any) -> Any:
    cotangent = np.where(x < 0, np.pi / np.tan(np.pi * (x.value - np.round(x.value))), 0)
    terms = 4 + np.log1p(size(x.value)) + size(cotangent) + size(cotangent) ** 2 / 8
    return _with_floor(x, apply(special.digamma, x, ulps=16), terms)


def _digamma(x: Any) -> Near:
    # The recurrence and the reflection formula add terms of these sizes, which may cancel.
    cotangent = np.where(x < 0, np.abs(np.pi / np.tan(np.pi * (x - np.round(x)))), 0)
    terms = 4 + np.log1p(np.abs(x)) + cotangent
    pole = (x <= 0) & (x == np.round(x))
    exact = special.digamma(x)
    return Near(exact, 16, magnitude=8 * terms, also=[np.where(pole, np.nan, exact)])


def _digamma_derivative(x: Any) -> Any:
    result = apply(special.trigamma, x, ulps=16)
    turn = np.where(x < 0, np.pi * x.value / np.tan(np.pi * (x.value - np.round(x.value))), 0)
    return _with_floor(x, result, result.value * turn / 2)


def _bessel(scaled: special.Special) -> Any:
    def reference(x: Any) -> Near:
        exact = np.where(
            np.isinf(x), np.sign(scaled(np.sign(x))) * np.inf, np.exp(np.abs(x)) * scaled(x)
        )
        return Near(exact, 16, signed_zero=False)  # no standard fixes the sign of i1(-0)

    return reference


def _bounded_bessel(scaled: special.Special, x: Any) -> Any:
    return np.exp(np.abs(x)) * apply(scaled, x, ulps=16)


def _i1_derivative(x: Any) -> Any:
    i0, i1 = _bounded_bessel(special.i0e, x), _bounded_bessel(special.i1e, x)
    return choose(x == 0, 0.5, i0 - i1 / x)


def _i0e_slope(x: Any) -> Any:
    i0e, i1e = (apply(each, x, ulps=16) for each in (special.i0e, special.i1e))
    return i1e - DERIVATIVES[np.abs](x) * i0e


def _i1e_slope(x: Any) -> Any:
    i0e, i1e = (apply(each, x, ulps=16) for each in (special.i0e, special.i1e))
    return choose(x == 0, 0.5, i0e - i1e * (np.sign(x) + 1 / x))


def _erfinv_derivative(x: Any) -> Any:
    return np.exp(np.square(apply(special.erfinv, x))) * (np.sqrt(PI) / 2)


OPS = [
    with_huge_case(
        with_far_complex(unary("abs", _abs, 0, NUMBERS, derivative=DERIVATIVES[np.abs]))
    ),
    _analytic("acos", np.arccos, 4, domain=UNIT),
    _analytic("acosh", np.arccosh, 4, domain=(1.0, np.inf)),
    _analytic("asin", np.arcsin, 4, domain=UNIT),
    _analytic("asinh", np.arcsinh, 4, domain=(-8.0, 8.0)),
    _analytic("atan", np.arctan, 5, domain=(-8.0, 8.0)),
    _analytic("atanh", np.arctanh, 5, domain=UNIT),
    unary("ceil", np.ceil),
    _analytic("cos", np.cos, 4),
    _analytic("cosh", np.cosh, 4),
    unary("deg2rad", lambda x: x * (special.pi(x) / 180), 2, derivative=DERIVATIVES[np.deg2rad]),
    unary(
        "digamma",
        _digamma,
        edges=[1.4616321449683623, 10],
        slow=True,
        derivative=_digamma_derivative,
    ),
    unary(
        "erf",
        lambda x: special.erf(x),
        16,
        edges=[0.84375, 4],
        slow=True,
        derivative=erf_derivative,
    ),
    unary(
        "erfinv",
        lambda x: np.copysign(special.erfinv(x), x),
        16,
        domain=UNIT,
        edges=[0.7, 1],
        slow=True,
        derivative=_erfinv_derivative,
    ),
    unary(
        "erfc",
        lambda x: Near(special.erfc(x), 16, tiny=1),
        edges=[0.84375, 4, 28],
        slow=True,
        derivative=lambda x: -erf_derivative(x),
    ),
    _analytic("exp", np.exp, 3),
    unary("exp2", np.exp2, 3, edges=[128, 1024]),
    unary("expm1", np.expm1, 3),
    unary("floor", np.floor),
    unary("frac", lambda x: Near(x - np.trunc(x), signed_zero=False), derivative=lambda x: 1),
    unary(
        "i0",
        _bessel(special.i0e),
        edges=[8],
        slow=True,
        derivative=lambda x: _bounded_bessel(special.i1e, x),
    ),
    unary("i1", _bessel(special.i1e), edges=[8], slow=True, derivative=_i1_derivative),
    unary("i0e", lambda x: Near(special.i0e(x), 16), edges=[8], slow=True, derivative=_i0e_slope),
    unary(
        "i1e",
        lambda x: Near(special.i1e(x), 16, signed_zero=False),
        edges=[8],
        slow=True,
        derivative=_i1e_slope,
    ),
    unary("lgamma", _lgamma, slow=True, derivative=_lgamma_derivative),
    with_far_complex(_analytic("log", np.log, 3, domain=POSITIVE)),
    with_far_complex(_analytic("log10", np.log10, 3, domain=POSITIVE, edges=[10, 1000])),
    unary("log1p", np.log1p, 2, domain=(-1.0, np.inf)),
    with_far_complex(_analytic("log2", np.log2, 3, domain=POSITIVE, edges=[8, 1024])),
    unary("logit", _logit, domain=(0.0, 1.0), eps=[None, 0.125], derivative=_logit_derivative),
    with_huge_case(unary("negative", np.negative, 0, SIGNED + INEXACT)),
    unary("rad2deg", lambda x: x * (180 / special.pi(x)), 2, derivative=DERIVATIVES[np.rad2deg]),
    with_far_complex(
        _analytic("reciprocal", lambda x: 1 / x, 2.5, derivative=DERIVATIVES[np.reciprocal])
    ),
    unary("round", np.round, derivative=DERIVATIVES[np.rint]),
    unary(
        "rsqrt",
        lambda x: 1 / np.sqrt(x),
        2,
        domain=POSITIVE,
        derivative=lambda x: -0.5 * (1 / np.sqrt(x)) ** 3,
    ),
    unary("sign", _sign, 0, REALS, derivative=DERIVATIVES[np.sign]),
    unary("signbit", lambda x: Near(np.signbit(x), free=x != x), 0, SIGNED + FLOATS).but(
        gradient=None
    ),
    _analytic("sin", np.sin, 4),
    unary("sinc", _sinc, derivative=_sinc_derivative),
    _analytic("sinh", np.sinh, 4),
    with_far_complex(_analytic("sqrt", np.sqrt, 3, domain=POSITIVE)),
    unary(
        "square",
        lambda x: Near(x * x, 4 * (x.dtype.kind == "c")),
        0,
        NUMBERS,
        derivative=DERIVATIVES[np.square],
    ),
    _analytic("tan", np.tan, 5),
    _analytic("tanh", np.tanh, 5, edges=[9, 19]),
    unary("trunc", np.trunc),
    unary("isfinite", np.isfinite, 0, ("int32", "int64", *FLOATS)).but(gradient=None),
    unary("isinf", np.isinf, 0, ("int32", "int64", *FLOATS)).but(gradient=None),
    unary("isneginf", lambda x: x == -np.inf, 0, ("int32", "int64", *FLOATS)).but(gradient=None),
    unary("isposinf", lambda x: x == np.inf, 0, ("int32", "int64", *FLOATS)).but(gradient=None),
    unary("isnan", np.isnan, 0, ("int32", "int64", *FLOATS)).but(gradient=None),
]

SIGNATURES = dict.fromkeys(("exp", "sqrt"), ONE_OPERAND.but(models=HIDDEN_STATES))
