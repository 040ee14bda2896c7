"""Loss functions. MLX's have no ignore_index, class weights or pos_weight."""

from __future__ import annotations

from typing import Any

import mlx.core as mx
from mlx.nn import losses

from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls, named


def binary_cross_entropy(x: Any, label: Any, weight: Any, pos_weight: Any, reduction: str) -> Any:
    if pos_weight is not None:
        raise Unsupported("MLX's binary_cross_entropy has no pos_weight")
    weights = None if weight is None else mx.broadcast_to(weight, x.shape)
    return losses.binary_cross_entropy(x, label, weights, reduction=reduction)


def classified(
    loss: Any, x: Any, label: Any, weight: Any, ignore_index: int, axis: int = 1, **attrs: Any
) -> Any:
    if weight is not None or mx.any(label == ignore_index).item():
        raise Unsupported("MLX's losses have no ignore_index and no weights for classes")
    return loss(x, label, axis=axis, **attrs)


def kl_div(x: Any, label: Any, log_target: bool, reduction: str) -> Any:
    if not log_target or reduction == "batchmean":
        raise Unsupported("MLX's kl_div_loss takes logarithms, and has no batchmean")
    return losses.kl_div_loss(x[..., None], label[..., None], reduction=reduction)


def smooth_l1_loss(x: Any, label: Any, reduction: str, delta: float, is_huber: bool) -> Any:
    return (losses.huber_loss if is_huber else losses.smooth_l1_loss)(x, label, delta, reduction)


CALLS: Calls = {
    **named("mlx.nn.losses", "l1_loss mse_loss"),
    "binary_cross_entropy_with_logits": binary_cross_entropy,
    "cross_entropy": lambda *args, **attrs: classified(losses.cross_entropy, *args, **attrs),
    "kl_div": kl_div,
    "nll_loss": lambda *args, **attrs: classified(losses.nll_loss, *args, **attrs),
    "smooth_l1_loss": smooth_l1_loss,
}
UNCHECKED = dict.fromkeys(("label-too-large", "label-negative"), "MLX does not check indices")
ACCEPTS = {"cross_entropy": UNCHECKED, "nll_loss": UNCHECKED}
