"""Recurrent layers, and what mixed-precision training does to gradients."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn.utils import rnn

from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.messages import Unsupported, map_leaves
from kernelgate_conformance.device.tables import Calls


def _recurrent(
    kernel: Any, x: Any, state: Any, weights: Any, lengths: Any, bidirectional: bool
) -> Any:
    # Biases, the count of layers, no dropout, training, and the directions.
    options = (True, len(weights) // (8 if bidirectional else 4), 0.0, True, bidirectional)
    if not lengths:
        return kernel(x, state, weights, *options, True)
    packed = rnn.pack_padded_sequence(x, torch.tensor(lengths, device="cpu"), True, False)
    state = map_leaves(lambda each: each[:, packed.sorted_indices], state)
    data, *finals = kernel(packed.data, packed.batch_sizes, state, weights, *options)
    output, _ = rnn.pad_packed_sequence(packed._replace(data=data), True, total_length=x.shape[1])
    return [output, *(each[:, packed.unsorted_indices] for each in finals)]


def gru(x: Any, state: Any, weights: Any, **attrs: Any) -> Any:
    return _recurrent(torch.gru, x, state[0], weights, **attrs)


def lstm(x: Any, state: Any, weights: Any, **attrs: Any) -> Any:
    return _recurrent(torch.lstm, x, state, weights, **attrs)


def check_finite_and_unscale(grads: Any, scale: Any) -> Any:
    grads, found = [each.clone() for each in grads], torch.zeros(1)
    torch._amp_foreach_non_finite_check_and_unscale_(grads, found, scale.reciprocal())
    return [*grads, found.bool()]


def update_loss_scaling(
    grads: Any, scale: Any, good: Any, found_inf: Any, backoff_interval: int, **rule: Any
) -> Any:
    if backoff_interval != 1:
        raise Unsupported("PyTorch backs off after every bad step")
    scale, good = scale.clone(), good.clone()
    factors = rule["growth"], rule["backoff"], rule["growth_interval"]
    torch._amp_update_scale_(scale, good, found_inf.float(), *factors)
    return scale, good


def clip_by_global_norm(grads: Any, clip_norm: float) -> Any:
    parameters = [torch.empty_like(each) for each in grads]
    for parameter, grad in zip(parameters, grads):
        parameter.grad = grad.clone()
    torch.nn.utils.clip_grad_norm_(parameters, clip_norm)
    return [each.grad for each in parameters]


CALLS: Calls = by_name(
    check_finite_and_unscale, clip_by_global_norm, gru, lstm, update_loss_scaling
)
CONVENTIONS = {
    "clip_by_global_norm": {"epsilon": 1e-6},
    "update_loss_scaling": {"only_scale": True},
}
