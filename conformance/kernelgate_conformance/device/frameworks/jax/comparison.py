"""Comparisons and logic."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

_NUMPY = """equal not_equal greater_equal less_equal isclose logical_and logical_not logical_or
    logical_xor bitwise_and bitwise_not bitwise_or bitwise_xor bitwise_left_shift
    bitwise_right_shift"""

CALLS: Calls = {
    **named("jax.numpy", _NUMPY),
    "greater_than": "jax.numpy.greater",
    "less_than": "jax.numpy.less",
}
