"""Binary ops."""

from __future__ import annotations

import functools
import operator

from kernelgate_conformance.device.frameworks import with_operators
from kernelgate_conformance.device.tables import Calls, named

_METHODS = """add atan2 copysign floor_divide fmod gcd heaviside hypot lcm lerp nextafter pow
    remainder xlogy"""

CALLS: Calls = with_operators(
    {
        **named("torch", f"{_METHODS} addcmul fmax fmin ldexp logaddexp maximum minimum where"),
        "divide": "torch.div",
        "multiply": "torch.mul",
        "subtract": "torch.sub",
    }
)
INPLACE: Calls = named("torch.Tensor", f"{_METHODS} divide multiply subtract", "_")
OUT = list(CALLS)
CALLS["add_n"] = lambda inputs: functools.reduce(operator.add, inputs)
