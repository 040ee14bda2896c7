"""Ops that find, count and place values."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Holds, Near, Shaped
from kernelgate_conformance.device.messages import Array
from kernelgate_conformance.dtypes import EVERY, INTEGERS, REALS
from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._elementwise import ONE_OPERAND
from kernelgate_conformance.ops._huge import with_uncountable_case
from kernelgate_conformance.ops._layers import BOTH
from kernelgate_conformance.ops._moving import LONG, integers, on
from kernelgate_conformance.ops._writing import combined
from kernelgate_conformance.ops.sorting import KEYS, keys
from kernelgate_conformance.spec import Context, Op

FAMILY = "sorting and search"


def _sparse(d: Draw) -> Call:
    x = d.values(d["shape"])
    x[d.rng.random(x.shape) >= d["density"]] = 0
    if d.dtype.is_complex:
        x.real[d.rng.random(x.shape) < 0.5] = 0
    return Call({"x": d.wrap(x, expand=True)})


def _search(d: Draw) -> Call:
    size, queries = d["shape"]
    sequence, values = keys(d, size).data, keys(d, queries).data
    sequence = np.sort(np.where(sequence != sequence, sequence.dtype.type(0), sequence), -1)
    if size[-1] and values.size:  # half of the queries hit an element, where `right` matters
        places = d.rng.integers(0, size[-1], queries)
        hits = sequence[places] if len(size) == 1 else np.take_along_axis(sequence, places, -1)
        values = np.where(d.rng.random(queries) < 0.5, hits, values)
    inputs = {"sorted_sequence": d.wrap(sequence), "values": d.wrap(values)}
    return Call(inputs, d.pick("right", "out_int32"))


def _searchsorted(sequence: Any, values: Any, right: bool, out_int32: bool, case: Context) -> Near:
    places = np.zeros(values.shape, np.int64)
    for row in np.ndindex(sequence.shape[:-1]):
        places[row] = np.searchsorted(sequence[row], values[row], "right" if right else "left")
    if case.conventions.get("infinity_goes_last"):
        places[values == np.inf] = sequence.shape[-1]
    return Near(places, dtype="int32" if out_int32 else "index")


def _repeating(d: Draw) -> Call:
    size, axis = d["shape"]
    x = keys(d, size).data
    if x.size > 1:
        rows = x.reshape(-1) if axis is None else x
        count = rows.shape[axis or 0]
        x = np.take(rows, d.rng.integers(0, count, count), axis or 0).reshape(size)
    return Call({"x": d.wrap(x)}, {"axis": axis, **d.pick("details")})


def keeps_every_number(outputs: list[Array], numbers: Array, has_nan: bool) -> str | None:
    got = outputs[0]
    if not np.array_equal(got[got == got], numbers):
        return f"got {(got == got).sum()} numbers, wanted the {numbers.size} distinct ones in order"
    return None if (got != got).any() == has_nan else "NaN was dropped or made up"


def places_hold_values(outputs: list[Array], x: Array, axis: int | None) -> str | None:
    found = np.take(x, outputs[1], axis, mode="clip")
    return None if np.array_equal(found, outputs[0]) else "a value is not at its place in x"


def _unique(x: Any, axis: int | None, details: bool, case: Context) -> Any:
    """With `details`: each value's place if the backend gives it, the inverse and the counts."""
    if (x != x).any():  # libraries differ on whether NaNs are merged
        return Holds(keeps_every_number, np.unique(x[x == x]), True)
    values, first, inverse, counts = np.unique(x + x.dtype.type(0), True, True, True, axis)
    places: dict[str, list[Any]] = {
        "first": [Near(first, dtype="index")],
        "any": [Shaped(first.shape, "index"), Holds(places_hold_values, x, axis)],
        "none": [],
    }
    extras = places[case.conventions.get("places", "first")]
    extras += [Near(each.reshape(-1), dtype="index") for each in (inverse, counts)]
    return [Near(values, signed_zero=False), *(extras if details else ())]


def _runs(d: Draw) -> Call:
    size, axis = d["shape"]
    x = keys(d, size).data
    rows = x.reshape(-1) if axis is None else x
    # Each element is its own, or one of the two before it, so a value may also come back.
    places = np.arange(rows.shape[axis or 0])
    places = np.maximum(places - places % 3 * d.rng.integers(0, 2, places.shape), 0)
    x = np.take(rows, places, axis or 0).reshape(size)
    return Call({"x": d.wrap(x)}, {"axis": axis, **d.pick("details")})


def _unique_consecutive(x: Any, axis: int | None, details: bool) -> list[Near]:
    """With `details`: each element's run, and each run's length."""
    rows = x.reshape(-1) if axis is None else np.moveaxis(x, axis, 0)
    starts = np.ones(len(rows), bool)
    starts[1:] = (rows[1:] != rows[:-1]).any(tuple(range(1, rows.ndim)))
    runs = np.cumsum(starts) - 1
    extras = [Near(each, dtype="index") for each in (runs, np.bincount(runs))]
    return [Near(np.moveaxis(rows[starts], 0, axis or 0), signed_zero=False), *extras * details]


