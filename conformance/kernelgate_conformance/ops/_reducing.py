"""How ops along an axis get their inputs, and what a sum may be off by."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid, Levels
from kernelgate_conformance.inputs.values import REDUCING
from kernelgate_conformance.spec import Context, Op


def terms(x: Any, axis: Any) -> int:
    """How many elements go into each result."""
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis)
    return int(np.prod([x.shape[each] for each in axes]))


def sum_magnitude(case: Context, total_size: Any, count: Any) -> Any:
    """g(n) * sum|x|, or 0 where the terms are small integers and so every partial sum is exact."""
    magnitude = case.growth(count) * total_size
    if case.classes.get("values") == "integers":
        return np.where(total_size < 2.0**case.dtype.accumulator.precision, 0, magnitude)
    return magnitude


def along_axis(
    name: str,
    reference: Callable[..., Any],
    dtypes: Sequence[str],
    shape: Mapping[str, Any] = shapes.ACROSS,
    *,
    values: Sequence[str] = REDUCING,
    without: Sequence[str] = (),
    **attributes: Levels,
) -> Op:
    """An op of `x` and `axis`. `without` names the shapes for which it is not defined."""

    def build(d: Draw) -> Call:
        size, axis = d["shape"]
        return Call({"x": d.tensor(size)}, {"axis": axis, **d.pick(*attributes)})

    def bad_axis(axis: int) -> Callable[[Draw], Call]:
        first = {key: next(iter(grid.axes[key].values())) for key in attributes}
        return lambda d: Call({"x": d.tensor((3, 4))}, {"axis": axis, **first})

    kept = {label: each for label, each in shape.items() if label not in without}
    axes: dict[str, Any] = {"values": values, "shape": kept, "layout": LAYOUTS, **attributes}
    grid = Grid(build, **axes, call=("plain", "out", "after"))
    refusals = {"axis-too-large": bad_axis(2), "axis-too-small": bad_axis(-3)}
    return Op(name, reference, dtypes, [grid], refusals=refusals)
