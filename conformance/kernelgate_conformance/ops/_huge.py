"""Cases with more elements along one axis than float32 or int32 can count."""

from dataclasses import replace
from typing import Any

import numpy as np

from kernelgate_conformance.device.messages import Tensor
from kernelgate_conformance.device.wire import PERIOD, repeat
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Grid
from kernelgate_conformance.spec import Op

#: The device puts this many zeros before each input, and returns only what follows them.
PADDING = 2**31
LABEL = "past-int32"


def with_huge_case(op: Op, operands: str = "x") -> Op:
    """For an op whose usual kernels need no temporary, so that one-byte elements fit in memory."""
    attrs: dict[str, Any] = {} if op.elementwise else {"axis": 0, "keepdim": False}

    def build(d: Draw) -> Call:
        inputs = {name: d.tensor((1031,), "positive") for name in operands}
        return Call(inputs, attrs, padding=PADDING)

    return op.but(grids=[*op.grids, Grid(build, dtypes=["int8"], depth="deep", size=[LABEL])])


def with_uncountable_case(op: Op, share: float = 1, **attrs: Any) -> Op:
    """One axis longer than float32 can count, where a running sum or an index in float32 stalls.

    `share` of its elements are not zero.
    """

    def build(d: Draw) -> Call:
        x = d.values((PERIOD,), "positive") * (np.arange(PERIOD) < share * PERIOD)
        return Call({"x": Tensor(repeat(x, (3 << 23,)), d.dtype.name)}, attrs, once=True)

    grid = Grid(build, dtypes=["float32"], depth="standard", length=["past-float32"])
    gradient = op.gradient and replace(op.gradient, axes={**op.gradient.axes, "length": []})
    return op.but(grids=[*op.grids, grid], gradient=gradient)
