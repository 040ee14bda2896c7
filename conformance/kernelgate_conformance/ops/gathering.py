"""Ops that read elements at given places."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import EVERY, FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._indices import (
    INDICES,
    MASKS,
    NOTHING_TO_INDEX,
    coordinates,
    index_array,
    index_tensor,
    indexed,
    mask,
    out_of_range,
    refused_negatives,
)
from kernelgate_conformance.ops._moving import COPIED, GIVEN, LONG, given, integers, plain
from kernelgate_conformance.spec import Context, Gradient, Op

FAMILY = "indexing"

#: x's shape, the index's shape and the axis.
_SELECTIONS = {
    "empty-index": ((5, 7), (0,), 1),
    "empty-other": ((0, 7), (3,), 1),
    "one": ((5, 1, 3), (4,), 1),
    "rows": ((33, 67), (19,), 0),
    "inner": ((13, 300), (67,), -1),
    "rank6": ((2, 3, 1, 5, 2, 7), (4,), -3),
    "long": ((LONG,), (67,), 0),
    "many": ((9,), (LONG,), 0),
}


def _selecting(d: Draw) -> Call:
    size, count, axis = d["shape"]
    x, index = d.tensor(size), index_tensor(d, index_array(d, count, size[axis]))
    return Call({"x": x, "index": index}, {"axis": given(d, axis)})


def _take(x: Any, index: Any, axis: Any, case: Context) -> Any:
    return refused_negatives(index, case) or np.take(x, index, plain(axis))


_BAD_SELECTIONS = {
    **out_of_range(lambda d, index: Call({"x": d.tensor((3, 4)), "index": index}, {"axis": 0})),
    "axis-too-large": lambda d: Call({"x": d.tensor((3, 4)), "index": integers([0])}, {"axis": 2}),
}


def _points(d: Draw) -> Call:
    size, count, depth = d["shape"]
    x = d.tensor(size)
    return Call({"x": x, "index": index_tensor(d, coordinates(d, count, size[:depth]))})


def _gather_nd(x: Any, index: Any, case: Context) -> Any:
    return refused_negatives(index, case) or x[tuple(np.moveaxis(index, -1, 0))]


def _along(d: Draw) -> Call:
    size, count, axis = d["shape"]
    x, index = d.tensor(size), index_tensor(d, index_array(d, count, size[axis], axis))
    return Call({"arr": x, "indices": index}, {"axis": axis})


def _take_along_axis(x: Any, indices: Any, axis: int, case: Context) -> Any:
    return refused_negatives(indices, case) or np.take_along_axis(x, indices, axis)


def _lookup(d: Draw) -> Call:
    count, (rows, width) = d["shape"]
    ids = index_tensor(d, index_array(d, count, rows))
    return Call({"x": ids, "weight": d.tensor((rows, width))}, d.pick("padding_idx"))


def _embedding(x: Any, weight: Any, padding_idx: int | None, case: Context) -> Any:
    rows = np.take(weight, x, 0)
    if padding_idx is None or not case.conventions.get("zeroes_padding"):
        return rows
    return np.where((x == padding_idx % weight.shape[0])[..., None], 0, rows)


def _traced_embedding(x: Any, weight: Any, padding_idx: int | None, case: Context) -> Any:
    if padding_idx is not None and not case.conventions.get("trains_padding"):
        is_padding = np.arange(len(weight))[:, None] == padding_idx % len(weight)
        weight = np.where(is_padding, weight.number.value, weight)
    return _embedding(x, weight, padding_idx, case)


def _labels(d: Draw) -> Call:
    size, classes = d["shape"]
    return Call({"x": d.wrap(index_array(d, size, classes))}, {"num_classes": given(d, classes)})


def _one_hot(x: Any, num_classes: Any, case: Context) -> Near:
    hot = x[..., None] == np.arange(plain(num_classes))
    return Near(hot.astype(np.int8), dtype=case.conventions.get("result", "float32"))


def _masked(d: Draw) -> Call:
    size, mask_size = d["shape"]
    return Call({"x": d.tensor(size), "mask": mask(d, mask_size)})


def _masked_select(x: Any, mask: Any) -> Any:
    size = np.broadcast_shapes(x.shape, mask.shape)
    return np.broadcast_to(x, size)[np.broadcast_to(mask, size)]


OPS = [
    Op(
        "embedding",
        _embedding,
        FLOATS,
        [
            indexed(
                _lookup,
                {
                    "0d": ((), (5, 7)),
                    "empty": ((2, 0), (5, 7)),
                    "one-column": ((19,), (5, 1)),
                    "batch": ((3, 17), (300, 67)),
                    "wide": ((5,), (7, 1031)),
                    "long": ((67,), (LONG, 2)),
                    "many": ((LONG,), (9, 2)),
                },
                index=INDICES[:2],
                padding_idx=[None, 0, -1],
            )
        ],
        refusals=out_of_range(
            lambda d, ids: Call({"x": ids, "weight": d.tensor((3, 4))}, {"padding_idx": None})
        ),
        gradient=Gradient(definition=_traced_embedding, second_order=False),
    ),
    Op(
        "gather",
        _take,
        EVERY,
        [indexed(_selecting, {"0d": ((5, 7), (), 1), **_SELECTIONS}, given=GIVEN)],
        refusals=_BAD_SELECTIONS,
    ),
    Op(
        "gather_nd",
        _gather_nd,
        EVERY,
        [
            indexed(
                _points,
                {
                    "0d": ((5, 7), (), 2),
                    "empty-index": ((5, 7), (0,), 1),
                    "empty-other": ((5, 0), (3,), 1),
                    "elements": ((17, 33), (67,), 2),
                    "rows": ((5, 7, 67), (3, 4), 2),
                    "rank6": ((2, 3, 1, 5, 2, 7), (9,), 4),
                    "long": ((257, 259), (67,), 2),
                    "many": ((9,), (LONG,), 1),
                },
            )
        ],
        refusals={
            **out_of_range(lambda d, index: Call({"x": d.tensor((3, 4)), "index": index}), 2),
            "too-many-indices": lambda d: Call({"x": d.tensor((3,)), "index": integers([[0, 0]])}),
        },
    ),
    Op(
        "index_select",
        _take,
        EVERY,
        [indexed(_selecting, _SELECTIONS, call=("plain", "out", "after"))],
        refusals=_BAD_SELECTIONS,
    ),
    Op(
        "masked_select",
        _masked_select,
        EVERY,
        [
            Grid(
                _masked,
                values=COPIED,
                shape={
                    "0d": ((), ()),
                    "empty": ((3, 0), (3, 0)),
                    "matrix": ((17, 33), (17, 33)),
                    "row": ((33, 33), (33,)),
                    "outer": ((33, 1), (1, 35)),
                    "rank6": ((2, 3, 1, 5, 2, 7), (3, 1, 5, 1, 7)),
                    "long": ((LONG,), (LONG,)),
                },
                layout=LAYOUTS,
                mask=MASKS,
            )
        ],
        refusals={
            "mismatched-shapes": lambda d: Call({"x": d.tensor((3, 4)), "mask": mask(d, (3,))})
        },
    ),
    Op(
        "one_hot",
        _one_hot,
        ("int32", "int64"),
        [
            Grid(
                _labels,
                shape={
                    "0d": ((), 5),
                    "empty": ((2, 0), 5),
                    "one": ((7,), 1),
                    "batch": ((3, 5, 17), 67),
                    "long": ((3,), LONG),
                    "many": ((LONG,), 3),
                },
                layout=LAYOUTS[:5],
                index=INDICES[:2],
                given=GIVEN,
            )
        ],
        refusals=out_of_range(lambda d, labels: Call({"x": labels}, {"num_classes": 3})),
        composite_dtypes=["int64"],
    ),
    Op(
        "take_along_axis",
        _take_along_axis,
        EVERY,
        [
            indexed(
                _along,
                {
                    "empty-index": ((5, 7), (5, 0), 1),
                    "empty-other": ((0, 7), (0, 3), 1),
                    "inner": ((13, 300), (13, 67), -1),
                    "outer": ((17, 33), (19, 33), 0),
                    "broadcast": ((3, 9, 4), (1, 5, 1), 1),
                    "rank6": ((2, 3, 1, 5, 2, 7), (2, 3, 1, 4, 2, 7), -3),
                    "long": ((LONG,), (67,), 0),
                    "many": ((9,), (LONG,), 0),
                },
            )
        ],
        refusals={
            **out_of_range(
                lambda d, index: Call({"arr": d.tensor((3, 1)), "indices": index}, {"axis": 0}), 2
            ),
            "mismatched-ranks": lambda d: Call(
                {"arr": d.tensor((3, 4)), "indices": integers([0, 1])}, {"axis": 0}
            ),
        },
    ),
]

_SELECT = Signature(
    inner=lambda rows=5, length=7, count=3: ((rows, length), (count,), 1),
    outer=lambda columns=5, length=7, rows=3: ((length, columns), (rows,), 0),
    lacks=NOTHING_TO_INDEX,
)
SIGNATURES = {
    "embedding": Signature(
        tokens=lambda rows=5, length=9, width=3: ((rows,), (length, width)),
        lacks=NOTHING_TO_INDEX,
        models={
            "vocabulary": {"rows": 4101, "length": 50_257, "width": 8},
            "hidden-states": {"rows": 4101, "length": 67, "width": 4096},
        },
    ),
    "gather": _SELECT,
    "gather_nd": Signature(
        slices=lambda rows=3, length=7, width=5: ((length, width), (rows,), 1),
        elements=lambda rows=3, length=7: ((length, length), (rows,), 2),
        lacks={**NOTHING_TO_INDEX, "empty-index": "A point has at least one coordinate."},
    ),
    "index_select": _SELECT,
    "masked_select": Signature(
        same=lambda rows=5, columns=7: ((rows, columns), (rows, columns)),
        scalar_mask=lambda length=7: ((length,), ()),
        large={"mask": "half"},
    ),
    "one_hot": Signature(labels=lambda rows=5, length=7: ((rows,), length), lacks=NOTHING_TO_INDEX),
    "take_along_axis": Signature(
        inner=lambda rows=5, length=7, count=3: ((rows, length), (rows, count), 1),
        outer=lambda rows=5, length=7, count=3: ((length, rows), (count, rows), 0),
        lacks=NOTHING_TO_INDEX,
    ),
}
