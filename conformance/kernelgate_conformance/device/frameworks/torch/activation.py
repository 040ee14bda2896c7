"""Activations."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from kernelgate_conformance.device.tables import Calls, named


def _swiglu(x: Any, y: Any) -> Any:
    x, y = x.chunk(2, -1) if y is None else (x, y)
    return functional.silu(x) * y


def _prelu(x: Any, weight: Any, data_format: str) -> Any:
    if data_format == "NCHW":
        return functional.prelu(x, weight)
    return functional.prelu(x.movedim(-1, 1), weight).movedim(1, -1)


_SAME = "celu elu hardsigmoid hardswish leaky_relu mish relu relu6 selu silu"

CALLS: Calls = {
    **named("torch.nn.functional", f"{_SAME} softplus softsign tanhshrink"),
    "gelu": lambda x, approximate: functional.gelu(
        x, approximate="tanh" if approximate else "none"
    ),
    "glu": lambda x, axis: functional.glu(x, axis),
    "hardshrink": lambda x, threshold: functional.hardshrink(x, threshold),
    "hardtanh": lambda x, min, max: functional.hardtanh(x, min, max),
    "log_sigmoid": "torch.nn.functional.logsigmoid",
    "log_softmax": lambda x, axis, **out: torch.log_softmax(x, axis, **out),
    "prelu": _prelu,
    "sigmoid": "torch.sigmoid",
    "softmax": lambda x, axis, **out: torch.softmax(x, axis, **out),
    "softshrink": lambda x, threshold: functional.softshrink(x, threshold),
    "stanh": lambda x, scale_a, scale_b: scale_b * torch.tanh(scale_a * x),
    "swiglu": _swiglu,
    "swish": "torch.nn.functional.silu",
    "thresholded_relu": "torch.nn.functional.threshold",
}


def _in_place(name: str) -> Any:
    return lambda x, **attrs: getattr(functional, name)(x, **attrs, inplace=True)


INPLACE: Calls = {
    **{name: _in_place(name) for name in _SAME.split()},
    "sigmoid": "torch.Tensor.sigmoid_",
    "thresholded_relu": _in_place("threshold"),
}
OUT = ["log_softmax", "sigmoid", "softmax"]
