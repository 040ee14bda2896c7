"""Gradients, in dynamic mode."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

import paddle
from kernelgate_conformance.device.differentiating import function_of
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls

_FIRST_ORDER_ONLY = re.compile("doesn't have any grad|grad only support|CANNOT be used in train")


def gradient(call: Any, args: list[Any], attrs: dict[str, Any], **options: Any) -> list[Any]:
    function, inputs, cotangents = function_of(call, args, attrs, **options)
    inputs = variables(inputs)
    return pulled_back(function(*inputs), inputs, cotangents)


def second_gradient(
    call: Any, args: list[Any], attrs: dict[str, Any], directions: list[Any], **options: Any
) -> list[Any]:
    function, inputs, cotangents = function_of(call, args, attrs, **options)
    inputs, cotangents = variables(inputs), variables(cotangents)
    try:
        first = pulled_back(function(*inputs), inputs, cotangents, create_graph=True)
        return pulled_back(first, inputs + cotangents, directions)
    except (RuntimeError, ValueError) as error:
        if _FIRST_ORDER_ONLY.search(str(error)):
            raise Unsupported("Paddle has no second derivative for this call") from None
        raise


def variables(tensors: list[Any]) -> list[Any]:
    # A backward pass that raises can leave recording off, and no later case would be judged.
    paddle.set_grad_enabled(True)
    tensors = [each.detach() for each in tensors]
    for each in tensors:
        each.stop_gradient = False
    return tensors


def pulled_back(outputs: Any, inputs: list[Any], cotangents: Any, **options: Any) -> list[Any]:
    live = [i for i, output in enumerate(outputs) if not output.stop_gradient]
    if not live:
        raise Unsupported("Paddle records no gradient for this call")
    outputs, cotangents = [outputs[i] for i in live], [cotangents[i] for i in live]
    found = paddle.grad(outputs, inputs, cotangents, allow_unused=True, **options)
    return [zeros_like(inputs[i]) if each is None else each for i, each in enumerate(found)]


def zeros_like(tensor: Any) -> Any:
    """Made on the host, since a device need not have a kernel that fills."""
    return paddle.to_tensor(np.zeros_like(tensor.numpy()))


MODES: Calls = {"gradient": gradient, "second-gradient": second_gradient}
