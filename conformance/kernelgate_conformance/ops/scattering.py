"""Ops that write elements at given places."""

from typing import Any

import numpy as np

from kernelgate_conformance.autodiff.definitions import allowing
from kernelgate_conformance.dtypes import COMPLEX, EVERY, NUMBERS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._indices import (
    MASKS,
    NOTHING_TO_INDEX,
    coordinates,
    index_array,
    index_tensor,
    indexed,
    mask,
    out_of_range,
    refused_negatives,
)
from kernelgate_conformance.ops._layers import BOTH
from kernelgate_conformance.ops._moving import COPIED, GIVEN, LONG, fine, integers
from kernelgate_conformance.ops._writing import assigned, combined, places_of
from kernelgate_conformance.spec import Context, Op

FAMILY = "indexing"

_FORMS = ("plain", "inplace", "after")
# Sums of "integers" are exact, so one lost update shows however many there are.
_ADDED = ("ordinary", "wide", "huge", "special", "integers")

#: x's shape, the number of indices and the axis.
_SLICES = {
    "empty-index": ((5, 7), 0, 0),
    "empty-other": ((5, 0), 3, 0),
    "one": ((1, 3), 4, 0),
    "rows": ((33, 67), 19, 0),
    "inner": ((13, 300), 67, -1),
    "rank6": ((5, 3, 1, 2, 2, 7), 4, -6),
    "long": ((LONG,), 67, 0),
    "many": ((1031,), LONG, 0),
}
#: x's shape, the shape of the points and how many coordinates each has.
_POINTS = {
    "empty-index": ((5, 7), (0,), 1),
    "empty-other": ((5, 0), (3,), 1),
    "one": ((5, 7), (1,), 2),
    "elements": ((17, 33), (67,), 2),
    "rows": ((5, 7, 67), (3, 4), 2),
    "rank6": ((2, 3, 1, 5, 2, 7), (9,), 4),
    "long": ((257, 259), (67,), 2),
    "many": ((1031,), (LONG,), 1),
}


def _slices(d: Draw) -> Call:
    size, count, axis = d["shape"]
    x, index = d.tensor(size), index_tensor(d, index_array(d, (count,), size[axis]))
    updates = d.tensor(np.take(x.data, np.zeros(count, int), axis).shape)
    attrs = d.pick("overwrite") if "overwrite" in d.row else {"axis": axis}
    return Call({"x": x, "index": index, "updates": updates}, attrs)


def _index_add(x: Any, index: Any, updates: Any, axis: int, case: Context) -> Any:
    targets = np.take(places_of(x), index, axis)
    return refused_negatives(index, case) or combined(x, targets, updates, "add", case)


def _scatter(x: Any, index: Any, updates: Any, overwrite: bool, case: Context) -> Any:
    """Without `overwrite`, the rows that are named become the sum of their updates."""
    targets = places_of(x)[index]
    if overwrite:
        return refused_negatives(index, case) or assigned(x, targets, updates)
    return refused_negatives(index, case) or combined(x, targets, updates, "add", case, False)


def _points(d: Draw) -> Call:
    size, count, depth = d["shape"]
    x, index = d.tensor(size), index_tensor(d, coordinates(d, count, size[:depth]))
    return Call({"x": x, "index": index, "updates": d.tensor((*count, *size[depth:]))})


def _scatter_nd_add(x: Any, index: Any, updates: Any, case: Context) -> Any:
    targets = places_of(x)[tuple(np.moveaxis(index, -1, 0))]
    return refused_negatives(index, case) or combined(x, targets, updates, "add", case)


def _puts(d: Draw) -> Call:
    size, count, depth = d["shape"]
    x, points = d.tensor(size), np.moveaxis(coordinates(d, count, size[:depth]), -1, 0)
    value = d.tensor(size[depth:] if d["broadcast"] else (*count, *size[depth:]))
    indices = tuple(index_tensor(d, each) for each in points)
    return Call({"x": x, "indices": indices, "value": value}, d.pick("accumulate"))


def _index_put(x: Any, indices: Any, value: Any, accumulate: bool, case: Context) -> Any:
    targets = places_of(x)[tuple(indices)]
    return combined(x, targets, value, "add", case) if accumulate else assigned(x, targets, value)


def _along(d: Draw) -> Call:
    size, count, axis = d["shape"]
    x, index = d.tensor(size), index_tensor(d, index_array(d, count, size[axis], axis))
    inputs = {"arr": x, "indices": index, "values": d.tensor(count)}
    return Call(inputs, {"axis": axis, **d.pick("reduce", "include_self")})


def _put_along_axis(
    x: Any, indices: Any, values: Any, axis: int, reduce: str, include_self: bool, case: Context
) -> Any:
    targets = np.take_along_axis(places_of(x), indices, axis)
    if refused := refused_negatives(indices, case):
        return refused
    if reduce == "assign":
        return assigned(x, targets, values)
    return combined(x, targets, values, reduce, case, include_self)


def _traced_put_along_axis(x: Any, indices: Any, values: Any, case: Context, **attrs: Any) -> Any:
    """A factor's derivative is taken as the product over that factor, even where it is alone."""
    if attrs["reduce"] == "mul":
        x = allowing(x, lambda g: 4 * case.dtype.eps * np.abs(g.value).astype(float))
    return _put_along_axis(x, indices, values, case=case, **attrs)


def _can_reduce(row: dict[str, Any]) -> bool:
    if row["reduce"] == "assign":
        return bool(row["include_self"])
    return row["dtype"] != "bool" and (row["dtype"] not in COMPLEX or row["reduce"] == "add")


