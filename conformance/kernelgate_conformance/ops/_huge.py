"""Cases with more than 2^31 elements, for the deep run."""

from collections.abc import Sequence
from typing import Any

from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Grid
from kernelgate_conformance.spec import Op

#: The device puts this many zeros before each input, and returns only what follows them.
PADDING = 2**31
LABEL = "past-int32"

#: Ops whose usual kernels need no temporary, so that one-byte elements fit in memory.
_INPUTS = {
    **dict.fromkeys(["abs", "negative", "bitwise_not", "logical_not"], "x"),
    **dict.fromkeys(["add", "multiply", "maximum", "equal", "less_than", "bitwise_xor"], "xy"),
    **dict.fromkeys(["any", "max", "argmax"], "x"),
}


def with_huge_cases(ops: Sequence[Op]) -> list[Op]:
    return [op.but(grids=[*op.grids, _grid(op)]) if op.name in _INPUTS else op for op in ops]


def _grid(op: Op) -> Grid:
    attrs: dict[str, Any] = {} if op.elementwise else {"axis": 0, "keepdim": False}

    def build(d: Draw) -> Call:
        inputs = {name: d.tensor((1031,), "positive") for name in _INPUTS[op.name]}
        return Call(inputs, attrs, padding=PADDING)

    return Grid(build, dtypes=["int8"], depth="deep", size=[LABEL])
