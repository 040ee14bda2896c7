"""Comparisons, and logic on truth values and on bits."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.device.messages import Array
from kernelgate_conformance.dtypes import BOOL, EVERY, INTEGERS, REALS
from kernelgate_conformance.inputs.draw import Draw
from kernelgate_conformance.ops._elementwise import HIDDEN_STATES, TWO_OPERANDS, binary, unary
from kernelgate_conformance.ops._huge import with_huge_case
from kernelgate_conformance.spec import Context

FAMILY = "comparison and logic"


def _isclose(x: Any, y: Any, rtol: float, atol: float, equal_nan: bool, case: Context) -> Near:
    gap, limit = np.abs(x - y), atol + rtol * np.abs(y)
    close = (x == y) | (np.isfinite(gap) & (gap <= limit))
    # Rounding either side decides an element that is on the limit, or that underflows.
    margin = 2 * case.dtype.eps * limit + case.dtype.ulp(0 * limit) * (limit > 0)
    margin = margin + case.dtype.accumulator.smallest_normal
    doubtful = (x != y) & np.isfinite(gap) & (np.abs(gap - limit) <= margin)
    return Near(close | (equal_nan & np.isnan(x) & np.isnan(y)), free=doubtful)


def _about_the_tolerance(d: Draw, x: Array, y: Array) -> tuple[Array, Array]:
    if x.shape != y.shape:
        return x, y
    step = (d["atol"] + d["rtol"] * np.abs(x.astype(float))) * d.rng.uniform(-2, 2, x.shape)
    return x, np.where(d.rng.random(x.shape) < 0.5, x + step, y)


def _shift_counts(d: Draw, x: Array, y: Array) -> tuple[Array, Array]:
    """C leaves a shift by a negative count, or by the width or more, undefined."""
    return x, y % (8 * d.dtype.storage.itemsize)


_TRUTHS = ("ordinary", "special", "subnormal", "ties", "wide", "huge")
_TOLERANCES: dict[str, Any] = {
    "rtol": [2.0**-16, 0.25, 0.0],
    "atol": [2.0**-26, 0.5, 0.0],
    "equal_nan": [False, True],
}

OPS = [
    with_huge_case(binary("equal", np.equal, 0, EVERY), "xy"),
    binary("not_equal", np.not_equal, 0, EVERY),
    binary("greater_equal", np.greater_equal, 0, BOOL + REALS),
    binary("greater_than", np.greater, 0, BOOL + REALS),
    binary("less_equal", np.less_equal, 0, BOOL + REALS),
    with_huge_case(binary("less_than", np.less, 0, BOOL + REALS), "xy"),
    binary("isclose", _isclose, adjust=_about_the_tolerance, attributes=_TOLERANCES),
    binary("logical_and", np.logical_and, 0, BOOL + REALS, values=_TRUTHS),
    with_huge_case(unary("logical_not", np.logical_not, 0, BOOL + REALS)),
    binary("logical_or", np.logical_or, 0, BOOL + REALS, values=_TRUTHS),
    binary("logical_xor", np.logical_xor, 0, BOOL + REALS, values=_TRUTHS),
    binary("bitwise_and", np.bitwise_and, 0, BOOL + INTEGERS),
    with_huge_case(unary("bitwise_not", np.invert, 0, BOOL + INTEGERS)),
    binary("bitwise_or", np.bitwise_or, 0, BOOL + INTEGERS),
    with_huge_case(binary("bitwise_xor", np.bitwise_xor, 0, BOOL + INTEGERS), "xy"),
    binary("bitwise_left_shift", np.left_shift, 0, INTEGERS, adjust=_shift_counts),
    binary("bitwise_right_shift", np.right_shift, 0, INTEGERS, adjust=_shift_counts),
]

_OPERATOR = TWO_OPERANDS.but(numbers="xy", narrower="xy")
SIGNATURES = {
    **dict.fromkeys(("equal", "greater_than"), _OPERATOR.but(models=HIDDEN_STATES)),
    **dict.fromkeys(("not_equal", "greater_equal", "less_equal", "less_than"), _OPERATOR),
    **{
        f"bitwise_{name}": TWO_OPERANDS.but(numbers="xy")
        for name in ("and", "or", "xor", "left_shift", "right_shift")
    },
}
