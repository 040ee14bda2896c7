"""x[index] and x[index] = value, by NumPy's rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelgate_conformance.dtypes import EVERY
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Build
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._indices import (
    NOTHING_TO_INDEX,
    index_array,
    index_tensor,
    indexed,
    mask,
    out_of_range,
)
from kernelgate_conformance.ops._moving import LONG, fine
from kernelgate_conformance.ops._writing import assigned, places_of
from kernelgate_conformance.spec import Op, widen

FAMILY = "indexing"


@dataclass(frozen=True)
class _Places:
    """An integer array of this shape, into an axis of this length."""

    size: tuple[int, ...]
    length: int


@dataclass(frozen=True)
class _Mask:
    size: tuple[int, ...]


_S = np.s_
_SUBSCRIPTS = {
    "0d": ((), (...,)),
    "empty-slice": ((5, 7), _S[:, 4:2]),
    "empty-index": ((5, 7), (_Places((0,), 5),)),
    "one": ((5, 7), _S[-1, 2]),
    "steps": ((17, 33), _S[1::3, -30:100:2]),
    "backward": ((17, 33), _S[::-1, 30:2:-3]),
    "new-axes": ((3, 5, 7), _S[None, -2, ..., None, 1:]),
    "array": ((33, 17), (_Places((3, 4), 33),)),
    "outer": ((5, 17, 33), (_S[1:], _Places((4, 1), 17), _Places((6,), 33))),
    # Arrays that a slice separates move their axes to the front.
    "apart": ((2, 9, 4, 7), (_S[:], _Places((5,), 9), _S[::2], _Places((5,), 7))),
    "mask": ((17, 33), (_Mask((17, 33)),)),
    "inner-mask": ((5, 17, 3), (_S[:], _Mask((17,)))),
    "long": ((LONG,), (_Places((67,), LONG),)),
}


def _part(d: Draw, part: Any) -> Any:
    if isinstance(part, _Places):
        return index_tensor(d, index_array(d, part.size, part.length))
    return mask(d, part.size) if isinstance(part, _Mask) else part


def _reading(d: Draw) -> Call:
    size, parts = d["shape"]
    return Call({"x": d.tensor(size), "index": tuple(_part(d, part) for part in parts)})


def _writing(d: Draw) -> Call:
    inputs = _reading(d).inputs
    size = np.shape(inputs["x"].data[widen(inputs["index"])])
    value = d.tensor({"full": size, "row": size[-1:]}.get(d["value"], ()))
    return Call({**inputs, "value": fine(d.dtype) if d["value"] == "number" else value})


def _setitem(x: Any, index: Any, value: Any) -> Any:
    return assigned(x, places_of(x)[index], value)


def _refusals(**more: Any) -> dict[str, Build]:
    def call(d: Draw, *index: Any) -> Call:
        return Call({"x": d.tensor((3, 4)), "index": index, **more})

    return {
        **out_of_range(call),
        "integer-too-large": lambda d: call(d, 3),
        "too-many-indices": lambda d: call(d, 0, 0, 0),
        "mismatched-mask": lambda d: call(d, mask(d, (4,))),
    }


OPS = [
    Op(
        "getitem",
        lambda x, index: x[index],
        EVERY,
        [indexed(_reading, _SUBSCRIPTS)],
        refusals=_refusals(),
    ),
    Op(
        "setitem",
        _setitem,
        EVERY,
        [
            indexed(
                _writing, _SUBSCRIPTS, value=["full", "row", "number"], call=["plain", "inplace"]
            )
        ],
        refusals=_refusals(value=1.0),
        deterministic=False,
    ),
]

_SUBSCRIPTED = Signature(
    array=lambda rows=5, length=7, count=3: ((length, rows), (_Places((count,), length),)),
    sliced=lambda rows=5, columns=7: ((rows, columns), _S[:, 1:]),
    masked=lambda height=5, width=7: ((height, width), (_Mask((height,)),)),
    column=lambda length=5: ((length, 7), _S[:, 2]),
    backward=lambda length=7: ((length,), (_S[::-1],)),
    scalar=lambda: ((), (None,)),
    lacks=NOTHING_TO_INDEX,
)
SIGNATURES = {"getitem": _SUBSCRIPTED, "setitem": _SUBSCRIPTED}
