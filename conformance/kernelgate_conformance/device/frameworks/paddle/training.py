"""Recurrent layers, and what mixed-precision training does to gradients."""

from __future__ import annotations

from typing import Any

import numpy as np

import paddle
from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls


def _recurrent(
    mode: str, x: Any, state: Any, weights: Any, lengths: Any, bidirectional: bool
) -> Any:
    """As paddle.nn.LSTM and GRU call their kernel, which takes all weights and then all biases."""
    ordered = [each for kind in (0, 2) for n, each in enumerate(weights) if n % 4 & 2 == kind]
    layers, sizes = len(weights) // (8 if bidirectional else 4), (x.shape[2], state[0].shape[2])
    lengths = paddle.to_tensor(np.array(lengths, np.int32)) if lengths else None
    given = (
        x.transpose([1, 0, 2]),
        state,
        ordered,
        lengths,
        paddle.to_tensor(np.zeros(0, np.uint8)),
    )
    output, _, finals = paddle._C_ops.rnn(
        *given, 0.0, bidirectional, *sizes, layers, mode, 0, False
    )
    return [output.transpose([1, 0, 2]), *finals]


def check_finite_and_unscale(grads: Any, scale: Any) -> Any:
    scale = scale.astype("float64") if grads[0].dtype == paddle.float64 else scale
    return paddle._C_ops.check_finite_and_unscale_([each.clone() for each in grads], scale)


def update_loss_scaling(
    grads: Any, scale: Any, good: Any, bad: Any, found_inf: Any, **rule: Any
) -> Any:
    if grads[0].dtype == paddle.float64:
        raise Unsupported("Paddle keeps a float64 scale for float64 gradients")
    grads, state = [each.clone() for each in grads], [each.clone() for each in (scale, good, bad)]
    names = ("growth_interval", "backoff_interval", "growth", "backoff")
    paddle._C_ops.update_loss_scaling_(grads, found_inf, *state, *map(rule.get, names), False)
    return [*state, *grads]


def clip_by_global_norm(grads: Any, clip_norm: float) -> Any:
    pairs = [(each, each.clone()) for each in grads]
    return [grad for _, grad in paddle.nn.ClipGradByGlobalNorm(clip_norm)(pairs)]


CALLS: Calls = {
    **by_name(check_finite_and_unscale, clip_by_global_norm, update_loss_scaling),
    "gru": lambda *args, **attrs: _recurrent("GRU", *args, **attrs),
    "lstm": lambda *args, **attrs: _recurrent("LSTM", *args, **attrs),
}
