"""Ops that make a tensor from attributes."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.device.messages import DTypeName
from kernelgate_conformance.dtypes import DTYPES, EVERY, REALS, DType
from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._by_signature import by_signature
from kernelgate_conformance.ops._elementwise import HIDDEN_STATES, ONE_OPERAND
from kernelgate_conformance.ops._moving import COPIED, GIVEN, LONG, fine, given, plain
from kernelgate_conformance.spec import Context, Op

FAMILY = "creation"

_FORMS = ("plain", "out", "after")
#: start, end and step. Those that the dtype cannot hold are left out.
_RANGES = {
    "empty": (3, 3, 1),
    "one": (2, 3, 5),
    "count": (0, 67, 1),
    "uneven": (3, 100, 7),
    "downward": (60, -9, -4),
    "quarters": (-2, 7, 0.25),
    "tenths": (-1, 9.25, 0.1),
    # A running sum in 16 bits stops growing.
    "far": (0, 4096, 1),
    "past-float32": (2**24 + 1, 2**24 + 60, 3),
    "past-float64": (2**53 + 1, 2**53 + 60, 3),
    "long": (0, LONG, 1),
}
#: start, stop and num.
_SPACES = {
    "empty": (0, 1, 0),
    "one": (2, 5, 1),
    "ends": (2, 5, 2),
    "whole": (3, 102, 34),
    "downward": (60, -8, 18),
    "constant": (7, 7, 5),
    "thirds": (0, 1, 4),
    "across-zero": (-1.5, 0.7, 1031),
    "past-float32": (2**24 + 1, 2**24 + 61, 21),
    "long": (0, 1024, LONG),
}
_FILLS = ("fine", "zero", "lowest", "highest", "tiny", "infinite", "nan")


def _holds(dtype: DType, *numbers: float) -> bool:
    """Integers must be held exactly; a float dtype may round a fraction."""
    if not all(dtype.min <= number <= dtype.max for number in numbers):
        return False
    return all(
        dtype.round(number).item() == number or (dtype.is_float and number != int(number))
        for number in numbers
    )


def _number(d: Draw, value: Any) -> Any:
    """Rounded to the dtype, so that it is the same whenever a framework converts it."""
    return given(d, d.dtype.round(value).item(), d.dtype.name)


def _range(d: Draw) -> Call:
    bounds = dict(zip(("start", "end", "step"), (_number(d, x) for x in d["shape"]), strict=True))
    return Call({}, {**bounds, "dtype": DTypeName(d.dtype.name)})


def _arange(start: Any, end: Any, step: Any, dtype: str, case: Context) -> Any:
    start, end, step = (np.asarray(each).item() for each in (start, end, step))
    if not case.dtype.is_float:
        return np.array(range(start, end, step), np.int64)
    first, last, gap = (Fraction(float(each)) for each in (start, end, step))
    if case.conventions.get("step_from_second_value"):  # NumPy's rule
        step = case.dtype.round(start + step).item() - start
    offsets = np.arange(math.ceil((last - first) / gap), dtype=case.dtype.wide) * step
    # A vector loop adds a block's offset, then a lane's: two products and two sums.
    return Near(start + offsets, magnitude=2 * (abs(start) + np.abs(offsets)))


def _space(d: Draw) -> Call:
    start, stop, num = d["shape"]
    ends = {"start": _number(d, start), "stop": _number(d, stop)}
    return Call({}, {**ends, "num": given(d, num, "int32"), "dtype": DTypeName(d.dtype.name)})


def _can_space(row: dict[str, Any]) -> bool:
    """Libraries round fractions to integers differently, so integer steps are whole."""
    (start, stop, num), dtype = row["shape"], DTYPES[row["dtype"]]
    return _holds(dtype, start, stop) and (dtype.is_float or (stop - start) % max(num - 1, 1) == 0)


def _linspace(start: Any, stop: Any, num: Any, dtype: str, case: Context) -> Any:
    start, stop, num = (np.asarray(each).item() for each in (start, stop, num))
    index, gaps = np.arange(num), max(num - 1, 1)
    if not case.dtype.is_float:
        return start + index * ((stop - start) // gaps)
    share = index.astype(case.dtype.wide) / gaps
    # The difference, the step, its multiple and the sum each round once. The ends are exact.
    magnitude = np.where((index == 0) | (index == gaps), 0, 2 * (abs(start) + abs(stop)))
    return Near(start * (1 - share) + stop * share, magnitude=magnitude)


def _fill(d: Draw, dtype: DType) -> Any:
    """The limits of int64 show a value that has passed through a float."""
    fills = {
        "fine": fine(dtype),
        "zero": -0.0,
        "lowest": dtype.min + (not dtype.is_inexact),
        "highest": dtype.max,
        "tiny": dtype.smallest_normal,
        "infinite": -math.inf,
        "nan": math.nan,
    }
    return dtype.round(fills[d["fill"]] * (1 - 0.5j if dtype.is_complex else 1)).item()


def _can_fill(row: dict[str, Any]) -> bool:
    return row["fill"] in _FILLS[:4] or DTYPES[row["dtype"]].is_float


def _full(d: Draw) -> Call:
    size, value = list(d["shape"]), given(d, _fill(d, d.dtype), d.dtype.name)
    attrs = {"shape": given(d, size) if size else size, "fill_value": value}
    return Call({}, {**attrs, "dtype": DTypeName(d.dtype.name)})


def _like(d: Draw) -> Call:
    """With `convert`, x has another dtype, which must not narrow the value."""
    other = "int32" if d.dtype.is_inexact else "float32"
    x = d.tensor(d["shape"], "special", other if d["convert"] else None)
    dtype = DTypeName(d.dtype.name) if d["convert"] else None
    return Call({"x": x}, {"fill_value": _fill(d, d.dtype), "dtype": dtype})


def _identity(d: Draw) -> Call:
    rows, columns = (given(d, each) for each in d["shape"])
    return Call({}, {"num_rows": rows, "num_columns": columns, "dtype": DTypeName(d.dtype.name)})


def _eye(num_rows: Any, num_columns: Any, dtype: str, case: Context) -> Any:
    return np.eye(plain(num_rows), plain(num_columns), dtype=case.dtype.storage)


def _invalid(**attrs: Any) -> Build:
    return lambda d: Call({}, {**attrs, "dtype": DTypeName(d.dtype.name)})


def _python_data(d: Draw) -> Call:
    data = d.values(d["shape"]).tolist()
    return Call({}, {"data": data, "dtype": DTypeName(d.dtype.name)})


def _powers(d: Draw) -> Call:
    start, stop, base = d["range"]
    attrs = {"start": start, "stop": stop, "num": d["shape"][0], "base": base}
    return Call({}, {**attrs, "dtype": DTypeName(d.dtype.name)})


def _logspace(start: float, stop: float, num: int, base: float, dtype: str, case: Context) -> Near:
    exponents = _linspace(start, stop, num, dtype, case)
    exact = base**exponents.exact
    return Near(exact, 16, magnitude=exact * abs(math.log(base)) * exponents.magnitude)


def _lengths(d: Draw) -> Call:
    rows, longest = d["shape"]
    lengths = d.wrap(d.rng.integers(0, longest + 1, rows))
    return Call({"x": lengths}, {"maxlen": longest, "dtype": DTypeName(d["to"])})


def _sequence_mask(x: Any, maxlen: int, dtype: str) -> Near:
    return Near((np.arange(maxlen) < x[..., None]).astype(DTYPES[dtype].wide), dtype=dtype)


OPS = [
    by_signature(
        "logspace",
        _logspace,
        ("float32", "float64"),
        _powers,
        Signature(
            vector=lambda count=7: (count,),
            lacks={"large": "A range has no rows.", "empty-count": "Paddle refuses no points."},
        ),
        layout=None,
        range={
            "decades": (-3.0, 4.0, 10.0),
            "downward": (5.0, -2.5, 2.0),
            "shrinking": (0.0, 9.0, 0.5),
        },
    ),
    by_signature(
        "sequence_mask",
        _sequence_mask,
        ("int32", "int64"),
        _lengths,
        Signature(
            batch=lambda rows=5, longest=7: (rows, longest),
            lacks={"empty-longest": "Paddle refuses a mask with no places."},
        ),
        to=("bool", "int64", "float32"),
    ),
    by_signature(
        "to_tensor",
        lambda data, dtype: np.array(data, DTYPES[dtype].wide),
        EVERY,
        _python_data,
        Signature(
            matrix=lambda height=5, width=7: (height, width),
            scalar=lambda: (),
            lacks={"large": "A list has no rows to repeat on the device."},
            longest=259,
        ),
        refusals={
            "ragged": lambda d: Call({}, {"data": [[1, 2], [3]], "dtype": DTypeName("float32")})
        },
        layout=None,
        values=COPIED,
    ),
    Op(
        "arange",
        _arange,
        REALS,
        [
            Grid(
                _range,
                where=lambda row: _holds(DTYPES[row["dtype"]], *row["shape"]),
                shape={label: list(each) for label, each in _RANGES.items()},
                given=GIVEN,
                call=_FORMS,
            )
        ],
        refusals={"zero-step": _invalid(start=0, end=5, step=0)},
    ),
    Op(
        "eye",
        _eye,
        EVERY,
        [
            Grid(
                _identity,
                shape={
                    "empty": [0, 3],
                    "one": [1, None],
                    "square": [33, None],
                    "wide": [5, 67],
                    "tall": [67, 5],
                    "long": [259, 257],
                },
                given=GIVEN,
                call=_FORMS,
            )
        ],
        refusals={"negative-size": _invalid(num_rows=-1, num_columns=3)},
    ),
    Op(
        "full",
        lambda shape, fill_value, dtype: np.full(plain(shape), fill_value),
        EVERY,
        [Grid(_full, where=_can_fill, shape=shapes.SINGLE, fill=_FILLS, given=GIVEN, call=_FORMS)],
        refusals={"negative-size": _invalid(shape=[2, -3], fill_value=1.0)},
        probe=lambda dtype: {
            "shape": "matrix",
            "fill": "fine",
            "given": "constant",
            "call": "plain",
        },
    ),
    Op(
        "full_like",
        lambda x, fill_value, dtype: np.full(x.shape, fill_value),
        EVERY,
        [
            Grid(
                _like,
                where=_can_fill,
                shape=shapes.SINGLE,
                layout=LAYOUTS,
                fill=_FILLS,
                convert=[False, True],
            )
        ],
    ),
    Op(
        "linspace",
        _linspace,
        REALS,
        [
            Grid(
                _space,
                where=_can_space,
                shape={label: list(each) for label, each in _SPACES.items()},
                given=GIVEN,
                call=_FORMS,
            )
        ],
        refusals={"negative-size": _invalid(start=0, stop=1, num=-1)},
    ),
]

_COUNTED = {"large": "Each element depends on its own place."}
SIGNATURES = {
    "arange": Signature(
        upward=lambda count=7: [2, 2 + 3 * count, 3],
        downward=lambda count=7: [2, 2 - count, -1],
        lacks=_COUNTED,
    ),
    "eye": Signature(matrix=lambda height=5, width=7: [height, width], lacks=_COUNTED),
    "full": ONE_OPERAND.but(models=HIDDEN_STATES),
    "full_like": ONE_OPERAND.but(models=HIDDEN_STATES),
    "linspace": Signature(
        downward=lambda count=7: [60, 60 - 2 * max(count - 1, 1), count], lacks=_COUNTED
    ),
}
