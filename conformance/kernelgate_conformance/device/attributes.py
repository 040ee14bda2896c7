"""Turns the suite's attributes into the forms that frameworks take."""

from __future__ import annotations

import math
from typing import Any

from kernelgate_conformance.device.messages import Unsupported


def constant(value: Any) -> Any:
    """Python data, for a framework that does not take this attribute as a tensor."""
    return value.tolist() if hasattr(value, "tolist") else value


def as_tuple(value: Any) -> Any:
    value = constant(value)
    return tuple(value) if isinstance(value, list) else value


def slices(rank: int, axes: Any, starts: Any, ends: Any, strides: Any = None) -> tuple[slice, ...]:
    starts, ends = constant(starts), constant(ends)
    steps = [1] * len(axes) if strides is None else constant(strides)
    index = [slice(None)] * rank
    for number, axis in enumerate(axes):
        index[axis] = slice(starts[number], ends[number], steps[number])
    return tuple(index)


def section_sizes(length: int, sections: Any) -> list[int]:
    if isinstance(sections, int):
        return [length // sections] * sections
    return [length - sum(sections) - 1 if n == -1 else n for n in sections]


def expanded_shape(x: Any, shape: Any) -> list[int]:
    shape = constant(shape)
    return [x.shape[axis - len(shape)] if n == -1 else n for axis, n in enumerate(shape)]


def pad_widths(rank: int, pad: Any, channels_last: bool) -> list[tuple[int, int]]:
    """(before, after) for every axis, from a flat list that starts at the last."""
    pad = [0, 0] * channels_last + constant(pad)
    pad += [0] * (2 * rank - len(pad))
    return [(pad[2 * n], pad[2 * n + 1]) for n in reversed(range(rank))]


def along(rank: int, axis: int, index: Any) -> tuple[Any, ...]:
    """The subscript that applies `index` to one axis."""
    return (*[slice(None)] * range(rank)[axis], index)


def repeated(draw: Any) -> Any:
    """A random op's call: `draws` results in a row from the framework's global generator."""
    return lambda *args, draws, seed, **attrs: [draw(*args, **attrs) for _ in range(draws)]


def along_axis(shape: Any, indices: Any, axis: int, arange: Any) -> tuple[Any, ...]:
    """The subscript that picks what take_along_axis does."""
    rank = len(shape)
    index = [arange(n).reshape([-1] + [1] * (rank - 1 - each)) for each, n in enumerate(shape)]
    index[axis] = indices
    return tuple(index)


def require_exact_scaling(factor: float, name: str) -> None:
    """For an attribute that a framework lacks, where scaling in its place must add no error."""
    if abs(math.frexp(factor)[0]) != 0.5:
        raise Unsupported(f"this framework has no {name}, and only a power of two scales exactly")


def around_ring(distributed: Any, x: Any, result: Any) -> None:
    """Sends to the next rank and receives from the last. Odd ranks receive first, or all wait."""
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    steps = [(distributed.send, x, rank + 1), (distributed.recv, result, rank - 1)]
    for step, tensor, peer in steps[:: -1 if rank % 2 else 1]:
        step(tensor, peer % ranks)
