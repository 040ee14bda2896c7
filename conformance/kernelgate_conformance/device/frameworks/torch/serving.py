"""The fused layers of language models. PyTorch has kernels for attention, for norms and for scaled
products, and the rest is as its models write it.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from kernelgate_conformance.device.attributes import repeated
from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.frameworks.torch.language import attention
from kernelgate_conformance.device.tables import Calls


def _hidden_from(bounds: Any, length: int) -> Any:
    """For each bound, whether each query is at or past it. A lookup refuses one out of range."""
    table = torch.ones(length + 1, length, dtype=torch.bool).triu()
    return functional.embedding(bounds, table).movedim(-2, 0).mT


def flashmask_attention(query: Any, key: Any, value: Any, bounds: Any, causal: bool) -> Any:
    length, past = query.shape[1], _hidden_from(bounds, query.shape[1])
    hidden = past[0] & ~past[1] if len(past) == (2 if causal else 4) else past[0]
    if causal:
        hidden = hidden | torch.ones(length, length, dtype=torch.bool).triu(1)
    else:
        hidden = hidden | (past[2] & ~past[3] if len(past) == 4 else ~past[1])
    seen = (~hidden).repeat_interleave(query.shape[2] // hidden.shape[1], 1)
    return attention(query, key, value, seen, False, None)


def varlen_attention(
    query: Any, key: Any, value: Any, starts: Any, causal: bool, scale: float
) -> Any:
    parts = (each[None].split(starts.diff().tolist(), 1) for each in (query, key, value))
    return torch.cat([attention(q, k, v, None, causal, scale)[0] for q, k, v in zip(*parts)])


def paged_attention(query: Any, key: Any, value: Any, table: Any, lengths: Any) -> Any:
    shape = (len(table), table.shape[1] * key.shape[2], key.shape[1], key.shape[3])
    pages = (
        x.index_select(0, table.flatten()).transpose(1, 2).reshape(shape) for x in (key, value)
    )
    seen = (torch.arange(shape[1]) < lengths[:, None])[:, None, None]
    return attention(query[:, None], next(pages), next(pages), seen, False, None)[:, 0]


def fused_bias_act(x: Any, bias: Any, activation: str) -> Any:
    x = x if bias is None else x + bias
    if activation == "gelu":
        return functional.gelu(x)
    gate, value = x.tensor_split(2, -1)
    return (functional.silu if activation == "swiglu" else functional.gelu)(gate) * value


def _with_residual(
    norm: Any, x: Any, weight: Any, norm_bias: Any, residual: Any, bias: Any, epsilon: float
) -> Any:
    for term in (bias, residual):
        x = x if term is None else x + term
    y = norm(x, x.shape[-1:], weight, eps=epsilon)
    y = y if norm_bias is None else y + norm_bias
    return y if residual is None else (y, x)


def fused_linear(x: Any, weight: Any, bias: Any, transpose_weight: bool) -> Any:
    return functional.linear(x, weight if transpose_weight else weight.T, bias)


def fused_feedforward(
    x: Any, weights: Any, biases: Any, norm: Any, activation: str, pre_layer_norm: bool
) -> Any:
    def normalised(y: Any) -> Any:
        return functional.layer_norm(y, y.shape[-1:], *norm, eps=2.0**-10)

    hidden = functional.linear(normalised(x) if pre_layer_norm else x, weights[0].T, biases[0])
    total = x + functional.linear(getattr(functional, activation)(hidden), weights[1].T, biases[1])
    return total if pre_layer_norm else normalised(total)


def moe_permute(x: Any, routes: Any, gates: Any, counts: list[int], alignment: int) -> Any:
    places = routes.new_full((len(x), len(counts)), -1)
    rows, weights, start = [], [], 0
    for expert, count in enumerate(counts):
        tokens, slots = torch.where(routes == expert)
        places[tokens, expert] = torch.arange(start, start + count, dtype=places.dtype)
        rows.append(functional.pad(x[tokens], (0, 0, 0, -count % alignment)))
        weights.append(functional.pad(gates[tokens, slots], (0, -count % alignment)))
        start += len(rows[-1])
    return torch.cat(rows), places, torch.cat(weights)


def moe_unpermute(x: Any, places: Any, routes: Any, gates: Any) -> Any:
    rows = torch.where(routes >= 0, places.gather(1, routes.clamp(min=0).long()), -1)
    return functional.pad(x, (0, 0, 0, 1))[rows].sum(1), functional.pad(gates, (0, 1))[rows]


def _top_p(x: Any, ps: Any) -> Any:
    chances, classes = x.float().sort(-1, descending=True)
    kept = chances * (chances.cumsum(-1) - chances < ps)
    return classes.gather(-1, torch.multinomial(kept, 1))


def scaled_matmul(
    x: Any, y: Any, x_scale: Any, y_scale: Any, bias: Any, format: str, dtype: Any
) -> Any:
    if format == "int8":
        result = torch._int_mm(x, y.T) * x_scale * y_scale
        return (result if bias is None else result + bias).to(dtype)
    x, y = (each.view(getattr(torch, format)) for each in (x, y))
    return torch._scaled_mm(x, y.T, x_scale, y_scale, bias, out_dtype=dtype)


CALLS: Calls = {
    **by_name(flashmask_attention, paged_attention, varlen_attention, scaled_matmul),
    **by_name(fused_bias_act, fused_feedforward, fused_linear, moe_permute, moe_unpermute),
    "fused_layer_norm": lambda *args, **attrs: _with_residual(
        functional.layer_norm, *args, **attrs
    ),
    "fused_rms_norm": lambda *args, **attrs: _with_residual(functional.rms_norm, *args, **attrs),
    "multinomial": repeated(lambda x, **attrs: torch.multinomial(x, **attrs)),
    "top_p_sampling": repeated(_top_p),
}
