"""The vector-Jacobian product, for a random cotangent."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Answer, Near, Refused, Shaped
from kernelgate_conformance.autodiff.gradients import differentiable_inputs, gradient_answers
from kernelgate_conformance.cases import Case, Kind
from kernelgate_conformance.device.messages import Tensor
from kernelgate_conformance.dtypes import DTYPES, FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Grid, Labels
from kernelgate_conformance.kinds._sampling import Sample, SmallSample
from kernelgate_conformance.spec import Context, Op

_NOT_DIFFERENTIABLE = frozenset(
    """argmax argmin argsort all any bincount count_nonzero floor_divide isfinite isinf isnan
    nextafter nonzero one_hot searchsorted signbit unique weight_only_linear weight_quantize
    """.split()  # noqa: SIM905
)
_FAMILIES_WITHOUT = ("comparison and logic", "creation", "optimizer steps", "random")

#: Infinities and overflow have no derivative. "ties" holds zero and the usual kinks.
_VALUES = ("ordinary", "near-zero", "large", "ties", "offset", "integers", "masked", "near-one")
_MORE_VALUES = {
    **dict.fromkeys(("cumprod", "prod"), ("signs", "zeros")),
    **dict.fromkeys(("fmax", "fmin", "nan_to_num"), ("special",)),
    **dict.fromkeys(("nanmean", "nansum"), ("nan",)),
    **dict.fromkeys(("relu6", "softplus"), ("edges",)),
}
#: Their references take time in the square of the axis's length.
_SHORT_AXES_ONLY = ("cumprod", "logcumsumexp")
#: Which inputs require a gradient.
_WRT = {"all": slice(None), "first": slice(1), "rest": slice(1, None)}


def is_differentiable(op: Op) -> bool:
    if op.name == "dropout":
        return True
    excluded = op.name in _NOT_DIFFERENTIABLE or op.family in _FAMILIES_WITHOUT
    inexact = any(DTYPES[name].is_inexact for name in op.dtypes)
    return inexact and not (excluded or op.only_kind or op.random or op.mutates)


def sample(form: type[Sample], op: Op, grid: Grid, **axes: Any) -> Sample:
    """The part of a grid on which the op can be differentiated."""
    if op.name in _SHORT_AXES_ONLY:
        shapes = grid.axes["shape"].items()
        axes["shape"] = {label: x for label, x in shapes if math.prod(x[0]) < 2000}
    if "constant" in grid.axes.get("given", ()):
        axes["given"] = ["constant"]
    if "scalar" in grid.axes:
        axes["values"] = ["ties"]  # so that every scalar meets zero
    if "sorted" in grid.axes:
        axes["sorted"] = [True]
    if op.name == "cast":
        axes["to"] = [name for name in grid.axes["to"] if name in FLOATS]
    found = form.of(grid, (*_VALUES, *_MORE_VALUES.get(op.name, ())), **axes)
    if "crossed" in grid.axes.get("bounds", ()):  # only a forward case can say if that is refused
        found = found.narrowed(lambda _: False)
    if op.name == "det":  # kernels take its derivative through the inverse
        found = found.narrowed(lambda row: row["values"] != "singular")
    if op.name == "cholesky":  # only the Hermitian part of its gradient is defined
        found = found.narrowed(lambda row: row["dtype"] in FLOATS)
    if op.name == "scaled_dot_product_attention":  # a query that sees no key has no answer
        found = found.narrowed(lambda row: row.get("mask") != "masked-row")
    if "ceil_mode" in grid.axes:
        found = found.narrowed(lambda row: not row["ceil_mode"] or _has_one_shape(op, grid, row))
    return found


def _has_one_shape(op: Op, grid: Grid, row: dict[str, Any]) -> bool:
    """A cotangent must fit every backend, and some keep a last window that is all padding."""
    call = grid.build(Draw("float32", {**row, "values": "ordinary"}, 0))
    ways = (Context(DTYPES["float32"], {}, {"keeps_empty_window": x}) for x in (False, True))
    first, second = (np.shape(getattr(op.answers(call, way)[0], "exact", ())) for way in ways)
    return first == second


@cache
def _grids(op: Op) -> list[Grid]:
    return [_with_wrt(op, grid) for grid in op.grids if grid.depth != "deep"]


def _with_wrt(op: Op, grid: Grid) -> Sample:
    found = sample(Sample if grid is op.grids[0] else SmallSample, op, grid, wrt=list(_WRT))
    several: dict[tuple[str, ...], bool] = {}

    def has_choice(row: Labels) -> bool:
        """Leaving an input out needs two. Only a built call shows how many it has."""
        dtype, classes = row
        if classes["wrt"] == "all":
            return True
        key = tuple(x for axis, x in classes.items() if axis not in ("values", "layout", "wrt"))
        if key not in several:
            with np.errstate(all="ignore"):
                call = grid.build(Draw(dtype, found.values_of(classes), 0))
            several[key] = len(differentiable_inputs(call)) > 1
        return several[key]

    found.worthwhile = has_choice
    return found


def _cotangent(draw: Draw, answer: Near | Shaped) -> Tensor | None:
    """Whole numbers go with whole inputs, so that sums stay exact."""
    if not isinstance(answer, Near) or np.asarray(answer.exact).dtype.kind not in "fc":
        return None
    values = "integers" if draw.row.get("values") == "integers" else "ordinary"
    tensor = draw.tensor(np.shape(answer.exact), values, answer.dtype)
    if np.any(answer.free):  # an unspecified element, such as one written twice, has no gradient
        layout = "contiguous" if tensor.layout == "expanded" else tensor.layout
        return draw.wrap(np.where(answer.free, 0, tensor.data), answer.dtype, layout)
    return tensor


def differentiated(case: Case, call: Call) -> Call:
    """Adds the options that the device's gradient mode takes."""
    draw, inputs = case.draw(salt="cotangent"), differentiable_inputs(call)
    if case.op.random:
        call = replace(call, attrs={**call.attrs, "draws": 1})
    forward = case.op.answers(call, case.context({}))
    cotangents = [_cotangent(draw, each) for each in forward if isinstance(each, Near | Shaped)]
    if case.op.name == "batch_norm":  # its other outputs are the running statistics
        del cotangents[1:]
    wrt = inputs[_WRT[case.classes.get("wrt", "all")]] or inputs
    return replace(call, mode="gradient", options={"wrt": wrt, "cotangents": cotangents})


class Gradient(Kind):
    name = "gradient"

    def grids(self, op: Op) -> Sequence[Grid]:
        return _grids(op) if is_differentiable(op) else ()

    def dtypes(self, op: Op) -> Sequence[str]:
        return [name for name in op.dtypes if DTYPES[name].is_inexact]

    def call(self, case: Case) -> Call:
        return differentiated(case, super().call(case))

    def answers(self, case: Case, call: Call, conventions: Mapping[str, Any]) -> list[Answer]:
        context = case.context(conventions)
        if case.op.random:  # dropout, whose gradient is a dropout of the cotangent
            (cotangent,) = call.options["cotangents"]
            return case.op.answers(replace(call, inputs={"x": cotangent}), context)
        forward = case.op.answers(call, context) if conventions else []
        refusals: list[Answer] = [each for each in forward if isinstance(each, Refused)]
        return refusals or gradient_answers(case.op, call, context)


KIND = Gradient()
