"""Sorting and selection. NaN, of either sign, is the largest value, and the two zeros tie."""

import math
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Holds, Near, Shaped
from kernelgate_conformance.device.messages import Array, Tensor
from kernelgate_conformance.dtypes import BOOL, REALS
from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.ops._layers import BOTH
from kernelgate_conformance.ops._moving import GIVEN, given, on, plain
from kernelgate_conformance.ops._reducing import LOGITS, along
from kernelgate_conformance.spec import Gradient, Op

FAMILY = "sorting and search"

# "close" values differ only in their last bits, so a key that is narrowed makes them tie.
KEYS = ("ordinary", "wide", "huge", "special", "nan", "ties", "zeros", "close", "presorted")
_ALONG = {label: each for label, each in shapes.ALONG.items() if label != "many"}
_NOT_EMPTY = {label: each for label, each in _ALONG.items() if label != "empty-axis"}


def keys(d: Draw, size: tuple[int, ...], axis: int = -1) -> Tensor:
    if d["values"] == "close" and d.dtype.is_float:
        return d.wrap(1 + d.dtype.eps * d.rng.integers(0, 100, size), expand=True)
    if d["values"] == "close":
        return d.tensor(size, "offset")
    if d["values"] == "presorted" and size:
        return d.wrap(np.sort(d.values(size), axis))
    return d.tensor(size)


def _ordering(*attributes: str) -> Any:
    def build(d: Draw) -> Call:
        size, axis = d["shape"]
        attrs = {"axis": axis, **d.pick(*attributes)}
        if "k" in d.row:
            attrs["k"] = given(d, max(1, math.ceil(d["k"] * (size[axis] if size else 1))))
        return Call({"x": keys(d, size, axis)}, attrs)

    return build


def _order(x: Any, axis: int, descending: bool) -> Any:
    """The stable order: equal values keep their places, in both directions."""
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def _sorted(x: Any, axis: int, descending: bool) -> Any:
    return np.take_along_axis(x, _order(x, axis, descending), axis) if x.ndim else x


def indices_select(
    outputs: list[Array], x: Array, wanted: Array, axis: int, in_order: bool
) -> str | None:
    """The last output holds distinct places of `wanted` in x; any other, the values there."""
    x, wanted = np.atleast_1d(x), np.atleast_1d(wanted)
    indices = outputs[-1].reshape(wanted.shape).astype(np.int64)
    if ((indices < 0) | (indices >= x.shape[axis])).any():
        return f"an index is outside 0 to {x.shape[axis] - 1}"
    if (np.diff(np.sort(indices, axis), axis=axis) == 0).any():
        return "an index appears twice"
    found = np.take_along_axis(x, indices, axis)
    pairs = [(found, each.reshape(wanted.shape)) for each in outputs[:-1]]
    pairs.append((found, wanted) if in_order else (np.sort(found, axis), np.sort(wanted, axis)))
    for got, want in pairs:
        wrong = (got != want) & ((got == got) | (want == want))
        if wrong.any():
            at = tuple(int(i) for i in np.argwhere(wrong)[0])
            return f"the index at {list(at)} points at {got[at]}, wanted {want[at]}"
    return None


def _sort(x: Any, axis: int, descending: bool, stable: bool) -> Near:
    return Near(_sorted(x, axis, descending), signed_zero=stable)


def _argsort(x: Any, axis: int, descending: bool, stable: bool) -> Any:
    if stable or x.ndim == 0:
        return Near(_order(x, axis, descending) if x.ndim else np.array(0), dtype="index")
    wanted = _sorted(x, axis, descending)
    return Shaped(x.shape, "index"), Holds(indices_select, x, wanted, axis, True)


def _topk(x: Any, k: Any, axis: int, largest: bool, sorted: bool) -> Any:
    best = np.take(_sorted(x, axis, largest), np.arange(plain(k)), axis) if x.ndim else x
    values = Near(best, signed_zero=False) if sorted else Shaped(best.shape)
    return values, Shaped(best.shape, "index"), Holds(indices_select, x, best, axis, sorted)


def _kthvalue(x: Any, k: int, axis: int, keepdim: bool) -> Any:
    kept = np.take(_sorted(x, axis, False), [k - 1], axis) if x.ndim else x
    value = kept if keepdim or x.ndim == 0 else np.squeeze(kept, axis)
    holds = Holds(indices_select, x, kept, axis, True)
    return Near(value, signed_zero=False), Shaped(value.shape, "index"), holds


def _ordered(shape: Any, *attributes: str) -> Grid:
    grid = Grid(_ordering(*attributes), values=KEYS, shape=shape, layout=LAYOUTS)
    return grid.but(**dict.fromkeys(attributes, BOTH), call=("plain", "after"))


_SORTS = _ordered(_ALONG, "descending", "stable")
_BAD_SORTS = {
    "axis-too-large": on((3, 4), axis=2, descending=False, stable=False),
    "axis-too-small": on((3, 4), axis=-3, descending=False, stable=False),
}
#: k as a share of the axis. Kernels change algorithm as it grows.
_SHARES = {"first": 0, "some": 0.01, "half": 0.5, "all": 1}

OPS = [
    Op("argsort", _argsort, BOOL + REALS, [_SORTS], refusals=_BAD_SORTS, gradient=None),
    Op(
        "kthvalue",
        _kthvalue,
        REALS,
        [_ordered(_NOT_EMPTY, "keepdim").but(k=_SHARES)],
        refusals={
            "k-too-large": on((3, 4), k=5, axis=1, keepdim=False),
            "k-zero": on((3, 4), k=0, axis=1, keepdim=False),
            "axis-too-large": on((3, 4), k=1, axis=2, keepdim=False),
        },
        deterministic=False,
        gradient=Gradient(ties="along-axis"),
    ),
    Op(
        "sort",
        _sort,
        BOOL + REALS,
        [_SORTS],
        refusals=_BAD_SORTS,
        gradient=Gradient(ties="along-axis"),
    ),
    Op(
        "topk",
        _topk,
        REALS,
        [_ordered(_NOT_EMPTY, "largest", "sorted").but(k=_SHARES, given=GIVEN)],
        refusals={
            "k-too-large": on((3, 4), k=5, axis=1, largest=True, sorted=True),
            "k-negative": on((3, 4), k=-1, axis=1, largest=True, sorted=True),
            "axis-too-large": on((3, 4), k=1, axis=2, largest=True, sorted=True),
        },
        deterministic=False,
        gradient=Gradient(ties="along-axis", axes={"sorted": [True]}),
    ),
]

SIGNATURES = {
    "argsort": along(_ALONG),
    "kthvalue": along(_NOT_EMPTY),
    "sort": along(_ALONG, models={"scores": {"rows": 33, "length": 32_000}}),
    "topk": along(_NOT_EMPTY, models=LOGITS, large={"k": "some", "sorted": True}),
}
