"""Makes a long call's reference cheap, by taking some rows along an axis whose rows are apart.

Nothing is known of the function, so that rows are independent is tried on the CPU: two sets of rows
must give the same outputs apart as together.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernelgate_conformance.device.calls.oracle import EPS, Probe, sample
from kernelgate_conformance.device.messages import Array, Tensor, leaves
from kernelgate_conformance.dtypes import quietly
from kernelgate_conformance.inputs.draw import Call

#: Inputs of more elements than this are cut to about the second number.
_SLOW, _KEPT = 1 << 21, 1 << 19
_FEWEST_ROWS = 16
_ONE, _OTHER = 5, 7

Shape = tuple[int, ...]


def tensors_of(call: Call) -> list[Tensor]:
    return [leaf for leaf in leaves((call.inputs, call.options)) if isinstance(leaf, Tensor)]


@dataclass
class Slicing:
    #: The axis to cut, by a tensor's place in `tensors_of`.
    axes: Mapping[int, int]
    length: int
    rows: Array
    #: For each output, the axis that is cut with them, or None if it stays whole.
    output_axes: Sequence[int | None] = ()

    def cut(self, call: Call) -> Call:
        axes = {tensor: self.axes.get(place) for place, tensor in enumerate(tensors_of(call))}
        return call.map_tensors(
            lambda x: x if axes[x] is None else Tensor(x.data.take(self.rows, axes[x]), x.dtype)
        )

    def whole_shape(self, number: int, shape: Shape) -> Shape:
        axis = self.output_axes[number]
        return tuple(self.length if each == axis else n for each, n in enumerate(shape))

    def places(self, number: int, shape: Shape) -> Array:
        """Where each element of a cut output lies in the flat whole."""
        axis, whole = self.output_axes[number], self.whole_shape(number, shape)
        along = [self.rows if each == axis else np.arange(n) for each, n in enumerate(shape)]
        return np.asarray(np.ravel_multi_index(np.ix_(*along), whole) if shape else 0)


def find_slicing(call: Call, run: Callable[[Call], Probe]) -> Slicing | None:
    """`run` takes a new seed each time. Of a random call, only shapes can be compared."""
    tensors = tensors_of(call)
    total = sum(tensor.data.size for tensor in tensors)
    for axes, length in _candidates(tensors) if total > _SLOW else ():
        spread = np.linspace(0, length - 1, _ONE + _OTHER).astype(int)
        one, other = spread[1:-1:2], np.delete(spread, slice(1, -1, 2))
        probes = []
        for rows in (one, other, np.concatenate([one, other])):
            probes.append(run(Slicing(axes, length, rows).cut(call)))
            if probes[-1].status != "ok":
                break
        else:
            again = run(Slicing(axes, length, one).cut(call)).outputs
            is_random = not all(map(_agree, again, probes[0].outputs))
            if (output_axes := _output_axes(*probes, is_random=is_random)) is not None:
                count = max(_FEWEST_ROWS, length * _KEPT // total)
                return Slicing(axes, length, sample(length, count // 4, count // 2), output_axes)
    return None


def _candidates(tensors: Sequence[Tensor]) -> Iterator[tuple[dict[int, int], int]]:
    """An axis of the largest tensor, with the first or the last as long in each of the others."""
    largest = max(range(len(tensors)), key=lambda place: tensors[place].data.size)
    shape = tensors[largest].data.shape
    for axis in sorted(range(len(shape)), key=lambda each: -shape[each]):
        length = shape[axis]
        alike = [[n for n, size in enumerate(x.data.shape) if size == length] for x in tensors]
        choices = [{place: own[end] for place, own in enumerate(alike) if own} for end in (0, -1)]
        tried: list[dict[int, int]] = []
        for others in (*choices, {}) if length >= 2 * _FEWEST_ROWS else ():
            if (axes := {**others, largest: axis}) not in tried:
                tried.append(axes)
                yield axes, length


def _output_axes(
    one: Probe, other: Probe, both: Probe, *, is_random: bool
) -> list[int | None] | None:
    if not len(one.outputs) == len(other.outputs) == len(both.outputs):
        return None
    found: list[int | None] = []
    for a, b, joined in zip(one.outputs, other.outputs, both.outputs, strict=True):
        sizes = list(zip(a.data.shape, b.data.shape, joined.data.shape, strict=False))
        cut = [axis for axis, each in enumerate(sizes) if len(set(each)) > 1]
        if not a.data.ndim == b.data.ndim == joined.data.ndim or len(cut) > 1:
            return None
        if cut and sizes[cut[0]] != (_ONE, _OTHER, _ONE + _OTHER):
            return None
        apart = [np.concatenate([a.data, b.data], cut[0])] if cut else [a.data, b.data]
        if not is_random and not all(_agree(replace(joined, data=each), joined) for each in apart):
            return None
        found.append(cut[0] if cut else None)
    return found if any(axis is not None for axis in found) else None


@quietly
def _agree(one: Tensor, other: Tensor) -> bool:
    if one.dtype not in EPS or one.data.shape != other.data.shape:
        return bool(np.array_equal(one.data, other.data))
    largest = float(np.abs(other.data).max(initial=0, where=np.isfinite(other.data)))
    room = min(math.sqrt(EPS[one.dtype]) / 8, 2.0**-7) * largest
    return bool(np.allclose(one.data, other.data, 0, room, equal_nan=True))
