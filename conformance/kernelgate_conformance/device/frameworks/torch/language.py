"""Language models. PyTorch has a kernel for attention; the rest is as its models write it."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.tables import Calls


def attention(query: Any, key: Any, value: Any, mask: Any, causal: bool, scale: Any) -> Any:
    q, k, v = (each.transpose(1, 2) for each in (query, key, value))
    return functional.scaled_dot_product_attention(
        q, k, v, attn_mask=mask, is_causal=causal, scale=scale, enable_gqa=q.shape[1] != k.shape[1]
    ).transpose(1, 2)


def rotary_embedding(x: Any, interleaved: bool, offset: int, base: float) -> Any:
    half = x.shape[-1] // 2
    positions = torch.arange(offset, offset + x.shape[1], dtype=torch.float32)
    angle = positions[:, None, None] * base ** (-torch.arange(half, dtype=torch.float32) / half)
    cos, sin = torch.cos(angle).to(x.dtype), torch.sin(angle).to(x.dtype)
    a, b = (x[..., ::2], x[..., 1::2]) if interleaved else (x[..., :half], x[..., half:])
    turned = [a * cos - b * sin, b * cos + a * sin]
    return torch.stack(turned, -1 if interleaved else -2).flatten(-2)


def moe_dispatch_combine(x: Any, logits: Any, experts: Any, k: int, renormalize: bool) -> Any:
    gates, chosen = torch.topk(torch.softmax(logits, -1), k)
    gates = gates / gates.sum(-1, keepdim=True) if renormalize else gates
    result = x.new_zeros((x.shape[0], experts.shape[2]))
    for expert in range(experts.shape[0]):
        tokens, slots = torch.where(chosen == expert)
        outputs = torch.matmul(x[tokens], experts[expert]) * gates[tokens, slots, None]
        result = torch.index_add(result, 0, tokens, outputs)
    return result


def weight_quantize(x: Any, bits: int, group_size: int) -> Any:
    top = 2 ** (bits - 1) - 1
    groups = x.float().reshape(-1, x.shape[0] if group_size == -1 else group_size, x.shape[1])
    scale = torch.amax(groups.abs(), 1, keepdim=True) / top
    codes = torch.round(groups / scale.clamp(min=1e-30)).to(torch.int8)
    return codes.reshape(x.shape), scale[:, 0].to(x.dtype)


def weight_only_linear(x: Any, weight: Any, scale: Any, bias: Any, **_: Any) -> Any:
    steps = torch.repeat_interleave(scale, weight.shape[0] // scale.shape[0], 0)
    return functional.linear(x, (weight.to(x.dtype) * steps).T, bias)


CALLS: Calls = {
    **by_name(moe_dispatch_combine, rotary_embedding, weight_only_linear, weight_quantize),
    "scaled_dot_product_attention": attention,
}
CONVENTIONS = {"scaled_dot_product_attention": {"masked_row_is_zero": True}}
