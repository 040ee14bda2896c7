"""The vector-Jacobian product, for a random cotangent."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Answer, MustRaise, Near, Shaped
from kernelgate_conformance.autodiff.gradients import differentiable_inputs, gradient_answers
from kernelgate_conformance.autodiff.second_order import second_gradient_answers
from kernelgate_conformance.cases import Case, Kind
from kernelgate_conformance.device.messages import Tensor, leaves
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.inputs.crossed import Crossed, commonest
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Grid, Labels, label_of
from kernelgate_conformance.inputs.signature import ROWS, Form, usual_sizes
from kernelgate_conformance.kinds import _derived
from kernelgate_conformance.kinds._sampling import Sample, SmallSample
from kernelgate_conformance.spec import Context, Gradient, Op

_FAMILIES_WITHOUT = ("comparison and logic", "creation", "optimizer steps")

#: Infinities and overflow have no derivative. "ties" holds zero and the usual kinks.
_VALUES = ("ordinary", "near-zero", "large", "ties", "offset", "integers", "masked", "near-one")
_COTANGENTS = ("expanded", "contiguous", "transposed", "stepped", "channels-last")
_MANY_TERMS = (1027, 259, 67)
#: Which inputs require a gradient.
_WRT = {"all": slice(None), "first": slice(1), "rest": slice(1, None)}


def is_differentiable(op: Op) -> bool:
    if op.gradient is None or op.family in _FAMILIES_WITHOUT or op.only_kind or op.mutates:
        return False
    inexact = any(DTYPES[name].is_inexact for name in op.dtypes)
    return inexact and (op.gradient.self_adjoint or not op.random)


def sample(form: type[Sample], op: Op, grid: Grid, **axes: Any) -> Sample:
    """The part of a grid on which the op can be differentiated."""
    gradient = op.gradient or Gradient()
    if "constant" in grid.axes.get("given", ()):
        axes["given"] = ["constant"]
    if "scalar" in grid.axes:
        axes["values"] = ["ties"]  # so that every scalar meets zero
    for axis in gradient.axes.keys() & grid.axes.keys():
        kept = {*map(label_of, gradient.axes[axis])}
        axes[axis] = {label: x for label, x in grid.axes[axis].items() if label in kept}
    found = form.of(grid, (*_VALUES, *gradient.values), **axes)
    return found.narrowed(gradient.where) if gradient.where else found


@cache
def _grids(op: Op) -> list[Grid]:
    found: list[Grid] = [_with_wrt(op, grid) for grid in op.grids if grid.depth != "deep"]
    derived = _derived.grids(op)
    if derived and "layout" in derived[0].axes:
        found.append(_backward(op, _with_cotangents(op, derived[0])))
    if derived:
        found += _in_16_bits(op, derived[0])
        own = (_in_complex, _with_long_sums, _of_last_output, _second_order)
        found += [each(op, derived[0]) for each in own]
    return found + [
        _backward(op, grid) for grid in derived if not grid.axes.keys() & {"out", "written"}
    ]


def _with_cotangents(op: Op, thin: Crossed) -> Crossed:
    """The cotangent's layout is free of the inputs': that of `sum` is expanded, whatever theirs."""
    name, form = next(iter(op.signatures[0].forms.items()))
    grid = thin.but(shape={name: form()}, layout=list(thin.axes["layout"])[:2])
    grid.axes = {"cotangent": {x: x for x in _COTANGENTS}, **grid.axes}
    return grid


def _in_16_bits(op: Op, thin: Crossed) -> list[Crossed]:
    """Every input's gradient in each narrow dtype, on a small shape, where bounds are tight."""
    grids = [_with_class(op, thin, "bits", "16") for _ in range(2)]
    for grid, dtype in zip(grids, ("float16", "bfloat16"), strict=True):
        grid.dtypes = [x for x in thin.dtypes or () if x == dtype]
        grid.most_rows = Crossed.most_rows if op.gradient and op.gradient.fused else 1
    return grids


def _with_class(op: Op, thin: Crossed, axis: str, label: str, **axes: Any) -> Crossed:
    """A class that only gradients have, by default on the usual sizes of the first form."""
    name, form = next(iter(op.signatures[0].forms.items()))
    forward = thin.but(**{"shape": {name: form()}, "layout": None, **axes})
    forward.axes = {axis: {label: label}, **forward.axes}
    return _backward(op, forward).but(wrt=["all"])


def _in_complex(op: Op, thin: Crossed) -> Crossed:
    """On a small shape, since a long product leaves the range and then has no answer."""
    values = {"values": ["ordinary"]} if "values" in thin.axes else {}
    grid = _with_class(op, thin, "field", "complex", **values)
    grid.dtypes = [x for x in thin.dtypes or () if DTYPES[x].is_complex]
    return grid


def _with_long_sums(op: Op, thin: Crossed) -> Crossed:
    """An operand that all rows share sums a term for each. With one sign, a narrow sum stalls."""
    deriving = _derived.Deriving(op, op.signatures[0])

    @cache
    def shape(form: Form) -> Any:
        """None where no operand is shared."""
        calls = (deriving.usual_call(form(**{ROWS: rows})) for rows in (2, 3))
        two, three = (
            [leaves(x.args)[n].data.size for n in differentiable_inputs(x)] for x in calls
        )
        if any(map(operator.eq, two, three)):
            return form(**{ROWS: deriving.largest(form, (ROWS,), _MANY_TERMS)})
        return None

    forms = {x: form for x, form in op.signatures[0].forms.items() if ROWS in usual_sizes(form)}
    signs = [x for x in ("positive", "negative") if x in deriving.base.axes.get("values", ())]
    grid = _with_class(
        op, thin, "sums", "long", shape=forms, **{"values": signs[:1]} if signs else {}
    )
    build, allowed = grid.build, grid.where or (lambda _: True)
    grid.build = lambda d: build(d.but(shape=shape(d["shape"])))
    grid.where = lambda row: bool(x := shape(row["shape"])) and allowed({**row, "shape": x})
    # It stalls soonest, and few CPUs have float16 kernels.
    grid.dtypes, grid.most_rows = [x for x in thin.dtypes or () if x == "bfloat16"], len(forms)
    return grid


