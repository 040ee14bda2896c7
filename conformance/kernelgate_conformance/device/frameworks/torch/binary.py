"""Binary ops."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

_METHODS = "atan2 copysign hypot remainder"

CALLS: Calls = {
    **named("torch", f"{_METHODS} add fmax fmin maximum minimum"),
    "divide": "torch.div",
    "multiply": "torch.mul",
    "subtract": "torch.sub",
}
INPLACE: Calls = named("torch.Tensor", f"{_METHODS} add divide multiply subtract", "_")
OUT = list(CALLS)
