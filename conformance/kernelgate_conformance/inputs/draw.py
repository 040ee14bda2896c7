"""What an op's `build` function works with, and what it returns."""

import copy
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kernelgate_conformance.device.messages import Array, Tensor, leaves, map_leaves
from kernelgate_conformance.device.wire import PERIOD, repeat
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.inputs import values as classes


@dataclass
class Call:
    """Inputs are passed by position, in this order, and attributes by name.

    Either may hold Tensors, lists of them, None or plain data.
    """

    inputs: dict[str, Any]
    attrs: dict[str, Any] = field(default_factory=dict)
    #: Set by kinds: the device's mode, and its keyword arguments, which may hold Tensors.
    mode: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    #: For an elementwise op: the inputs are vectors that repeat with this period.
    period: int | None = None
    #: Zeros that the device puts before each input, all vectors, and cuts from the outputs.
    padding: int = 0
    #: How a failure names it, if not by its op and its arguments.
    text: str | None = None
    #: Facts for the report, which its kind may add to until the case is judged.
    notes: dict[str, str] = field(default_factory=dict)
    #: A call to make straight before this one.
    before: "Call | None" = None
    #: For a large call: this one holds a few rows, which the device repeats. `doubled` has twice
    #: as many, and so shows which axes and attributes grow. `memory` is in bytes.
    repeats: int = 1
    doubled: "Call | None" = None
    memory: int = 0
    #: Too costly to make a second time.
    once: bool = False

    @property
    def args(self) -> list[Any]:
        return list(self.inputs.values())

    @property
    def elements(self) -> int:
        return sum(each.data.size for each in leaves(self.args) if isinstance(each, Tensor))

    def tiled(self) -> "Call":
        """As the device gets it: with the axes to repeat marked, and whole sizes in attributes."""
        if self.doubled is None:
            return self
        twins = iter(leaves((self.doubled.inputs, self.doubled.attrs, self.doubled.options)))

        def leaf(one: Any) -> Any:
            two = next(twins)
            if isinstance(one, Tensor) and one.data.shape != two.data.shape:
                axis = int(np.argmax(np.not_equal(one.data.shape, two.data.shape)))
                return replace(one, tiled_axis=axis)
            return one * self.repeats if type(one) is int and two == 2 * one else one

        inputs, attrs, options = map_leaves(leaf, (self.inputs, self.attrs, self.options))
        return replace(self, inputs=inputs, attrs=attrs, options=options, doubled=None)

    def map_tensors(self, change: Any) -> "Call":
        changed: dict[int, Tensor] = {}

        def leaf(value: Any) -> Any:
            if isinstance(value, Tensor):
                return changed.setdefault(id(value), change(value))
            return value

        inputs, attrs, options = map_leaves(leaf, (self.inputs, self.attrs, self.options))
        return replace(self, inputs=inputs, attrs=attrs, options=options)


class Draw:
    """One row of a grid, with a generator. `draw["axis"]` is the row's value on that axis."""

    def __init__(
        self, dtype: str, row: Mapping[str, Any], seed: int, key: str = "", thrifty: bool = False
    ) -> None:
        """`thrifty` is for a call whose result is dropped: its long inputs repeat."""
        self.thrifty = thrifty
        self.dtype = DTYPES[dtype]
        self.row, self.seed = row, seed
        self.rng = np.random.default_rng([seed, zlib.crc32(key.encode())])
        self._operands = 0

    def __getitem__(self, axis: str) -> Any:
        return self.row[axis]

    def but(self, **changes: Any) -> "Draw":
        """With other values on some axes, and the same generator."""
        other = copy.copy(self)
        other.row = {**self.row, **changes}
        return other

    def pick(self, *axes: str) -> dict[str, Any]:
        """The row's values on those axes, to pass on as attributes."""
        return {axis: self.row[axis] for axis in axes}

    def values(
        self,
        shape: Sequence[int],
        values: str | None = None,
        dtype: str | None = None,
        distinct: int | None = None,
    ) -> Array:
        """An array of the row's class of values, unless another is named.

        With `distinct`, all cases of a class share that many values, which spares a slow
        reference.
        """
        name = values or self.row.get("values", "ordinary")
        kind, count = DTYPES[dtype] if dtype else self.dtype, math.prod(shape)
        if self.thrifty and count > 4 * PERIOD:
            return np.asarray(repeat(self.values((PERIOD,), values, dtype, distinct), tuple(shape)))
        if distinct is None:
            return classes.make(name, self.rng, count, kind).reshape(shape)
        pool = classes.make(name, np.random.default_rng(self.seed), distinct, kind)
        return np.asarray(pool[self.rng.integers(0, distinct, tuple(shape))])

    def tensor(
        self,
        shape: Sequence[int],
        values: str | None = None,
        dtype: str | None = None,
        layout: str | None = None,
    ) -> Tensor:
        return self._laid_out(self.values(shape, values, dtype), dtype, layout, expand=True)

    def wrap(
        self, data: Any, dtype: str | None = None, layout: str | None = None, expand: bool = False
    ) -> Tensor:
        """Rounds the values to the dtype and gives them the row's layout.

        The "expanded" layout needs an axis along which values repeat, which `expand` makes.
        Some later operands stay contiguous, so that layouts also meet unlike ones.
        """
        kind = DTYPES[dtype] if dtype else self.dtype
        return self._laid_out(kind.round(data), dtype, layout, expand)

    def _laid_out(
        self, array: Array, dtype: str | None, layout: str | None, expand: bool
    ) -> Tensor:
        self._operands += 1
        if layout is None and "layouts" in self.row:
            layout = self.row["layouts"][self._operands > 1]
        if layout is None:
            layout = self.row.get("layout", "contiguous")
            if self._operands > 1 and zlib.crc32(f"{self._operands}{self.row}".encode()) % 3 == 0:
                layout = "contiguous"
        if expand and layout == "expanded" and array.size > 1:
            axis = min((n, axis) for axis, n in enumerate(array.shape) if n > 1)[1]
            if array.size > array.shape[axis] or array.size < 1000:
                array = array.take([0], axis).repeat(array.shape[axis], axis)
        return Tensor(array, dtype or self.dtype.name, layout)
