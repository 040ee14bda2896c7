"""Loss functions. JAX has none, so they are written from jax.nn, in at least float32."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from kernelgate_conformance.device.frameworks import through
from kernelgate_conformance.device.frameworks.jax._jitted import jitted
from kernelgate_conformance.device.frameworks.jax.layers import widened
from kernelgate_conformance.device.tables import Calls


def reduced(x: Any, *args: Any, each: Callable[..., Any], reduction: str, **attrs: Any) -> Any:
    losses = each(widened(x), *args, **attrs)
    losses, count = losses if isinstance(losses, tuple) else (losses, losses.size)
    if reduction != "none":
        count = x.shape[0] if reduction == "batchmean" else count
        losses = jnp.sum(losses) / (1 if reduction == "sum" else count)
    return losses.astype(x.dtype)


def loss(each: Callable[..., Any], *args: Any, **attrs: Any) -> Any:
    return jitted(reduced, *args, each=each, **attrs)


def l1(x: Any, label: Any) -> Any:
    return jnp.abs(x - label)


def mse(x: Any, label: Any) -> Any:
    return jnp.square(x - label)


def smooth_l1(x: Any, label: Any, delta: float, is_huber: bool) -> Any:
    gap = jnp.abs(x - label)
    losses = jnp.where(gap < delta, gap * gap / 2, delta * (gap - delta / 2))
    return losses if is_huber else losses / delta


def binary(x: Any, label: Any, weight: Any, pos_weight: Any) -> Any:
    positive = jax.nn.log_sigmoid(x) * (1 if pos_weight is None else pos_weight)
    losses = -label * positive - (1 - widened(label)) * jax.nn.log_sigmoid(-x)
    return losses if weight is None else losses * weight


def kl_div(x: Any, label: Any, log_target: bool) -> Any:
    label = widened(label)
    if log_target:
        return jnp.exp(label) * (label - x)
    return jax.scipy.special.xlogy(label, label) - label * x


def nll(x: Any, label: Any, weight: Any, ignore_index: int, axis: int = 1) -> Any:
    counted = label != ignore_index
    safe = jnp.where(counted, label, 0)
    scale = (counted if weight is None else counted * weight[safe]).astype(x.dtype)
    picked = jnp.take_along_axis(x, jnp.expand_dims(safe, axis), axis).squeeze(axis)
    return jnp.where(counted, -scale * picked, 0), jnp.sum(scale)


def cross_entropy(x: Any, label: Any, axis: int, label_smoothing: float = 0.0, **attrs: Any) -> Any:
    scores, classes = jax.nn.log_softmax(x, axis), x.shape[axis]
    if label.ndim < x.ndim and not label_smoothing:
        return nll(scores, label, axis=axis, **attrs)
    mass = jax.nn.one_hot(label, classes, axis=axis) if label.ndim < x.ndim else label
    mass = mass.astype(x.dtype) * (1 - label_smoothing) + label_smoothing / classes
    return -jnp.sum(mass * scores, axis)


_LOSSES: Calls = {
    "binary_cross_entropy_with_logits": binary,
    "cross_entropy": cross_entropy,
    "kl_div": kl_div,
    "l1_loss": l1,
    "mse_loss": mse,
    "nll_loss": nll,
    "smooth_l1_loss": smooth_l1,
}
CALLS: Calls = through(loss, _LOSSES)
UNCHECKED = dict.fromkeys(
    ("label-too-large", "label-negative", "mismatched-weight"),
    "JAX wraps, clamps or fills an index that is out of range",
)
ACCEPTS = {"cross_entropy": UNCHECKED, "nll_loss": UNCHECKED}
