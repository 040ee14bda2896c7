"""Ops that build a new tensor from copies of their inputs' values."""

from typing import Any

import numpy as np

from kernelgate_conformance.dtypes import EVERY
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import FORMS, LAYOUTS, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._layers import NO_PIXELS
from kernelgate_conformance.ops._moving import (
    COPIED,
    GIVEN,
    LONG,
    RANK6,
    fine,
    given,
    on,
    plain,
    rearranging,
)
from kernelgate_conformance.spec import Context, Op

FAMILY = "shape"

_PAD_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _pad(x: Any, pad: Any, mode: str, value: Any, channels_last: bool, case: Context) -> Any:
    """`pad` holds (before, after) from the last axis backwards, the channels' left out."""
    pad = plain(pad)
    if isinstance(value, int) and case.conventions.get("value_is_float"):
        value = float(value)
    for number in range(len(pad) // 2):
        axis, widths = x.ndim - 1 - number - channels_last, pad[2 * number : 2 * number + 2]
        if mode == "constant":
            sizes = [(*x.shape[:axis], n, *x.shape[axis + 1 :]) for n in widths]
            before, after = (np.full(size, value).astype(x.dtype) for size in sizes)
            x = np.concatenate([before, x, after], axis)
        else:
            x = np.take(x, np.pad(np.arange(x.shape[axis]), widths, _PAD_MODES[mode]), axis)  # type: ignore[call-overload]
    return x


def _padded(d: Draw) -> Call:
    size, pad = d["shape"]
    channels_last = d.row.get("channels_last", False)
    if channels_last:
        size = (size[0], *size[2:], size[1])
    value = fine(d.dtype) if d.row.get("value") == "fine" else 0
    attrs = {"pad": given(d, pad, "int32"), "mode": d.row.get("mode", "constant"), "value": value}
    return Call({"x": d.tensor(size)}, {**attrs, "channels_last": channels_last})


_PAD_GRIDS = [
    Grid(
        _padded,
        values=COPIED,
        shape={
            "empty-axis": ((3, 0), [1, 2, 0, 0]),
            "nothing": ((5, 7), [0, 0, 0, 0]),
            "matrix": ((17, 33), [2, 0, 1, 3]),
            "image": ((2, 3, 5, 7), [1, 2, 3, 0]),
            "rank6": (RANK6, [1, 0, 0, 2, 0, 0, 1, 1, 0, 1, 2, 0]),
            "long": ((LONG,), [3, 2]),
        },
        layout=LAYOUTS,
        value=["zero", "fine"],
        call=("plain", "after"),
    ),
    Grid(
        _padded,
        where=lambda row: row["dtype"] != "bool",
        values=("ordinary", "special", "huge"),
        shape={
            "empty-batch": ((0, 2, 4, 5), [1, 2, 2, 1]),
            "line": ((2, 3, 67), [3, 5]),
            "widest": ((2, 3, 4, 5), [4, 4, 3, 0]),
            "volume": ((2, 2, 3, 4, 5), [1, 2, 0, 3, 2, 1]),
            "long": ((1, 1, LONG), [2, 3]),
        },
        layout=LAYOUTS,
        mode=["constant", *_PAD_MODES],
        channels_last=[False, True],
        given=GIVEN,
    ),
]


def _triangle(name: str, keeps: Any) -> Op:
    def reference(x: Any, diagonal: int) -> Any:
        rows, columns = x.shape[-2:]
        offsets = np.arange(columns) - np.arange(rows)[:, None]
        return np.where(keeps(offsets, diagonal), x, np.zeros((), x.dtype))

    shapes = {
        "empty": ((2, 0, 3), 0),
        "one": ((1, 1), 0),
        "square": ((33, 33), 0),
        "above": ((17, 33), 3),
        "below": ((33, 17), -2),
        "far-above": ((5, 7), 9),
        "far-below": ((5, 7), -9),
        "rank6": ((2, 3, 1, 2, 5, 7), 1),
        "long": ((LONG, 2), 2 - LONG),
    }
    return rearranging(name, reference, "diagonal", shapes, {"vector": ((4,), 0)}, call=FORMS)


def _meshgrid(x: list[Any]) -> list[Any]:
    shape = [each.size for each in x]
    lines = (np.reshape(each, (-1, *[1] * (len(x) - 1 - n))) for n, each in enumerate(x))
    return [np.broadcast_to(each, shape) for each in lines]


OPS = [
    rearranging(
        "meshgrid",
        _meshgrid,
        "",
        {
            "pair": ([(17,), (33,)],),
            "square": ([(8,), (8,)],),
            "rank6": ([(n,) for n in RANK6],),
            "long": ([(2,), (LONG,)],),
        },
        {"matrix": ([(2, 3), (4,)],)},
    ).but(judges_given_calls=False),
    rearranging(
        "concat",
        lambda x, axis: np.concatenate(x, plain(axis)),
        "axis",
        {
            "empty": ([(0, 3), (0, 4)], 1),
            "empty-parts": ([(3, 0), (3, 5), (3, 0), (3, 2)], 1),
            "single": ([(5, 7)], 0),
            "inner": ([(13, 67), (13, 1), (13, 16)], -1),
            "outer": ([(33, 17), (2, 17)], 0),
            "channels": ([(2, 3, 4, 8), (2, 5, 4, 8)], 1),
            "rank6": ([RANK6, (2, 3, 1, 2, 2, 7)], -3),
            # Kernels pass their inputs' addresses in batches of 32 to 128.
            "many": ([(2, 1 + n % 2) for n in range(131)], 1),
            "long": ([(LONG,), (5,)], 0),
        },
        {
            "mismatched-shapes": ([(3, 4), (2, 4)], 1),
            "mismatched-ranks": ([(3, 4), (4,)], 0),
            "axis-too-large": ([(3, 4), (3, 4)], 2),
        },
        tensors="axis",
        call=("plain", "out", "after"),
    ),
    Op(
        "pad",
        _pad,
        EVERY,
        _PAD_GRIDS,
        refusals={
            "reflection-too-wide": on(
                (1, 2, 4), pad=[4, 0], mode="reflect", value=0, channels_last=False
            )
        },
    ),
    rearranging(
        "repeat_interleave",
        lambda x, repeats, axis: np.repeat(x, plain(repeats), axis),
        "repeats axis",
        {
            "empty": ((0, 3), 2, 1),
            "empty-result": ((3, 4), [0, 0, 0], 0),
            "flat": ((5, 7), 3, None),
            "inner": ((13, 67), 2, -1),
            "each": ((5, 17), [2, 0, 1, 4, 0], 0),
            "often": ((3, 2), [300, 1], 1),
            "rank6": (RANK6, [0, 3, 1], -5),
            "long": ((LONG,), 2, 0),
        },
        {
            "negative-repeats": ((3, 4), [2, -1, 1], 0),
            "mismatched-shapes": ((3, 4), [1, 2], 0),
            "axis-too-large": ((3, 4), 2, 2),
        },
    ),
    rearranging(
        "roll",
        lambda x, shifts, axis: np.roll(x, plain(shifts), plain(axis)),
        "shifts axis",
        {
            "empty": ((3, 0, 2), [1], [1]),
            "one": ((5, 1), [3], [1]),
            "flat": ((5, 7, 9), [11], None),
            "inner": ((13, 67), [-5], [-1]),
            "laps": ((33, 17), [70, -40], [0, 1]),
            "full-turn": ((5, 7), [7, 0], [1, 0]),
            "same-axis": ((5, 7), [2, 3], [1, -1]),
            "rank6": (RANK6, [1, -2, 3], [1, 3, -1]),
            "long": ((LONG,), [LONG - 2], [0]),
        },
        {"axis-too-large": ((3, 4), [1], [2]), "mismatched-lengths": ((3, 4), [1, 2, 3], [0, 1])},
        tensors="shifts",
    ),
    rearranging(
        "stack",
        lambda x, axis: np.stack(x, axis),
        "axis",
        {
            "0d": ([()] * 3, 0),
            "empty": ([(3, 0)] * 2, 1),
            "single": ([(5, 7)], 1),
            "first": ([(17, 33)] * 3, 0),
            "last": ([(17, 33)] * 3, -1),
            "rank6": ([(2, 3, 5, 2, 7)] * 2, -3),
            "many": ([(3,)] * 131, 1),
            "long": ([(LONG,)] * 2, 1),
        },
        {"mismatched-shapes": ([(3, 4), (4, 3)], 0), "axis-too-large": ([(3, 4)] * 2, 3)},
        call=("plain", "out", "after"),
    ),
    rearranging(
        "tile",
        lambda x, repeat_times: np.tile(x, plain(repeat_times)),
        "repeat_times",
        {
            "0d": ((), [2, 3]),
            "empty": ((3, 0), [2, 2]),
            "once": ((5, 7), [1, 1]),
            "matrix": ((5, 17), [3, 2]),
            "fewer-repeats": ((3, 5, 7), [2]),
            "more-repeats": ((5, 7), [2, 1, 3]),
            "rank6": (RANK6, [1, 2, 3, 1, 2, 1]),
            "long": ((3,), [LONG // 3]),
        },
        {"negative-repeats": ((3, 4), [2, -1])},
        tensors="repeat_times",
    ),
    _triangle("tril", np.less_equal),
    _triangle("triu", np.greater_equal),
]

_TRIANGLES = Signature(
    main=lambda rows=2, height=3, width=5: ((rows, height, width), 0),
    above=lambda height=3, width=5: ((height, width), 1),
    below=lambda height=3, width=5: ((height, width), -1),
)
SIGNATURES = {
    "meshgrid": Signature(
        pair=lambda rows=5, columns=7: ([(rows,), (columns,)],),
        scalar=lambda length=7: ([(), (length,)],),
    ),
    "concat": Signature(
        inner=lambda rows=5, first=3, second=4: ([(rows, first), (rows, second)], -1),
        outer=lambda rows=5, first=3, second=4: ([(first, rows), (second, rows)], 0),
        single=lambda length=3: ([(length,)], 0),
        models={"key-cache": {"rows": 4101, "first": 4095, "second": 1}},
    ),
    "pad": [
        Signature(
            last=lambda rows=5, columns=7: ((rows, columns), [1, 2, 0, 0]),
            nothing=lambda height=5, width=7: ((height, width), [0, 0, 0, 0]),
        ),
        Signature(
            grid=1,
            image=lambda rows=2, channels=3: ((rows, channels, 4, 5), [1, 2, 2, 1]),
            line=lambda rows=2, channels=3: ((rows, channels, 5), [3, 4]),
            lacks={"empty-channels": NO_PIXELS, "empty-x": NO_PIXELS},
        ),
    ],
    "repeat_interleave": Signature(
        inner=lambda rows=5, length=7, times=2: ((rows, length), times, 1),
        each=lambda rows=5, times=2: ((2, rows), [times, 1], 0),
        flat=lambda length=7: ((1, length), 2, None),
        lacks={"empty-times": "Paddle documents that repeats are positive."},
    ),
    "roll": Signature(
        inner=lambda rows=5, length=7, shift=2: ((rows, length), [shift], [1]),
        flat=lambda height=5, width=7: ((height, width), [-3], None),
    ),
    "stack": Signature(
        first=lambda rows=5, columns=7: ([(rows, columns)] * 2, 0),
        last=lambda rows=5, columns=7: ([(rows, columns)] * 3, -1),
        scalar=lambda: ([()], 0),
        scalars=lambda: ([()] * 2, -1),
    ),
    "tile": Signature(
        matrix=lambda rows=5, columns=7, times=2: ((rows, columns), [1, times]),
        more=lambda length=7, times=2: ((length,), [times, 1, times]),
        scalar=lambda times=2: ((), [times, times]),
        scalar_vector=lambda times=2: ((), [times]),
        lacks={"empty-times": "Paddle documents that repeats are positive."},
    ),
    "tril": _TRIANGLES,
    "triu": _TRIANGLES,
}
