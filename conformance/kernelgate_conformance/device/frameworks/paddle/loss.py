"""Loss functions."""

from __future__ import annotations

from typing import Any

from paddle.nn import functional

from kernelgate_conformance.device.tables import Calls, named


def cross_entropy(x: Any, label: Any, **attrs: Any) -> Any:
    loss = functional.cross_entropy(x, label, soft_label=label.ndim == x.ndim, **attrs)
    # Unreduced losses may keep the axis of the classes, with size 1.
    return loss.squeeze(attrs["axis"]) if loss.ndim == x.ndim else loss


CALLS: Calls = {
    **named("paddle.nn.functional", "binary_cross_entropy_with_logits kl_div l1_loss mse_loss"),
    **named("paddle.nn.functional", "nll_loss smooth_l1_loss"),
    "cross_entropy": cross_entropy,
}
