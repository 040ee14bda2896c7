"""One package per framework: its adapter, and a table of calls per family of ops."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from kernelgate_conformance.device.tables import Calls


def by_name(*functions: Callable[..., Any]) -> Calls:
    """Entries for the functions that are named after their ops."""
    return {function.__name__: function for function in functions}


def through(wrapper: Callable[..., Any], calls: Calls) -> Calls:
    """The same entries, each called as `wrapper(function, ...)`."""
    return {op: partial(wrapper, function) for op, function in calls.items()}
