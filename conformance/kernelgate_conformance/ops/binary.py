"""Functions of two or three elements, which broadcast."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.device.messages import Array
from kernelgate_conformance.dtypes import COMPLEX, FLOATS, NUMBERS, REALS
from kernelgate_conformance.inputs.draw import Draw
from kernelgate_conformance.ops._elementwise import binary

FAMILY = "binary"


def _divisible(d: Draw, x: Array, y: Array) -> tuple[Array, Array]:
    """C leaves integer division by zero, and of the least integer by -1, undefined."""
    if d.dtype.is_inexact:
        return x, y
    return np.where(x == d.dtype.min, x + (d.dtype.min < 0), x), np.where(y == 0, 3, y)


def _divide(x: Any, y: Any) -> Near:
    return Near(x / y, 8 if x.dtype.kind == "c" else 2.5)


def _remainder(x: Any, y: Any) -> Near:
    """Python's: the result takes the divisor's sign."""
    return Near(np.remainder(x, y), signed_zero=False)


def _either_zero(function: Any) -> Any:
    """IEEE 754 lets max(-0, 0) be either."""
    return lambda x, y: Near(function(x, y), signed_zero=False)


OPS = [
    binary("add", np.add, 0, NUMBERS, scalars=[-2, 0, 3, 2.5]),
    binary("atan2", np.arctan2, 6),
    binary("copysign", lambda x, y: Near(np.copysign(x, y), free=y != y)),
    binary("divide", _divide, 0, FLOATS + COMPLEX, scalars=[-2, 3, 0.5]),
    binary("fmax", _either_zero(np.fmax), 0, REALS),
    binary("fmin", _either_zero(np.fmin), 0, REALS),
    binary("hypot", np.hypot, 4),
    binary("maximum", _either_zero(np.maximum), 0, REALS),
    binary("minimum", _either_zero(np.minimum), 0, REALS),
    binary(
        "multiply",
        lambda x, y: Near(x * y, 4 * (x.dtype.kind == "c")),
        0,
        NUMBERS,
        scalars=[-2, 0, 3],
    ),
    binary("remainder", _remainder, 0, REALS, adjust=_divisible, scalars=[-2, 3, 2.5]),
    binary("subtract", np.subtract, 0, NUMBERS, scalars=[-2, 0, 3, 2.5]),
]
