"""Comparisons and logic."""

from __future__ import annotations

from kernelgate_conformance.device.frameworks import with_operators
from kernelgate_conformance.device.tables import Calls, named

_LOGIC = """logical_and logical_not logical_or logical_xor bitwise_and bitwise_not bitwise_or
    bitwise_xor bitwise_left_shift bitwise_right_shift"""

CALLS: Calls = with_operators(
    {
        **named("torch", f"{_LOGIC} isclose"),
        "equal": "torch.eq",
        "not_equal": "torch.ne",
        "greater_equal": "torch.ge",
        "greater_than": "torch.gt",
        "less_equal": "torch.le",
        "less_than": "torch.lt",
    }
)
INPLACE: Calls = named("torch.Tensor", _LOGIC, "_")
OUT = [name for name in CALLS if name != "isclose"]