def _binned(d: Draw) -> Call:
    count, bins = d["shape"]
    dtype = "int64" if d.dtype.is_float else d.dtype.name
    bins = min(bins, int(np.iinfo(dtype).max) + 1)
    x = d.rng.integers(0, bins, count)
    x[-1:] = bins - 1
    weights = d.tensor((count,)) if d.dtype.is_float else None
    return Call({"x": d.wrap(x, dtype), "weights": weights}, d.pick("minlength"))


def _bincount(x: Any, weights: Any, minlength: int, case: Context) -> Any:
    counts = np.bincount(x, minlength=minlength)
    if weights is None:
        return Near(counts, dtype="index")
    return combined(np.zeros(counts.shape, weights.dtype), x, weights, "add", case)


def _counting(x: list[int], weights: int | None = None) -> Any:
    return lambda d: Call(
        {"x": integers(x), "weights": weights and d.tensor((weights,))}, {"minlength": 0}
    )


OPS = [
    Op(
        "bincount",
        _bincount,
        (*INTEGERS, "float32", "float64"),
        [
            Grid(
                _binned,
                values=("ordinary", "integers", "nan"),
                shape={
                    "empty": (0, 1),
                    "one": (1, 6),
                    "odd": (1031, 37),
                    "sparse": (19, 300),
                    "crowded": (LONG, 1),
                    "long": (1031, LONG),
                },
                layout=("contiguous", "sliced", "stepped", "reversed"),
                minlength=[0, 50],
                call=("plain", "after"),
            )
        ],
        refusals={
            "negative-index": _counting([1, -1, 2]),
            "mismatched-shapes": _counting([1, 0, 2], weights=2),
        },
        deterministic=False,
        gradient=None,
    ),
    with_uncountable_case(
        Op(
            "nonzero",
            lambda x: Near(np.argwhere(x), dtype="index"),
            EVERY,
            [
                Grid(
                    _sparse,
                    values=("ordinary", "wide", "huge", "special", "zeros"),
                    shape=shapes.SINGLE,
                    layout=LAYOUTS,
                    density=[0.03, 0.5, 1],
                )
            ],
            gradient=None,
        ),
        share=0.001,
    ),
    Op(
        "searchsorted",
        _searchsorted,
        REALS,
        [
            Grid(
                _search,
                values=KEYS[:-1],
                shape={
                    "empty-sequence": ((0,), (5,)),
                    "empty-values": ((5,), (0,)),
                    "one": ((1,), (7,)),
                    "odd": ((1031,), (67,)),
                    "shared": ((64,), (3, 5, 7)),
                    "batched": ((2, 3, 33), (2, 3, 17)),
                    "long": ((2 * LONG,), (67,)),
                    "many": ((9,), (LONG,)),
                },
                layout=LAYOUTS,
                right=BOTH,
                out_int32=BOTH,
                call=("plain", "after"),
            )
        ],
        refusals={
            "mismatched-shapes": lambda d: Call(
                {"sorted_sequence": d.wrap(np.zeros((3, 4))), "values": d.tensor((2, 4))},
                {"right": False, "out_int32": False},
            )
        },
        gradient=None,
    ),
    Op(
        "unique_consecutive",
        _unique_consecutive,
        REALS,
        [
            Grid(
                _runs,
                values=("ordinary", "huge", "inf", "ties", "zeros", "close"),
                shape={
                    "odd": ((1031,), None),
                    "flat": ((5, 7, 9), None),
                    "rows": ((33, 3), 0),
                    "columns": ((3, 17), -1),
                    "long": ((LONG,), None),
                },
                layout=LAYOUTS[:5],
                details=BOTH,
            )
        ],
        refusals={"axis-too-large": on((3, 4), axis=2, details=False)},
        gradient=None,
    ),
    Op(
        "unique",
        _unique,
        REALS,
        [
            Grid(
                _repeating,
                where=lambda row: row["values"] != "nan" or row["shape"][1] is None,
                values=("ordinary", "wide", "huge", "inf", "nan", "ties", "zeros", "close"),
                shape={
                    "0d": ((), None),
                    "empty": ((0,), None),
                    "odd": ((1031,), None),
                    "flat": ((5, 7, 9), None),
                    "rows": ((33, 3), 0),
                    "columns": ((3, 17), -1),
                    "slabs": ((2, 17, 3), 1),
                    "long": ((LONG,), None),
                },
                layout=LAYOUTS[:5],
                details=BOTH,
            )
        ],
        refusals={"axis-too-large": on((3, 4), axis=2, details=False)},
        gradient=None,
    ),
]

_WHOLE = {"large": "Each result depends on the whole input."}
SIGNATURES = {
    "bincount": Signature(
        vector=lambda count=7, bins=5: (count, bins),
        lacks={**_WHOLE, "empty-bins": "Every element falls in some bin."},
    ),
    "nonzero": ONE_OPERAND.but(lacks={"large": "Its results name their own rows."}),
    "searchsorted": Signature(
        batched=lambda rows=3, length=7, queries=5: ((rows, length), (rows, queries)),
        shared=lambda rows=3, length=7: ((length,), (rows,)),
    ),
    "unique": Signature(flat=lambda height=3, width=5: ((height, width), None), lacks=_WHOLE),
}
SIGNATURES["unique_consecutive"] = SIGNATURES["unique"].but(scalar=lambda: ((), None))
