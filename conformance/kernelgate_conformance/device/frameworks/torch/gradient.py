"""Gradients, by autograd."""

from __future__ import annotations

from typing import Any

import torch

from kernelgate_conformance.device.differentiating import function_of
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls


def gradient(call: Any, args: list[Any], attrs: dict[str, Any], **options: Any) -> list[Any]:
    function, inputs, cotangents = function_of(call, args, attrs, **options)
    inputs = variables(inputs)
    return pulled_back(recorded(function, inputs), inputs, cotangents)


def second_gradient(
    call: Any, args: list[Any], attrs: dict[str, Any], directions: list[Any], **options: Any
) -> list[Any]:
    function, inputs, cotangents = function_of(call, args, attrs, **options)
    inputs, cotangents = variables(inputs), variables(cotangents)
    first = pulled_back(recorded(function, inputs), inputs, cotangents, create_graph=True)
    return pulled_back(first, inputs + cotangents, directions)


def variables(tensors: list[Any]) -> list[Any]:
    return [each.detach().requires_grad_() for each in tensors]


def recorded(function: Any, inputs: list[Any]) -> Any:
    try:
        return function(*inputs)
    except RuntimeError as error:
        if "does not support automatic differentiation" in str(error):
            raise Unsupported(str(error)) from None
        raise


def pulled_back(outputs: Any, inputs: list[Any], cotangents: Any, **options: Any) -> list[Any]:
    live = [i for i, output in enumerate(outputs) if output.requires_grad]
    if not live:
        raise Unsupported("PyTorch records no gradient for this call")
    outputs, cotangents = [outputs[i] for i in live], [cotangents[i] for i in live]
    try:
        found = torch.autograd.grad(outputs, inputs, cotangents, allow_unused=True, **options)
    except RuntimeError as error:
        if str(error).startswith(("derivative for", "the derivative for")):
            raise Unsupported(str(error)) from None
        raise
    return [torch.zeros_like(inputs[i]) if each is None else each for i, each in enumerate(found)]


MODES: Calls = {"gradient": gradient, "second-gradient": second_gradient}
