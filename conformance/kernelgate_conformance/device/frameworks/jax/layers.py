"""Layers, from the primitives that JAX's model libraries build them of."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from kernelgate_conformance.device.frameworks import by_name, through
from kernelgate_conformance.device.frameworks.jax._jitted import jitted
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls


def as_first(
    x: Any, *args: Any, layer: Callable[..., Any], channels_last: bool, **attrs: Any
) -> Any:
    if not channels_last:
        return layer(x, *args, **attrs)
    y, *rest = jax.tree.leaves(layer(jnp.moveaxis(x, -1, 1), *args, **attrs))
    return (jnp.moveaxis(y, 1, -1), *rest) if rest else jnp.moveaxis(y, 1, -1)


def on_image(layer: Callable[..., Any], *args: Any, **attrs: Any) -> Any:
    return jitted(as_first, *args, layer=layer, **attrs)


def widened(x: Any) -> Any:
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def per_channel(vector: Any, x: Any) -> Any:
    return None if vector is None else vector.reshape((-1,) + (1,) * (x.ndim - 2))


def affine(y: Any, weight: Any, bias: Any) -> Any:
    y = y if weight is None else y * weight
    return y if bias is None else y + bias


def conv(
    x: Any, weight: Any, bias: Any, stride: Any, padding: Any, dilation: Any, groups: int
) -> Any:
    padding = "SAME" if padding == "same" else [(each, each) for each in padding]
    y = lax.conv_general_dilated(
        x, weight, stride, padding, rhs_dilation=dilation, feature_group_count=groups
    )
    return affine(y, None, per_channel(bias, y))


def conv_transpose(x: Any, weight: Any, bias: Any, groups: int, **attrs: Any) -> Any:
    kernel, dilation = weight.shape[2:], attrs["dilation"]
    grouped = jnp.flip(weight, (2, 3)).reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    edges = [d * (k - 1) - p for d, k, p in zip(dilation, kernel, attrs["padding"])]
    y = lax.conv_general_dilated(
        x,
        grouped.reshape(-1, *grouped.shape[2:]),
        (1, 1),
        [(edge, edge + extra) for edge, extra in zip(edges, attrs["output_padding"])],
        lhs_dilation=attrs["stride"],
        rhs_dilation=dilation,
        feature_group_count=groups,
    )
    return affine(y, None, per_channel(bias, y))


def pool(x: Any, start: float, combine: Any, kernel: Any, stride: Any, padding: Any) -> Any:
    edges = [(each, each) for each in (0, 0, *padding)]
    return lax.reduce_window(x, start, combine, (1, 1, *kernel), (1, 1, *stride), edges)


def avg_pool2d(x: Any, ceil_mode: bool, exclusive: bool, divisor: Any, **window: Any) -> Any:
    if ceil_mode:
        raise Unsupported("JAX's windows have no ceil_mode")
    wide = widened(x)
    count = pool(jnp.ones_like(wide), 0.0, lax.add, **window) if exclusive else None
    count = math.prod(window["kernel"]) if count is None else count
    return (pool(wide, 0.0, lax.add, **window) / (divisor or count)).astype(x.dtype)


def max_pool2d(x: Any, ceil_mode: bool, indices: bool, **window: Any) -> Any:
    if ceil_mode or indices:
        raise Unsupported("JAX's windows have no ceil_mode and give no indices")
    return pool(x, -math.inf, lax.max, **window)


def standardize(x: Any, axes: Any, epsilon: float) -> Any:
    """Its default algorithm is documented as fast and unstable."""
    return jax.nn.standardize(widened(x), tuple(axes), epsilon=epsilon, algorithm="stable")


def layer_norm(x: Any, weight: Any, bias: Any, shape: Any, epsilon: float) -> Any:
    return affine(standardize(x, range(-len(shape), 0), epsilon), weight, bias).astype(x.dtype)


def rms_norm(x: Any, weight: Any, shape: Any, epsilon: float) -> Any:
    square = jnp.mean(widened(x) ** 2, tuple(range(-len(shape), 0)), keepdims=True)
    return affine(x * lax.rsqrt(square + epsilon), weight, None).astype(x.dtype)


def group_norm(x: Any, weight: Any, bias: Any, epsilon: float, groups: int = 0) -> Any:
    groups = groups or x.shape[1]
    grouped = x.reshape(x.shape[0], groups, x.shape[1] // groups, *x.shape[2:])
    y = standardize(grouped, range(2, grouped.ndim), epsilon).reshape(x.shape)
    return affine(y, per_channel(weight, x), per_channel(bias, x)).astype(x.dtype)


def batch_norm(x: Any, weight: Any, bias: Any, mean: Any, variance: Any, **attrs: Any) -> Any:
    axes, momentum = (0, *range(2, x.ndim)), attrs["momentum"]
    old = new = widened(mean), widened(variance)
    if attrs["training"]:
        new = jnp.mean(widened(x), axes), jnp.var(widened(x), axes)
    y = (x - per_channel(new[0], x)) * lax.rsqrt(per_channel(new[1], x) + attrs["epsilon"])
    y = affine(y, per_channel(weight, x), per_channel(bias, x)).astype(x.dtype)
    if momentum is None:
        return y
    return [y, *((momentum * a + (1 - momentum) * b).astype(x.dtype) for a, b in zip(old, new))]


def normalize(x: Any, axis: int, p: float, epsilon: float) -> Any:
    norm = jnp.linalg.vector_norm(widened(x), axis=axis, keepdims=True, ord=p)
    return (x / jnp.maximum(norm, epsilon)).astype(x.dtype)


def interpolate(x: Any, size: Any, scale: Any, mode: str, align_corners: bool) -> Any:
    if align_corners or mode == "cubic":
        raise Unsupported("jax.image.resize has no align_corners, and another cubic")
    size = size or [int(n * factor) for n, factor in zip(x.shape[2:], scale)]
    if mode == "linear" and max(size) > 2**12:
        raise Unsupported("jax.image.resize builds a dense matrix, of gigabytes for this axis")
    return jax.image.resize(x, (*x.shape[:2], *size), mode, antialias=False)


def pixel_shuffle(x: Any, factor: int) -> Any:
    batch, depth, height, width = x.shape
    blocks = x.reshape(batch, depth // factor**2, factor, factor, height, width)
    shape = (*blocks.shape[:2], height * factor, width * factor)
    return blocks.transpose(0, 1, 4, 2, 5, 3).reshape(shape)


_ON_IMAGES: Calls = {
    **by_name(avg_pool2d, batch_norm, group_norm, interpolate, max_pool2d, pixel_shuffle),
    **dict.fromkeys(("conv1d", "conv2d", "conv3d"), conv),
    "conv2d_transpose": conv_transpose,
    "instance_norm": group_norm,
}
CALLS: Calls = {
    **through(on_image, _ON_IMAGES),
    **through(jitted, by_name(layer_norm, normalize, rms_norm)),
}
CONVENTIONS = {
    **{f"{name}_norm": {"promotes": True} for name in ("group", "instance", "layer", "rms")},
    "batch_norm": {"biased_running_variance": True, "promotes": True},
    "interpolate": {"nearest_from_centres": True, "recomputes_scale": True},
}
NO_WINDOW = dict.fromkeys(
    ("kernel-too-large", "kernel-too-large-channels-last"),
    "XLA gives an empty result where no window fits",
)
ACCEPTS = dict.fromkeys(("avg_pool2d", "conv1d", "conv2d", "conv3d", "max_pool2d"), NO_WINDOW)
