"""Language models. MLX quantises with an offset, so it has no symmetric weight_quantize."""

from __future__ import annotations

from typing import Any

import mlx.core as mx
import numpy as np

from kernelgate_conformance.device.tables import Calls


def attention(query: Any, key: Any, value: Any, mask: Any, causal: bool, scale: Any) -> Any:
    q, k, v = (mx.swapaxes(each, 1, 2) for each in (query, key, value))
    y = mx.fast.scaled_dot_product_attention(
        q, k, v, scale=scale or q.shape[-1] ** -0.5, mask="causal" if causal else mask
    )
    return mx.swapaxes(y, 1, 2)


def rotary_embedding(x: Any, interleaved: bool, **attrs: Any) -> Any:
    y = mx.fast.rope(mx.swapaxes(x, 1, 2), x.shape[-1], traditional=interleaved, scale=1, **attrs)
    return mx.swapaxes(y, 1, 2)


def moe_dispatch_combine(x: Any, logits: Any, experts: Any, k: int, renormalize: bool) -> Any:
    gates = mx.softmax(logits, -1, precise=True)
    chosen = mx.stop_gradient(mx.argpartition(-gates, k - 1, -1)[:, :k])
    gates = mx.take_along_axis(gates, chosen, -1)
    gates = gates / gates.sum(-1, keepdims=True) if renormalize else gates
    outputs = mx.gather_mm(x[:, None, None], experts, rhs_indices=chosen)
    return mx.sum(outputs[:, :, 0] * gates[..., None], 1)


def weight_only_linear(x: Any, weight: Any, scale: Any, bias: Any, bits: int, **_: Any) -> Any:
    """A symmetric code is an unsigned one with an offset of half its range."""
    middle, inputs = 2 ** (bits - 1), weight.shape[0]
    codes = (np.array(weight).T.astype(np.int64) + middle).reshape(weight.shape[1], -1, 32 // bits)
    packed = mx.array((codes << np.arange(0, 32, bits)).sum(-1).astype(np.uint32))
    group_size = min(128, inputs // scale.shape[0])
    scales = mx.repeat(scale.T, inputs // scale.shape[0] // group_size, 1)
    y = mx.quantized_matmul(x, packed, scales, -middle * scales, group_size=group_size, bits=bits)
    return y if bias is None else y + bias


CALLS: Calls = {
    "moe_dispatch_combine": moe_dispatch_combine,
    "rotary_embedding": rotary_embedding,
    "scaled_dot_product_attention": attention,
    "weight_only_linear": weight_only_linear,
}
CONVENTIONS = {"scaled_dot_product_attention": {"causal_from_last_key": True}}
