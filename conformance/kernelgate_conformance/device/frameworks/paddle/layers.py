"""Convolution, pooling, normalisation and resampling."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle.nn import functional

import paddle
from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls


def on_image(
    layer: Callable[..., Any], x: Any, *args: Any, channels_last: bool, **attrs: Any
) -> Any:
    image = ("", "L", "HW", "DHW")[x.ndim - 2]
    data_format = f"N{image}C" if channels_last else f"NC{image}"
    return layer(x, *args, data_format=data_format, **attrs)


def avg_pool(x: Any, kernel: Any, divisor: Any, **attrs: Any) -> Any:
    layer = getattr(functional, f"avg_pool{len(kernel)}d")
    return on_image(layer, x, kernel, divisor_override=divisor, **attrs)


def max_pool(x: Any, kernel: Any, indices: bool, **attrs: Any) -> Any:
    layer = getattr(functional, f"max_pool{len(kernel)}d")
    return on_image(layer, x, kernel, return_mask=indices, **attrs)


def avg_pool1d(x: Any, kernel: Any, divisor: None, channels_last: bool, **attrs: Any) -> Any:
    return functional.avg_pool1d(x, kernel, **attrs)


def max_pool1d(x: Any, kernel: Any, indices: bool, channels_last: bool, **attrs: Any) -> Any:
    return functional.max_pool1d(x, kernel, return_mask=indices, **attrs)


def fold(x: Any, size: Any, kernel: Any, stride: Any, padding: Any, dilation: Any) -> Any:
    return functional.fold(x, size, kernel, stride, padding, dilation)


def widened(*parameters: Any) -> list[Any]:
    """Batch and instance normalisation keep float32 parameters for a 16-bit input."""
    narrow = (paddle.float16, paddle.bfloat16)
    return [x.astype("float32") if x is not None and x.dtype in narrow else x for x in parameters]


def batch_norm(
    x: Any, weight: Any, bias: Any, mean: Any, variance: Any, momentum: Any, **attrs: Any
) -> Any:
    mean, variance, weight, bias = widened(mean.clone(), variance.clone(), weight, bias)
    attrs["momentum"] = 0.9 if momentum is None else momentum
    y = on_image(functional.batch_norm, x, mean, variance, weight, bias, **attrs)
    return y if momentum is None else (y, mean.astype(x.dtype), variance.astype(x.dtype))


def group_norm(x: Any, weight: Any, bias: Any, groups: int, **attrs: Any) -> Any:
    return on_image(functional.group_norm, x, groups, weight=weight, bias=bias, **attrs)


def instance_norm(x: Any, weight: Any, bias: Any, epsilon: float, channels_last: bool) -> Any:
    if channels_last:
        raise Unsupported("Paddle's instance_norm takes the channels second")
    weight, bias = widened(weight, bias)
    return functional.instance_norm(x, weight=weight, bias=bias, eps=epsilon)


def layer_norm(x: Any, weight: Any, bias: Any, shape: Any, epsilon: float) -> Any:
    weight, bias = (None if each is None else each.flatten() for each in (weight, bias))
    return functional.layer_norm(x, shape, weight, bias, epsilon)


def rms_norm(x: Any, weight: Any, shape: Any, epsilon: float) -> Any:
    result = functional.rms_norm(x, shape, weight, epsilon)
    return result[0] if isinstance(result, (tuple, list)) else result


def interpolate(x: Any, size: Any, scale: Any, mode: str, channels_last: bool, **attrs: Any) -> Any:
    if mode != "nearest":
        mode = ("", "bi", "tri")[x.ndim - 3] + mode
    elif x.ndim == 3:
        raise Unsupported("Paddle's nearest interpolation takes images and volumes")
    image = ("W", "HW", "DHW")[x.ndim - 3]
    data_format = f"N{image}C" if channels_last else f"NC{image}"
    return functional.interpolate(x, size, scale, mode, data_format=data_format, **attrs)


def unfold(x: Any, kernel: Any, stride: Any, padding: Any, dilation: Any) -> Any:
    return functional.unfold(x, kernel, stride, padding, dilation)


CALLS: Calls = {
    **by_name(avg_pool1d, fold, interpolate, max_pool1d, unfold),
    **{f"avg_pool{rank}d": avg_pool for rank in (2, 3)},
    **{f"max_pool{rank}d": max_pool for rank in (2, 3)},
    "adaptive_avg_pool3d": lambda x, size, **k: on_image(
        functional.adaptive_avg_pool3d, x, size, **k
    ),
    "adaptive_max_pool2d": lambda x, size, indices: functional.adaptive_max_pool2d(
        x, size, indices
    ),
    "affine_grid": lambda theta, size, **attrs: functional.affine_grid(theta, size, **attrs),
    "channel_shuffle": lambda x, groups, **k: on_image(functional.channel_shuffle, x, groups, **k),
    "conv1d_transpose": lambda *args, **k: on_image(functional.conv1d_transpose, *args, **k),
    "conv3d_transpose": lambda *args, **k: on_image(functional.conv3d_transpose, *args, **k),
    "local_response_norm": "paddle.nn.functional.local_response_norm",
    "max_unpool2d": lambda x, indices: functional.max_unpool2d(x, indices.astype("int32"), 2),
    "pixel_unshuffle": lambda x, factor, **k: on_image(functional.pixel_unshuffle, x, factor, **k),
    **by_name(batch_norm, group_norm, instance_norm, layer_norm, rms_norm),
    "adaptive_avg_pool2d": lambda x, size, **k: on_image(
        functional.adaptive_avg_pool2d, x, size, **k
    ),
    "conv1d": lambda *args, **attrs: on_image(functional.conv1d, *args, **attrs),
    "conv2d": lambda *args, **attrs: on_image(functional.conv2d, *args, **attrs),
    "conv2d_transpose": lambda *args, **k: on_image(functional.conv2d_transpose, *args, **k),
    "conv3d": lambda *args, **attrs: on_image(functional.conv3d, *args, **attrs),
    "grid_sample": "paddle.nn.functional.grid_sample",
    "normalize": "paddle.nn.functional.normalize",
    "pixel_shuffle": lambda x, factor, **k: on_image(functional.pixel_shuffle, x, factor, **k),
    "deform_conv2d": lambda x, offset, weight, bias, mask, **k: paddle.vision.ops.deform_conv2d(
        x, offset, weight, bias, mask=mask, **k
    ),
    "roi_align": "paddle.vision.ops.roi_align",
}
CONVENTIONS = {
    **{f"avg_pool{rank}d": {"keeps_empty_window": True} for rank in (1, 2, 3)},
    **{
        f"max_pool{rank}d": {"keeps_empty_window": True, "index_dtype": "int32"}
        for rank in (1, 2, 3)
    },
    "adaptive_max_pool2d": {"index_dtype": "int32"},
    "batch_norm": {"biased_running_variance": True},
}
