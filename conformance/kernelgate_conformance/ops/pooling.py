"""Averages and maxima over windows of an image."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import DTYPES, FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._by_signature import by_signature
from kernelgate_conformance.ops._layers import (
    BOTH,
    FEATURE_MAPS,
    NO_PIXELS,
    WHOLE_IMAGES,
    channels,
    from_first,
    in_float32,
    invalid,
    operand,
    to_first,
)
from kernelgate_conformance.ops._windows import Windows, sliding, windows
from kernelgate_conformance.spec import Context, Gradient, Op

FAMILY = "neural network"

Ints = Sequence[int]

_IMAGES = {
    "empty-batch": (0, 2, 7, 7),
    "square": (1, 2, 8, 8),
    "odd": (2, 3, 11, 7),
    "many-channels": (1, 19, 5, 6),
}
#: Kernel, stride and padding. With "overhang", ceil_mode can start a window in the padding.
_WINDOWS = {
    "tiled": ((2, 2), (2, 2), (0, 0)),
    "padded": ((3, 3), (2, 2), (1, 1)),
    "dense": ((3, 3), (1, 1), (1, 1)),
    "uneven": ((4, 2), (3, 1), (2, 0)),
    "gaps": ((2, 1), (3, 2), (0, 0)),
    "overhang": ((2, 2), (2, 2), (1, 1)),
}
_AVERAGED = ("ordinary", "offset", "hundreds", "integers", "nan", "inf")


def _image(d: Draw) -> dict[str, Any]:
    return {"x": operand(d, channels(d["shape"], d["channels_last"]))}


def _pool_call(*names: str) -> Build:
    def build(d: Draw) -> Call:
        sides = (list(2 * each)[: len(d["shape"]) - 2] for each in d["window"])
        window = dict(zip(("kernel", "stride", "padding"), sides, strict=True))
        return Call(_image(d), window | d.pick("ceil_mode", "channels_last", *names))

    return build


def _places(
    x: Any, kernel: Ints, stride: Ints, padding: Ints, ceil_mode: bool, case: Context
) -> list[Any]:
    places = []
    for size, width, step, before in zip(x.shape[2:], kernel, stride, padding, strict=True):
        count = (size + 2 * before - width + (step - 1) * ceil_mode) // step + 1
        if (count - 1) * step >= size + before and not case.conventions.get("keeps_empty_window"):
            count -= 1
        places.append(sliding(count, width, step, before))
    return places


def _average(x: Any, taps: Windows, divisor: Any, case: Context) -> Near:
    patches, shape = taps.read(x), (*x.shape[:2], *taps.shape)
    exact = (np.sum(patches, 2) / divisor).reshape(shape)
    size = (np.sum(np.abs(patches), 2) / divisor).reshape(shape)
    empty = ~taps.inside.any(0).reshape(taps.shape)
    return Near(exact, magnitude=case.growth(len(taps.index) + 2) * size, free=empty)


def _avg_pool(
    x: Any,
    kernel: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    channels_last: bool,
    exclusive: bool,
    divisor: int | None,
    case: Context,
) -> Near:
    x = to_first(x, channels_last)
    places = _places(x, kernel, stride, padding, ceil_mode, case)
    taps = counted = windows(places, x.shape[2:])
    if not exclusive:  # the padding counts, but not what ceil_mode adds beyond it
        padded = [size + 2 * before for size, before in zip(x.shape[2:], padding, strict=True)]
        counted = windows([a + b for a, b in zip(places, padding, strict=True)], padded)
    count = divisor or np.maximum(counted.inside.sum(0), 1)
    return from_first(_average(x, taps, count, case), channels_last)


def _cells(x: Any, size: Ints) -> Windows:
    places = []
    for length, count in zip(x.shape[2:], size, strict=True):
        cells = np.arange(count)
        start, end = cells * length // count, -(-(cells + 1) * length // count)
        place = start + np.arange((end - start).max())[:, None]
        places.append(np.where(place < end, place, -1))
    return windows(places, x.shape[2:])


def _adaptive_avg_pool(x: Any, size: Ints, channels_last: bool, case: Context) -> Near:
    x = to_first(x, channels_last)
    taps = _cells(x, size)
    return from_first(_average(x, taps, taps.inside.sum(0), case), channels_last)


def _adaptive_max_pool(x: Any, size: Ints, indices: bool, case: Context) -> list[Near]:
    return _largest(x, _cells(x, size), indices, case)


def _max_pool(
    x: Any,
    kernel: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    channels_last: bool,
    indices: bool,
    case: Context,
) -> list[Near]:
    x = to_first(x, channels_last)
    taps = windows(_places(x, kernel, stride, padding, ceil_mode, case), x.shape[2:])
    return [from_first(each, channels_last) for each in _largest(x, taps, indices, case)]


def _largest(x: Any, taps: Windows, indices: bool, case: Context) -> list[Near]:
    patches, shape = taps.read(x, -np.inf), (*x.shape[:2], *taps.shape)
    largest, empty = np.max(patches, 2), ~taps.inside.any(0).reshape(taps.shape)
    answers = [Near(largest.reshape(shape), signed_zero=False, free=empty)]
    if indices:
        # The index of any of the tied elements is right.
        tied = taps.inside & ((patches == largest[:, :, None]) | np.isnan(patches))
        first = taps.index[np.argmax(tied, 2), np.arange(taps.index.shape[1])]
        others = np.moveaxis(np.where(tied, taps.index, first[:, :, None]), 2, 0)
        also = [each.reshape(shape) for each in others]
        dtype = case.conventions.get("index_dtype", "index")
        answers.append(Near(first.reshape(shape), also=also, free=empty, dtype=dtype))
    return answers


def _refusals(**more: Any) -> dict[str, Build]:
    attrs = {"padding": [0, 0], "ceil_mode": False, "channels_last": False, **more}
    return {
        "zero-stride": invalid((1, 1, 4, 4), kernel=[2, 2], stride=[0, 0], **attrs),
        "kernel-too-large": invalid((1, 1, 4, 4), kernel=[7, 7], stride=[1, 1], **attrs),
        "kernel-too-large-channels-last": invalid(
            (1, 4, 4, 9), kernel=[7, 7], stride=[1, 1], **attrs | {"channels_last": True}
        ),
    }


def _with_large(grid: Grid, **fixed: Any) -> list[Grid]:
    """Adds the float32 cases, and an image of more than 2^16 elements."""
    large = grid.but(shape={"long": (1, 1, 259, 257)}, layout=None, call=None, **fixed)
    return [grid, in_float32(grid), large.but(channels_last=[False])]


_COMMON: dict[str, Any] = {"layout": LAYOUTS, "channels_last": BOTH, "call": ("plain", "after")}
_SLIDING: dict[str, Any] = {"shape": _IMAGES, "window": _WINDOWS, "ceil_mode": BOTH, **_COMMON}
_TILED: dict[str, Any] = {"window": {"tiled": _WINDOWS["tiled"]}, "ceil_mode": [True]}


def _adaptive_call(d: Draw) -> Call:
    return Call(_image(d), {"size": list(d["size"]), **d.pick("channels_last")})


_ADAPTIVE = Grid(
    _adaptive_call,
    values=_AVERAGED,
    shape=_IMAGES,
    size=[(1, 1), (4, 4), (3, 5), (13, 2)],
    **_COMMON,
)
_AVERAGE = Grid(
    _pool_call("exclusive", "divisor"),
    values=_AVERAGED,
    exclusive=BOTH,
    divisor=(None, 5),
    **_SLIDING,
)
_MAXIMUM = Grid(
    _pool_call("indices"),
    where=lambda row: not (row["indices"] and row["channels_last"]),
    values=("ordinary", "negative", "ties", "huge", "nan", "masked"),
    indices=BOTH,
    **_SLIDING,
)


def _has_one_shape(row: dict[str, Any]) -> bool:
    """A cotangent must fit every backend, and some keep a last window that is all padding."""
    if not row["ceil_mode"]:
        return True
    call = _pool_call()(Draw("float32", {**row, "values": "ordinary"}, 0))
    x = to_first(call.args[0].data, call.attrs.pop("channels_last"))
    ways = (Context(DTYPES["float32"], {}, {"keeps_empty_window": each}) for each in BOTH)
    first, second = ([each.shape for each in _places(x, **call.attrs, case=way)] for way in ways)
    return first == second


OPS = [
    Op(
        "adaptive_avg_pool2d",
        _adaptive_avg_pool,
        FLOATS,
        _with_large(_ADAPTIVE, values=["positive"], size=[(1, 1), (2, 3)]),
        refusals={"wrong-rank": invalid((4, 4), size=[2, 2], channels_last=False)},
    ),
    Op(
        "avg_pool2d",
        _avg_pool,
        FLOATS,
        _with_large(_AVERAGE, values=["ordinary"], exclusive=[True], divisor=[None], **_TILED),
        refusals=_refusals(exclusive=True, divisor=None),
        gradient=Gradient(where=_has_one_shape),
    ),
    Op(
        "max_pool2d",
        _max_pool,
        FLOATS,
        _with_large(_MAXIMUM, values=["ordinary"], indices=[True], **_TILED),
        refusals=_refusals(indices=False),
        gradient=Gradient(ties="compete", where=_has_one_shape),
    ),
]

# Each axis has room for the widest window, and `height` and `width` more.
_POOLED = Signature(
    image=lambda rows=2, channels=3, height=2, width=3: (rows, channels, 3 + height, 2 + width),
    lacks=WHOLE_IMAGES,
)
SIGNATURES = {
    "adaptive_avg_pool2d": _POOLED.but(
        image=lambda rows=2, channels=3, height=4, width=5: (rows, channels, height, width)
    ),
    "avg_pool2d": _POOLED,
    "max_pool2d": _POOLED.but(models=FEATURE_MAPS),
}


def _like(name: str, reference: Any, grid: Grid, signature: Signature, **axes: Any) -> Op:
    """With the classes of the op on images."""
    shared = {x: levels for x, levels in grid.axes.items() if x not in ("shape", "call")}
    return by_signature(
        name, reference, FLOATS, grid.build, signature, where=grid.where, **shared | axes
    )


def _without_last(d: Draw) -> Call:
    return Call({"x": d.tensor(d["shape"])}, {"size": list(d["size"]), **d.pick("indices")})


_LINE = Signature(
    line=lambda rows=2, channels=3, width=2: (rows, channels, 3 + width), lacks=WHOLE_IMAGES
)
_VOLUME = Signature(
    volume=lambda rows=2, channels=2, height=1, width=1: (rows, channels, 5, 3 + height, 3 + width),
    lacks={**WHOLE_IMAGES, "empty-x": NO_PIXELS},
    costly=True,
)
_FIRST = {"channels_last": [False]}
OPS += [
    _like(
        "adaptive_avg_pool3d",
        _adaptive_avg_pool,
        _ADAPTIVE,
        _VOLUME,
        size=[(1, 1, 1), (2, 3, 4), (7, 2, 3), (5, 2, 1)],
    ),
    by_signature(
        "adaptive_max_pool2d",
        _adaptive_max_pool,
        FLOATS,
        _without_last,
        SIGNATURES["adaptive_avg_pool2d"],
        values=_MAXIMUM.axes["values"],
        size=_ADAPTIVE.axes["size"],
        indices=BOTH,
    ).with_gradient(ties="compete"),
    _like("avg_pool1d", _avg_pool, _AVERAGE, _LINE, divisor=[None], **_FIRST).with_gradient(
        where=_has_one_shape
    ),
    _like("avg_pool3d", _avg_pool, _AVERAGE, _VOLUME).with_gradient(where=_has_one_shape),
    _like("max_pool1d", _max_pool, _MAXIMUM, _LINE, **_FIRST).with_gradient(
        ties="compete", where=_has_one_shape
    ),
    _like("max_pool3d", _max_pool, _MAXIMUM, _VOLUME).with_gradient(
        ties="compete", where=_has_one_shape
    ),
]
