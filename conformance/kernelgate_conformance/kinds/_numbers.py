"""The class `numbers=fine`: an elementwise op's Python numbers are ones that no float32 holds.

Elsewhere they are exact in every dtype, which hides a kernel that takes them as a narrower type.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Answer, Near
from kernelgate_conformance.device.messages import leaves, map_leaves
from kernelgate_conformance.dtypes import FLOATS, DType
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Grid
from kernelgate_conformance.spec import Context, Op

# A factor keeps signs, zeros and the order of bounds.
_NUDGE = 31 / 30


def grids(op: Op) -> Iterator[Grid]:
    """A copy of each grid that has Python numbers on some axis."""
    for grid in op.grids if op.elementwise else ():
        has_numbers = "scalar" in grid.axes or any(isinstance(x, float) for x in leaves(grid.axes))
        if has_numbers and grid.depth == "quick":
            yield _nudged(grid)


def _nudged(grid: Grid) -> Grid:
    def build(d: Draw) -> Call:
        return _with_numbers(grid.build(d), lambda number: number * _NUDGE)

    shape = {"odd": grid.axes["shape"]["odd"]} if "shape" in grid.axes else None
    fine = grid.but(values=["ordinary"], shape=shape, layout=None, call=None, numbers=["fine"])
    fine.build, fine.dtypes = build, [x for x in grid.dtypes or FLOATS if x in FLOATS]
    return fine


def answers(op: Op, call: Call, case: Context) -> list[Answer]:
    """A kernel may take the numbers as they are, or round them to its accumulator or its dtype."""

    def rounded_to(dtype: DType) -> list[Answer]:
        return op.answers(_with_numbers(call, lambda number: dtype.round(number).item()), case)

    others = [rounded_to(case.dtype), rounded_to(case.dtype.accumulator)]
    found = op.answers(call, case)
    for place, near in enumerate(found):
        if isinstance(near, Near):
            kin = [x for each in others if isinstance(x := each[place], Near)]
            also = [*near.also, *(exact for x in kin for exact in (x.exact, *x.also))]
            found[place] = replace(near, also=also, magnitude=_rounded_twice(near, case.dtype))
    return found


def _rounded_twice(near: Near, dtype: DType) -> Any:
    """With an operand wider than 16 bits, rounding to the accumulator first can break a tie."""
    if dtype.precision == dtype.accumulator.precision:
        return near.magnitude
    return np.abs(near.exact) / 2 + (0 if near.magnitude is None else near.magnitude)


def _with_numbers(call: Call, change: Callable[[float], float]) -> Call:
    def leaf(value: Any) -> Any:
        return change(value) if isinstance(value, float) else value

    inputs, attrs = map_leaves(leaf, (call.inputs, call.attrs))
    return replace(call, inputs=inputs, attrs=attrs)
