"""One element of a call's result, or of its gradient, without the suite's reference."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from mpmath import mp

from kernelgate_conformance.device.messages import Tensor, leaves, map_leaves
from kernelgate_conformance.inputs.draw import Call
from tools.audit.arrays import ALONG_AXES, ARRAYS, each
from tools.audit.elements import AT_SPECIAL_VALUES, ELEMENTWISE
from tools.audit.images import IMAGES
from tools.audit.layers import LAYERS

BITS = 400
DEFINITIONS = {**ELEMENTWISE, **ARRAYS, **LAYERS, **IMAGES}

#: A difference quotient's step, relative to the input.
_STEP = mp.ldexp(1, -120)

Index = tuple[int, ...]


def number(value: Any) -> Any:
    """A float or complex number, long doubles too, as mpmath's. Anything else stays."""
    if isinstance(value, complex | np.complexfloating):
        return mp.mpc(number(value.real), number(value.imag))
    if isinstance(value, np.longdouble) and np.isfinite(value):
        top, bottom = value.as_integer_ratio()
        return mp.mpf(top) / bottom
    if isinstance(value, float | np.floating):
        return mp.mpf(float(value))
    return value.item() if isinstance(value, np.generic) else value


def _lifted(tree: Any, convert: Callable[[Any], Any] = number) -> Any:
    return map_leaves(
        lambda x: each(convert, x.data) if isinstance(x, Tensor) else convert(x), tree
    )


def _definition(op: str, declared: Mapping[str, Any]) -> Callable[..., Any]:
    function = DEFINITIONS[op]
    if inspect.isfunction(function) and "declared" in inspect.signature(function).parameters:
        function = partial(function, declared=declared)
    if op not in ELEMENTWISE:
        return function

    def elementwise(*args: Any, **attrs: Any) -> Any:
        attrs = {name: np.asarray(value, object).item() for name, value in attrs.items()}
        return each(partial(function, **attrs), *args)

    return elementwise


def outputs(op: str, args: Any, attrs: Any, declared: Mapping[str, Any]) -> list[Any]:
    found = _definition(op, declared)(*args, **attrs)
    return [np.array(x, object) for x in (found if isinstance(found, list) else [found])]


def _only(call: Call, select: Callable[[Any], Any]) -> Call:
    def selected(leaf: Any) -> Any:
        return (
            replace(leaf, data=np.asarray(select(leaf.data))) if isinstance(leaf, Tensor) else leaf
        )

    inputs, options = map_leaves(selected, (call.inputs, call.options))
    return replace(call, inputs=inputs, options=options)


def _broadcast_shape(call: Call) -> Index:
    return np.broadcast_shapes(*(x.data.shape for x in leaves(call.args) if isinstance(x, Tensor)))


def value(op: str, call: Call, declared: Mapping[str, Any], output: int, index: Index) -> Any:
    if op in ELEMENTWISE:
        shape = _broadcast_shape(call)
        call, index = _only(call, lambda x: np.broadcast_to(x, shape)[index]), ()
        operands = [np.asarray(x).item() for x in _lifted(call.args, lambda x: x)]
        special = any(type(x) is float and (x == 0 or not math.isfinite(x)) for x in operands)
        if special and op in AT_SPECIAL_VALUES:
            return AT_SPECIAL_VALUES[op](*operands)
    found = outputs(op, _lifted(call.args), _lifted(call.attrs), declared)[output][index]
    is_complex = any(isinstance(x, Tensor) and x.data.dtype.kind == "c" for x in leaves(call.args))
    return mp.nan if isinstance(found, mp.mpc) and not is_complex else found


def signed_zero(op: str, call: Call, declared: Mapping[str, Any], output: int, index: Index) -> Any:
    """mpmath has one zero, so an op that only moves elements runs on Python's floats."""
    if op in ELEMENTWISE:
        return value(op, call, declared, output, index)
    args, attrs = _lifted((call.args, call.attrs), lambda x: x)
    return outputs(op, args, attrs, declared)[output][index]


def _reached(op: str, call: Call, position: int, index: Index) -> tuple[Call, Any]:
    """Drops what that input element cannot affect, and says where the element is then."""
    x = leaves(call.args)[position].data
    if op in ELEMENTWISE:
        shape, chosen = _broadcast_shape(call), np.zeros(x.shape, bool)
        chosen[index] = True
        mask = np.broadcast_to(chosen, shape)
        return _only(call, lambda data: np.broadcast_to(data, shape)[mask]), ...
    axis, (cotangent, *_) = call.attrs.get("axis"), call.options["cotangents"]
    if op in ALONG_AXES and isinstance(axis, int) and cotangent.data.ndim == x.ndim > 0:
        line = [slice(i, i + 1) for i in index]
        line[axis], place = slice(None), [0] * x.ndim
        place[axis] = index[axis]
        return _only(call, lambda data: data[tuple(line)]), tuple(place)
    return call, index


def slopes(op: str, call: Call, declared: Mapping[str, Any], output: int, index: Index) -> Any:
    """The difference quotients from the left and from the right, which differ at a kink.

    A complex input has one: along the real axis, plus i times that along the imaginary.
    """
    position = call.options["wrt"][output]
    call, index = _reached(op, call, position, index)
    args, attrs, cotangents = _lifted((call.args, call.attrs, call.options["cotangents"]))
    x, here = leaves(args)[position], outputs(op, args, attrs, declared)
    start = np.ravel(x[index])[0]

    def quotient(direction: Any) -> Any:
        step = _STEP * (abs(start) if start and mp.isfinite(start) else _STEP)
        x[index] = start + step * direction
        changes = [
            mp.re(mp.conj(weight) * (after - before))
            for parts in zip(cotangents, here, outputs(op, args, attrs, declared), strict=False)
            if parts[0] is not None
            for weight, before, after in np.broadcast(*parts)
            if after != before and (after == after or before == before)
        ]
        return mp.fsum(changes) / step

    if isinstance(start, mp.mpc):
        return [mp.mpc(quotient(1), quotient(mp.j))] * 2
    return -quotient(-1), quotient(1)
