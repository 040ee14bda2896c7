"""The graphs, as a model would spell them, and their run through mx.compile."""

from __future__ import annotations

import io
import re
from typing import Any

import mlx.core as mx

from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.messages import Noted, leaves
from kernelgate_conformance.device.tables import Calls

_FUSED = re.compile(r'label ?= ?"Compiled(\w+)"')


def activate(x: Any, name: str) -> Any:
    from mlx import nn

    return nn.leaky_relu(x, 0.25) if name == "leaky_relu" else getattr(nn, name)(x)


def conv_batch_norm(x: Any, residual: Any, activation: str, stride: int, **weights: Any) -> Any:
    """MLX convolves with channels last."""
    x, weight = (mx.moveaxis(each, 1, -1) for each in (x, weights["weight"]))
    y = mx.conv2d(x, weight, stride, 1)
    y = y if weights["bias"] is None else y + weights["bias"]
    y = (y - weights["mean"]) * mx.rsqrt(weights["variance"] + weights["epsilon"])
    y = y * weights["scale"] + weights["shift"]
    y = y if residual is None else y + mx.moveaxis(residual, 1, -1)
    return mx.moveaxis(activate(y, activation), -1, 1)


def matmul_bias_activation(x: Any, weight: Any, bias: Any, activation: str) -> Any:
    return activate(x @ weight + bias, activation)


def add_layer_norm(x: Any, residual: Any, weight: Any, bias: Any, epsilon: float) -> Any:
    total = x + residual
    return mx.fast.layer_norm(total, weight, bias, epsilon), total


def add_rms_norm(x: Any, residual: Any, weight: Any, epsilon: float) -> Any:
    total = x + residual
    return mx.fast.rms_norm(total, weight, epsilon), total


def masked_attention(query: Any, key: Any, value: Any, mask: Any, scale: float) -> Any:
    return mx.softmax(query @ mx.swapaxes(key, -1, -2) * scale + mask, -1, precise=True) @ value


def fusion(call: Any, args: list[Any], attrs: dict[str, Any]) -> Noted:
    weights = {name: each for name, each in attrs.items() if isinstance(each, mx.array)}
    was_on = bool(fused_in(mx.compile(lambda x: -mx.abs(x))(mx.ones(2))))
    mx.enable_compile()
    try:
        graph = mx.compile(lambda inputs, tensors: call(*inputs, **{**attrs, **tensors}))
        outputs = graph(args, weights)
        found = fused_in(outputs)
        mx.eval(outputs)
    finally:
        if not was_on:
            mx.disable_compile()
    return Noted(outputs, {"fused": f"yes: {', '.join(found)}" if found else "no"})


def fused_in(outputs: Any) -> list[str]:
    """The fused kernels in the graph of arrays that are yet to be computed."""
    drawing = io.StringIO()
    mx.export_to_dot(drawing, *leaves(outputs))
    return _FUSED.findall(drawing.getvalue())


CALLS: Calls = {
    **by_name(add_layer_norm, add_rms_norm, masked_attention, matmul_bias_activation),
    "conv_batch_norm_activation": conv_batch_norm,
    "widening_matmul": lambda x, y, dtype: x.astype(dtype) @ y.astype(dtype),
}
MODES: Calls = {"fusion": fusion}
