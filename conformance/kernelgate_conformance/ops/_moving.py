"""How ops that only move values get their inputs and attributes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.device.messages import Tensor
from kernelgate_conformance.dtypes import EVERY, DType
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid
from kernelgate_conformance.inputs.values import MOVING
from kernelgate_conformance.spec import Op

#: Past what a 16-bit index or a grid's second dimension can hold, with a tail.
LONG = 65_539
RANK6 = (2, 3, 1, 5, 2, 7)
#: A copy that goes through arithmetic loses subnormals.
COPIED = (*MOVING, "subnormal")
GIVEN = ("constant", "tensor")


def given(d: Draw, value: Any, dtype: str = "int64") -> Any:
    """An attribute, as a tensor if the row says so."""
    if value is None or d.row.get("given") != "tensor":
        return value
    return d.wrap(value, dtype, "contiguous")


def plain(value: Any) -> Any:
    """An integer attribute as Python data, however it was given."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return tuple(value) if isinstance(value, list) else value


def fine(dtype: DType) -> Any:
    """A number that the dtype holds, but that no narrower float does."""
    if dtype.is_inexact:
        return dtype.round(0.1).real.item()
    return dtype.round(min(dtype.max, 2**53 + 1)).item()


def integers(values: Any, dtype: str = "int64") -> Tensor:
    return Tensor(np.array(values, dtype), dtype)


def on(size: Sequence[int], /, **attrs: Any) -> Build:
    """A call with one tensor."""
    return lambda d: Call({"x": d.tensor(size)}, attrs)


def rearranging(
    name: str,
    reference: Callable[..., Any],
    attributes: str,
    shapes: Mapping[str, tuple[Any, ...]],
    refusals: Mapping[str, tuple[Any, ...]],
    tensors: str = "",
    call: Sequence[str] = ("plain", "after"),
) -> Op:
    """Each of `shapes` and `refusals` is the input's shape, or a list of shapes for a list of
    inputs, and then the `attributes`. Those named in `tensors` are also given as tensors."""

    def build(d: Draw, row: tuple[Any, ...]) -> Call:
        size, *values = row
        x = [d.tensor(each) for each in size] if isinstance(size, list) else d.tensor(size)
        attrs = dict(zip(attributes.split(), values, strict=True))
        return Call({"x": x}, attrs | {key: given(d, attrs[key]) for key in tensors.split()})

    def refusal(row: tuple[Any, ...]) -> Build:
        return lambda d: build(d, row)

    grid = Grid(
        lambda d: build(d, d["shape"]), values=COPIED, shape=shapes, layout=LAYOUTS, call=call
    )
    invalid = {label: refusal(row) for label, row in refusals.items()}
    return Op(name, reference, EVERY, [grid.but(given=GIVEN if tensors else None)], 0, invalid)
