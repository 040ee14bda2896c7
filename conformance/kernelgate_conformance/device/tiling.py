"""Large calls that cost the host little: the inputs repeat a few rows, so the outputs must too."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelgate_conformance.device.layouts import from_storage, to_storage
from kernelgate_conformance.device.messages import Array, Tensor

_SLAB = 1 << 22
_LARGEST_UNFOLDED = 1 << 26


def tiled(tensor: Tensor, repeats: int) -> Array:
    data = to_storage(tensor)
    return np.tile(data, [repeats if x == tensor.tiled_axis else 1 for x in range(data.ndim)])


def periods_of(data: Array, repeats: int) -> Array:
    """The periods along a new first axis. An output with no long axis is its only period."""
    for axis, length in enumerate(data.shape):
        if length and length % repeats == 0:
            split = (*data.shape[:axis], repeats, length // repeats, *data.shape[axis + 1 :])
            return np.moveaxis(data.reshape(split), axis, 0)
    if data.size > _LARGEST_UNFOLDED:
        raise ValueError(f"an output of shape {list(data.shape)} has the wrong number of rows")
    return data[None]


def furthest_period(periods: Array, dtype: str) -> tuple[float, int]:
    """How far from the first the furthest period is, relative to its size, and which that is."""
    worst, step = (0.0, 0), max(1, _SLAB // max(periods[0].size, 1))
    for start in range(0, len(periods), step):
        slab = periods[start : start + step]
        if not (slab != periods[0]).any():
            continue
        wide: Any = complex if slab.dtype.kind == "c" else float
        first, rest = (from_storage(x, dtype).data.astype(wide) for x in (periods[:1], slab))
        gaps = np.abs(rest - first) / (np.abs(first) + np.abs(np.nan_to_num(first)).mean() + 1e-300)
        same = (slab == periods[0]) | ((rest != rest) & (first != first))
        gaps = np.where(same, 0, np.where(gaps == gaps, np.maximum(gaps, 1e-300), np.inf))
        gaps = gaps.reshape(len(slab), -1).max(1)
        worst = max(worst, (float(gaps.max()), start + int(gaps.argmax())))
    return worst


def folded(
    outputs: list[tuple[Array, str]], repeats: int, random: bool
) -> tuple[list[Tensor], list[Tensor] | None, int]:
    """The first period, the one furthest from it if any differs, and that one's number.

    Every element is compared. Of random draws the last is taken, since the furthest is biased.
    """
    split = [(periods_of(data, repeats), dtype) for data, dtype in outputs]
    gap, number = (1.0, repeats - 1) if random else max(furthest_period(*x) for x in split)

    def period(index: int) -> list[Tensor]:
        return [from_storage(np.array(x[min(index, len(x) - 1)]), dtype) for x, dtype in split]

    return period(0), period(number) if gap else None, number