def _filling(d: Draw) -> Call:
    size, mask_size = d["shape"]
    inputs = {"x": d.tensor(size), "mask": mask(d, mask_size)}
    # An attention mask's fill is the lowest number, or minus infinity.
    fills = {
        "fine": fine(d.dtype),
        "lowest": d.dtype.min,
        "highest": d.dtype.max,
        "infinite": -np.inf,
    }
    value = d.wrap(fills[d["fill"]], layout="contiguous")
    return Call({**inputs, "value": value if d["given"] == "tensor" else value.data.item()})


def _bad_writes(rank: int, updates: tuple[int, ...], **attrs: Any) -> dict[str, Build]:
    def call(d: Draw, index: Any, size: tuple[int, ...] = updates) -> Call:
        return Call({"x": d.tensor((3, 4)), "index": index, "updates": d.tensor(size)}, attrs)

    valid = integers(np.reshape([0, 1], (2, *[1] * (rank - 1))))
    return {**out_of_range(call, rank), "mismatched-shapes": lambda d: call(d, valid, (2, 3))}


def _writes(name: str, reference: Any, dtypes: Any, grid: Grid, refusals: Any) -> Op:
    return Op(name, reference, dtypes, [grid], refusals=refusals, deterministic=False)


def _written(build: Build, shapes: Any, **axes: Any) -> Grid:
    return indexed(build, shapes, values=_ADDED, call=_FORMS, **axes)


_PUT_ALONG = _written(
    _along,
    {
        "empty-index": ((5, 7), (5, 0), 1),
        "empty-other": ((0, 7), (0, 3), 1),
        "one": ((5, 1), (5, 3), 1),
        "inner": ((13, 300), (13, 67), -1),
        "outer": ((17, 33), (11, 33), 0),
        "rank6": ((2, 3, 1, 5, 2, 7), (2, 3, 1, 4, 2, 7), -3),
        "long": ((LONG,), (67,), 0),
        "many": ((1031,), (LONG,), 0),
    },
    reduce=["assign", "add", "mul", "amax", "amin"],
    include_self=[True, False],
    where=_can_reduce,
)

OPS = [
    _writes(
        "index_add", _index_add, NUMBERS, _written(_slices, _SLICES), _bad_writes(1, (2, 4), axis=0)
    ),
    _writes(
        "index_put",
        _index_put,
        NUMBERS,
        _written(_puts, _POINTS, accumulate=BOTH, broadcast=BOTH),
        out_of_range(
            lambda d, index: Call(
                {"x": d.tensor((3, 4)), "indices": (index,), "value": d.tensor((2, 4))},
                {"accumulate": False},
            )
        ),
    ),
    Op(
        "masked_fill",
        lambda x, mask, value: np.where(mask, value, x),
        EVERY,
        [
            Grid(
                _filling,
                where=lambda row: row["fill"] != "infinite" or "float" in row["dtype"],
                values=COPIED,
                shape={
                    "0d": ((), ()),
                    "empty": ((3, 0), (3, 0)),
                    "matrix": ((17, 33), (17, 33)),
                    "row": ((33, 33), (33,)),
                    "heads": ((2, 4, 8, 16), (2, 1, 8, 16)),
                    "rank6": ((2, 3, 1, 5, 2, 7), (3, 1, 5, 1, 1)),
                    "long": ((LONG,), (LONG,)),
                },
                layout=LAYOUTS,
                mask=MASKS,
                fill=["fine", "lowest", "highest", "infinite"],
                given=GIVEN,
                call=_FORMS,
            )
        ],
        refusals={
            "mismatched-shapes": lambda d: Call(
                {"x": d.tensor((3, 4)), "mask": mask(d, (3,)), "value": 0.0}
            )
        },
    ),
    _writes(
        "put_along_axis",
        _put_along_axis,
        EVERY,
        _PUT_ALONG,
        out_of_range(
            lambda d, index: Call(
                {"arr": d.tensor((3, 1)), "indices": index, "values": d.tensor((2, 1))},
                {"axis": 0, "reduce": "assign", "include_self": True},
            ),
            2,
        ),
    ).with_gradient(definition=_traced_put_along_axis),
    _writes(
        "scatter",
        _scatter,
        NUMBERS,
        _written(_slices, {k: v for k, v in _SLICES.items() if k != "inner"}, overwrite=BOTH),
        _bad_writes(1, (2, 4), overwrite=True),
    ),
    _writes(
        "scatter_nd_add",
        _scatter_nd_add,
        NUMBERS,
        _written(_points, _POINTS),
        _bad_writes(2, (2, 4)),
    ),
]

_OUTER = Signature(
    outer=lambda rows=5, length=7, count=3: ((length, rows), count, 0), lacks=NOTHING_TO_INDEX
)
_AT_POINTS = Signature(
    slices=lambda rows=5, length=7, count=3: ((length, rows), (count,), 1),
    elements=lambda length=7, count=3: ((length, length), (count,), 2),
    lacks=NOTHING_TO_INDEX,
)
SIGNATURES = {
    "index_add": _OUTER.but(inner=lambda rows=5, length=7, count=3: ((rows, length), count, 1)),
    "index_put": _AT_POINTS,
    "masked_fill": Signature(
        same=lambda rows=5, columns=7: ((rows, columns), (rows, columns)),
        scalar_mask=lambda length=7: ((length,), ()),
        large={"mask": "half"},
        models={"attention-scores": {"rows": 4101, "columns": 4096}},
    ),
    "put_along_axis": Signature(
        inner=lambda rows=5, length=7, count=3: ((rows, length), (rows, count), 1),
        outer=lambda rows=5, length=7, count=3: ((length, rows), (count, rows), 0),
        lacks=NOTHING_TO_INDEX,
    ),
    "scatter": _OUTER,
    "scatter_nd_add": _AT_POINTS,
}
