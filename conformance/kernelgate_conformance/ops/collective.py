"""Ops across cards. `x` holds each rank's tensor, and the outputs are each rank's in turn."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Grid, Levels
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._moving import COPIED
from kernelgate_conformance.spec import Context, Op

FAMILY = "collective"

_DTYPES = ("uint8", "int8", "int32", "int64", *FLOATS)
#: A rank's share. Libraries change their algorithm with the size of a message.
_SHAPES = {"one": (1,), "odd": (1031,), "matrix": (17, 33), "long": (65_539,)}
_SUMMED = ("ordinary", "offset", "integers", "huge", "inf")


def _combined(x: list[Any], reduce: str, case: Context) -> Near:
    """In any order, with each partial result rounded to the dtype, as a ring or a tree does."""
    parts, dtype = np.stack(x), case.dtype
    function = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}[reduce]
    exact = function.reduce(parts, 0, parts.dtype)
    if not dtype.is_inexact or reduce in ("max", "min"):
        return Near(exact, signed_zero=False)
    sizes, roundings = np.where(np.isfinite(parts), np.abs(parts), 1), (len(x) - 2) / 2
    if reduce == "sum":
        size = sizes.sum(0)
        return Near(
            exact,
            stored=roundings * size,
            free=(size > dtype.max) & (len(x) > 2),
            signed_zero=False,
        )
    high, low = np.maximum(sizes, 1).prod(0), np.minimum(sizes + (sizes == 0), 1).prod(0)
    free = ((high > dtype.max) | (low < dtype.smallest_normal)) & (len(x) > 2)
    return Near(exact, stored=2 * roundings * np.abs(exact), free=free, signed_zero=False)


def _all_reduce(x: list[Any], reduce: str, case: Context) -> list[Near]:
    return [_combined(x, reduce, case)] * len(x)


def _reduce_scatter(x: list[Any], reduce: str, case: Context) -> list[Near]:
    return [_combined([each[rank] for each in x], reduce, case) for rank in range(len(x))]


def _op(
    name: str, reference: Any, scatters: bool = False, values: Any = COPIED, **attrs: Levels
) -> Op:
    def build(d: Draw) -> Call:
        """With `scatters`, each rank's tensor has a share for every rank along its first axis."""
        shape = (d["ranks"],) * scatters + d["shape"]
        given = {key: d[key] % d["ranks"] if key == "source" else d[key] for key in attrs}
        return Call({"x": [d.tensor(shape) for _ in range(d["ranks"])]}, given)

    axes: dict[str, Any] = {"values": values, "shape": _SHAPES, **attrs}
    grids = [Grid(build, **axes, ranks=[2]), Grid(build, depth="deep", **axes, ranks=[3, 4])]
    op = Op(name, reference, _DTYPES, grids, gradient=None, composite_dtypes=(), collective=True)
    message = Signature(
        matrix=lambda rows=5, columns=7: (rows, columns),
        scalar=lambda: (),
        models={"bucket": {"rows": 1025, "columns": 1024}},
        lacks={"empty-x": "It has a share for each rank."} if scatters else None,
    )
    return op.but(signatures=[message], judges_given_calls=False)


_REDUCTIONS = ("sum", "max", "min", "prod")
_SOURCES = {"first": 0, "last": -1}

OPS = [
    _op("all_gather", lambda x: [np.stack(x)] * len(x)),
    _op("all_reduce", _all_reduce, values=_SUMMED, reduce=_REDUCTIONS),
    _op("all_to_all", lambda x: list(np.stack(x, 1)), scatters=True),
    _op("broadcast", lambda x, source: [x[source]] * len(x), source=_SOURCES),
    _op("reduce_scatter", _reduce_scatter, scatters=True, values=_SUMMED, reduce=_REDUCTIONS),
    # Each rank sends to the next, around a ring.
    _op("send_recv", lambda x: [x[rank - 1] for rank in range(len(x))]),
]
