"""Sliding windows, as indices: convolution and pooling are sums and maxima over them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Windows(NamedTuple):
    #: For each tap and each output position: where it reads in the flattened image.
    index: Any
    #: False where it reads padding.
    inside: Any
    shape: tuple[int, ...]

    def read(self, x: Any, fill: float = 0) -> Any:
        """(batch, channels, ...) becomes (batch, channels, taps, positions)."""
        flat = x.reshape((*x.shape[:2], math.prod(x.shape[2:])))
        return np.where(self.inside, flat[:, :, self.index], fill)


def windows(places: Sequence[Any], sizes: Sequence[int]) -> Windows:
    """`places` holds, for each axis, the coordinate that each (tap, position) reads."""
    index, inside = np.zeros((1, 1), np.int64), np.ones((1, 1), bool)
    for place, size in zip(places, sizes, strict=True):
        shape = (len(index) * len(place), index.shape[1] * place.shape[1])
        place = place[None, :, None, :]
        index = (index[:, None, :, None] * size + place).reshape(shape)
        inside = (inside[:, None, :, None] & (place >= 0) & (place < size)).reshape(shape)
    return Windows(np.where(inside, index, 0), inside, tuple(each.shape[1] for each in places))


def sliding(count: int, kernel: int, stride: int, before: int, dilation: int = 1) -> Any:
    return np.arange(kernel)[:, None] * dilation + np.arange(count) * stride - before


def strided_windows(
    sizes: Sequence[int],
    kernel: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int] | str,
    dilation: Sequence[int],
) -> Windows:
    """With "same" padding, an odd total puts the extra element at the end."""
    places = []
    for axis, size in enumerate(sizes):
        reach = dilation[axis] * (kernel[axis] - 1)
        total = reach if isinstance(padding, str) else 2 * padding[axis]
        count = (size + total - reach - 1) // stride[axis] + 1
        places.append(sliding(count, kernel[axis], stride[axis], total // 2, dilation[axis]))
    return windows(places, sizes)
