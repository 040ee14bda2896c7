"""The fused layers of language models. The CPU has a kernel for few of them."""

from __future__ import annotations

from typing import Any

import numpy as np
from paddle.incubate.nn import functional as fused
from paddle.nn import functional
from paddle.nn.functional.flash_attention import flash_attn_unpadded

import paddle
from kernelgate_conformance.device.attributes import repeated
from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.frameworks.paddle.layers import widened
from kernelgate_conformance.device.frameworks.paddle.registry import registry
from kernelgate_conformance.device.messages import Unsupported, leaves
from kernelgate_conformance.device.tables import Calls


def _needs(kernel: str) -> None:
    """For a function that raises something else first, where its kernel is absent."""
    if kernel not in registry(paddle.get_device())[1]:
        raise Unsupported(f"the kernel `{kernel}` is not registered")


def _integers(values: Any) -> Any:
    return paddle.to_tensor(np.asarray(values, np.int32))


def flashmask_attention(query: Any, key: Any, value: Any, bounds: Any, causal: bool) -> Any:
    _needs("flashmask_attention")
    return functional.flashmask_attention(query, key, value, bounds, causal=causal)


def varlen_attention(
    query: Any, key: Any, value: Any, starts: Any, causal: bool, scale: float
) -> Any:
    longest = int(np.diff(starts.numpy()).max())
    given = (query, key, value, starts, starts, longest, longest, scale)
    return flash_attn_unpadded(*given, causal=causal)[0]


def paged_attention(query: Any, key: Any, value: Any, table: Any, lengths: Any) -> Any:
    """The kernel writes each sequence's last key and value to its page, so it is given them."""
    (batch, heads, size), page = query.shape, key.shape[2]
    rows, past, room = np.arange(batch), lengths.numpy() - 1, table.shape[1] * page
    pages = table.numpy()[rows, past // page] % key.shape[0]
    last = [x.numpy()[pages, :, past % page] for x in (key, value)]
    packed = np.concatenate([query.numpy(), *last], 1).reshape(
        batch, (heads + 2 * key.shape[1]) * size
    )
    counts = [_integers(x[:, None]) for x in (0 * past, past, 0 * past + 1)]
    offsets, starts = _integers(rows * (room - 1)), _integers(range(batch + 1))
    given = (
        paddle.to_tensor(packed),
        key.clone(),
        value.clone(),
        *counts,
        offsets,
        offsets,
        starts,
        starts,
        table,
    )
    result = fused.block_multihead_attention(*given, max_seq_len=room, block_size=page)
    return result[0].reshape(query.shape)


def _with_residual(
    norm: Any, x: Any, weight: Any, norm_bias: Any, residual: Any, bias: Any, epsilon: float
) -> Any:
    result = norm(
        x, weight, norm_bias, epsilon, begin_norm_axis=x.ndim - 1, bias=bias, residual=residual
    )
    return leaves(result)[: 1 if residual is None else 2]


def fused_layer_norm(x: Any, weight: Any, norm_bias: Any, *rest: Any, **attrs: Any) -> Any:
    return _with_residual(fused.fused_layer_norm, x, *widened(weight, norm_bias), *rest, **attrs)


def fused_feedforward(x: Any, weights: Any, biases: Any, norm: Any, **attrs: Any) -> Any:
    _needs("fused_feedforward")
    attrs.update(dropout1_rate=0.0, dropout2_rate=0.0, ln1_epsilon=2.0**-10, ln2_epsilon=2.0**-10)
    return fused.fused_feedforward(x, *weights, *biases, *widened(*norm, *norm), **attrs)


def moe_permute(x: Any, routes: Any, gates: Any, counts: list[int], alignment: int) -> Any:
    moved, places, weights, _ = functional.moe_permute(
        x, None, routes, gates, len(counts), counts, alignment
    )
    return moved, places, weights.flatten()


def moe_unpermute(x: Any, places: Any, routes: Any, gates: Any) -> Any:
    return functional.moe_unpermute(x, places, routes, gates, *places.shape)


def scaled_matmul(
    x: Any, y: Any, x_scale: Any, y_scale: Any, bias: Any, format: str, dtype: Any
) -> Any:
    if format == "int8":
        result = paddle.matmul(x, y, transpose_y=True).astype("float32") * x_scale * y_scale
        return (result if bias is None else result + bias.astype("float32")).astype(dtype)
    if x_scale.size * y_scale.size != 1 or dtype == paddle.float32:
        raise Unsupported("Paddle's float8 product has one scale, and a 16-bit result")
    x, y = (each.view(getattr(paddle, format)) for each in (x, y))
    scale, name = x_scale.item() * y_scale.item(), str(dtype).replace("paddle.", "")
    return paddle.linalg.fp8_fp8_half_gemm_fused(x, y, False, True, bias, scale, name)


CALLS: Calls = {
    **by_name(flashmask_attention, paged_attention, varlen_attention, scaled_matmul),
    **by_name(fused_feedforward, fused_layer_norm, moe_permute, moe_unpermute),
    "fused_bias_act": lambda x, bias, activation: fused.fused_bias_act(
        x, bias, act_method=activation
    ),
    "fused_linear": "paddle.incubate.nn.functional.fused_linear",
    "fused_rms_norm": lambda *args, **attrs: _with_residual(fused.fused_rms_norm, *args, **attrs),
    "multinomial": repeated(lambda x, **attrs: paddle.multinomial(x, **attrs)),
    "top_p_sampling": repeated(lambda x, ps: paddle.tensor.top_p_sampling(x, ps)[1]),
}
