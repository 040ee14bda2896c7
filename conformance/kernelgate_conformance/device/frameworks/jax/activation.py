"""Activations."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from kernelgate_conformance.device.attributes import require_exact_scaling
from kernelgate_conformance.device.tables import Calls, named


def _softplus(x: Any, beta: float, threshold: float) -> Any:
    require_exact_scaling(beta, "beta")
    return jnp.where(x * beta > threshold, x, jax.nn.softplus(x * beta) / beta)


def _swiglu(x: Any, y: Any) -> Any:
    x, y = jnp.split(x, 2, -1) if y is None else (x, y)
    return jax.nn.silu(x) * y


def _hardtanh(x: Any, min: float, max: float) -> Any:
    return jax.nn.hard_tanh(x) if (min, max) == (-1, 1) else jnp.clip(x, min, max)


def _prelu(x: Any, weight: Any, data_format: str) -> Any:
    return jax.nn.leaky_relu(x, weight.reshape(-1, 1, 1) if data_format == "NCHW" else weight)


def _along(name: str) -> Any:
    return lambda x, axis: getattr(jax.nn, name)(x, axis if x.ndim else None)


_SAME = "celu elu gelu glu leaky_relu log_sigmoid mish relu relu6 selu sigmoid silu swish"

CALLS: Calls = {
    **named("jax.nn", _SAME),
    "hardsigmoid": "jax.nn.hard_sigmoid",
    "hardswish": "jax.nn.hard_swish",
    "hardtanh": _hardtanh,
    "log_softmax": _along("log_softmax"),
    "prelu": _prelu,
    "softmax": _along("softmax"),
    "softplus": _softplus,
    "softsign": "jax.nn.soft_sign",
    "swiglu": _swiglu,
}
