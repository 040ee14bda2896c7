"""Language models."""

from __future__ import annotations

from typing import Any

import numpy as np
from paddle.nn import functional, quant

import paddle
from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.frameworks.paddle.registry import registry
from kernelgate_conformance.device.tables import Calls


def attention(query: Any, key: Any, value: Any, mask: Any, causal: bool, scale: Any) -> Any:
    given = {} if scale is None else {"scale": scale}
    return functional.scaled_dot_product_attention(
        query, key, value, attn_mask=mask, is_causal=causal, **given
    )


def rotary_embedding(x: Any, interleaved: bool, offset: int, base: float) -> Any:
    """The fused kernel, except on the CPU, where models write the rotation out."""
    half, axis = x.shape[-1] // 2, -1 if interleaved else -2
    positions = np.arange(offset, offset + x.shape[1])
    angle = positions[None, :, None, None] * base ** (-np.arange(half) / half)
    tables = (np.cos(angle), np.sin(angle))
    if not x.place.is_cpu_place():
        doubled = (np.stack([each, each], axis).reshape(1, -1, 1, 2 * half) for each in tables)
        cos, sin = (paddle.to_tensor(each, x.dtype) for each in doubled)
        return paddle.incubate.nn.functional.fused_rotary_position_embedding(
            x, sin=sin, cos=cos, use_neox_rotary_style=interleaved
        )[0]
    cos, sin = (paddle.to_tensor(each, x.dtype) for each in tables)
    a, b = (x[..., ::2], x[..., 1::2]) if interleaved else (x[..., :half], x[..., half:])
    return paddle.stack([a * cos - b * sin, b * cos + a * sin], axis).reshape(x.shape)


def by_moe_kernels(x: Any, logits: Any, experts: Any, k: int, renormalize: bool) -> Any:
    """Every expert has room for every token, so none is dropped."""
    kernels, (count, inputs, outputs) = paddle.incubate.nn.functional, experts.shape
    chances, tokens = functional.softmax(logits.astype("float32")), x.shape[0]
    sent, gates, places, *_ = kernels.moe_gate_dispatch(x, chances, None, k, tokens, True)
    gates = gates / gates.sum(-1, keepdim=True) if renormalize else gates
    found = paddle.bmm(sent.reshape([count, tokens, inputs]), experts).reshape([-1, outputs])
    return kernels.moe_combine(found, gates.astype(x.dtype), places.transpose([1, 0]))


def moe_dispatch_combine(x: Any, logits: Any, experts: Any, k: int, renormalize: bool) -> Any:
    if "moe_gate_dispatch" in registry(paddle.get_device())[1]:
        return by_moe_kernels(x, logits, experts, k, renormalize)
    gates, chosen = paddle.topk(functional.softmax(logits), k)
    gates = gates / gates.sum(-1, keepdim=True) if renormalize else gates
    result = paddle.zeros([x.shape[0], experts.shape[2]], x.dtype)
    for expert in range(experts.shape[0]):
        places = paddle.nonzero(chosen == expert)
        if places.shape[0]:
            tokens = places[:, 0]
            outputs = paddle.matmul(paddle.gather(x, tokens), experts[expert])
            outputs = outputs * paddle.gather_nd(gates, places).unsqueeze(-1)
            result = paddle.index_add(result, tokens, 0, outputs)
    return result


def packed_for(x: Any) -> Any:
    """The CPU kernel packs for a GPU. Volta's layout is the simplest."""
    return 70 if x.place.is_cpu_place() else None


def unpack_volta(packed: Any, bits: int) -> Any:
    """Each 32-bit word holds its even codes and then its odd ones, offset to be unsigned."""
    stored = packed.view(np.uint8).astype(np.int16).reshape(-1, 4)
    if bits == 4:
        stored = np.stack([stored & 15, stored >> 4], -1)
    codes = stored.reshape(-1, 2, 16 // bits).transpose(0, 2, 1) - 2 ** (bits - 1)
    return codes.astype(np.int8)


def like(x: Any, values: Any) -> Any:
    """Converted on the host, so that the device needs no kernel but the one being judged."""
    on_host = paddle.to_tensor(np.asarray(values, np.float64), place=paddle.CPUPlace())
    return paddle.to_tensor(on_host.astype(x.dtype), place=x.place)


def weight_quantize(x: Any, bits: int, group_size: int) -> Any:
    algo = f"weight_only_int{bits}"
    packed, scale = quant.weight_quantize(x, algo, packed_for(x), group_size)
    if x.place.is_cpu_place():  # which has no kernel to dequantise
        codes = unpack_volta(packed.numpy(), bits).reshape(x.shape)
    else:
        ones = like(scale, np.ones(scale.shape))
        whole = quant.weight_dequantize(packed, ones, algo, group_size=group_size)
        codes = whole.cpu().astype("int8").numpy()
    return paddle.to_tensor(codes), scale.astype(x.dtype).reshape([-1, x.shape[1]])


def weight_only_linear(
    x: Any, weight: Any, scale: Any, bias: Any, bits: int, group_size: int
) -> Any:
    """Every group holds the largest code, so quantising the codes only packs them."""
    arch, algo = packed_for(x), f"weight_only_int{bits}"
    packed, unit = quant.weight_quantize(like(x, weight.numpy()), algo, arch, group_size)
    scale = scale.astype(unit.dtype).reshape(unit.shape)
    return quant.weight_only_linear(x, packed, bias, scale, f"int{bits}", arch, group_size)


CALLS: Calls = {
    **by_name(moe_dispatch_combine, rotary_embedding, weight_only_linear, weight_quantize),
    "scaled_dot_product_attention": attention,
}
