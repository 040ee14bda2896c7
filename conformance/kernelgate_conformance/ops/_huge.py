"""Cases with more than 2^31 elements, for the deep run."""

from typing import Any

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
