"""Comparisons and logic."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls

CALLS: Calls = {
    "equal": "torch.eq",
    "not_equal": "torch.ne",
    "greater_equal": "torch.ge",
    "greater_than": "torch.gt",
    "less_equal": "torch.le",
    "less_than": "torch.lt",
}
OUT = list(CALLS)
