"""Products of matrices."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import COMPLEX, FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.values import MODERATE
from kernelgate_conformance.ops._reducing import sum_magnitude
from kernelgate_conformance.spec import Context, Op

FAMILY = "linear algebra"

_SHAPES = {
    "empty-inner": ((3, 0), (0, 4)),
    "empty-outer": ((0, 3), (3, 4)),
    "vectors": ((131,), (131,)),
    "odd": ((17, 33), (33, 19)),
    "blocks": ((16, 64), (64, 32)),
    "broadcast": ((2, 1, 5, 7), (3, 7, 9)),
    "long": ((2, 4099), (4099, 3)),
}


def _operands(d: Draw) -> Call:
    left, right = d["shape"]
    return Call({"x": d.tensor(left), "y": d.tensor(right)})


def _matmul(x: Any, y: Any, case: Context) -> Near:
    size = np.matmul(np.abs(x), np.abs(y))
    magnitude = sum_magnitude(case, size, x.shape[-1])
    return Near(np.matmul(x, y), magnitude=magnitude, products=size, peak=size)


OPS = [
    Op(
        "matmul",
        _matmul,
        FLOATS + COMPLEX,
        [Grid(_operands, values=(*MODERATE, "nan"), shape=_SHAPES, layout=LAYOUTS)],
        refusals={
            "mismatched-shapes": lambda d: Call({"x": d.tensor((2, 3)), "y": d.tensor((4, 2))})
        },
    ),
]
