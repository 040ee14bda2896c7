"""Gradients, by autograd."""

from __future__ import annotations

from typing import Any

import torch

from kernelgate_conformance.device.differentiating import function_of
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls


def gradient(call: Any, args: list[Any], attrs: dict[str, Any], **options: Any) -> list[Any]:
    function, inputs, cotangents = function_of(call, args, attrs, **options)
    inputs = [each.detach().requires_grad_() for each in inputs]
    try:
        outputs = function(*inputs)
    except RuntimeError as error:
        if "does not support automatic differentiation" in str(error):
            raise Unsupported(str(error)) from None
        raise
    live = [i for i, output in enumerate(outputs) if output.requires_grad]
    if not live:
        raise Unsupported("PyTorch records no gradient for this call")
    try:
        found = torch.autograd.grad(
            [outputs[i] for i in live], inputs, [cotangents[i] for i in live], allow_unused=True
        )
    except RuntimeError as error:
        if str(error).startswith("derivative for"):
            raise Unsupported(str(error)) from None
        raise
    return [torch.zeros_like(inputs[i]) if each is None else each for i, each in enumerate(found)]


MODES: Calls = {"gradient": gradient}
