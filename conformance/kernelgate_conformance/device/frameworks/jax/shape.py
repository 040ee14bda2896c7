"""Ops that rearrange values."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from kernelgate_conformance.device.attributes import (
    as_tuple,
    constant,
    expanded_shape,
    pad_widths,
    section_sizes,
    slices,
)
from kernelgate_conformance.device.tables import Calls

_PAD_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _flatten(x: Any, start_axis: int, stop_axis: int) -> Any:
    if x.ndim == 0:
        return jnp.ravel(x)
    axes = range(x.ndim)
    return jax.lax.collapse(x, axes[start_axis], axes[stop_axis] + 1)


def _pad(x: Any, pad: Any, mode: str, value: Any, channels_last: bool) -> Any:
    widths = pad_widths(x.ndim, pad, channels_last)
    if mode == "constant":
        return jnp.pad(x, widths, constant_values=value)
    return jnp.pad(x, widths, _PAD_MODES[mode])


def _split(x: Any, num_or_sections: Any, axis: Any) -> Any:
    axis = constant(axis)
    return jax.lax.split(x, section_sizes(x.shape[axis], num_or_sections), range(x.ndim)[axis])


CALLS: Calls = {
    "broadcast_to": lambda x, shape: jnp.broadcast_to(x, constant(shape)),
    "concat": lambda x, axis: jnp.concatenate(x, constant(axis)),
    "diagonal": "jax.numpy.diagonal",
    "expand": lambda x, shape: jnp.broadcast_to(x, expanded_shape(x, shape)),
    "flatten": _flatten,
    "flip": lambda x, axis: jnp.flip(x, tuple(axis)),
    "pad": _pad,
    "repeat_interleave": lambda x, repeats, axis: jnp.repeat(x, np.array(repeats), axis),
    "reshape": lambda x, shape: jnp.reshape(x, constant(shape)),
    "roll": lambda x, shifts, axis: jnp.roll(x, as_tuple(shifts), as_tuple(axis)),
    "slice": lambda x, **bounds: x[slices(x.ndim, **bounds)],
    "split": _split,
    "squeeze": lambda x, axis: jnp.squeeze(x, as_tuple(axis)),
    "stack": "jax.numpy.stack",
    "strided_slice": lambda x, **bounds: x[slices(x.ndim, **bounds)],
    "tile": lambda x, repeat_times: jnp.tile(x, as_tuple(repeat_times)),
    "transpose": lambda x, perm: jnp.transpose(x, perm),
    "tril": lambda x, diagonal: jnp.tril(x, diagonal),
    "triu": lambda x, diagonal: jnp.triu(x, diagonal),
    "unsqueeze": lambda x, axis: jnp.expand_dims(x, as_tuple(axis)),
}
ACCEPTS = {
    "flatten": {"reversed-axes": "lax.collapse takes an empty range of axes"},
    "pad": {"reflection-too-wide": "jnp.pad reflects again and again, as NumPy does"},
}
