"""How ops that treat each element alone get their inputs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.device.layouts import from_storage
from kernelgate_conformance.device.messages import Array
from kernelgate_conformance.device.wire import PERIOD, repeat
from kernelgate_conformance.dtypes import COMPLEX, FLOATS
from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import FORMS, LAYOUTS, Grid, Levels
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.inputs.values import ELEMENTWISE, around
from kernelgate_conformance.spec import Gradient, Op

Adjust = Callable[[Draw, Array, Array], tuple[Array, Array]]

_DISTINCT = 160

#: For an op whose `shape` is that of its one operand.
ONE_OPERAND = Signature(
    matrix=lambda rows=5, columns=7: (rows, columns),
    scalar=lambda: (),
)
TWO_OPERANDS = Signature(
    same=lambda rows=5, columns=7: ((rows, columns), (rows, columns)),
    outer=lambda rows=5, columns=7: ((rows, 1), (1, columns)),
    row_left=lambda columns=7: ((columns,), (3, columns)),
    scalar_left=lambda columns=7: ((), (columns,)),
    scalar_right=lambda columns=7: ((3, columns), ()),
    scalars=lambda: ((), ()),
)
#: A batch of hidden states, past the 2^24 elements that float32 can count.
HIDDEN_STATES = {"hidden-states": {"rows": 4101, "columns": 4096}}


def _repeating(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A long vector repeats a short one, which spares the reference most of its work."""
    return (PERIOD,) if len(shape) == 1 and shape[0] > 8 * PERIOD else shape


def _call(
    d: Draw, shapes: Sequence[tuple[int, ...]], attrs: Iterable[str], **inputs: Array
) -> Call:
    call = Call({}, d.pick(*attrs))
    for (name, data), shape in zip(inputs.items(), shapes, strict=True):
        if data.shape != shape:
            data, call.period = repeat(d.dtype.round(data), shape), PERIOD
        call.inputs[name] = d.wrap(data, expand=True)
    return call


def _with_edges(d: Draw, x: Array, edges: Sequence[float]) -> Array:
    """Mixes the op's own thresholds, and its attributes', into the class "edges"."""
    points = [*edges, *(value for value in d.row.values() if isinstance(value, float))]
    if d["values"] != "edges" or not points:
        return x
    return np.where(d.rng.random(x.shape) < 0.4, d.rng.choice(around(points, d.dtype), x.shape), x)


def _into(domain: tuple[float, float], x: Array) -> Array:
    low, high = domain
    if high == np.inf:
        return np.asarray(low + np.abs(x))
    return np.asarray(low + (high - low) * (1 + np.tanh(x.astype(float) / 2)) / 2)


def _every_value(dtype: str) -> Array:
    bits = np.arange(1 << 16, dtype=np.uint16)
    values = from_storage(bits if dtype == "bfloat16" else bits.view(np.float16), dtype).data
    return np.where(np.isnan(values), np.nan, values)


def unary(
    name: str,
    reference: Callable[..., Any],
    ulps: float = 0,
    dtypes: Sequence[str] = FLOATS,
    *,
    domain: tuple[float, float] | None = None,
    edges: Sequence[float] = (),
    slow: bool = False,
    where: Callable[[dict[str, Any]], bool] | None = None,
    derivative: Callable[..., Any] | None = None,
    **attributes: Any,
) -> Op:
    """Ordinary values keep to `domain`; other classes stray from it on purpose.

    `slow` marks a reference that needs mpmath in float64. Without a `derivative`, the reference
    is differentiated step by step.
    """

    def build(d: Draw) -> Call:
        distinct = _DISTINCT if slow and d.dtype.precision == 53 else None
        x = d.values(_repeating(d["shape"]), distinct=distinct)
        if domain and d["values"] == "ordinary" and d.dtype.is_float:
            x = _into(domain, x)
        return _call(d, [d["shape"]], attributes, x=_with_edges(d, x, edges))

    axes: dict[str, Any] = {"values": ELEMENTWISE, "shape": shapes.SINGLE, "layout": LAYOUTS}
    grid = Grid(build, where=where, **axes, call=FORMS, **attributes)
    sweep = Grid(
        lambda d: Call({"x": d.wrap(_every_value(d.dtype.name))}, d.pick(*attributes)),
        dtypes=("float16", "bfloat16"),
        depth="deep",
        values=["every"],
        **attributes,
    )
    gradient = Gradient(derivative)
    op = Op(name, reference, dtypes, [grid, sweep], ulps, elementwise=True, gradient=gradient)
    return op.but(signatures=[ONE_OPERAND])


