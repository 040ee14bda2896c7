"""Reading and writing by flat place, by row, by mask, or by the group that a row belongs to."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from kernelgate_conformance.dtypes import EVERY, FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._by_signature import FINITE, by_signature
from kernelgate_conformance.ops._indices import (
    INDICES,
    MASKS,
    NOTHING_TO_INDEX,
    index_array,
    index_tensor,
    mask,
    out_of_range,
)
from kernelgate_conformance.ops._moving import COPIED, fine
from kernelgate_conformance.ops._stepwise import stepwise
from kernelgate_conformance.ops._writing import assigned, combined, places_of
from kernelgate_conformance.spec import Context

FAMILY = "indexing"

_WIDTHS = ("int64", "int32")


def _flat_places(d: Draw) -> Call:
    size, count = d["shape"]
    return Call(
        {"x": d.tensor(size), "index": index_tensor(d, index_array(d, count, math.prod(size)))}
    )


def _places_in_rows(d: Draw) -> Call:
    rows, length, count = d["shape"]
    index = index_tensor(d, index_array(d, (rows, count), length, 1))
    return Call({"x": d.tensor((rows, length)), "index": index})


def _lines(d: Draw) -> Call:
    size, count, axis = d["shape"]
    inputs = {"x": d.tensor(size), "index": index_tensor(d, index_array(d, (count,), size[axis]))}
    return Call(inputs, {"axis": axis, "value": fine(d.dtype)})


def _index_fill(x: Any, index: Any, axis: int, value: Any) -> Any:
    return assigned(x, np.take(places_of(x), np.unique(index), axis), value)


def _masked(d: Draw) -> Call:
    size, mask_size = d["shape"]
    return Call({"x": d.tensor(size), "mask": mask(d, mask_size), "value": d.tensor(size)})


def _masked_scatter(x: Any, mask: Any, value: Any) -> Any:
    targets = places_of(x)[np.broadcast_to(mask, x.shape)]
    return assigned(x, targets, np.ravel(value)[: targets.size])


def _bags(d: Draw) -> Call:
    rows, count, length, width = d["shape"]
    ids = index_tensor(d, index_array(d, (rows, count), length))
    return Call({"x": ids, "weight": d.tensor((length, width))}, d.pick("mode"))


def _embedding_bag(x: Any, weight: Any, mode: str, case: Context) -> Any:
    # A bag may hold one row many times, and the roundings of equal terms all point one way.
    weight.number.arithmetic.growth = replace(case, classes={"values": "constant"}).growth
    return getattr(np, mode)(np.take(weight, x, 0), 1)


def _segments(d: Draw) -> Call:
    """The ids ascend, and some are left out."""
    count, rows = d["shape"]
    ids = np.cumsum(d.rng.choice([0, 0, 1, 2], count))
    ids[-1:] = 2 * count
    return Call({"x": d.tensor((count, rows)), "ids": index_tensor(d, ids)})


def _segment_sum(x: Any, ids: Any, case: Context) -> Any:
    zeros = np.zeros_like(x, shape=(ids[-1] + 1, x.shape[1]))
    return combined(zeros, places_of(zeros)[ids], x, "add", case)


def _beams(d: Draw) -> Call:
    parents = d.wrap(d.rng.integers(0, max(d["shape"][-1], 1), d["shape"]))
    return Call({"ids": d.tensor(d["shape"]), "parents": parents})


def _gather_tree(ids: Any, parents: Any) -> Any:
    """From the last step back, each beam follows its parents."""
    found, beam = np.empty_like(ids), np.broadcast_to(np.arange(ids.shape[2]), ids.shape[1:])
    for step in reversed(range(len(ids))):
        found[step], beam = (np.take_along_axis(each[step], beam, 1) for each in (ids, parents))
    return found


OPS = [
    by_signature(
        "embedding_bag",
        stepwise(_embedding_bag),
        FLOATS,
        _bags,
        Signature(
            bags=lambda rows=3, count=2, length=7, width=3: (rows, count, length, width),
            lacks={**NOTHING_TO_INDEX, "empty-count": "An empty bag has no mean."},
        ),
        values=FINITE,
        index=INDICES[:2],
        index_dtype=_WIDTHS,
        mode=("sum", "mean", "max"),
    ),
    by_signature(
        "gather_tree",
        _gather_tree,
        _WIDTHS,
        _beams,
        Signature(beams=lambda steps=4, rows=2, beams=3: (steps, rows, beams), longest=259),
        refusals={
            "wrong-rank": lambda d: Call({"ids": d.tensor((3,)), "parents": d.wrap([0, 0, 0])}),
            "parent-too-large": lambda d: Call(
                {"ids": d.tensor((2, 1, 2)), "parents": d.wrap(np.full((2, 1, 2), 2))}
            ),
        },
        values=("ordinary", "huge"),
    ),
    by_signature(
        "index_fill",
        _index_fill,
        EVERY,
        _lines,
        Signature(
            inner=lambda rows=5, length=7, count=3: ((rows, length), count, 1),
            outer=lambda rows=5, length=7, count=3: ((length, rows), count, 0),
            lacks=NOTHING_TO_INDEX,
        ),
        values=COPIED,
        index=INDICES[:2],
    ),
    by_signature(
        "index_sample",
        lambda x, index: np.take_along_axis(x, index, 1),
        EVERY,
        _places_in_rows,
        Signature(
            matrix=lambda rows=5, length=7, count=3: (rows, length, count), lacks=NOTHING_TO_INDEX
        ),
        refusals=out_of_range(lambda d, index: Call({"x": d.tensor((2, 3)), "index": index}), 2),
        values=COPIED,
        index=INDICES[:2],
        index_dtype=_WIDTHS,
    ),
    by_signature(
        "masked_scatter",
        _masked_scatter,
        EVERY,
        _masked,
        Signature(
            same=lambda height=5, width=7: ((height, width), (height, width)),
            row=lambda width=7: ((3, width), (width,)),
            lacks={"large": "Each row takes up the values where the last left off."},
        ),
        values=COPIED,
        mask=dict(reversed(MASKS.items())),
    ),
    by_signature(
        "segment_sum",
        _segment_sum,
        FLOATS,
        _segments,
        Signature(
            matrix=lambda count=5, rows=3: (count, rows),
            lacks={"empty-count": "The last id gives the count of segments."},
        ),
        values=("ordinary", "integers", "nan"),
        index_dtype=_WIDTHS,
    ).but(deterministic=False),
    by_signature(
        "take",
        lambda x, index: np.take(x, index),
        EVERY,
        _flat_places,
        Signature(
            matrix=lambda length=7, rows=3, columns=2: ((2, length), (rows, columns)),
            scalar=lambda length=7: ((length,), ()),
            lacks={**NOTHING_TO_INDEX, "empty-x": NOTHING_TO_INDEX["empty-length"]},
        ),
        values=COPIED,
        index=INDICES,
    ),
]
