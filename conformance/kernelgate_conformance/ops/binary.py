"""Functions of two or three elements, which broadcast."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.autodiff.bounded import Ratio
from kernelgate_conformance.autodiff.derivatives import DERIVATIVES
from kernelgate_conformance.device.messages import Array
from kernelgate_conformance.dtypes import BOOL, COMPLEX, EVERY, FLOATS, INTEGERS, NUMBERS, REALS
from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import FORMS, LAYOUTS, Grid
from kernelgate_conformance.inputs.values import ELEMENTWISE, MOVING
from kernelgate_conformance.ops._by_signature import FINITE, by_signature
from kernelgate_conformance.ops._elementwise import (
    HIDDEN_STATES,
    ONE_OPERAND,
    SCALARS,
    TWO_OPERANDS,
    binary,
    with_far_complex,
)
from kernelgate_conformance.ops._huge import with_huge_case
from kernelgate_conformance.ops._stepwise import stepwise
from kernelgate_conformance.spec import Context, Gradient, Op

FAMILY = "binary"


def _divisible(d: Draw, x: Array, y: Array) -> tuple[Array, Array]:
    """C leaves integer division by zero, and of the least integer by -1, undefined."""
    if d.dtype.is_inexact:
        return x, y
    return np.where(x == d.dtype.min, x + (d.dtype.min < 0), x), np.where(y == 0, 3, y)


def _divide(x: Any, y: Any) -> Near:
    if x.dtype.kind != "c":
        return Near(x / y, 2.5)
    # Smith's algorithm, as NumPy has it too, multiplies both parts by one reciprocal.
    return Near(x / y, 8, peak=1 / np.abs(y))


def _remainder(x: Any, y: Any) -> Near:
    """Python's: the result takes the divisor's sign."""
    return Near(np.remainder(x, y), signed_zero=False)


def _extreme(name: str, function: np.ufunc, **gradient: Any) -> Op:
    """IEEE 754 lets max(-0, 0) be either."""
    op = binary(name, lambda x, y: Near(function(x, y), signed_zero=False), 0, REALS)
    return op.with_gradient(derivative=DERIVATIVES[function], ties="compete", **gradient)


def _multiply(x: Any, y: Any) -> Near:
    return Near(x * y, 4 if x.dtype.kind == "c" else 0)


def _floor_divide(x: Any, y: Any, case: Context) -> Near:
    if not case.dtype.is_float:
        return Near(np.floor_divide(x, y))
    exact = np.floor_divide(x, y)
    # Python floors the exact quotient, so 1 // 0.1 is 9. Some backends floor the rounded one,
    # and none is held to Python's answers for infinities.
    rounded = np.floor(case.dtype.accumulator.round(x / y))
    if case.conventions.get("quotient") != "rounded":
        rounded = np.where(np.isinf(x) | np.isinf(y), rounded, exact)
    coarse = np.abs(exact) >= 2.0 ** (case.dtype.accumulator.precision - 3)
    return Near(exact, 2.5 * coarse, also=[rounded], signed_zero=False)


def _negatable(d: Draw, x: Array, y: Array) -> tuple[Array, Array]:
    """The least integer has no absolute value."""
    least = max(d.dtype.min, -d.dtype.max)
    return np.maximum(x, least), np.maximum(y, least)


def _lcm(x: Any, y: Any, case: Context) -> Near:
    size = np.abs(x // np.maximum(np.gcd(x, y), 1)) * np.abs(y).astype(float)
    return Near(np.lcm(x, y), free=size >= case.dtype.max * (1 - 1e-9))


def _heaviside(x: Any, y: Any) -> Near:
    return Near(np.where(x == 0, y, np.where(x > 0, 1, 0)), free=x != x, signed_zero=False)


def _logaddexp(x: Any, y: Any) -> Near:
    # max + log1p(exp(-gap)): the second term may cancel the first, and the gap is rounded.
    gap = np.abs(x - y)
    return Near(np.logaddexp(x, y), 1, magnitude=np.log1p(np.exp(-gap)) * (6 + gap), tiny=1)


def _nextafter(x: Any, y: Any, case: Context) -> Any:
    own = case.dtype.storage
    stepped = np.nextafter(x.astype(own), y.astype(own))
    if case.dtype.name == "bfloat16":
        # The step of float32 is rounded on, in the direction that it took.
        outwards = np.where(np.abs(stepped) > np.abs(x), np.uint32(0xFFFF), np.uint32(0))
        stepped = ((stepped.view(np.uint32) + outwards) & np.uint32(0xFFFF_0000)).view(own)
    return np.where(x == y, y, stepped)


def _exponents(d: Draw, x: Array, y: Array) -> tuple[Array, Array]:
    """Integers have no negative powers, and a negative base needs whole exponents."""
    if not d.dtype.is_float:
        return x, np.abs(y % 7)
    if d["values"] in ("special", "edges", "ties") or not y.ndim:
        return x, y
    return x, np.where(d.rng.random(y.shape) < 0.3, d.rng.integers(-5, 6, y.shape), y)


def _pow(x: Any, y: Any, case: Context) -> Near:
    if not case.dtype.is_float:
        return Near(np.power(x, y))
    # A constant exponent of a half may become a square root, which differs at -0 and -inf.
    root = [np.sqrt(x) ** (2 * y)] if isinstance(y, float) and abs(y) == 0.5 else []
    # NumPy itself takes that short cut.
    exact = np.where((x == -np.inf) & (y == 0.5), np.inf, np.power(x, y))
    return Near(np.where((x == 0) & (y == 0.5), 0, exact), 16, tiny=1, also=root)


def _lerp(x: Any, y: Any, weight: Any) -> Near:
    size = (1 + np.abs(weight)) * (np.abs(x) + np.abs(y))
    exact = x + weight * (y - x)
    return Near(exact, magnitude=2 * size, tiny=1, peak=size, free=np.isinf(size))


def _lerp_inputs(d: Draw) -> Call:
    left, right = d["shape"]
    weight = d["weight"]
    if weight == "tensor":
        weight = d.wrap(d.rng.integers(-4, 13, right) / 8)
    return Call({"x": d.tensor(left), "y": d.tensor(right), "weight": weight})


def _where_inputs(d: Draw) -> Call:
    left, right = d["shape"]
    shape = {"left": left, "right": right, "both": np.broadcast_shapes(left, right)}[d["mask"]]
    condition = d.tensor(shape, "ordinary", "bool")
    return Call({"condition": condition, "x": d.tensor(left), "y": d.tensor(right)})


def _mismatched_where(d: Draw) -> Call:
    condition = d.tensor((4,), dtype="bool")
    return Call({"condition": condition, "x": d.tensor((2, 3)), "y": d.tensor((2, 3))})


def _terms(d: Draw) -> Call:
    return Call({"inputs": [d.tensor(d["shape"]) for _ in range(d["terms"])]})


def _add_n(inputs: list[Any], case: Context) -> Near:
    """Each partial sum may be stored."""
    exact = sum(inputs[1:], inputs[0])
    if not case.dtype.is_inexact:
        return Near(exact)
    size = sum(np.abs(each) for each in inputs)
    stored = (len(inputs) - 1) / 2 * size * (case.classes.get("values") != "integers")
    return Near(exact, stored=stored, signed_zero=False)


def _scaling(d: Draw) -> Call:
    left, right = d["shape"]
    return Call({"x": d.tensor(left), "y": d.wrap(d.rng.integers(-9, 10, right), "int32")})


def _ldexp(x: Any, y: Any, case: Context) -> Near:
    return Near(x * np.ldexp(1.0, y), dtype=case.conventions.get("result", {}).get(case.dtype.name))


def _xlogy(x: Any, y: Any, case: Context) -> Near:
    """The logarithm may be stored."""
    exact = np.where((x == 0) & (y == y), 0, x * np.log(y))
    return Near(exact, 3, stored=np.where(np.isfinite(exact), exact, 0) / 2, signed_zero=False)


def _three(d: Draw) -> Call:
    left, right = d["shape"]
    inputs = {"addend": d.tensor(right), "x": d.tensor(left), "y": d.tensor(right)}
    return Call(inputs, d.pick("value"))


_SHIFTS = (-2, 0, 3, 2.5)


def _with_bools(op: Op) -> Op:
    """A sum of bools is their `or`, and not their lowest bit."""
    grids = [grid.but() for grid in op.grids]
    for grid in grids:
        grid.dtypes = grid.dtypes or op.dtypes
    truths = Grid(lambda d: Call({name: d.tensor((263,)) for name in "xy"}), dtypes=BOOL)
    return op.but(dtypes=(*BOOL, *op.dtypes), grids=[*grids, truths])


OPS = [
    with_huge_case(
        _with_bools(binary("add", np.add, 0, NUMBERS, scalars=_SHIFTS, promotes=True)), "xy"
    ),
    Op(
        "add_n",
        _add_n,
        ("int32", "int64", *FLOATS),
        [
            Grid(
                _terms,
                where=lambda row: row["terms"] < 4 or row["shape"] != shapes.SINGLE["long"],
                values=("ordinary", "integers", "nan", "inf"),
                shape=shapes.SINGLE,
                layout=LAYOUTS,
                terms=(3, 1, 2, 35),
            )
        ],
        refusals={
            "mismatched-shapes": lambda d: Call({"inputs": [d.tensor((2, 3)), d.tensor((2, 4))]})
        },
        judges_given_calls=False,
    ),
    binary("atan2", np.arctan2, 6),
    binary(
        "copysign",
        lambda x, y: Near(np.copysign(x, y), free=y != y),
        derivative=DERIVATIVES[np.copysign],
    ),
    with_far_complex(
        binary(
            "divide",
            _divide,
            0,
            FLOATS + COMPLEX,
            scalars=[-2, 3, 0.5],
            promotes=True,
            derivative=DERIVATIVES[np.divide],
        ),
        "xy",
    ),
    binary("floor_divide", _floor_divide, 0, REALS, adjust=_divisible, scalars=[-2, 3]).but(
        gradient=None
    ),
    _extreme("fmax", np.fmax, values=["special"]),
    _extreme("fmin", np.fmin, values=["special"]),
    binary("fmod", np.fmod, 0, REALS, adjust=_divisible, scalars=[-2, 3, 2.5]).with_gradient(
        second_order=False
    ),
    binary("gcd", np.gcd, 0, INTEGERS, adjust=_negatable),
    binary(
        "heaviside",
        _heaviside,
        0,
        ("int32", "int64", *FLOATS),
        derivative=DERIVATIVES[np.heaviside],
    ),
    binary("hypot", np.hypot, 4),
    binary("lcm", _lcm, 0, INTEGERS, adjust=_negatable),
    by_signature("ldexp", _ldexp, FLOATS, _scaling, TWO_OPERANDS, values=FINITE),
    Op(
        "lerp",
        _lerp,
        FLOATS,
        [
            Grid(
                _lerp_inputs,
                values=ELEMENTWISE,
                shape=shapes.PAIRS,
                layout=LAYOUTS,
                call=FORMS,
                weight=["tensor", 0.25, 0.75, -1.5],
            )
        ],
        elementwise=True,
        gradient=Gradient(lambda x, y, weight: (1 - weight, weight, y - x)),
    ),
    binary("logaddexp", _logaddexp, derivative=DERIVATIVES[np.logaddexp]),
    with_huge_case(_extreme("maximum", np.maximum), "xy"),
    _extreme("minimum", np.minimum),
    with_huge_case(
        binary(
            "multiply",
            _multiply,
            0,
            NUMBERS,
            scalars=[-2, 0, 3],
            promotes=True,
            derivative=DERIVATIVES[np.multiply],
        ),
        "xy",
    ),
    binary("nextafter", _nextafter).but(gradient=None),
    binary(
        "pow",
        _pow,
        0,
        ("int32", "int64", *FLOATS),
        adjust=_exponents,
        scalars=SCALARS,
        derivative=DERIVATIVES[np.pow],
        large_scalar=False,
    ),
    binary(
        "remainder",
        _remainder,
        0,
        REALS,
        adjust=_divisible,
        scalars=[-2, 3, 2.5],
        derivative=DERIVATIVES[np.remainder],
    ).with_gradient(second_order=False),
    binary("subtract", np.subtract, 0, NUMBERS, scalars=_SHIFTS, promotes=True),
    Op(
        "where",
        lambda condition, x, y: np.where(condition, x, y),
        EVERY,
        [
            Grid(
                _where_inputs,
                values=MOVING,
                shape=shapes.PAIRS,
                layout=LAYOUTS,
                call=("plain", "out"),
                mask=["left", "right", "both"],
            )
        ],
        refusals={"mismatched-shapes": _mismatched_where},
        elementwise=True,
    ),
    binary("xlogy", _xlogy, derivative=lambda x, y: (np.log(y), Ratio(x, y))),
    by_signature(
        "addcmul",
        stepwise(lambda addend, x, y, value, case: addend + value * x * y),
        FLOATS,
        _three,
        TWO_OPERANDS,
        values=FINITE,
        value=(1.0, -0.75),
    ),
]

_OPERATOR = TWO_OPERANDS.but(numbers="xy", narrower="xy")
SIGNATURES = {
    **dict.fromkeys(("divide", "multiply"), _OPERATOR.but(models=HIDDEN_STATES)),
    **dict.fromkeys(("add", "floor_divide", "pow", "remainder", "subtract"), _OPERATOR),
    **dict.fromkeys(
        ("atan2", "fmax", "fmin", "logaddexp", "maximum", "minimum", "where"),
        TWO_OPERANDS.but(narrower="xy"),
    ),
    "add_n": ONE_OPERAND,
    "lerp": TWO_OPERANDS,
}
