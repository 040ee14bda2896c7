"""One package per framework: its adapter, and a table of calls per family of ops."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls, resolve


def by_name(*functions: Callable[..., Any]) -> Calls:
    """Entries for the functions that are named after their ops."""
    return {function.__name__: function for function in functions}


def through(wrapper: Callable[..., Any], calls: Calls) -> Calls:
    """The same entries, each called as `wrapper(function, ...)`."""
    return {op: partial(wrapper, function) for op, function in calls.items()}


_OPERATORS = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "truediv",
    "pow": "pow",
    "floor_divide": "floordiv",
    "remainder": "mod",
    "equal": "eq",
    "not_equal": "ne",
    "greater_equal": "ge",
    "greater_than": "gt",
    "less_equal": "le",
    "less_than": "lt",
    "bitwise_and": "and_",
    "bitwise_or": "or_",
    "bitwise_xor": "xor",
    "bitwise_left_shift": "lshift",
    "bitwise_right_shift": "rshift",
}


def with_operators(calls: Calls, either_side: bool = False) -> Calls:
    """The same entries, but a Python number on the left goes through the operator, as in 1 - x."""
    return {
        op: partial(_or_operator, call, _OPERATORS[op], either_side) if op in _OPERATORS else call
        for op, call in calls.items()
    }


def _or_operator(call: Any, name: str, either_side: bool, x: Any, y: Any, **out: Any) -> Any:
    if isinstance(x, (int, float)) or (either_side and isinstance(y, (int, float))):
        return getattr(operator, name)(x, y)
    return resolve(call)(x, y, **out)


def numpys_axes(call: Any, x: Any, axis: Any, **attrs: Any) -> Any:
    """A wrapper for the reductions of a framework that, like NumPy, gives a 0-d array no axis."""
    if x.ndim == 0 and axis is not None:
        raise Unsupported("a 0-d array has no axis in this framework")
    return resolve(call)(x, axis=axis, **attrs)
