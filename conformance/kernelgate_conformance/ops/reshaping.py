"""Ops that show the same values in another shape or order, and so are often views."""

from typing import Any

import numpy as np

from kernelgate_conformance.dtypes import EVERY
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._moving import COPIED, LONG, RANK6, plain, rearranging
from kernelgate_conformance.spec import Op

FAMILY = "shape"


def _expand(x: Any, shape: Any) -> Any:
    shape = plain(shape)
    return np.broadcast_to(
        x, [x.shape[axis - len(shape)] if n == -1 else n for axis, n in enumerate(shape)]
    )


def _flatten(x: Any, start_axis: int, stop_axis: int) -> Any:
    if x.ndim == 0:
        return np.reshape(x, (1,))
    first, end = start_axis % x.ndim, stop_axis % x.ndim + 1
    return np.reshape(x, (*x.shape[:first], int(np.prod(x.shape[first:end])), *x.shape[end:]))


def _slice(x: Any, axes: Any, starts: Any, ends: Any, strides: Any = None) -> Any:
    steps = [1] * len(axes) if strides is None else plain(strides)
    index = [slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, plain(starts), plain(ends), steps, strict=True):
        index[axis] = slice(start, end, step)
    return x[tuple(index)]


def _split(x: Any, num_or_sections: Any, axis: Any) -> list[Any]:
    axis = plain(axis)
    length, sizes = x.shape[axis], num_or_sections
    if isinstance(sizes, int):
        sizes = [length // sizes] * sizes
    ends = np.cumsum([length - sum(sizes) - 1 if n == -1 else n for n in sizes]).tolist()
    return [_slice(x, [axis], [a], [b]) for a, b in zip([0, *ends], ends, strict=False)]


_BROADCASTS = {
    "0d": ((), [3, 5]),
    "empty": ((1, 3), [0, 3]),
    "same": ((17, 33), [17, 33]),
    "row": ((33,), [17, 33]),
    "column": ((17, 1), [17, 33]),
    "middle": ((3, 1, 5), [2, 3, 4, 5]),
    "rank6": ((2, 1, 3, 1, 5), [3, 2, 4, 3, 2, 5]),
    "long": ((1, LONG), [2, LONG]),
}
_BAD_BROADCASTS = {"mismatched-shapes": ((3, 4), [3, 8]), "lower-rank": ((3, 4), [4])}


def _like(d: Draw) -> Call:
    size, target = d["shape"]
    return Call({"x": d.tensor(size)}, {"y": d.tensor(target, "ordinary", layout="contiguous")})


OPS = [
    Op(
        "expand_as",
        lambda x, y: np.broadcast_to(x, y.shape),
        EVERY,
        [Grid(_like, values=COPIED, shape=_BROADCASTS, layout=LAYOUTS)],
        refusals={
            "mismatched-shapes": lambda d: Call({"x": d.tensor((3, 4))}, {"y": d.tensor((3, 8))})
        },
    ),
    rearranging("broadcast_to", _expand, "shape", _BROADCASTS, _BAD_BROADCASTS, tensors="shape"),
    rearranging(
        "diagonal",
        lambda x, offset, axis1, axis2: np.diagonal(x, offset, axis1, axis2),
        "offset axis1 axis2",
        {
            "empty": ((0, 3), 0, 0, 1),
            "empty-beyond": ((3, 4), 5, 0, 1),
            "one-corner": ((3, 4), -2, 0, 1),
            "square": ((33, 33), 0, 0, 1),
            "above": ((17, 33), 3, -2, -1),
            "below": ((33, 17), -20, 0, 1),
            "swapped": ((5, 7, 9), 2, 2, 0),
            "rank6": (RANK6, -1, -3, -1),
            "long": ((259, 259), 1, 0, 1),
        },
        {"same-axis": ((3, 3), 0, 1, -1), "axis-too-large": ((3, 3), 0, 0, 2)},
    ),
    rearranging(
        "expand",
        _expand,
        "shape",
        {**_BROADCASTS, "same": ((17, 1, 3), [2, -1, 5, -1]), "long": ((2, 1), [2, LONG])},
        _BAD_BROADCASTS,
        tensors="shape",
    ),
    rearranging(
        "flatten",
        _flatten,
        "start_axis stop_axis",
        {
            "0d": ((), 0, -1),
            "empty": ((3, 0, 2), 1, 2),
            "all": ((5, 7, 9), 0, -1),
            "leading": ((2, 4, 8, 16), 0, 1),
            "unchanged": ((5, 7, 9), 1, 1),
            "rank6": (RANK6, -5, -2),
            "long": ((257, 259), 0, 1),
        },
        {"reversed-axes": ((3, 4, 5), 2, 1), "axis-too-large": ((3, 4), 0, 2)},
    ),
    rearranging(
        "flip",
        lambda x, axis: np.flip(x, plain(axis)),
        "axis",
        {
            "0d": ((), []),
            "empty": ((3, 0, 2), [0]),
            "one": ((5, 1, 3), [1]),
            "inner": ((13, 67), [-1]),
            "outer": ((33, 17), [0]),
            "all": ((2, 4, 8, 16), [0, 1, 2, 3]),
            "rank6": (RANK6, [-1, 1, 3]),
            "long": ((LONG,), [0]),
        },
        {"axis-too-large": ((3, 4), [2]), "axis-too-small": ((3, 4), [-3])},
    ),
    rearranging(
        "reshape",
        lambda x, shape: np.reshape(x, plain(shape)),
        "shape",
        {
            "0d": ((), [1, 1]),
            "to-0d": ((1, 1), []),
            "empty": ((3, 0, 2), [6, 0]),
            "swapped": ((17, 33), [33, 17]),
            "inferred": ((2, 4, 8, 16), [8, -1, 4]),
            "divided": ((6, 35), [2, 3, 5, 7]),
            "rank6": (RANK6, [7, 1, 2, 5, 3, 2]),
            "long": ((257, 259), [-1]),
        },
        {
            "wrong-size": ((3, 4), [5, 2]),
            "two-inferred": ((3, 4), [-1, -1]),
            "indivisible": ((3, 4), [5, -1]),
        },
        tensors="shape",
    ),
    rearranging(
        "slice",
        _slice,
        "axes starts ends",
        {
            "empty": ((3, 0, 2), [0], [1], [3]),
            "empty-range": ((5, 7), [1], [4], [2]),
            "one": ((5, 7), [0, 1], [4, 6], [5, 7]),
            "inner": ((13, 67), [1], [3], [66]),
            "negative": ((33, 17), [0, -1], [-20, -9], [-1, 17]),
            "clamped": ((17, 33), [0, 1], [-100, 5], [100, 2**31 - 1]),
            "rank6": (RANK6, [5, 1, 3], [2, 1, 0], [6, 3, 4]),
            "long": ((LONG + 9,), [0], [5], [LONG + 7]),
        },
        {"axis-too-large": ((3, 4), [2], [0], [1])},
        tensors="starts ends",
    ),
    rearranging(
        "split",
        _split,
        "num_or_sections axis",
        {
            "empty": ((0, 6), 3, 1),
            "empty-section": ((5, 7), [3, 0, 4], 1),
            "whole": ((5, 7), 1, 0),
            "equal": ((13, 66), 3, -1),
            "sections": ((33, 17), [1, 19, 13], 0),
            "inferred": ((3, 9, 4, 16), [2, -1, 3], 1),
            "rank6": (RANK6, [1, 4], -3),
            "long": ((LONG + 3,), [LONG, 3], 0),
        },
        {
            "indivisible": ((3, 4), 3, 1),
            "wrong-total": ((3, 4), [2, 3], 1),
            "axis-too-large": ((3, 4), 1, 2),
        },
        tensors="axis",
    ),
    rearranging(
        "squeeze",
        lambda x, axis: np.squeeze(x, plain(axis)),
        "axis",
        {
            "0d": ((), None),
            "to-0d": ((1, 1), None),
            "empty": ((1, 0, 2), [0]),
            "all": ((1, 17, 1, 33), None),
            "negative": ((1, 17, 33, 1), [-1]),
            "rank6": ((2, 1, 1, 5, 1, 7), [4, -5]),
            "long": ((1, LONG), [0]),
        },
        {"axis-too-large": ((3, 1), [2])},
        tensors="axis",
    ),
    rearranging(
        "strided_slice",
        _slice,
        "axes starts ends strides",
        {
            "empty": ((3, 0, 2), [0], [0], [3], [2]),
            "empty-range": ((5, 7), [1], [4], [2], [2]),
            "one-stride": ((5, 7), [1], [2], [7], [100]),
            "uneven": ((13, 67), [1], [1], [66], [3]),
            "clamped": ((33, 17), [0, 1], [-100, -9], [100, -1], [4, 3]),
            "backward": ((13, 67), [1], [64], [2], [-3]),
            "backward-to-start": ((17, 33), [0, 1], [-1, 100], [-18, -100], [-1, -2]),
            "rank6": (RANK6, [5, 1, 3], [1, 0, 0], [7, 3, 5], [2, 2, 3]),
            "long": ((2 * LONG,), [0], [1], [2 * LONG], [2]),
        },
        {"zero-stride": ((3, 4), [1], [0], [4], [0])},
        tensors="starts ends strides",
    ),
    rearranging(
        "transpose",
        lambda x, perm: np.transpose(x, perm),
        "perm",
        {
            "0d": ((), []),
            "empty": ((3, 0, 2), [2, 0, 1]),
            "identity": ((5, 7), [0, 1]),
            "square": ((33, 33), [1, 0]),
            "cycle": ((7, 7, 7), [1, 2, 0]),
            "negative": ((2, 4, 8, 16), [0, -2, -1, 1]),
            "rank6": (RANK6, [3, 5, 0, 2, 1, 4]),
            "long": ((LONG, 2), [1, 0]),
        },
        {
            "repeated-axis": ((3, 4), [0, 0]),
            "missing-axis": ((3, 4, 5), [1, 0]),
            "axis-too-large": ((3, 4), [0, 2]),
        },
    ),
    rearranging(
        "unsqueeze",
        lambda x, axis: np.expand_dims(x, plain(axis)),
        "axis",
        {
            "0d": ((), [0]),
            "empty": ((3, 0), [1]),
            "first": ((17, 33), [0]),
            "last": ((17, 33), [-1]),
            "negative": ((5, 7, 9), [-3]),
            "rank6": ((2, 3, 5, 7), [1, 4]),
            "long": ((LONG,), [1]),
        },
        {"axis-too-large": ((3, 4), [3]), "axis-too-small": ((3, 4), [-4])},
        tensors="axis",
    ),
]

_BROADCAST = Signature(
    row=lambda rows=5, columns=7: ((1, columns), [rows, columns]),
    column=lambda rows=5, columns=7: ((rows, 1), [rows, columns]),
    scalar=lambda length=7: ((), [length]),
    scalars=lambda: ((), []),
)
SIGNATURES = {
    "broadcast_to": _BROADCAST,
    "diagonal": Signature(
        main=lambda rows=2, height=3, width=5: ((rows, height, width), 0, 1, 2),
        above=lambda height=3, width=5: ((height, width), 1, 0, 1),
        below=lambda height=3, width=5: ((height, width), -1, -2, -1),
    ),
    "expand": _BROADCAST,
    "expand_as": _BROADCAST,
    "flatten": Signature(
        trailing=lambda rows=2, height=3, width=5: ((rows, height, width), 1, -1),
        vector=lambda length=7: ((length,), 0, 0),
        scalar=lambda: ((), 0, 0),
    ),
    "flip": Signature(
        inner=lambda rows=5, length=7: ((rows, length), [1]),
        both=lambda height=5, width=7: ((height, width), [0, -1]),
    ),
    "reshape": Signature(
        merged=lambda rows=2, height=3, width=5: ((rows, height, width), [rows, height * width]),
        scalar=lambda: ((), []),
        scalar_vector=lambda: ((), [-1]),
        lacks=dict.fromkeys(("empty-height", "empty-width"), "Paddle reads a size of 0 as a copy."),
    ),
    "slice": Signature(
        inner=lambda rows=5, length=7: ((rows, length), [1], [1], [length]),
        last=lambda rows=5, length=7: ((length, rows), [0], [-1], [2**31 - 1]),
    ),
    "split": Signature(
        equal=lambda rows=5, length=4: ((rows, 3 * length), 3, 1),
        sections=lambda rows=5, first=3, second=4: ((first + second, rows), [first, second], 0),
        lacks={"empty-length": "Frameworks differ on how many parts an empty axis has."},
        models={"query-key-value": {"rows": 2049, "length": 4096}},
    ),
    "squeeze": Signature(
        middle=lambda rows=5, columns=7: ((rows, 1, columns), [1]),
        every=lambda length=7: ((1, length, 1), None),
    ),
    "strided_slice": Signature(
        inner=lambda rows=5, length=7: ((rows, length), [1], [0], [length], [2]),
        backward=lambda length=7: ((length,), [0], [-1], [-100], [-2]),
    ),
    "transpose": Signature(
        heads=lambda rows=2, height=3, width=5: ((rows, height, width), [0, 2, 1]),
        matrix=lambda rows=5, columns=7: ((rows, columns), [1, 0]),
        vector=lambda length=7: ((length,), [0]),
        models={"keys": {"rows": 33, "height": 4096, "width": 128}},
    ),
    "unsqueeze": Signature(
        middle=lambda rows=5, columns=7: ((rows, columns), [1]),
        scalar=lambda: ((), [-1]),
        scalar_twice=lambda: ((), [0, 1]),
    ),
}
