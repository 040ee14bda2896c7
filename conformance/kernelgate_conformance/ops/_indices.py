"""Classes of indices and masks."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.answers import MustRaise
from kernelgate_conformance.device.messages import Array, Tensor
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid
from kernelgate_conformance.ops._moving import COPIED, integers
from kernelgate_conformance.spec import Context

#: For a signature whose indices point into a dimension called `length`.
NOTHING_TO_INDEX = {"empty-length": "No index into an empty axis is valid."}
INDICES = ("distinct", "duplicates", "negative")
MASKS = {"none": 0, "sparse": 0.05, "half": 0.5, "all": 1}


def index_array(d: Draw, size: Sequence[int], length: int, axis: int | None = None) -> Array:
    """Indices below `length` that include both ends, where there is room.

    "distinct" ones repeat only when they must, along `axis` or over the whole array.
    """
    if math.prod(size) == 0:
        return np.zeros(size, np.int64)
    moved = [*np.delete(size, axis), size[axis]] if axis is not None else list(size)
    count = math.prod(size) if axis is None else size[axis]
    lines = math.prod(size) // count
    order = d.rng.random((lines, length))
    order[:, 0], order[:, -1] = -1, -2
    pool = _smallest_first(order, count)
    used = max(1, min(length, count // 3) if d.row.get("index") == "duplicates" else length)
    index = d.rng.permuted(pool[:, np.arange(count) % used], axis=1).reshape(moved)
    if d.row.get("index") == "negative":
        index = index - length * (np.arange(index.size).reshape(index.shape) % 3 != 1)
    return np.asarray(index if axis is None else np.moveaxis(index, -1, axis))


def _smallest_first(order: Array, count: int) -> Array:
    """The start of each row's argsort, without sorting the rest of a long row."""
    if order.shape[1] <= 4 * count:
        return np.argsort(order, 1)
    places = np.argpartition(order, count, 1)[:, :count]
    return np.take_along_axis(places, np.argsort(np.take_along_axis(order, places, 1), 1), 1)


def index_tensor(d: Draw, array: Any) -> Tensor:
    return d.wrap(array, d.row.get("index_dtype", "int64"))


def coordinates(d: Draw, size: Sequence[int], within: Sequence[int]) -> Array:
    """Points of a tensor of shape `within`, with their coordinates along a new last axis."""
    flat = index_array(d, size, math.prod(within))
    points = np.stack(np.unravel_index(flat % max(math.prod(within), 1), within), -1)
    return np.asarray(points - np.array(within) * (flat < 0)[..., None])


def mask(d: Draw, size: Sequence[int]) -> Tensor:
    """The number of true elements does not depend on the seed, nor then the output's shape."""
    count = math.prod(size)
    chosen = d.rng.permutation(count) < math.ceil(d.row.get("mask", 0.5) * count)
    return d.wrap(chosen.reshape(size), "bool")


def refused_negatives(index: Any, case: Context) -> MustRaise | None:
    """A backend whose op takes no negative indices says so, and must then refuse them."""
    if case.conventions.get("no_negative_indices") and (index < 0).any():
        return MustRaise("negative-index")
    return None


def indexed(build: Build, shapes: Mapping[str, Any], where: Any = None, **axes: Any) -> Grid:
    """Each of `shapes` starts with the shape of the tensor that is indexed."""

    def allowed(row: dict[str, Any]) -> bool:
        # With nothing to read, a backend may or may not look at the indices.
        unread = row["index"] == "negative" and 0 in row["shape"][0]
        return not unread and (where is None or where(row))

    usual: dict[str, Any] = {"index": INDICES, "index_dtype": ("int64", "int32")}
    grid = Grid(build, where=allowed, values=COPIED, shape=shapes, layout=LAYOUTS, **usual)
    return grid.but(**{"call": ("plain", "after"), **axes})


def out_of_range(call: Callable[[Draw, Tensor], Call], rank: int = 1) -> dict[str, Build]:
    """Refusals of an index just past each end of an axis of length 3."""

    def refusal(bad: int) -> Build:
        return lambda d: call(d, integers(np.reshape([0, bad], (2, *[1] * (rank - 1)))))

    return {"index-too-large": refusal(3), "index-too-small": refusal(-4)}
