"""Binary ops."""

from __future__ import annotations

from typing import Any

import paddle
from kernelgate_conformance.device.tables import Calls, named


def _with_operator(name: str, operator: str) -> Any:
    """The functions take only tensors; a Python number goes through the operator."""
    return lambda x, y: (
        getattr(paddle, name)(x, y) if paddle.is_tensor(y) else getattr(x, operator)(y)
    )


_IN_PLACE = "copysign gcd hypot lcm lerp"
_OPERATORS = {
    "add": "__add__",
    "divide": "__truediv__",
    "floor_divide": "__floordiv__",
    "multiply": "__mul__",
    "remainder": "__mod__",
    "subtract": "__sub__",
}

CALLS: Calls = {
    **named("paddle", f"{_IN_PLACE} atan2 fmax fmin heaviside logaddexp maximum minimum"),
    **named("paddle", "nextafter pow where"),
    **{name: _with_operator(name, operator) for name, operator in _OPERATORS.items()},
}
INPLACE: Calls = named("paddle.Tensor", " ".join([_IN_PLACE, *_OPERATORS]), "_")
