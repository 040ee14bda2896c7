"""The graphs, as a model would spell them, and their run through XLA."""

from __future__ import annotations

import re
from typing import Any

import jax
import jax.numpy as jnp

from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.messages import Noted
from kernelgate_conformance.device.tables import Calls

_COMPUTATION = re.compile(r"^%?(\S*fus\S*) \(.*?^}", re.MULTILINE | re.DOTALL)
_OPCODE = re.compile(r" = \S+ ([a-z-]+)\(")
# These move data and compute nothing.
_PLUMBING = {"parameter", "constant", "broadcast", "bitcast", "copy", "convert", "transpose"}


def activate(x: Any, name: str) -> Any:
    if name == "gelu":
        return jax.nn.gelu(x, approximate=False)
    if name == "leaky_relu":
        return jax.nn.leaky_relu(x, 0.25)
    return getattr(jax.nn, name.replace("hardswish", "hard_swish"))(x)


def conv_batch_norm(x: Any, residual: Any, activation: str, stride: int, **weights: Any) -> Any:
    mean, variance, scale, shift = (
        weights[name][:, None, None] for name in ("mean", "variance", "scale", "shift")
    )
    y = jax.lax.conv_general_dilated(x, weights["weight"], (stride, stride), [(1, 1)] * 2)
    y = y if weights["bias"] is None else y + weights["bias"][:, None, None]
    y = (y - mean) * (jax.lax.rsqrt(variance + weights["epsilon"]) * scale) + shift
    return activate(y if residual is None else y + residual, activation)


def matmul_bias_activation(x: Any, weight: Any, bias: Any, activation: str) -> Any:
    return activate(x @ weight + bias, activation)


def add_rms_norm(x: Any, residual: Any, weight: Any, epsilon: float) -> Any:
    total = x + residual
    squares = jnp.mean(total * total, -1, keepdims=True)
    return total * jax.lax.rsqrt(squares + epsilon) * weight, total


def add_layer_norm(x: Any, residual: Any, weight: Any, bias: Any, epsilon: float) -> Any:
    total = x + residual
    centred = total - jnp.mean(total, -1, keepdims=True)
    return add_rms_norm(centred, 0, weight, epsilon)[0] + bias, total


def masked_attention(query: Any, key: Any, value: Any, mask: Any, scale: float) -> Any:
    return jax.nn.softmax(query @ jnp.swapaxes(key, -1, -2) * scale + mask) @ value


def fusion(call: Any, args: list[Any], attrs: dict[str, Any]) -> Noted:
    weights = {name: each for name, each in attrs.items() if isinstance(each, jax.Array)}
    graph = jax.jit(lambda inputs, tensors: call(*inputs, **{**attrs, **tensors}))
    compiled = graph.lower(args, weights).compile()
    return Noted(compiled(args, weights), {"fused": evidence(compiled.as_text())})


def evidence(program: str) -> str:
    """The fused computations of the optimised HLO that hold more than one op."""
    bodies = [_OPCODE.findall(match.group()) for match in _COMPUTATION.finditer(program)]
    groups = [[name for name in body if name not in _PLUMBING] for body in bodies]
    found = ["+".join(dict.fromkeys(group)) for group in groups if len(group) > 1]
    return f"yes: {', '.join(found)}" if found else "no"


CALLS: Calls = {
    **by_name(add_layer_norm, add_rms_norm, masked_attention, matmul_bias_activation),
    "conv_batch_norm_activation": conv_batch_norm,
    "widening_matmul": lambda x, y, dtype: jnp.matmul(x, y, preferred_element_type=dtype),
}
MODES: Calls = {"fusion": fusion}
