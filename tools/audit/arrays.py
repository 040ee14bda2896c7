"""Reductions, scans, indexing and creation, on arrays of Python objects.

NumPy only moves the elements here. All arithmetic is mpmath's, or Python's on integers.
"""

import itertools
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from mpmath import mp

from tools.audit.elements import ELEMENTWISE, divide, largest, least, sigmoid

Line = list[Any]


def each(function: Callable[..., Any], *arrays: Any) -> Any:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def along(function: Callable[[Line], Line], x: Any, axis: Any, keepdim: bool = True) -> Any:
    """Replaces each line along the axes by another. Without `keepdim`, by its one element."""
    if not x.ndim:
        return np.array(function([x.item()])[0], object)
    axes = sorted(a % x.ndim for a in (range(x.ndim) if axis is None else np.atleast_1d(axis)))
    others = [n for a, n in enumerate(x.shape) if a not in axes]
    last = range(len(others), x.ndim)
    lines = np.moveaxis(x, axes, last).reshape(math.prod(others), -1 if x.size else 0)
    found = np.array([function(list(line)) for line in lines], object)
    if not keepdim:
        return found.reshape(others)
    return np.moveaxis(found.reshape(*others, *[1] * (len(axes) - 1), -1), last, axes)


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(x: Any, axis: Any, keepdim: bool, **attrs: Any) -> Any:
        return along(lambda line: [function(line, **attrs)], x, axis, keepdim)

    return reduce


def _scan(step: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda x, axis: along(lambda line: list(itertools.accumulate(line, step)), x, axis)


def mean(line: Line) -> Any:
    return divide(mp.fsum(line), len(line))


def variance(line: Line, unbiased: bool = False) -> Any:
    centre = mean(line)
    return divide(mp.fsum((x - centre for x in line), squared=True), len(line) - unbiased)


def norm(line: Line, p: Any) -> Any:
    if mp.isinf(p):
        return (largest if p > 0 else least)(*map(abs, line))
    return sum(x != 0 for x in line) if p == 0 else mp.fsum(abs(x) ** p for x in line) ** (1 / p)


def _logsumexp(line: Line) -> Any:
    return mp.log(mp.fsum(map(mp.exp, line)))


def log_softmax(x: Any, axis: int) -> Any:
    return x - along(lambda line: [_logsumexp(line)], x, axis)


def softmax(x: Any, axis: int) -> Any:
    powers = each(mp.exp, x)
    return each(divide, powers, along(lambda line: [mp.fsum(line)], powers, axis))


def _numbers(line: Line) -> Line:
    return [x for x in line if x == x]


def _sorted(line: Line, descending: bool = False) -> Line:
    """NaN is the largest, and Python's sort is stable in both directions."""
    return sorted(line, key=lambda x: (x != x, x if x == x else 0), reverse=descending)


def _median(x: Any, axis: Any, keepdim: bool, declared: Mapping[str, Any]) -> Any:
    def middle(line: Line) -> Line:
        line = _sorted(line)
        pair = line[(len(line) - 1) // 2 : len(line) // 2 + 1]
        lower = declared.get("even") == "lower"
        return [mp.nan if line[-1] != line[-1] else pair[0] if lower else mean(pair)]

    return along(middle, x, axis, keepdim)


def _place_of(extreme: Callable[..., Any]) -> Callable[[Line], int]:
    def place(line: Line) -> int:
        best = extreme(*line)
        return next(i for i, x in enumerate(line) if x == best or x != x)

    return place


def _searchsorted(sequence: Any, values: Any, right: bool, out_int32: bool) -> Any:
    found = np.empty(values.shape, object)
    for index, value in np.ndenumerate(values):
        row = sequence if sequence.ndim == 1 else sequence[index[:-1]]
        found[index] = sum(not (x > value if right else x >= value) for x in row)
    return found


def _written(x: Any, index: Any, updates: Any, reduce: str, include_self: bool = True) -> Any:
    combine = {"add": operator.add, "mul": operator.mul, "amax": largest, "amin": least}.get(reduce)
    targets = np.arange(x.size).reshape(x.shape)[index]
    found, seen = x.flatten(), set()
    updates = np.broadcast_to(np.asarray(updates, object), np.shape(targets))
    for target, update in zip(np.ravel(targets), updates.flat, strict=True):
        keeps = include_self or target in seen
        found[target] = combine(found[target], update) if combine and keeps else update
        seen.add(target)
    return found.reshape(x.shape)


def places(index: Any) -> Any:
    """Indices as NumPy needs them."""
    if isinstance(index, tuple | list):
        return tuple(map(places, index))
    if not isinstance(index, np.ndarray):
        return index
    return index.astype(bool if index.size and isinstance(index.flat[0], bool) else int)


def _on_axis(x: Any, indices: Any, axis: int) -> Any:
    index = list(np.indices(x.shape, sparse=True))
    index[axis] = places(indices)
    return tuple(index)


def _arange(start: Any, end: Any, step: Any, dtype: str, declared: Mapping[str, Any]) -> Any:
    start, end, step = (np.asarray(x).item() for x in (start, end, step))
    count = int(mp.ceil(mp.mpf(end - start) / step))
    if declared.get("step_from_second_value"):
        step = ELEMENTWISE["cast"](start + step, dtype) - start
    return np.array([start + i * step for i in range(count)], object)


def _linspace(start: Any, stop: Any, num: Any, dtype: str) -> Any:
    start, stop, num = (np.asarray(x).item() for x in (start, stop, num))
    gaps = mp.mpf(max(num - 1, 1))
    return np.array([start + i * (stop - start) / gaps for i in range(num)], object)


def _halves(x: Any, axis: int) -> Any:
    return np.split(x, 2, axis)


def _swiglu(x: Any, y: Any) -> Any:
    x, y = _halves(x, -1) if y is None else (x, y)
    return x * each(sigmoid, x) * y


def _prelu(x: Any, weight: Any, data_format: str) -> Any:
    weight = weight.reshape(-1, 1, 1) if data_format == "NCHW" else weight
    return each(lambda value, slope: value if value > 0 else slope * value, x, weight)


def _expand(x: Any, shape: Any) -> Any:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, [abs(n) for n in np.ravel(shape)]))


