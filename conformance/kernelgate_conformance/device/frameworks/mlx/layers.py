"""Convolution, pooling, normalisation and resampling. MLX keeps channels last."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mlx.core as mx
from mlx import nn

from kernelgate_conformance.device.frameworks import by_name, through
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls


def on_image(
    layer: Callable[..., Any], x: Any, *args: Any, channels_last: bool, **attrs: Any
) -> Any:
    if channels_last:
        return layer(x, *args, **attrs)
    y = layer(mx.moveaxis(x, 1, -1), *args, **attrs)
    return (mx.moveaxis(y[0], -1, 1), *y[1:]) if isinstance(y, tuple) else mx.moveaxis(y, -1, 1)


def conv(
    x: Any, weight: Any, bias: Any, stride: Any, padding: Any, dilation: Any, groups: int
) -> Any:
    rank, filters = x.ndim - 2, mx.moveaxis(weight, 1, -1)
    if rank == 3 and groups > 1:
        raise Unsupported("MLX's conv3d has no groups")
    if padding == "same":
        totals = [d * (k - 1) for d, k in zip(dilation, weight.shape[2:])]
        padding = ([n // 2 for n in totals], [n - n // 2 for n in totals])
        y = mx.conv_general(x, filters, stride, padding, dilation, groups=groups)
    else:
        steps = [each[0] if rank == 1 else tuple(each) for each in (stride, padding, dilation)]
        y = getattr(mx, f"conv{rank}d")(x, filters, *steps, groups)
    return y if bias is None else y + bias


def conv_transpose(x: Any, weight: Any, bias: Any, groups: int, **steps: Any) -> Any:
    if groups > 1:
        raise Unsupported("MLX's conv_transpose2d documents only one group")
    steps = {name: tuple(each) for name, each in steps.items()}
    y = mx.conv_transpose2d(x, mx.moveaxis(weight, 0, -1), **steps)
    return y if bias is None else y + bias


def avg_pool2d(x: Any, kernel: Any, stride: Any, padding: Any, **attrs: Any) -> Any:
    if attrs["ceil_mode"] or attrs["divisor"] or (attrs["exclusive"] and any(padding)):
        raise Unsupported("MLX's AvgPool2d has no ceil_mode, and divides by the window's size")
    return nn.AvgPool2d(kernel, stride, padding)(x)


def max_pool2d(x: Any, kernel: Any, stride: Any, padding: Any, **attrs: Any) -> Any:
    if attrs["ceil_mode"] or attrs["indices"]:
        raise Unsupported("MLX's MaxPool2d has no ceil_mode and gives no indices")
    return nn.MaxPool2d(kernel, stride, padding)(x)


def with_parameters(layer: Any, x: Any, weight: Any, bias: Any) -> Any:
    if weight is not None or bias is not None:
        layer.weight = mx.ones(x.shape[-1:], x.dtype) if weight is None else weight
        layer.bias = mx.zeros(x.shape[-1:], x.dtype) if bias is None else bias
    return layer(x)


def batch_norm(x: Any, weight: Any, bias: Any, mean: Any, variance: Any, **attrs: Any) -> Any:
    if x.ndim > 4:
        raise Unsupported("MLX's BatchNorm takes up to four axes")
    momentum = attrs["momentum"]
    layer = nn.BatchNorm(x.shape[-1], attrs["epsilon"], 1 - (momentum or 0.9), affine=False)
    layer.running_mean, layer.running_var = mean, variance
    layer.train(attrs["training"])
    y = with_parameters(layer, x, weight, bias)
    return y if momentum is None else (y, layer.running_mean, layer.running_var)


def group_norm(x: Any, weight: Any, bias: Any, epsilon: float, groups: int) -> Any:
    layer = nn.GroupNorm(groups, x.shape[-1], epsilon, affine=False, pytorch_compatible=True)
    return with_parameters(layer, x, weight, bias)


def instance_norm(x: Any, weight: Any, bias: Any, epsilon: float) -> Any:
    return with_parameters(nn.InstanceNorm(x.shape[-1], epsilon), x, weight, bias)


def on_rows(kernel: Any, x: Any, *parameters: Any, shape: Any, epsilon: float) -> Any:
    flat = [None if each is None else mx.flatten(each) for each in parameters]
    return kernel(mx.flatten(x, -len(shape)), *flat, epsilon).reshape(x.shape)


def normalize(x: Any, axis: int, p: float, epsilon: float) -> Any:
    wide = x.astype(mx.float32) if x.itemsize < 4 else x
    norm = mx.linalg.norm(wide, p, axis, keepdims=True)
    return (wide / mx.maximum(norm, mx.array(epsilon, wide.dtype))).astype(x.dtype)


def interpolate(x: Any, size: Any, scale: Any, mode: str, align_corners: bool) -> Any:
    if size:
        raise Unsupported("MLX's Upsample takes a scale, not a size")
    if not align_corners and any(factor % 1 for factor in scale):
        raise Unsupported("MLX's Upsample places its samples differently at a fractional scale")
    return nn.Upsample(tuple(scale), mode, align_corners)(x)


def pixel_shuffle(x: Any, factor: int) -> Any:
    batch, height, width, depth = x.shape
    blocks = x.reshape(batch, height, width, depth // factor**2, factor, factor)
    shape = (batch, height * factor, width * factor, depth // factor**2)
    return blocks.transpose(0, 1, 4, 2, 5, 3).reshape(shape)


_ON_IMAGES: Calls = {
    **by_name(avg_pool2d, batch_norm, group_norm, interpolate, max_pool2d, pixel_shuffle),
    **dict.fromkeys(("conv1d", "conv2d", "conv3d"), conv),
    "conv2d_transpose": conv_transpose,
    "instance_norm": instance_norm,
}
CALLS: Calls = {
    **through(on_image, _ON_IMAGES),
    "layer_norm": lambda *args, **attrs: on_rows(mx.fast.layer_norm, *args, **attrs),
    "normalize": normalize,
    "rms_norm": lambda *args, **attrs: on_rows(mx.fast.rms_norm, *args, **attrs),
}
CONVENTIONS = {
    f"{name}_norm": {"promotes": True} for name in ("batch", "group", "instance", "layer", "rms")
}
