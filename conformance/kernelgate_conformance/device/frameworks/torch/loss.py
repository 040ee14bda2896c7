"""Loss functions."""

from __future__ import annotations

from typing import Any

from torch.nn import functional

from kernelgate_conformance.device.tables import Calls, named


def binary_cross_entropy(x: Any, label: Any, **attrs: Any) -> Any:
    return functional.binary_cross_entropy_with_logits(x, label, **attrs)


def cross_entropy(x: Any, label: Any, axis: int, **attrs: Any) -> Any:
    label = label.movedim(axis, 1) if label.ndim == x.ndim else label
    return functional.cross_entropy(x.movedim(axis, 1), label, **attrs)


def smooth_l1_loss(x: Any, label: Any, reduction: str, delta: float, is_huber: bool) -> Any:
    if is_huber:
        return functional.huber_loss(x, label, reduction=reduction, delta=delta)
    return functional.smooth_l1_loss(x, label, reduction=reduction, beta=delta)


def ctc_loss(logits: Any, label: Any, input_lengths: Any, label_lengths: Any, **attrs: Any) -> Any:
    return functional.ctc_loss(logits.log_softmax(-1), label, input_lengths, label_lengths, **attrs)


def label_smooth(label: Any, prior_dist: Any, epsilon: float) -> Any:
    prior = 1 / max(label.shape[-1], 1) if prior_dist is None else prior_dist[0]
    return (1 - epsilon) * label + epsilon * prior


CALLS: Calls = {
    **named("torch.nn.functional", "l1_loss mse_loss nll_loss"),
    "binary_cross_entropy_with_logits": binary_cross_entropy,
    "cross_entropy": cross_entropy,
    "kl_div": lambda x, label, **attrs: functional.kl_div(x, label, **attrs),
    "smooth_l1_loss": smooth_l1_loss,
    "binary_cross_entropy": lambda x, label, **attrs: functional.binary_cross_entropy(
        x, label, **attrs
    ),
    "ctc_loss": ctc_loss,
    "label_smooth": label_smooth,
}