def _partner(d: Draw, x: Array, shape: tuple[int, ...]) -> Array:
    """Mostly of the same class as `x`; in part ordinary, equal to it, or its neighbour."""
    y, choice = d.values(shape), d.rng.random(shape)
    y = np.where(choice < 0.2, d.values(shape, "ordinary"), y)
    if x.shape != shape or d.dtype.name == "bool":
        return y
    step = d.dtype.ulp(np.abs(x).astype(float)) if d.dtype.is_inexact else 1
    return np.where(choice > 0.93, x, np.where(choice > 0.88, d.dtype.round(x + step), y))


#: Python numbers as the second operand, which often select another kernel.
SCALARS = (-2, -1, -0.5, 0, 0.5, 1, 2, 3, 2.5)


def with_far_complex(op: Op, operands: str = "x") -> Op:
    """For an op that needs |z|^2, which must be scaled first."""

    def build(d: Draw) -> Call:
        return Call({name: d.tensor((263,)) for name in operands})

    return op.but(grids=[*op.grids, Grid(build, dtypes=COMPLEX, values=["far"])])


def _aliased(d: Draw) -> Call:
    x = d.tensor((1031,))
    return Call({"x": x, "y": x})


def _of_two_dtypes(d: Draw) -> Call:
    """Every framework gives two floating tensors the wider dtype."""
    x, y = d.tensor((263,)), d.tensor((263,), dtype=d["other"])
    return Call({"x": x, "y": y} if d["side"] == "right" else {"x": y, "y": x})


def mismatched(d: Draw) -> Call:
    return Call({"x": d.tensor((2, 3)), "y": d.tensor((4,), "positive")})


def binary(
    name: str,
    reference: Callable[..., Any],
    ulps: float = 0,
    dtypes: Sequence[str] = FLOATS,
    *,
    adjust: Adjust | None = None,
    scalars: Sequence[float] = (),
    promotes: bool = False,
    values: Sequence[str] = ELEMENTWISE,
    attributes: Mapping[str, Levels] | None = None,
    derivative: Callable[..., Any] | None = None,
    large_scalar: bool = True,
) -> Op:
    """`adjust` moves the operands away from inputs for which the op is not defined."""
    named: dict[str, Any] = dict(attributes or {})

    def build(d: Draw) -> Call:
        left, right = map(_repeating, d["shape"])
        x = d.values(left)
        y = _partner(d, x, right)
        x, y = adjust(d, x, y) if adjust else (x, y)
        return _call(d, d["shape"], named, x=np.asarray(x), y=np.asarray(y))

    def with_scalar(d: Draw) -> Call:
        x, y = d.values((263,)), d["scalar"]
        if adjust:
            x = adjust(d, x, d.dtype.round(y))[0]
        return Call({"x": d.wrap(x), "y": float(y) if d.dtype.is_inexact else y})

    def fits(row: dict[str, Any]) -> bool:
        return row["dtype"] in FLOATS or (isinstance(row["scalar"], int) and row["scalar"] > 0)

    grids = [Grid(build, values=values, shape=shapes.PAIRS, layout=LAYOUTS, call=FORMS, **named)]
    if not adjust and not named:
        few = [x for x in ("int32", "float32") if x in dtypes]
        grids.append(Grid(_aliased, dtypes=few, operands=["same"], call=("plain", "inplace")))
    if scalars:
        usual = [x for x in ("int32", "int64", *FLOATS) if x in dtypes]
        classes = ("ordinary", "wide", "special")
        grids.append(Grid(with_scalar, dtypes=usual, where=fits, values=classes, scalar=scalars))
    if scalars and "int64" in dtypes and large_scalar:
        # The first integer that float64 cannot hold.
        grids.append(Grid(with_scalar, dtypes=["int64"], values=["wide"], scalar=[2**53 + 1]))
    if promotes:
        grids.append(
            Grid(
                _of_two_dtypes,
                dtypes=("float32", "float64"),
                full=True,
                other=("float16", "bfloat16", "float32"),
                side=("left", "right"),
                where=lambda row: row["other"] != row["dtype"],
            )
        )
    refusals = {"mismatched-shapes": mismatched}
    gradient = Gradient(derivative)
    op = Op(name, reference, dtypes, grids, ulps, refusals, elementwise=True, gradient=gradient)
    return op.but(signatures=[TWO_OPERANDS])