def _of_last_output(op: Op, thin: Crossed) -> Crossed:
    """The other outputs get no cotangent at all, which a kernel must take for zeros."""
    grid = _with_class(op, thin, "used", "last-output")
    allowed = grid.where or (lambda _: True)

    @cache
    def has_several() -> bool:
        call = _derived.Deriving(op, op.signatures[0]).usual_call(op.signatures[0].first())
        draw = Draw(commonest(op.dtypes), {}, 0)
        found = op.answers(call, Context(draw.dtype))[: (op.gradient or Gradient()).outputs]
        return sum(bool(isinstance(x, Near) and _cotangent(draw, x)) for x in found) > 1

    grid.where = lambda row: not op.random and has_several() and allowed(row)
    return grid


def _second_order(op: Op, thin: Crossed) -> Crossed:
    grid = _with_class(op, thin, "derivative", "second")
    is_derivative = not op.random and (op.gradient or Gradient()).second_order
    grid.dtypes = [x for x in thin.dtypes or () if x in ("float32", "float64") and is_derivative]
    grid.other_dtypes = 1
    return grid


def _backward(op: Op, forward: Crossed) -> Crossed:
    """A derived class, in fewer rows than it has forward."""
    gradient, lead = op.gradient or Gradient(), next(iter(forward.axes))
    axes: dict[str, Any] = {"call": None, "wrt": ["all"] if lead == "extent" else list(_WRT)}
    if "constant" in forward.axes.get("given", ()):
        axes["given"] = ["constant"]
    for axis in (gradient.axes.keys() & forward.axes.keys()) - {"shape"}:
        kept = {*map(label_of, gradient.axes[axis])}
        axes[axis] = {label: x for label, x in forward.axes[axis].items() if label in kept}
    grid = forward.but(**axes)
    grid.most_rows = min(grid.most_rows, 5 if lead in ("number", "extent") else 2)
    grid.other_dtypes = 0
    rules = [rule for rule in (forward.where, gradient.where) if rule]

    def allowed(row: dict[str, Any]) -> bool:
        if lead == "extent" and DTYPES[row["dtype"]].precision < 24:
            return False  # a weight's gradient, summed over the rows, would overflow
        return all(rule({**row, "shape": forward.shape_of(row)}) for rule in rules)

    grid.where = allowed
    return grid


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
    values = "positive" if "sums" in draw.row else values
    tensor = draw.tensor(np.shape(answer.exact), values, answer.dtype, draw.row.get("cotangent"))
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
    cotangents = cotangents[: (case.op.gradient or Gradient()).outputs]
    if "used" in case.classes:
        last = next((each for each in reversed(cotangents) if each), None)
        cotangents = [each if each is last else None for each in cotangents]
    wrt = inputs[_WRT[case.classes.get("wrt", "all")]] or inputs
    before, doubled = (x and differentiated(case, x) for x in (call.before, call.doubled))
    call = replace(call, before=before, doubled=doubled)
    options = {"wrt": wrt, "cotangents": cotangents}
    if "derivative" not in case.classes:
        return replace(call, mode="gradient", options=options)
    given = [leaves(call.args)[position] for position in wrt]
    directions = [draw.tensor(x.data.shape, "ordinary", x.dtype) for x in given]
    return replace(call, mode="second-gradient", options=options | {"directions": directions})


def _summed_over_repeats(call: Call, answers: list[Answer]) -> list[Answer]:
    """An input that is not repeated, such as a weight, gets the gradient of every repeat.

    The terms repeat, so their roundings may all point one way. Where they cancel, partial sums
    may still be as large as the gradient's other elements.
    """
    tiled, count = call.tiled(), call.repeats
    inputs, cotangents = leaves(tiled.args), filter(None, tiled.options["cotangents"])
    terms = max(x.data.shape[x.tiled_axis] for x in cotangents if x.tiled_axis is not None)
    for number, position in enumerate(call.options["wrt"]):
        if inputs[position].tiled_axis is None and isinstance(near := answers[number], Near):
            exact = count * near.exact
            answers[number] = replace(
                near,
                exact=exact,
                absolute=2 * count * near.absolute,
                magnitude=count * terms * np.max(np.abs(exact), initial=0),
                products=None if near.products is None else count * near.products,
            )
    return answers


class Gradients(Kind):
    name = "gradient"

    def grids(self, op: Op) -> Sequence[Grid]:
        return _grids(op) if is_differentiable(op) else ()

    def dtypes(self, op: Op) -> Sequence[str]:
        return [name for name in op.dtypes if DTYPES[name].is_inexact]

    def call(self, case: Case) -> Call:
        return differentiated(case, super().call(case))

    def answers(self, case: Case, call: Call, conventions: Mapping[str, Any]) -> list[Answer]:
        context = case.context(conventions)
        if case.op.random:
            (cotangent,) = call.options["cotangents"]
            return case.op.answers(replace(call, inputs={"x": cotangent}), context)
        forward = case.op.answers(call, context) if conventions else []
        refusals: list[Answer] = [each for each in forward if isinstance(each, MustRaise)]
        if refusals:
            return refusals
        if "derivative" in case.classes:
            return second_gradient_answers(case.op, call, context)
        answers = gradient_answers(case.op, call, context)
        return _summed_over_repeats(call, answers) if call.doubled else answers


KIND = Gradients()
