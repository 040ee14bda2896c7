"""Unary ops that take attributes: casting, scaling and clamping."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import MustRaise, Near
from kernelgate_conformance.autodiff.derivatives import clipped
from kernelgate_conformance.device.messages import DTypeName
from kernelgate_conformance.dtypes import BOOL, DTYPES, FLOATS, REALS
from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import FORMS, LAYOUTS, Grid
from kernelgate_conformance.inputs.values import ELEMENTWISE, around
from kernelgate_conformance.ops._elementwise import HIDDEN_STATES, ONE_OPERAND, unary
from kernelgate_conformance.spec import Context, Gradient, Op

FAMILY = "unary"


def _cast(x: Any, dtype: str) -> Near:
    to = DTYPES[dtype]
    if dtype == "bool":
        return Near(x != 0)
    if not to.is_float and x.dtype.kind != "f":
        return Near(x.astype(to.storage), dtype=dtype)
    wide = x.astype(np.longdouble)
    if not to.is_float:
        whole = np.trunc(wide)
        fits = (whole >= to.min) & (whole < 2.0 ** to.max.bit_length())  # else C leaves it open
        return Near(np.where(fits, whole, 0).astype(to.storage), dtype=dtype, free=~fits)
    ulp = to.ulp(wide)
    nearest = to.round(np.where(np.isfinite(wide), np.round(wide / ulp) * ulp, wide))
    # Most hardware reaches 16 bits by way of float32, which rounds twice.
    twice = [to.round(wide.astype(np.float32))] if to.precision < 24 else []
    return Near(nearest, dtype=dtype, also=twice)


def _cast_input(d: Draw) -> Call:
    to, x = DTYPES[d["to"]], d.values(d.row.get("shape", (523,)))
    if d["values"] == "ties" and to.is_float and d.dtype.precision > to.precision:
        near = to.round(d.rng.standard_normal(x.shape)).astype(float)
        x = near + to.ulp(near) / 2
    if d["values"] == "edges":
        limits = around([to.max, to.max * (1 + to.eps / 4), to.smallest_normal], d.dtype)
        x = np.where(d.rng.random(x.shape) < 0.3, d.rng.choice(limits, x.shape), x)
    return Call({"x": d.wrap(x, expand=True)}, {"dtype": DTypeName(to.name)})


def _converting(d: Draw) -> Call:
    x = np.concatenate([d.values((131,), each) for each in ("huge", "ordinary")])
    return Call({"x": d.wrap(x)}, {"dtype": DTypeName(d["pair"][1])})


def _scale(x: Any, scale: float, bias: float, bias_after_scale: bool, case: Context) -> Near:
    if not case.dtype.is_float:
        scale, bias = int(scale), int(bias)
        return Near(x * scale + bias if bias_after_scale else (x + bias) * scale)
    exact = x * scale + bias if bias_after_scale else (x + bias) * scale
    size = np.abs(x * scale) + abs(bias * scale) + abs(bias)
    return Near(exact, 1, magnitude=size if bias else 0, peak=size)


def _whole_for_integers(row: dict[str, Any]) -> bool:
    return row["dtype"] in FLOATS or all(row[name] % 1 == 0 for name in ("scale", "bias"))


def _clip(x: Any, min: Any, max: Any, case: Context) -> Near | MustRaise:
    """The upper bound wins where they cross, unless the backend says that it refuses that."""
    if case.conventions.get("ordered_bounds") and case.classes.get("bounds") == "crossed":
        return MustRaise("crossed-bounds")
    raised = x if min is None else np.maximum(x, min)
    return Near(raised if max is None else np.minimum(raised, max), signed_zero=False)


def _clip_input(d: Draw) -> Call:
    def bound(value: Any) -> Any:
        if value is None:
            return None
        if d["given"] == "tensor":
            return d.wrap(value, layout="contiguous")
        return float(value) if d.dtype.is_float else int(value)

    low, high = map(bound, d["bounds"])
    return Call({"x": d.tensor(d["shape"])}, {"min": low, "max": high})


def _nan_to_num(x: Any, nan: float, posinf: Any, neginf: Any, case: Context) -> Any:
    top = case.dtype.max if posinf is None else posinf
    bottom = case.dtype.min if neginf is None else neginf
    return np.where(np.isnan(x), nan, np.where(np.isinf(x), np.where(x > 0, top, bottom), x))


_BOUNDS = {
    "both": (-1.0, 2.0),
    "lower": (0, None),
    "upper": (None, 0),
    "equal": (1, 1),
    "negative": (-3, -1),
}
_CAST_VALUES = ("wide", "huge", "special", "ties", "edges", "ordinary")

OPS = [
    Op(
        "cast",
        _cast,
        BOOL + REALS,
        [
            Grid(_cast_input, full=True, values=_CAST_VALUES, to=BOOL + REALS),
            Grid(
                _cast_input,
                values=("ordinary", "subnormal"),
                shape=shapes.SINGLE,
                layout=LAYOUTS,
                to=("int32", "bfloat16", "float32"),
            ),
            # Each pair of dtypes is a class, so that a quick run has them all.
            Grid(
                _converting,
                full=True,
                where=lambda row: row["pair"][0] == row["dtype"],
                pair={f"{a}-{b}": (a, b) for a in BOOL + REALS for b in BOOL + REALS},
            ),
        ],
        elementwise=True,
        gradient=Gradient(definition=lambda x, dtype: x, axes={"to": FLOATS, "pair": []}),
        probe=lambda dtype: {
            "values": "ordinary",
            "to": "int32" if dtype == "float32" else "float32",
        },
    ),
    Op(
        "clip",
        _clip,
        ("int32", "int64", *FLOATS),
        [
            Grid(
                _clip_input,
                values=ELEMENTWISE,
                shape=shapes.SINGLE,
                layout=LAYOUTS,
                call=FORMS,
                bounds=_BOUNDS,
                given=["number", "tensor"],
            ),
            Grid(
                _clip_input,
                shape={"odd": (1031,)},
                bounds={"crossed": (2, -1)},
                given=["number", "tensor"],
            ),
        ],
        elementwise=True,
        # Only a forward case can say whether crossed bounds are refused.
        gradient=Gradient(clipped, axes={"bounds": [*_BOUNDS]}),
    ),
    unary(
        "nan_to_num", _nan_to_num, nan=[0.0, -2.5], posinf=[None, 7.0, 0.0], neginf=[None, -9.0]
    ).with_gradient(derivative=lambda x, **_: np.isfinite(x), values=["special"]),
    unary(
        "scale",
        _scale,
        0,
        ("int32", "int64", *FLOATS),
        where=_whole_for_integers,
        scale=[1.0, -3.0, 0.375],
        bias=[0.0, 2.0],
        bias_after_scale=[True, False],
        derivative=lambda x, scale, **_: scale,
    ),
]

SIGNATURES = {
    "cast": ONE_OPERAND.but(grid=1, large={"to": "bfloat16"}, models=HIDDEN_STATES),
    "clip": ONE_OPERAND,
}
