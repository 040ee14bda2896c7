"""Norms of differences and of matrices, and the angle between vectors."""

from typing import Any

import numpy as np

from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._by_signature import FINITE, by_signature, taking, taking_two
from kernelgate_conformance.ops._elementwise import TWO_OPERANDS
from kernelgate_conformance.ops._layers import BOTH, invalid
from kernelgate_conformance.ops._reducing import along
from kernelgate_conformance.ops._stepwise import stepwise
from kernelgate_conformance.spec import Context

FAMILY = "linear algebra"

_ORDERS = (2.0, 1.0, np.inf)
_NO_LARGEST = "No elements have no largest."


def _norm(x: Any, p: float, axis: Any) -> Any:
    if p == np.inf:
        return np.max(np.abs(x), axis)
    return np.sqrt(np.sum(x * x, axis)) if p == 2 else np.sum(np.abs(x), axis)


def _cosine(x: Any, y: Any, axis: int, case: Context) -> Any:
    """A kernel may divide the product by the lengths, or each vector by its own first."""
    lengths = (np.expand_dims(np.maximum(_norm(each, 2, axis), 1e-8), axis) for each in (x, y))
    return np.sum((x / next(lengths)) * (y / next(lengths)), axis)


def _vectors(d: Draw) -> Call:
    """No element is small, since frameworks differ on how they keep a length from 0."""
    size, axis = d["shape"]
    x, y = (d.wrap(d.values(size, "positive") * d.rng.choice([-1, 1, 1], size)) for _ in "xy")
    return Call({"x": x, "y": y}, {"axis": axis})


def _matrix_norm(x: Any, p: Any, keepdim: bool, case: Context) -> Any:
    if p == "fro":
        found = _norm(x, 2, (-2, -1))
    else:
        found = np.max(np.sum(np.abs(x), -2 if p == 1 else -1), -1)
    return found[..., None, None] if keepdim else found


OPS = [
    by_signature(
        "cdist",
        stepwise(lambda x, y, p, case: _norm(x[..., None, :] - y[..., None, :, :], p, -1)),
        FLOATS,
        taking_two("p"),
        Signature(
            points=lambda rows=4, others=3, length=5: ((rows, length), (others, length)),
            batch=lambda rows=2, length=2: ((rows, 3, length), (1, 2, length)),
            lacks={"empty-length": _NO_LARGEST},
            longest=259,
        ),
        refusals={"mismatched-lengths": invalid((2, 3), (2, 4), p=2.0)},
        values=FINITE,
        p=_ORDERS,
    ),
    by_signature(
        "cosine_similarity",
        stepwise(_cosine),
        FLOATS,
        _vectors,
        along(["empty-other"], costly=True),
        values=["ordinary"],
    ),
    by_signature(
        "dist",
        stepwise(lambda x, y, p, case: _norm(x - y, p, None)),
        FLOATS,
        taking_two("p"),
        TWO_OPERANDS.but(
            lacks={
                **dict.fromkeys(("empty-rows", "empty-columns"), _NO_LARGEST),
                "large": "Its result depends on every row.",
            }
        ),
        refusals={"mismatched-shapes": invalid((2, 3), (4,), p=2.0)},
        values=FINITE,
        p=_ORDERS,
    ),
    by_signature(
        "matrix_norm",
        stepwise(_matrix_norm),
        FLOATS,
        taking("p", "keepdim"),
        Signature(
            batch=lambda rows=2, height=3, width=5: (rows, height, width),
            matrix=lambda height=3, width=5: (height, width),
            lacks=dict.fromkeys(("empty-height", "empty-width"), _NO_LARGEST),
        ),
        values=FINITE,
        p=("fro", 1.0, np.inf),
        keepdim=BOTH,
    ),
]
