"""Binary ops."""

from __future__ import annotations

import paddle

from kernelgate_conformance.device.tables import Calls, named

CALLS: Calls = {
    **named("paddle", "atan2 copysign fmax fmin hypot maximum minimum"),
    "add": lambda x, y: paddle.add(x, y) if paddle.is_tensor(y) else x + y,
    "divide": lambda x, y: paddle.divide(x, y) if paddle.is_tensor(y) else x / y,
    "multiply": lambda x, y: paddle.multiply(x, y) if paddle.is_tensor(y) else x * y,
    "remainder": lambda x, y: paddle.remainder(x, y) if paddle.is_tensor(y) else x % y,
    "subtract": lambda x, y: paddle.subtract(x, y) if paddle.is_tensor(y) else x - y,
}
INPLACE: Calls = named(
    "paddle.Tensor", "add copysign divide hypot multiply remainder subtract", "_"
)
