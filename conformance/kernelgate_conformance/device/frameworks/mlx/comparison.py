"""Comparisons and logic."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

_SAME = """equal not_equal greater_equal less_equal isclose logical_and logical_not logical_or
    logical_xor bitwise_and bitwise_or bitwise_xor"""

CALLS: Calls = {
    **named("mlx.core", _SAME),
    "bitwise_left_shift": "mlx.core.left_shift",
    "bitwise_not": "mlx.core.bitwise_invert",
    "bitwise_right_shift": "mlx.core.right_shift",
    "greater_than": "mlx.core.greater",
    "less_than": "mlx.core.less",
}
