"""How ops along an axis get their inputs, and what a sum may be off by."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid, Levels
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.inputs.values import REDUCING
from kernelgate_conformance.spec import Context, Gradient, Op

#: Classes for products. The first two keep a long one in range.
FACTORS = ("near-one", "signs", "ordinary", "wide", "nan", "inf", "zeros", "ties", "negative")
_TRACED = Gradient()
#: A language model's hidden states, and its scores for each word.
HIDDEN = {"hidden-states": {"rows": 4101, "length": 4096}}
LOGITS = {"logits": {"rows": 111, "length": 50_257}}


def terms(x: Any, axis: Any) -> int:
    """How many elements go into each result."""
    axes = range(x.ndim) if axis is None or not x.ndim else np.atleast_1d(axis)
    return int(np.prod([x.shape[each] for each in axes]))


def sum_magnitude(case: Context, total_size: Any, count: Any) -> Any:
    """g(n) * sum|x|, or 0 where the terms are small integers and so every partial sum is exact."""
    magnitude = case.growth(count) * total_size
    if case.classes.get("values") == "integers":
        return np.where(total_size < 2.0**case.dtype.accumulator.precision, 0, magnitude)
    return magnitude


def positive_growth(case: Context, count: Any) -> Any:
    """g(n) for squares or exponentials. Small ones vanish into the sum, always downwards, and
    the exponentials of values near zero are all but tied."""
    share = 1 if case.classes.get("values") == "near-zero" else 1 / 8
    # Past a million terms, a single running sum has lost too much to be a valid algorithm.
    return np.maximum(case.growth(count), np.minimum(share * count, 2**17))


def integer_result(total: Any, case: Context) -> Near:
    """A sum or product of integers wraps in the dtype that the backend declares for it."""
    dtype = case.conventions.get("result", {}).get(case.dtype.name, "int64")
    return Near(np.asarray(total).astype(dtype), dtype=dtype)


def product_bound(exact: Any, x: Any, count: Any, add: Callable[[Any], Any], case: Context) -> Near:
    """Each factor costs one rounding. `add` sums over the factors of each result.

    Where some order of multiplying would leave the accumulator's range, any answer will do.
    """
    bits = np.log2(np.where(np.isfinite(x) & (x != 0), np.abs(x), 1))
    reach = np.maximum(add(np.maximum(bits, 0)), add(np.maximum(-bits, 0)))
    out_of_range = reach >= -case.dtype.accumulator.min_exponent
    roundings = count * (3 if case.dtype.is_complex else 1)
    return Near(exact, magnitude=roundings * np.abs(exact), free=out_of_range & (add(x != x) == 0))


def along_axis(
    name: str,
    reference: Callable[..., Any],
    dtypes: Sequence[str],
    shape: Mapping[str, Any] = shapes.ACROSS,
    *,
    values: Sequence[str] = REDUCING,
    without: Sequence[str] = (),
    has_identity: bool = True,
    gradient: Gradient | None = _TRACED,
    models: Mapping[str, Mapping[str, int]] | None = None,
    **attributes: Levels,
) -> Op:
    """An op of `x` and `axis`. `without` names the shapes for which it is not specified.

    An op with no identity must refuse an empty axis.
    """

    def build(d: Draw) -> Call:
        size, axis = d["shape"]
        return Call({"x": d.tensor(size)}, {"axis": axis, **d.pick(*attributes)})

    def invalid(size: tuple[int, ...], axis: int) -> Callable[[Draw], Call]:
        attrs = {"axis": axis, **{key: levels[0] for key, levels in first.items()}}
        return lambda d: Call({"x": d.tensor(size)}, attrs)

    without = [*without] if has_identity else [*without, "empty-axis"]
    kept = {label: each for label, each in shape.items() if label not in without}
    axes: dict[str, Any] = {"values": values, "shape": kept, "layout": LAYOUTS, **attributes}
    grid = Grid(build, **axes, call=("plain", "out", "after"))
    first = {key: list(grid.axes[key].values())[:1] for key in attributes}
    refusals = {"axis-too-large": invalid((3, 4), 2), "axis-too-small": invalid((3, 4), -3)}
    if not has_identity:
        refusals["empty-axis"] = invalid((3, 0), 1)
    grids = [grid, *_triples(build, grid, first)]
    op = Op(name, reference, dtypes, grids, refusals=refusals, gradient=gradient)
    return op.but(signatures=[along(kept, models=models)])


def _triples(build: Build, main: Grid, attributes: dict[str, Any]) -> Iterator[Grid]:
    """Some bugs need a dtype, a shape and a class of values together, which pairs may miss."""
    shape, values = main.axes["shape"], main.axes["values"]
    long, narrow = {"long": shapes.ALONG["long"]}, ("float16", "bfloat16")
    single = ("float32",) if "long" in shape else ()
    # A narrow accumulator shows with many terms of one sign.
    steady = ("near-one", "signs") if "signs" in values else ("near-zero", "positive", "integers")
    rows: list[tuple[Sequence[str], Sequence[str], dict[str, Any]]] = [
        (narrow + single, steady, long),
        ((*narrow, "float32"), steady, {"tall": shapes.TALL}),
        # A narrow index shows when the extreme comes last, a narrow count when it wraps to 0.
        (single, () if "signs" in values else ("ascending", "descending"), long),
        (("bool", *single), ["ones"], {"power-of-two": ((1 << 16,), 0)}),
        # Rows between a warp and a block have kernels of their own.
        (("float16", "float32"), ["ordinary"] if "ordinary" in values else (), shapes.MIDDLING),
        # A launch's second dimension holds 65,535 rows.
        (single, ["ordinary"] if "ordinary" in values else (), {"very-many": ((65_539, 2), 1)}),
    ]
    if "all" in shape:
        rows.append((["float32"], ["ordinary"], {"all-even": ((6, 8), None)}))
    if "apart" in shape:
        rows.append((single, steady[:1], {"long-planes": ((2, 1501, 83), (1, 2))}))
    for dtypes, classes, sizes in rows:
        yield Grid(build, dtypes=dtypes, full=True, values=classes, shape=sizes, **attributes)


def along(labels: Collection[str], **options: Any) -> Signature:
    """For an op whose `shape` is (shape, axis), with the forms that those labels show it has."""
    forms: dict[str, Any] = {
        "inner": lambda rows=5, length=7: ((rows, length), -1),
        "outer": lambda rows=5, length=7: ((length, rows), 0),
        "vector": lambda length=7: ((length,), 0),
    }
    if "0d" in labels:
        forms |= {"scalar": lambda: ((), 0), "scalar_last": lambda: ((), -1)}
    if "all" in labels:
        forms["all"] = lambda length=7: ((1, length), None)
    if "apart" in labels:
        forms["apart"] = lambda others=3, length=7: ((2, others, length), (0, 2))
    lacks = {}
    if "empty-axis" not in labels:
        lacks["empty-length"] = "An empty axis has no result."
    if "empty-other" not in labels:
        lacks["empty-rows"] = "Frameworks differ on whether an empty batch is refused."
    return Signature(lacks=lacks, **forms, **options)
