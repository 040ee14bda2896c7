"""Gradients, in dynamic mode."""

from __future__ import annotations

from typing import Any

import numpy as np

import paddle
from kernelgate_conformance.device.differentiating import function_of
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls


def gradient(call: Any, args: list[Any], attrs: dict[str, Any], **options: Any) -> list[Any]:
    function, inputs, cotangents = function_of(call, args, attrs, **options)
    inputs = [each.detach() for each in inputs]
    for each in inputs:
        each.stop_gradient = False
    outputs = function(*inputs)
    live = [i for i, output in enumerate(outputs) if not output.stop_gradient]
    if not live:
        raise Unsupported("Paddle records no gradient for this call")
    found = paddle.grad(
        [outputs[i] for i in live], inputs, [cotangents[i] for i in live], allow_unused=True
    )
    return [zeros_like(inputs[i]) if each is None else each for i, each in enumerate(found)]


def zeros_like(tensor: Any) -> Any:
    """Made on the host, since a device need not have a kernel that fills."""
    return paddle.to_tensor(np.zeros_like(tensor.numpy()))


MODES: Calls = {"gradient": gradient}
