"""Binary ops."""

from __future__ import annotations

from kernelgate_conformance.device.frameworks import with_operators
from kernelgate_conformance.device.tables import Calls, named

_IN_PLACE = "copysign gcd hypot lcm lerp"
#: These functions take only tensors.
_ARITHMETIC = "add divide floor_divide multiply remainder subtract"

CALLS: Calls = {
    **named("paddle", f"{_IN_PLACE} add_n atan2 fmax fmin heaviside logaddexp maximum minimum"),
    "ldexp": "paddle.ldexp",
    **with_operators(named("paddle", "nextafter pow where")),
    **with_operators(named("paddle", _ARITHMETIC), either_side=True),
}
CONVENTIONS = {"ldexp": {"result": {"float16": "float32", "bfloat16": "float32"}}}
INPLACE: Calls = named("paddle.Tensor", f"{_IN_PLACE} {_ARITHMETIC}", "_")
