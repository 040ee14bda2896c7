"""Convolution, pooling, normalisation and resampling."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch.nn import functional

from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.tables import Calls


def on_image(
    layer: Callable[..., Any], x: Any, *args: Any, channels_last: bool, **attrs: Any
) -> Any:
    """PyTorch takes channels-last data as a view with the channels second."""
    if not channels_last:
        return layer(x, *args, **attrs)
    return layer(x.movedim(-1, 1), *args, **attrs).movedim(1, -1)


def avg_pool2d(x: Any, kernel: Any, exclusive: bool, divisor: Any, **attrs: Any) -> Any:
    attrs.update(count_include_pad=not exclusive, divisor_override=divisor)
    return on_image(functional.avg_pool2d, x, kernel, **attrs)


def max_pool2d(x: Any, kernel: Any, indices: bool, **attrs: Any) -> Any:
    return on_image(functional.max_pool2d, x, kernel, return_indices=indices, **attrs)


def batch_norm(
    x: Any, weight: Any, bias: Any, mean: Any, variance: Any, momentum: Any, **attrs: Any
) -> Any:
    mean, variance = mean.clone(), variance.clone()
    attrs.update(eps=attrs.pop("epsilon"), momentum=0.1 if momentum is None else 1 - momentum)
    y = on_image(functional.batch_norm, x, mean, variance, weight, bias, **attrs)
    return y if momentum is None else (y, mean, variance)


def group_norm(x: Any, weight: Any, bias: Any, groups: int, epsilon: float, **attrs: Any) -> Any:
    return on_image(functional.group_norm, x, groups, weight, bias, epsilon, **attrs)


def instance_norm(x: Any, weight: Any, bias: Any, epsilon: float, **attrs: Any) -> Any:
    return on_image(functional.instance_norm, x, weight=weight, bias=bias, eps=epsilon, **attrs)


def layer_norm(x: Any, weight: Any, bias: Any, shape: Any, epsilon: float) -> Any:
    return functional.layer_norm(x, shape, weight, bias, epsilon)


def interpolate(x: Any, size: Any, scale: Any, mode: str, align_corners: bool, **attrs: Any) -> Any:
    if mode != "nearest":
        mode = ("", "bi", "tri")[x.ndim - 3] + mode
        attrs["align_corners"] = align_corners
    return on_image(functional.interpolate, x, size, scale, mode, **attrs)


def unfold(x: Any, kernel: Any, **attrs: Any) -> Any:
    return functional.unfold(x, kernel, **attrs)


CALLS: Calls = {
    **by_name(avg_pool2d, interpolate, max_pool2d, unfold),
    **by_name(batch_norm, group_norm, instance_norm, layer_norm),
    "adaptive_avg_pool2d": lambda x, size, **k: on_image(
        functional.adaptive_avg_pool2d, x, size, **k
    ),
    "conv1d": lambda *args, **attrs: on_image(functional.conv1d, *args, **attrs),
    "conv2d": lambda *args, **attrs: on_image(functional.conv2d, *args, **attrs),
    "conv2d_transpose": lambda *args, **k: on_image(functional.conv_transpose2d, *args, **k),
    "conv3d": lambda *args, **attrs: on_image(functional.conv3d, *args, **attrs),
    "grid_sample": "torch.nn.functional.grid_sample",
    "normalize": lambda x, axis, p, epsilon: functional.normalize(x, p, axis, epsilon),
    "pixel_shuffle": lambda x, factor, **k: on_image(functional.pixel_shuffle, x, factor, **k),
    "rms_norm": lambda x, weight, shape, epsilon: functional.rms_norm(x, shape, weight, epsilon),
}
