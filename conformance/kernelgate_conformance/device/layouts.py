"""Lays a tensor's values out in a larger or reordered buffer, and views them there."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.device.messages import Array, Tensor


def to_storage(tensor: Tensor) -> Array:
    """The values as the framework stores them: bfloat16 becomes its 16 bits."""
    data = np.asarray(tensor.data, order="C")
    if tensor.dtype == "bfloat16":
        return np.asarray(data.view(np.uint32) >> 16).astype(np.uint16)
    return data


def from_storage(data: Array, dtype: str) -> Tensor:
    if dtype == "bfloat16":
        data = np.asarray(np.left_shift(data, 16, dtype=np.uint32)).view(np.float32)
    return Tensor(data, dtype)


@functools.cache
def _guard(stored: Any) -> bytes:
    """A NaN spoils any result that reads it. In uint16 it is bfloat16's."""
    value = np.nan if stored.kind in "fc" else 0x7FC0 if stored == np.uint16 else 85
    return np.array(value).astype(stored).tobytes()


def junk(shape: tuple[int, ...], stored: Any) -> Array:
    """What fills the space around a view, and an output before it is written."""
    return np.ndarray(shape, stored, bytearray(_guard(stored)) * math.prod(shape))


def dense_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def with_strides(data: Array, strides: Sequence[int]) -> tuple[Array, Array]:
    """A flat buffer, and a view in it that holds `data`, as far as its elements do not overlap."""
    extent = 1 + sum((data.shape[axis] - 1) * step for axis, step in enumerate(strides))
    buffer = junk((extent,), data.dtype)
    view = np.lib.stride_tricks.as_strided(buffer, data.shape, [n * data.itemsize for n in strides])
    view[...] = data
    return buffer, view


def lay_out(data: Array, layout: str) -> tuple[Array, str, Any]:
    """A buffer, and the step ("permute", "expand", "index", "strides" or "") that views it."""
    rank = data.ndim
    if layout == "contiguous" or data.size == 0:
        return data, "", None
    if layout.startswith("strides "):
        strides = [*map(int, layout.split()[1:])]
        return with_strides(data, strides)[0], "strides", (data.shape, strides)
    if layout == "transposed" and rank >= 2:
        order = (*range(rank - 2), rank - 1, rank - 2)
        return data.transpose(order).copy(), "permute", order
    if layout == "permuted" and rank >= 2:
        return data.T.copy(), "permute", tuple(range(rank))[::-1]
    if layout == "channels-last" and rank >= 3:
        buffer = data.transpose(0, *range(2, rank), 1).copy()
        return buffer, "permute", (0, rank - 1, *range(1, rank - 1))
    if layout == "expanded":
        for axis, length in enumerate(data.shape):
            if length > 1:
                first = data.take([0], axis)
                if first.repeat(length, axis).tobytes() == data.tobytes():
                    return first, "expand", data.shape
    shape, index = window(data.shape, layout)
    buffer = junk(shape, data.dtype)
    buffer[index] = data
    return buffer, "index", index


def side_by_side(parts: list[Array], axis: int) -> tuple[Array, list[tuple[Any, ...]]]:
    """One buffer that holds them all along its first or last axis, and each one's index there."""
    rank = max(part.ndim for part in parts)
    shapes = np.array([(1,) * (rank - part.ndim) + part.shape for part in parts])
    whole, starts = shapes.max(0), np.zeros_like(shapes)
    whole[axis] = shapes[:, axis].sum()
    starts[:, axis] = np.cumsum(shapes[:, axis]) - shapes[:, axis]
    buffer, windows = junk(tuple(whole.tolist()), parts[0].dtype), []
    for number, part in enumerate(parts):
        start, shape, lacking = starts[number].tolist(), shapes[number].tolist(), rank - part.ndim
        spans = [slice(start[x], start[x] + shape[x]) for x in range(lacking, rank)]
        windows.append((*start[:lacking], *spans))
        buffer[windows[-1]] = part
    return buffer, windows


@functools.lru_cache(1 << 10)
def window(shape: tuple[int, ...], layout: str) -> tuple[tuple[int, ...], tuple[Any, ...]]:
    if not shape:
        return (3,), (1,)
    *outer, last = shape
    whole = (slice(None),) * len(outer)
    if layout == "stepped":
        return (*outer, 2 * last + 1), (*whole, slice(1, None, 2))
    if layout == "reversed":
        return (*outer, last + 2), (*whole, slice(last, 0, -1))
    if layout == "sliced" or not outer:
        return (*outer, last + 3), (*whole, slice(1, last + 1))
    # Dense, but not at the start of its buffer.
    return (shape[0] + 2, *shape[1:]), (slice(1, shape[0] + 1),)
