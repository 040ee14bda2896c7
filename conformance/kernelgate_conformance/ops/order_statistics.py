"""Reductions that pick elements by their rank or their frequency."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Holds, Near, Shaped
from kernelgate_conformance.autodiff.traced import plain
from kernelgate_conformance.dtypes import FLOATS, REALS
from kernelgate_conformance.inputs.grid import Levels
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._by_signature import by_signature, taking
from kernelgate_conformance.ops._layers import BOTH
from kernelgate_conformance.ops._moving import on
from kernelgate_conformance.ops._reducing import along
from kernelgate_conformance.ops.sorting import indices_select
from kernelgate_conformance.spec import Op

FAMILY = "reduction and scan"

_KEYS = ("ordinary", "wide", "huge", "ties", "negative")
_WITH_NAN = (*_KEYS, "nan", "special")
_ONE_AXIS = along(["empty-other"])


def _dropped(kept: Any, axis: int, keepdim: bool) -> Any:
    return kept if keepdim else np.squeeze(kept, axis)


def _extreme(function: Callable[..., Any]) -> Callable[..., Near]:
    return lambda x, axis, keepdim: Near(function(x, axis, keepdims=keepdim), signed_zero=False)


def _with_index(function: Callable[..., Any]) -> Callable[..., Any]:
    def reference(x: Any, axis: int, keepdim: bool) -> Any:
        kept = function(x, axis, keepdims=True)
        value = Near(_dropped(kept, axis, keepdim), signed_zero=False)
        return value, Shaped(value.shape, "index"), Holds(indices_select, x, kept, axis, True)

    return reference


def _nanmedian(x: Any, axis: int, keepdim: bool) -> Near:
    """Of an even count, the lower of the middle two."""
    count = np.sum(x == x, axis, keepdims=True)
    kept = np.take_along_axis(np.sort(x, axis), np.maximum(count - 1, 0) // 2, axis)
    return Near(_dropped(kept, axis, keepdim), signed_zero=False)


def _quantile(x: Any, axis: int, keepdim: bool, q: float, interpolation: str) -> Near:
    """Each `q` is a number of eighths, so that its rank is exact."""
    ordered, rank = np.sort(x, axis), q * (x.shape[axis] - 1)
    places = int(np.floor(rank)), int(np.ceil(rank)), -1
    low, high, last = (_dropped(np.take(ordered, [n], axis), axis, keepdim) for n in places)
    share = {"linear": rank % 1, "lower": 0, "higher": 1, "midpoint": 0.5}[interpolation]
    exact = low + share * (high - low) if 0 < share < 1 else high if share else low
    size = 2 * (np.abs(low) + np.abs(high)) * (interpolation in ("linear", "midpoint"))
    return Near(np.where(np.isnan(last), np.nan, exact), magnitude=size)


def is_most_frequent(outputs: list[Any], x: Any, counts: Any, axis: int) -> str | None:
    """`counts` says how often each element's value occurs in its line. Any of the most will do."""
    most = counts.max(axis, keepdims=True)
    values, indices = (each.reshape(most.shape) for each in outputs)
    if ((indices < 0) | (indices >= x.shape[axis])).any():
        return f"an index is outside 0 to {x.shape[axis] - 1}"
    if (np.take_along_axis(x, indices, axis) != values).any():
        return "an index does not point at its value"
    rarer = np.take_along_axis(counts, indices, axis) < most
    return f"{values[rarer][0]} is not the most frequent value of its line" if rarer.any() else None


def _mode(x: Any, axis: int, keepdim: bool) -> Any:
    lines = np.moveaxis(plain(x), axis, -1)
    counts = np.moveaxis(np.sum(lines[..., None] == lines[..., None, :], -1), -1, axis)
    shape = np.sum(counts, axis, keepdims=keepdim).shape
    return Shaped(shape), Shaped(shape, "index"), Holds(is_most_frequent, x, counts, axis)


def _op(
    name: str,
    reference: Callable[..., Any],
    dtypes: Sequence[str],
    values: Sequence[str],
    signature: Signature = _ONE_AXIS,
    **attributes: Levels,
) -> Op:
    build = taking("keepdim", *attributes, shape="axis")
    first = {key: next(iter(levels)) for key, levels in attributes.items()}
    refusals = {"axis-too-large": on((3, 4), axis=2, keepdim=False, **first)}
    axes: dict[str, Any] = {"values": values, "keepdim": BOTH, **attributes}
    op = by_signature(name, reference, dtypes, build, signature, refusals=refusals, **axes)
    return op.with_gradient(ties="along-axis")


_ANY_AXES = along(["empty-other", "0d", "all", "apart"])

OPS = [
    # Paddle has other kernels for these than for max and min.
    _op("amax", _extreme(np.max), REALS[3:], _WITH_NAN, _ANY_AXES).with_gradient(ties="compete"),
    _op("amin", _extreme(np.min), REALS[3:], _WITH_NAN, _ANY_AXES).with_gradient(ties="compete"),
    _op("max_with_index", _with_index(np.max), REALS, _WITH_NAN).with_gradient(ties="compete"),
    _op("min_with_index", _with_index(np.min), REALS, _WITH_NAN).with_gradient(ties="compete"),
    _op("mode", _mode, REALS, _KEYS, _ONE_AXIS.but(longest=259)).but(gradient=None),
    _op("nanmedian", _nanmedian, FLOATS, _WITH_NAN),
    _op(
        "quantile",
        _quantile,
        FLOATS[2:],
        ("ordinary", "ties", "offset", "nan"),
        along([]),
        q=(0.375, 0.5, 0.0, 1.0),
        interpolation=("linear", "lower", "higher", "midpoint"),
    ),
]
