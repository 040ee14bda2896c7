"""Comparisons and logic."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

_IN_PLACE = """equal not_equal greater_equal greater_than less_equal less_than logical_and
    logical_not logical_or logical_xor bitwise_and bitwise_not bitwise_or bitwise_xor
    bitwise_left_shift bitwise_right_shift"""

CALLS: Calls = named("paddle", f"{_IN_PLACE} isclose")
INPLACE: Calls = named("paddle.Tensor", _IN_PLACE, "_")
