"""Ops that rearrange values."""

from __future__ import annotations

from typing import Any

import torch

from kernelgate_conformance.device.attributes import as_tuple, constant, section_sizes, slices
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls, named


def forwards(index: tuple[Any, ...]) -> tuple[Any, ...]:
    if any(isinstance(each, slice) and (each.step or 0) < 0 for each in index):
        raise Unsupported("PyTorch has no negative steps")
    return index


def _pad(x: Any, pad: Any, mode: str, value: Any, channels_last: bool) -> Any:
    x = x.movedim(-1, 1) if channels_last else x
    padded = torch.nn.functional.pad(x, constant(pad), mode, value)
    return padded.movedim(1, -1) if channels_last else padded


def _repeat_interleave(x: Any, repeats: Any, axis: Any) -> Any:
    if isinstance(repeats, list):
        repeats = torch.tensor(repeats, device=x.device)
    return torch.repeat_interleave(x, repeats, axis)


def _split(x: Any, num_or_sections: Any, axis: Any) -> Any:
    axis = constant(axis)
    return torch.split(x, section_sizes(x.size(axis), num_or_sections), axis)


def _unsqueeze(x: Any, axis: Any) -> Any:
    for each in constant(axis):
        x = torch.unsqueeze(x, each)
    return x


CALLS: Calls = {
    "as_strided": lambda x, shape, stride: x.as_strided(shape, stride),
    "diag": lambda x, offset: torch.diag(x, offset),
    "diag_embed": lambda x, offset, dims: torch.diag_embed(x, offset, *dims),
    "diagonal_scatter": lambda x, y, offset: torch.diagonal_scatter(x, y, offset, -2, -1),
    "fill_diagonal": lambda x, value: x.clone().fill_diagonal_(value),
    "rot90": lambda x, k: torch.rot90(x, k, (1, 2)),
    "sliding_windows": lambda x, axis, size, step: x.unfold(axis, size, step),
    **named("torch", "tril_indices triu_indices"),
    **dict.fromkeys(("unbind", "unstack"), lambda x, axis: torch.unbind(x, axis)),
    "view": lambda x, shape: x.view(shape),
    "view_dtype": lambda x, dtype: x.view(dtype),
    **named("torch", "tril triu"),
    "broadcast_to": lambda x, shape: torch.broadcast_to(x, constant(shape)),
    "concat": lambda x, axis, **out: torch.cat(x, constant(axis), **out),
    "diagonal": lambda x, offset, axis1, axis2: torch.diagonal(x, offset, axis1, axis2),
    "expand": lambda x, shape: x.expand(constant(shape)),
    "flatten": lambda x, start_axis, stop_axis: torch.flatten(x, start_axis, stop_axis),
    "flip": lambda x, axis: torch.flip(x, axis),
    "pad": _pad,
    "repeat_interleave": _repeat_interleave,
    "reshape": lambda x, shape: torch.reshape(x, constant(shape)),
    "roll": lambda x, shifts, axis: torch.roll(x, constant(shifts), axis or ()),
    "slice": lambda x, **bounds: x[slices(x.ndim, **bounds)],
    "split": _split,
    "squeeze": lambda x, axis: torch.squeeze(x, *([] if axis is None else [as_tuple(axis)])),
    "stack": lambda x, axis, **out: torch.stack(x, axis, **out),
    "strided_slice": lambda x, **bounds: x[forwards(slices(x.ndim, **bounds))],
    "tile": lambda x, repeat_times: torch.tile(x, constant(repeat_times)),
    "transpose": lambda x, perm: torch.permute(x, perm),
    "unsqueeze": _unsqueeze,
    "expand_as": lambda x, y: x.expand_as(y),
    "meshgrid": lambda x: torch.meshgrid(x, indexing="ij"),
}
INPLACE: Calls = named("torch.Tensor", "tril triu", "_")
OUT = ["concat", "stack", "tril", "triu"]
# The signature says `value: float`.
CONVENTIONS = {"pad": {"value_is_float": True}}
