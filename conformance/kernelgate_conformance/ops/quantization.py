"""Symmetric int8 and int4 weights, with a scale for each output or each group of its inputs.

Kernels pack their codes to suit the chip. So the ops here hold one code in each int8, as an
(inputs, outputs) matrix, and each backend's call packs or unpacks them.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Holds, Near, Shaped
from kernelgate_conformance.device.messages import DTypeName
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._layers import BOTH, operand, parameter, product
from kernelgate_conformance.spec import Context, Op

FAMILY = "language models"

_FORMATS: dict[str, Any] = {"bits": (8, 4), "group_size": (-1, 64, 128)}

#: The bits of the fraction, and the exponent's bias.
_FLOAT8 = {"float8_e4m3fn": (3, 7), "float8_e5m2": (2, 15)}


def _top_code(bits: int) -> int:
    return (1 << (bits - 1)) - 1


def _groups(rows: int, group_size: int) -> int:
    return 1 if group_size == -1 else rows // group_size


def _quantize_call(d: Draw) -> Call:
    if d["values"] not in ("outliers", "zero-column"):
        return Call({"x": operand(d, d["shape"])}, d.pick(*_FORMATS))
    x = d.values(d["shape"], "ordinary")
    if d["values"] == "outliers":
        x[-1, ::3], x[0, 1::3] = -100, 60
    else:
        x[:, 1] = 0
    return Call({"x": d.wrap(x)}, d.pick(*_FORMATS))


def nearest_codes(outputs: list[Any], x: Any, steps: Any, top: int, slack: float) -> str | None:
    """A column of zeros has no step, so any code stands for it."""
    codes, ideal = outputs[0].astype(float), x / np.where(steps == 0, 1, steps)
    wrong = (steps > 0) & (np.abs(codes - ideal) > 0.5 + slack * np.abs(ideal))
    wrong |= (steps > 0) & (np.abs(codes) > top)
    if not wrong.any():
        return None
    at = tuple(map(int, np.argwhere(wrong)[0]))
    return f"{wrong.sum()} codes are not the nearest: {codes[at]:g} for {ideal[at]:.5g} at {[*at]}"


def _quantize(x: Any, bits: int, group_size: int, case: Context) -> list[Any]:
    groups, top = _groups(len(x), group_size), _top_code(bits)
    scale = np.max(np.abs(x).reshape((groups, -1, x.shape[1])), 1) / top
    steps = np.repeat(scale, len(x) // groups, 0)
    # The quotient may use the scale as stored, and be stored itself.
    codes = Holds(nearest_codes, x, steps, top, case.dtype.eps + 2 * case.dtype.accumulator.eps)
    return [Shaped(x.shape, "int8"), Near(scale, magnitude=2 * scale), codes]


def _linear_call(d: Draw) -> Call:
    batch, inputs, outputs = d["shape"]
    top, groups = _top_code(d["bits"]), _groups(inputs, d["group_size"])
    codes = d.rng.integers(-top, top, (inputs, outputs), endpoint=True)
    codes[::64] = top * d.rng.choice([-1, 1], outputs)  # as in any group that was quantised
    scale: Any = d.values((groups, outputs), "positive") / top
    if d["values"] == "integers":
        scale = 2.0 ** d.rng.integers(-6, -3, scale.shape)
    attrs = {
        "weight": d.wrap(codes, "int8", "contiguous"),
        "scale": d.wrap(scale, layout="contiguous"),
        "bias": parameter(d, (outputs,)) if d["bias"] else None,
    }
    return Call({"x": d.tensor((*batch, inputs))}, attrs | d.pick(*_FORMATS))


def _linear(
    x: Any, weight: Any, scale: Any, bias: Any, bits: int, group_size: int, case: Context
) -> Near:
    steps = np.repeat(scale, len(weight) // len(scale), 0)
    size = np.matmul(np.abs(x), np.abs(weight) * steps)
    near = product(case, np.matmul(x, weight * steps), size, len(weight) + 1, bias)
    if case.classes.get("values") != "integers":  # whose scales are powers of two
        # Each weight may be rounded to the dtype. Those errors are independent, so they add
        # as a random walk, of which eight times the longest steps' deviation is never reached.
        walk = np.sqrt(np.matmul(x * x, (weight * steps) ** 2) / 3)
        near.stored = np.minimum(size, 8 * walk) / 2 + (0 if bias is None else near.stored)
    return near


def _decoded(codes: Any, form: str) -> Any:
    """The numbers that int8 codes stand for. Those of a float8 are its bits."""
    if form == "int8":
        return codes.astype(float)
    fraction_bits, bias = _FLOAT8[form]
    exponent, fraction = np.divmod(codes & 127, 1 << fraction_bits)
    digits = fraction + (exponent > 0) * 2.0**fraction_bits
    return np.where(codes < 0, -digits, digits) * 2.0 ** (
        np.maximum(exponent, 1) - bias - fraction_bits
    )


def _scaled_call(d: Draw) -> Call:
    rows, inner, columns = d["shape"]
    # Finite codes: all of them, or those up to 4.
    top = {"int8": 127, "float8_e4m3fn": 126, "float8_e5m2": 123}[d["format"]]
    top = top if d["codes"] == "all" else 68

    def codes(*shape: int) -> Any:
        size, negative = d.rng.integers(0, top, shape, endpoint=True), d.rng.random(shape) < 0.5
        return d.wrap(
            np.where(negative, -1 - size if d["format"] == "int8" else size - 128, size), "int8"
        )

    def scale(*shape: int) -> Any:
        largest = abs(_decoded(np.array(top), d["format"]))
        sizes = (
            d.values(shape if d["scales"] == "rows" else (1, 1), "positive", "float32") / largest
        )
        return d.wrap(sizes, "float32", "contiguous")

    inputs = {"x": codes(rows, inner), "y": codes(columns, inner)}
    attrs = {"x_scale": scale(rows, 1), "y_scale": scale(1, columns)}
    attrs["bias"] = parameter(d, (columns,)) if d["bias"] else None
    return Call(inputs, {**attrs, "format": d["format"], "dtype": DTypeName(d.dtype.name)})


def _scaled(
    x: Any, y: Any, x_scale: Any, y_scale: Any, bias: Any, format: str, dtype: str, case: Context
) -> Near:
    """`y` is (columns, inner). The products add up in float32, or exactly in int32."""
    x, y = _decoded(x, format) * x_scale, _decoded(y, format).T * y_scale
    near = product(case, x @ y, np.abs(x) @ np.abs(y), len(y) + 16, bias)
    return replace(near, products=None)


_SCALED = Grid(
    _scaled_call,
    shape={"decode": (1, 256, 64), "odd": (19, 48, 16), "deep": (32, 4112, 16)},
    format=("float8_e4m3fn", "float8_e5m2", "int8"),
    codes=("moderate", "all"),
    scales=("tensor", "rows"),
    bias=BOTH,
)
_QUANTIZE = Grid(
    _quantize_call,
    values=("ordinary", "negative", "ties", "hundreds", "outliers", "zero-column"),
    shape={"square": (128, 128), "narrow": (256, 32)},
    layout=LAYOUTS[:4],
    **_FORMATS,
)
_LINEAR = Grid(
    _linear_call,
    values=("ordinary", "positive", "integers", "nan"),
    shape={"decode": ((1,), 256, 64), "odd": ((19,), 128, 64), "tokens": ((2, 3), 384, 128)},
    layout=LAYOUTS[:4],
    bias=BOTH,
    **_FORMATS,
)

OPS = [
    Op(
        "scaled_matmul",
        _scaled,
        FLOATS[:3],
        [_SCALED],
        gradient=None,
        composite_dtypes=(),
        judges_given_calls=False,
    ),
    Op("weight_only_linear", _linear, FLOATS[:3], [_LINEAR], gradient=None),
    Op("weight_quantize", _quantize, FLOATS[:3], [_QUANTIZE], gradient=None),
]

# Kernels pack whole tiles of weights.
_NO_WEIGHTS = dict.fromkeys(("empty-inputs", "empty-outputs"), "A layer has weights to pack.")
SIGNATURES = {
    "scaled_matmul": Signature(
        tokens=lambda rows=3, inputs=2, outputs=1: (rows, 16 * inputs, 16 * outputs),
        lacks=_NO_WEIGHTS,
    ),
    "weight_only_linear": Signature(
        tokens=lambda rows=3, inputs=1, outputs=1: ((rows,), 128 * inputs, 64 * outputs),
        lacks=_NO_WEIGHTS,
        models={"projection": {"rows": 513, "inputs": 6, "outputs": 12}},
    ),
    "weight_quantize": Signature(
        matrix=lambda inputs=1, outputs=1: (128 * inputs, 32 * outputs),
        lacks={**_NO_WEIGHTS, "large": "Its codes are packed across rows and columns."},
    ),
}
