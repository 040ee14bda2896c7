"""Copies and fills, on which other kernels rely. A run tries each `probe` before anything else."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import EVERY
from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._elementwise import HIDDEN_STATES, ONE_OPERAND
from kernelgate_conformance.ops._moving import COPIED, LONG, RANK6, fine
from kernelgate_conformance.spec import Op

FAMILY = "copies and fills"

_ALL = slice(None)
#: The whole tensor's shape, and the part of it that is written.
_WINDOWS = {
    "matrix": ((17, 33), (_ALL, slice(1, None, 2))),
    "block": ((4, 6, 8), (slice(1, 3), slice(2, 5), slice(3, 7))),
    "rank6": (RANK6, (_ALL, slice(1, 3), _ALL, slice(0, 5, 2), _ALL, slice(2, 6))),
    "long": ((2 * LONG,), (slice(0, None, 2),)),
}
_WITH_ELEMENTS = {x: shape for x, shape in shapes.SINGLE.items() if x not in ("0d", "empty", "one")}


def _one(d: Draw) -> Call:
    return Call({"x": d.tensor(d["shape"])})


def _filling(d: Draw) -> Call:
    value = {"fine": fine(d.dtype), "zero": 0, "one": 1}[d["fill"]]
    return Call({"x": d.tensor(d["shape"])}, {"value": value})


def _fill(x: Any, value: Any) -> Near:
    return Near(np.full(x.shape, value).astype(x.dtype))


def _window(d: Draw) -> Call:
    shape, index = d["shape"]
    source = d.tensor(np.empty(shape, bool)[index].shape)
    return Call(
        {"x": d.tensor(shape, "ordinary", layout="contiguous"), "source": source}, {"index": index}
    )


def _strided_copy(x: Any, source: Any, index: Any) -> Any:
    result = x.copy()
    result[index] = source
    return result


def _helper(name: str, reference: Any, build: Build, mutates: bool = False, **axes: Any) -> Op:
    grid = Grid(build, **axes)
    usual = {axis: next(iter(levels)) for axis, levels in grid.axes.items()} | {"shape": "matrix"}
    probe = {**usual, "values": "ordinary"} if "values" in usual else usual
    return Op(
        name,
        reference,
        EVERY,
        [grid],
        mutates=mutates,
        gradient=None,
        composite_dtypes=(),
        probe=lambda dtype: probe,
    )


def _copy(name: str, mutates: bool = False, **axes: Any) -> Op:
    return _helper(name, lambda x: x, _one, mutates, values=COPIED, **axes)


OPS = [
    _copy("assign", shape=shapes.SINGLE, layout=LAYOUTS),
    # Paddle makes the tensor itself dense.
    _copy(
        "contiguous",
        True,
        shape=_WITH_ELEMENTS,
        layout=("stepped", "transposed", "sliced", *LAYOUTS[4:]),
    ),
    _helper("fill", _fill, _filling, True, shape=shapes.SINGLE, fill=("one", "zero", "fine")),
    # To the device and back.
    _copy("memcpy", shape=shapes.SINGLE),
    _helper("strided_copy", _strided_copy, _window, True, values=COPIED, shape=_WINDOWS),
]

SIGNATURES = {
    "assign": ONE_OPERAND.but(models=HIDDEN_STATES),
    "contiguous": ONE_OPERAND.but(lacks={"large": "A large case's inputs are dense already."}),
    "fill": ONE_OPERAND,
    "memcpy": ONE_OPERAND.but(models=HIDDEN_STATES),
    "strided_copy": Signature(
        stepped=lambda rows=5, columns=7: ((rows, 2 * columns), (_ALL, slice(1, None, 2)))
    ),
}
