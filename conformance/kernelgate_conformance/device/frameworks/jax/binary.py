"""Binary ops."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

_NUMPY = """add atan2 copysign divide floor_divide fmax fmin gcd hypot lcm logaddexp maximum minimum
    multiply nextafter pow remainder subtract where heaviside"""

CALLS: Calls = named("jax.numpy", _NUMPY)
LACKS = {"heaviside": "int32 int64"}