def _coordinates(index: Any) -> Any:
    return tuple(np.moveaxis(places(index), -1, 0))


ALONG_AXES: dict[str, Callable[..., Any]] = {
    "argmax": _reduction(_place_of(largest)),
    "argmin": _reduction(_place_of(least)),
    "kthvalue": _reduction(lambda line, k: _sorted(line)[k - 1]),
    "logsumexp": _reduction(_logsumexp),
    "max": _reduction(lambda line: largest(*line)),
    "mean": _reduction(mean),
    "median": _median,
    "min": _reduction(lambda line: least(*line)),
    "nanmean": _reduction(lambda line: mean(_numbers(line))),
    "nansum": _reduction(lambda line: mp.fsum(_numbers(line))),
    "prod": _reduction(math.prod),
    "std": _reduction(lambda line, unbiased: mp.sqrt(variance(line, unbiased))),
    "sum": _reduction(sum),
    "var": _reduction(variance),
    "vector_norm": _reduction(norm),
    "cummax": _scan(largest),
    "cummin": _scan(least),
    "cumprod": _scan(operator.mul),
    "cumsum": _scan(operator.add),
    "logcumsumexp": lambda x, axis: each(mp.log, _scan(operator.add)(each(mp.exp, x), axis)),
    "log_softmax": log_softmax,
    "softmax": softmax,
    "sort": lambda x, axis, descending, stable: along(lambda v: _sorted(v, descending), x, axis),
    "topk": lambda x, k, axis, largest, sorted: along(
        lambda line: _sorted(line, largest)[: int(k)], x, axis
    ),
}

ARRAYS: dict[str, Callable[..., Any]] = {
    **ALONG_AXES,
    "glu": lambda x, axis: _halves(x, axis)[0] * each(sigmoid, _halves(x, axis)[1]),
    "prelu": _prelu,
    "swiglu": _swiglu,
    "searchsorted": _searchsorted,
    "arange": _arange,
    "full_like": lambda x, fill_value, dtype: np.full(x.shape, fill_value, object),
    "linspace": _linspace,
    "broadcast_to": _expand,
    "expand": _expand,
    "tile": lambda x, repeat_times: np.tile(x, [int(n) for n in repeat_times]),
    "embedding": lambda x, weight, padding_idx: weight[places(x)],
    "gather": lambda x, index, axis: np.take(x, places(index), int(axis)),
    "gather_nd": lambda x, index: x[_coordinates(index)],
    "getitem": lambda x, index: x[places(index)],
    "masked_select": lambda x, mask: operator.getitem(*np.broadcast_arrays(x, mask.astype(bool))),
    "index_put": lambda x, indices, value, accumulate: _written(
        x, places(indices), value, "add" if accumulate else "assign"
    ),
    "masked_fill": lambda x, mask, value: np.where(mask.astype(bool), value, x),
    "put_along_axis": lambda x, indices, values, axis, **how: _written(
        x, _on_axis(x, indices, axis), values, **how
    ),
    "setitem": lambda x, index, value: _written(x, places(index), value, "assign"),
}
