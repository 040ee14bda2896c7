"""Loss functions."""

from __future__ import annotations

from typing import Any

from paddle.nn import functional

from kernelgate_conformance.device.tables import Calls, named


def cross_entropy(x: Any, label: Any, **attrs: Any) -> Any:
    loss = functional.cross_entropy(x, label, soft_label=label.ndim == x.ndim, **attrs)
    # Unreduced losses may keep the axis of the classes, with size 1.
    return loss.squeeze(attrs["axis"]) if loss.ndim == x.ndim else loss


def rnnt_loss(logits: Any, label: Any, input_lengths: Any, label_lengths: Any, **attrs: Any) -> Any:
    """The CPU's kernel takes logarithms of probabilities, which a device's leaves as they are."""
    lengths = (each.astype("int32") for each in (input_lengths, label_lengths))
    scores = functional.log_softmax(logits)
    return functional.rnnt_loss(scores, label, *lengths, fastemit_lambda=0.0, **attrs)


CALLS: Calls = {
    **named("paddle.nn.functional", "binary_cross_entropy_with_logits kl_div l1_loss mse_loss"),
    **named("paddle.nn.functional", "nll_loss smooth_l1_loss"),
    "cross_entropy": cross_entropy,
    **named("paddle.nn.functional", "binary_cross_entropy label_smooth"),
    "ctc_loss": lambda logits, label, **attrs: functional.ctc_loss(logits, label, **attrs),
    "rnnt_loss": rnnt_loss,
}
