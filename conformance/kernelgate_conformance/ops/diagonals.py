"""Ops that make or fill a diagonal, or list the places of a triangle."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.device.messages import DTypeName
from kernelgate_conformance.dtypes import EVERY
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._by_signature import by_signature, taking
from kernelgate_conformance.ops._moving import COPIED, fine
from kernelgate_conformance.ops._writing import assigned, places_of
from kernelgate_conformance.spec import Op

FAMILY = "shape"

_OFFSETS = (0, 2, -1)
_NO_ROWS = {"large": "A diagonal crosses every row."}
_MATRIX = Signature(matrix=lambda height=5, width=7: (height, width), lacks=_NO_ROWS)


def _diag_embed(x: Any, offset: int, dims: tuple[int, int]) -> Any:
    size = x.shape[-1] + abs(offset)
    rows, columns = np.indices((size, size))
    padded = np.concatenate([x, np.zeros((*x.shape[:-1], 1), x.dtype)], -1)
    source = np.where(columns - rows == offset, np.minimum(rows, columns), -1)
    return np.moveaxis(padded[..., source], (-2, -1), dims)


def _filling(d: Draw) -> Call:
    return Call({"x": d.tensor(d["shape"])}, {"value": fine(d.dtype)})


def _scattering(d: Draw) -> Call:
    x, offset = d.tensor(d["shape"]), d["offset"]
    y = d.tensor(np.diagonal(x.data, offset, -2, -1).shape)
    return Call({"x": x, "y": y}, {"offset": offset})


def _written(x: Any, value: Any, offset: int = 0) -> Any:
    return assigned(x, np.diagonal(places_of(x), offset, -2, -1), value)


def _triangle(name: str) -> Op:
    def build(d: Draw) -> Call:
        sizes = dict(zip(("row", "col"), d["shape"], strict=True))
        return Call({}, {**sizes, "offset": d["offset"], "dtype": DTypeName(d.dtype.name)})

    def reference(row: int, col: int, offset: int, dtype: str) -> Near:
        return Near(np.array(getattr(np, name)(row, offset, col)))

    signature, dtypes = _MATRIX.but(longest=259), ("int32", "int64")
    return by_signature(name, reference, dtypes, build, signature, offset=_OFFSETS, layout=None)


OPS = [
    by_signature(
        "diag",
        lambda x, offset: np.diag(x, offset),
        EVERY,
        taking("offset"),
        _MATRIX.but(vector=lambda length=7: (length,)),
        values=COPIED,
        offset=_OFFSETS,
    ),
    by_signature(
        "diag_embed",
        _diag_embed,
        EVERY,
        taking("offset", "dims"),
        Signature(batch=lambda rows=2, length=5: (rows, length), longest=67),
        values=COPIED,
        offset=_OFFSETS,
        dims={"last": (-2, -1), "swapped": (2, 0)},
    ),
    by_signature(
        "diagonal_scatter",
        lambda x, y, offset: _written(x, y, offset),
        EVERY,
        _scattering,
        Signature(
            batch=lambda rows=2, height=3, width=5: (rows, height, width), matrix=_MATRIX.first
        ),
        values=COPIED,
        offset=_OFFSETS,
    ),
    by_signature("fill_diagonal", _written, EVERY, _filling, _MATRIX, values=COPIED),
    _triangle("tril_indices"),
    _triangle("triu_indices"),
]
