"""Activations."""

from __future__ import annotations

import paddle
from kernelgate_conformance.device.tables import Calls, named

_IN_PLACE = "elu hardtanh leaky_relu relu thresholded_relu"
_OTHERS = """celu gelu glu hardshrink hardswish log_sigmoid log_softmax mish prelu relu6 selu
    sigmoid silu softmax softplus softshrink softsign swiglu swish tanhshrink"""

CALLS: Calls = {
    **named("paddle.nn.functional", f"{_IN_PLACE} {_OTHERS}"),
    # The default slope is 1/6 to only seven digits.
    "hardsigmoid": lambda x: paddle.nn.functional.hardsigmoid(x, slope=1 / 6),
    "stanh": "paddle.stanh",
}
INPLACE: Calls = {
    **named("paddle.nn.functional", _IN_PLACE, "_"),
    "sigmoid": "paddle.Tensor.sigmoid_",
}
