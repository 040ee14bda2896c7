"""Views that are defined by strides or by bits, and ops that take a tensor apart or turn it."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.device.messages import DTypeName
from kernelgate_conformance.dtypes import EVERY
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._by_signature import by_signature, taking
from kernelgate_conformance.ops._moving import COPIED, on
from kernelgate_conformance.spec import Context

FAMILY = "shape"

#: What these show depends on how their input lies in memory.
_DENSE = ["contiguous"]


def _as_strided(x: Any, shape: Any, stride: Any) -> Any:
    return np.ravel(x)[np.tensordot(stride, np.indices(shape), 1)]


def _sliding_windows(x: Any, axis: int, size: int, step: int) -> Any:
    axis, starts = axis % x.ndim, np.arange(0, x.shape[axis] - size + 1, step)
    return np.moveaxis(np.take(x, starts[:, None] + np.arange(size), axis), axis + 1, -1)


def _as_integers(d: Draw) -> Call:
    return Call({"x": d.tensor(d["shape"])}, {"dtype": DTypeName(d["to"])})


def _view_dtype(x: Any, dtype: str, case: Context) -> Near:
    return Near(np.ascontiguousarray(x, case.dtype.storage).view(dtype), dtype=dtype)


def _unbind(x: Any, axis: int) -> list[Any]:
    return [np.take(x, n, axis) for n in range(x.shape[axis])]


_PARTS = Signature(
    outer=lambda rows=5, count=2: ((count, rows), 0),
    inner=lambda rows=5, count=2: ((rows, count), -1),
    vector=lambda count=2: ((count,), 0),
    lacks={"empty-count": "A call has at least one output."},
    longest=259,
)
_BAD_AXIS = {"axis-too-large": on((3, 4), axis=2)}

OPS = [
    by_signature(
        "as_strided",
        _as_strided,
        EVERY,
        taking(shape="shape stride"),
        Signature(
            turned=lambda height=5, width=7: ((height, width), [width, height], [1, width]),
            overlapping=lambda length=7: ((length + 2,), [length, 3], [1, 1]),
            repeating=lambda length=7: ((length,), [3, length], [0, 1]),
            lacks={"large": "Its strides depend on the count of rows."},
        ),
        values=COPIED,
        layout=_DENSE,
    ),
    by_signature(
        "rot90",
        lambda x, k: np.swapaxes(np.flip(x, {1: 2, 3: 1}[k]), 1, 2) if k % 2 else x[:, ::-1, ::-1],
        EVERY,
        taking("k"),
        Signature(batch=lambda rows=2, height=3, width=5: (rows, height, width)),
        values=COPIED,
        k=(1, 2, 3),
    ),
    by_signature(
        "sliding_windows",
        _sliding_windows,
        EVERY,
        taking("size", "step", shape="axis"),
        Signature(
            inner=lambda rows=5, spare=4: ((rows, 3 + spare), -1),
            outer=lambda rows=5, spare=4: ((3 + spare, rows), 0),
        ),
        refusals={"window-too-large": on((3, 4), axis=1, size=5, step=1)},
        values=COPIED,
        size=(3, 1),
        step=(1, 2, 4),
    ),
    by_signature(
        "unbind", _unbind, EVERY, taking(shape="axis"), _PARTS, refusals=_BAD_AXIS, values=COPIED
    ),
    by_signature(
        "unstack", _unbind, EVERY, taking(shape="axis"), _PARTS, refusals=_BAD_AXIS, values=COPIED
    ),
    by_signature(
        "view",
        lambda x, shape: np.reshape(x, shape),
        EVERY,
        taking(shape="shape"),
        Signature(
            merged=lambda rows=2, height=3, width=5: (
                (rows, height, width),
                [rows, height * width],
            ),
            inferred=lambda length=7: ((2, length), [-1]),
            lacks=dict.fromkeys(
                ("empty-height", "empty-width"), "Paddle reads a size of 0 as a copy."
            ),
        ),
        refusals={"mismatched-sizes": on((3, 4), shape=[5, 2])},
        values=COPIED,
        layout=_DENSE,
    ),
    by_signature(
        "view_dtype",
        _view_dtype,
        ("int32", "int64", "float16", "float32", "float64"),
        _as_integers,
        Signature(
            matrix=lambda rows=5, words=3: (rows, 4 * words),
            lacks={"empty-words": "Frameworks refuse to regroup no bytes."},
        ),
        values=("ordinary", "wide", "subnormal"),
        to=("int32", "uint8", "int64"),
        layout=_DENSE,
    ).but(gradient=None),
]
