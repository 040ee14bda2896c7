"""Finds the spec for a given call, where one fits it exactly."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from kernelgate_conformance import catalog
from kernelgate_conformance.answers import Answer
from kernelgate_conformance.autodiff.gradients import gradient_answers
from kernelgate_conformance.calls import layers, signatures
from kernelgate_conformance.calls.cpu import Cpu
from kernelgate_conformance.calls.given import GivenCall
from kernelgate_conformance.device.messages import DTypeName, Tensor, leaves
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.kinds import _numbers
from kernelgate_conformance.kinds.gradient import is_differentiable
from kernelgate_conformance.spec import Context, Op

#: A float64 reference is in long double or mpmath, and a gradient's keeps every step, so both
#: are slow. Past these numbers of input elements, the second oracle takes over.
_MOST, _MOST_IN_FLOAT64, _MOST_IN_GRADIENTS = 1 << 22, 1 << 12, 1 << 15


def spec_for(given: GivenCall, cpu: Cpu) -> tuple[Op, Call] | None:
    """`given` has its values. The call that is returned holds the same Tensors."""
    if given.autocast:
        return None
    try:
        adapter = layers.ADAPTERS.get(given.function)
        found = adapter(*given.args, **given.kwargs) if adapter else _by_parameters(given, cpu)
    except (TypeError, ValueError, AttributeError, IndexError):  # a form that it does not take
        return None
    if not found or found[0] not in catalog.all_ops():
        return None
    op, (inputs, attrs) = catalog.find_op(found[0]), found[1:]
    call = Call({str(number): value for number, value in enumerate(inputs)}, attrs)
    tensors = [leaf for leaf in leaves((inputs, attrs)) if isinstance(leaf, Tensor)]
    floats = {tensor.dtype for tensor in tensors if DTYPES[tensor.dtype].is_inexact}
    most = _MOST_IN_FLOAT64 if floats & {"float64", "complex128"} else _MOST
    fits = catalog.is_built_in(op) and not op.random and len(floats) < 2 and call.elements <= most
    return (op, call) if fits and tensors else None


def _sort_of(value: Any) -> object:
    if isinstance(value, str) and value in DTYPES:
        return DTypeName
    if isinstance(value, bool | str) or value is None:
        return bool if isinstance(value, bool) else value
    return list if isinstance(value, list | tuple) else float


@cache
def _spelling(name: str) -> tuple[int, dict[str, Any], set[tuple[str, object]]]:
    """How many of the reference's parameters are inputs, the defaults of the others, and the
    sorts of value that the suite's own cases give them."""
    op, forward = catalog.find_op(name), catalog.find_kind("forward")
    cases = [x for x in forward.cases(op, 0, "quick") if x.grid in op.grids]
    with np.errstate(all="ignore"):
        calls = [
            x.grid.build(Draw(x.dtype, x.grid.values_of(x.classes), 0, thrifty=True)) for x in cases
        ]
    count = len(calls[0].inputs)
    if not hasattr(op.reference, "__code__") and not calls[0].attrs:
        return count, {}, set()
    rest = list(inspect.signature(op.reference).parameters.values())[count:]
    defaults = {x.name: x.default for x in rest if x.name != "case"}
    given = (pair for attrs in (defaults, *(x.attrs for x in calls)) for pair in attrs.items())
    return count, defaults, {(key, _sort_of(value)) for key, value in given}


def _by_parameters(given: GivenCall, cpu: Cpu) -> layers.Found | None:
    """Inputs come first, and attributes have the spec's names. All else must be left alone."""
    name, parameters = signatures.parameters(given, cpu)
    if not parameters or name not in catalog.all_ops() or len(given.args) > len(parameters):
        return None
    if not catalog.find_op(name).judges_given_calls:
        return None
    named = dict(zip(parameters, given.args, strict=False)) | signatures.keywords(given, parameters)
    bound = {key: default for key, default in parameters.items() if default is not ...} | named
    count, defaults, known = _spelling(name)
    inputs = [key for key in parameters if key not in defaults][:count]
    attrs = {key: bound.get(key, default) for key, default in defaults.items()}
    others = named.keys() - {*inputs, *attrs, "name"}
    if any(key not in parameters or named[key] is not parameters[key] for key in others):
        return None
    if any(x is inspect.Parameter.empty or isinstance(x, Tensor) for x in leaves(attrs)):
        return None
    if any((key, _sort_of(value)) not in known for key, value in attrs.items()):
        return None
    return (name, [bound[key] for key in inputs], attrs) if bound.keys() >= {*inputs} else None


def answers(op: Op, call: Call, case: Context) -> list[Answer]:
    has_numbers = any(isinstance(leaf, float) for leaf in leaves((call.inputs, call.attrs)))
    if op.elementwise and has_numbers and case.dtype.is_float:
        return _numbers.answers(op, call, case)
    return op.answers(call, case)


def gradients(
    op: Op, call: Call, case: Context, inputs: Sequence[Tensor], cotangents: Sequence[Any]
) -> list[Answer] | None:
    given = leaves(call.args)
    places: Mapping[int, int] = {id(leaf): place for place, leaf in enumerate(given)}
    if not is_differentiable(op) or call.elements > _MOST_IN_GRADIENTS:
        return None
    if not all(id(tensor) in places for tensor in inputs):
        return None
    options = {"wrt": [places[id(tensor)] for tensor in inputs], "cotangents": cotangents}
    return gradient_answers(op, replace(call, mode="gradient", options=options), case)


def knows_values(op: Op, values: str) -> bool:
    """A spec's bound is derived for its own classes of values, and no others."""
    return any(values in grid.axes.get("values", ()) for grid in op.grids)
