"""Language models. JAX has a function for attention; the rest is as its models write it."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from kernelgate_conformance.device.frameworks import through
from kernelgate_conformance.device.frameworks.jax._jitted import jitted
from kernelgate_conformance.device.frameworks.jax.matmul import linear
from kernelgate_conformance.device.tables import Calls


def attention(query: Any, key: Any, value: Any, mask: Any, causal: bool, scale: Any) -> Any:
    given = {} if mask is None else {"mask" if mask.dtype == bool else "bias": mask}
    return jax.nn.dot_product_attention(query, key, value, scale=scale, is_causal=causal, **given)


def rotary(x: Any, interleaved: bool, offset: int, base: float) -> Any:
    half = x.shape[-1] // 2
    positions = jnp.arange(offset, offset + x.shape[1], dtype=jnp.float32)
    angle = positions[:, None, None] * base ** (-jnp.arange(half, dtype=jnp.float32) / half)
    cos, sin = jnp.cos(angle).astype(x.dtype), jnp.sin(angle).astype(x.dtype)
    a, b = (x[..., ::2], x[..., 1::2]) if interleaved else (x[..., :half], x[..., half:])
    turned = [a * cos - b * sin, b * cos + a * sin]
    return jnp.stack(turned, -1 if interleaved else -2).reshape(x.shape)


def mixture(x: Any, logits: Any, experts: Any, k: int, renormalize: bool) -> Any:
    gates, chosen = jax.lax.top_k(jax.nn.softmax(logits), k)
    gates = gates / gates.sum(-1, keepdims=True) if renormalize else gates
    order = jnp.argsort(chosen.ravel())
    sizes = jnp.bincount(chosen.ravel(), length=experts.shape[0]).astype(jnp.int32)
    outputs = jax.lax.ragged_dot(x[order // k], experts, sizes)[jnp.argsort(order)]
    return jnp.sum(outputs.reshape(*gates.shape, experts.shape[-1]) * gates[..., None], 1)


def quantize(x: Any, bits: int, group_size: int) -> Any:
    rows = x.shape[0] if group_size == -1 else group_size
    groups = x.astype(jnp.float32).reshape(-1, rows, x.shape[1])
    scale = jnp.max(jnp.abs(groups), 1, keepdims=True) / (2 ** (bits - 1) - 1)
    codes = jnp.round(groups / jnp.maximum(scale, 1e-30)).astype(jnp.int8)
    return codes.reshape(x.shape), scale[:, 0].astype(x.dtype)


def quantized_linear(x: Any, weight: Any, scale: Any, bias: Any, **_: Any) -> Any:
    steps = jnp.repeat(scale, weight.shape[0] // scale.shape[0], 0)
    return linear(x, weight.astype(x.dtype) * steps, bias)


_STEPS: Calls = {
    "moe_dispatch_combine": mixture,
    "rotary_embedding": rotary,
    "scaled_dot_product_attention": attention,
    "weight_only_linear": quantized_linear,
    "weight_quantize": quantize,
}
CALLS: Calls = through(jitted, _STEPS)
