"""Comparisons and logic."""

from __future__ import annotations

from typing import Any

import paddle
from kernelgate_conformance.device.frameworks import with_operators
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls, named


def _isclose(x: Any, y: Any, **tolerances: Any) -> Any:
    if x.shape != y.shape:
        raise Unsupported("paddle.isclose does not broadcast")
    return paddle.isclose(x, y, **tolerances)


_IN_PLACE = """equal not_equal greater_equal greater_than less_equal less_than logical_and
    logical_not logical_or logical_xor bitwise_and bitwise_not bitwise_or bitwise_xor
    bitwise_left_shift bitwise_right_shift"""

CALLS: Calls = {**with_operators(named("paddle", _IN_PLACE), either_side=True), "isclose": _isclose}
INPLACE: Calls = named("paddle.Tensor", _IN_PLACE, "_")
