"""Activations."""

from __future__ import annotations

from typing import Any

import mlx.core as mx
from mlx import nn

from kernelgate_conformance.device.attributes import require_exact_scaling
from kernelgate_conformance.device.tables import Calls, named


def _softplus(x: Any, beta: float, threshold: float) -> Any:
    require_exact_scaling(beta, "beta")
    return mx.where(x * beta > threshold, x, nn.softplus(x * beta) / beta)


def _swiglu(x: Any, y: Any) -> Any:
    x, y = mx.split(x, 2, -1) if y is None else (x, y)
    return nn.silu(x) * y


def _prelu(x: Any, weight: Any, data_format: str) -> Any:
    return nn.prelu(x, weight.reshape(-1, 1, 1) if data_format == "NCHW" else weight)


_SAME = "celu elu glu hardswish leaky_relu log_sigmoid mish relu relu6 selu silu softsign"

CALLS: Calls = {
    **named("mlx.nn", _SAME),
    "gelu": lambda x, approximate: nn.gelu_approx(x) if approximate else nn.gelu(x),
    "hardshrink": lambda x, threshold: nn.hard_shrink(x, threshold),
    "hardtanh": lambda x, min, max: nn.hard_tanh(x, min, max),
    "log_softmax": lambda x, axis: nn.log_softmax(x, axis if x.ndim else None),
    "prelu": _prelu,
    "sigmoid": "mlx.core.sigmoid",
    "softmax": lambda x, axis: mx.softmax(x, axis if x.ndim else None),
    "softplus": _softplus,
    "softshrink": lambda x, threshold: nn.softshrink(x, threshold),
    "swiglu": _swiglu,
    "swish": "mlx.nn.silu",
}
# Each is the formula in the function's documentation.
CONVENTIONS = {
    "hardshrink": {"nan": "zero"},
    "leaky_relu": {"takes_maximum": True},
    "selu": {"scale": "1.0507", "alpha": "1.67326"},
    "softshrink": {"nan": "zero"},
}
