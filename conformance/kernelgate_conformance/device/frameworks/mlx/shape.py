"""Ops that rearrange values."""

from __future__ import annotations

from typing import Any

import mlx.core as mx

from kernelgate_conformance.device.attributes import (
    constant,
    expanded_shape,
    pad_widths,
    section_sizes,
    slices,
)
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge"}


def _pad(x: Any, pad: Any, mode: str, value: Any, channels_last: bool) -> Any:
    if mode not in _PAD_MODES:
        raise Unsupported(f"mx.pad has no {mode} mode")
    return mx.pad(x, pad_widths(x.ndim, pad, channels_last), _PAD_MODES[mode], value)


def _repeat_interleave(x: Any, repeats: Any, axis: Any) -> Any:
    if isinstance(repeats, list):
        raise Unsupported("mx.repeat takes one count for all elements")
    return mx.repeat(x, repeats, axis)


def _split(x: Any, num_or_sections: Any, axis: Any) -> Any:
    axis = constant(axis)
    if isinstance(num_or_sections, int):
        return mx.split(x, num_or_sections, axis)
    sizes = section_sizes(x.shape[axis], num_or_sections)
    return mx.split(x, [sum(sizes[:n]) for n in range(1, len(sizes))], axis)


def _roll(x: Any, shifts: Any, axis: Any) -> Any:
    shifts = tuple(constant(shifts))
    return mx.roll(x, shifts[0]) if axis is None else mx.roll(x, shifts, tuple(axis))


CALLS: Calls = {
    "broadcast_to": lambda x, shape: mx.broadcast_to(x, constant(shape)),
    "concat": lambda x, axis: mx.concatenate(x, constant(axis)),
    "diagonal": "mlx.core.diagonal",
    "expand": lambda x, shape: mx.broadcast_to(x, expanded_shape(x, shape)),
    "flatten": lambda x, start_axis, stop_axis: mx.flatten(x, start_axis, stop_axis),
    "flip": lambda x, axis: mx.flip(x, axis),
    "pad": _pad,
    "repeat_interleave": _repeat_interleave,
    "reshape": lambda x, shape: mx.reshape(x, constant(shape)),
    "roll": _roll,
    "slice": lambda x, **bounds: x[slices(x.ndim, **bounds)],
    "split": _split,
    "squeeze": lambda x, axis: mx.squeeze(x, constant(axis)),
    "stack": "mlx.core.stack",
    "strided_slice": lambda x, **bounds: x[slices(x.ndim, **bounds)],
    "tile": lambda x, repeat_times: mx.tile(x, constant(repeat_times)),
    "transpose": lambda x, perm: mx.transpose(x, perm),
    "tril": lambda x, diagonal: mx.tril(x, diagonal),
    "triu": lambda x, diagonal: mx.triu(x, diagonal),
    "unsqueeze": lambda x, axis: mx.expand_dims(x, constant(axis)),
}
ACCEPTS = {
    "flatten": {"axis-too-large": "mx.flatten clamps its axes"},
    "pad": {"reflection-too-wide": "mx.pad reflects again and again, as NumPy does"},
    "split": {"wrong-total": "mx.split takes the places to cut, so there is no total"},
}
