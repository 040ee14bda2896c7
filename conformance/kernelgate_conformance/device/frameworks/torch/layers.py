"""Convolution, pooling, normalisation and resampling."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch.nn import functional

from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.tables import Calls, named


def on_image(
    layer: Callable[..., Any], x: Any, *args: Any, channels_last: bool, **attrs: Any
) -> Any:
    """PyTorch takes channels-last data as a view with the channels second."""
    if not channels_last:
        return layer(x, *args, **attrs)
    return layer(x.movedim(-1, 1), *args, **attrs).movedim(1, -1)


def avg_pool(x: Any, kernel: Any, exclusive: bool, divisor: Any, **attrs: Any) -> Any:
    attrs.update(
        count_include_pad=not exclusive, **{"divisor_override": divisor} if divisor else {}
    )
    return on_image(getattr(functional, f"avg_pool{len(kernel)}d"), x, kernel, **attrs)


def max_pool(x: Any, kernel: Any, indices: bool, **attrs: Any) -> Any:
    layer = getattr(functional, f"max_pool{len(kernel)}d")
    return on_image(layer, x, kernel, return_indices=indices, **attrs)


def adaptive_avg_pool(x: Any, size: Any, **attrs: Any) -> Any:
    return on_image(getattr(functional, f"adaptive_avg_pool{len(size)}d"), x, size, **attrs)


def conv_transpose(x: Any, *args: Any, **attrs: Any) -> Any:
    return on_image(getattr(functional, f"conv_transpose{x.ndim - 2}d"), x, *args, **attrs)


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
    **by_name(interpolate, unfold),
    **by_name(batch_norm, group_norm, instance_norm, layer_norm),
    **{f"avg_pool{rank}d": avg_pool for rank in (1, 2, 3)},
    **{f"max_pool{rank}d": max_pool for rank in (1, 2, 3)},
    **{f"conv{rank}d_transpose": conv_transpose for rank in (1, 2, 3)},
    **{f"adaptive_avg_pool{rank}d": adaptive_avg_pool for rank in (2, 3)},
    **named("torch.nn.functional", "affine_grid local_response_norm"),
    "adaptive_max_pool2d": lambda x, size, indices: functional.adaptive_max_pool2d(
        x, size, indices
    ),
    "channel_shuffle": lambda x, groups, **k: on_image(functional.channel_shuffle, x, groups, **k),
    "fold": lambda x, size, kernel, **attrs: functional.fold(x, size, kernel, **attrs),
    "max_unpool2d": lambda x, indices: functional.max_unpool2d(x, indices, 2),
    "pixel_unshuffle": lambda x, factor, **k: on_image(functional.pixel_unshuffle, x, factor, **k),
    "conv1d": lambda *args, **attrs: on_image(functional.conv1d, *args, **attrs),
    "conv2d": lambda *args, **attrs: on_image(functional.conv2d, *args, **attrs),
    "conv3d": lambda *args, **attrs: on_image(functional.conv3d, *args, **attrs),
    "grid_sample": "torch.nn.functional.grid_sample",
    "normalize": lambda x, axis, p, epsilon: functional.normalize(x, p, axis, epsilon),
    "pixel_shuffle": lambda x, factor, **k: on_image(functional.pixel_shuffle, x, factor, **k),
    "rms_norm": lambda x, weight, shape, epsilon: functional.rms_norm(x, shape, weight, epsilon),
}
