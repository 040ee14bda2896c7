"""Reading an image between its pixels."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.autodiff.definitions import unbounded_where
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._layers import (
    BOTH,
    WHOLE_IMAGES,
    channels,
    from_first,
    invalid,
    to_first,
)
from kernelgate_conformance.spec import Context, Gradient, Op

FAMILY = "neural network"

_VALUES = ("ordinary", "offset", "near-zero", "integers")
#: How many roundings go into a source coordinate, each relative to its size.
_COORDINATE_ROUNDINGS = 2
_CUBIC = -0.75

_IMAGES = {
    "empty-batch": (0, 2, 4, 4),
    "one-pixel": (2, 3, 1, 1),
    "square": (1, 2, 8, 8),
    "odd": (2, 3, 7, 11),
    "many-channels": (1, 19, 5, 4),
    "line": (2, 3, 13),
    "volume": (1, 2, 3, 5, 4),
}
_TARGETS = {
    "larger": {"size": (17, 23, 9)},
    "smaller": {"size": (3, 2, 3)},
    "mixed": {"size": (1, 14, 4)},
    "double": {"scale": (2.0, 2.0, 2.0)},
    "fraction": {"scale": (1.75, 1.25, 1.5)},
}


def _interpolate_call(d: Draw) -> Call:
    rank = len(d["shape"]) - 2
    target = {name: list(each[:rank]) for name, each in d["target"].items()}
    attrs = {"size": None, "scale": None, **target}
    x = d.tensor(channels(d["shape"], d["channels_last"]))
    return Call({"x": x}, attrs | d.pick("mode", "align_corners", "channels_last"))


def _is_defined(row: dict[str, Any]) -> bool:
    if row["mode"] == "cubic":
        return len(row["shape"]) == 4
    return not (row["mode"] == "nearest" and row["align_corners"])


def _nearest(x: Any, counts: Sequence[int], steps: Sequence[Any], case: Context) -> Near:
    """Where a coordinate is whole and its step is rounded, it may fall to the pixel before."""
    centre, choices = 0.5 * bool(case.conventions.get("nearest_from_centres")), []
    for length, count, step in zip(x.shape[2:], counts, steps, strict=True):
        place = (np.arange(count) + centre) * step
        slack = 0 if np.float32(step) == step else _COORDINATE_ROUNDINGS * 2.0**-23
        pixels = (np.floor(place * (1 + sign * slack)).astype(int) for sign in (1, -1))
        choices.append([np.minimum(each, length - 1) for each in pixels])
    exact, *also = (x[(..., *np.ix_(*each))] for each in product(*choices))
    return Near(exact, also=also)


def _weights(fraction: Any, mode: str) -> dict[int, Any]:
    """By offset from the pixel at or before the coordinate."""
    if mode == "linear":
        return {0: 1 - fraction, 1: fraction}

    def inner(t: Any) -> Any:
        return ((_CUBIC + 2) * t - (_CUBIC + 3)) * t * t + 1

    def outer(t: Any) -> Any:
        return _CUBIC * (((t - 5) * t + 8) * t - 4)

    rest = 1 - fraction
    return {-1: outer(1 + fraction), 0: inner(fraction), 1: inner(rest), 2: outer(1 + rest)}


def _extent(x: Any) -> tuple[Any, Any]:
    """Of each image: its largest size, and the largest difference between two pixels."""
    axes = tuple(range(2, x.ndim))
    top, bottom = np.max(x, axes, keepdims=True), np.min(x, axes, keepdims=True)
    return np.maximum(np.abs(top), np.abs(bottom)), top - bottom


def _interpolate(
    x: Any,
    size: Sequence[int] | None,
    scale: Sequence[float] | None,
    mode: str,
    align_corners: bool,
    channels_last: bool,
    case: Context,
) -> Near:
    x, one = to_first(x, channels_last), np.ones((), x.dtype)
    lengths = x.shape[2:]
    counts = size or [int(n * factor) for n, factor in zip(lengths, scale or (), strict=True)]
    if align_corners:
        steps = [one * (n - 1) / max(m - 1, 1) for n, m in zip(lengths, counts, strict=True)]
    elif scale and not case.conventions.get("recomputes_scale"):
        steps = [one / factor for factor in scale]
    else:
        steps = [one * n / m for n, m in zip(lengths, counts, strict=True)]
    if mode == "nearest":
        return from_first(_nearest(x, counts, steps, case), channels_last)
    exact, weighed, reach = x, np.abs(x), 0
    for axis, (length, count, step) in enumerate(zip(lengths, counts, steps, strict=True), 2):
        centre = 0 if align_corners else 0.5
        place = (np.arange(count) + centre) * step - centre
        pixel, trailing = np.floor(place), (-1,) + (1,) * (x.ndim - axis - 1)
        taps = [
            ((slice(None),) * axis + (np.clip(pixel.astype(int) + offset, 0, length - 1),), weight)
            for offset, weight in _weights((place - pixel).reshape(trailing), mode).items()
        ]
        exact = sum(exact[index] * weight for index, weight in taps)
        weighed = sum(weighed[index] * (np.abs(weight) + 0.25) for index, weight in taps)
        reach = reach + (np.abs(place) + 1).reshape(trailing)
    largest, span = _extent(x)
    # A cubic is up to twice as steep as a line, and the terms of its weights add up to 24.
    steepness, roundings = (2, 24) if mode == "cubic" else (1, 3)
    magnitude = (
        _COORDINATE_ROUNDINGS * reach * steepness * span + len(lengths) * roundings * largest
    )
    # Each axis may be a pass of its own, with its weights and its result in the output's dtype.
    # A weight made as 1 - t is then off by a quarter of an epsilon, however small it is.
    stored = len(lengths) * (weighed + case.dtype.smallest_normal)
    return from_first(Near(exact, magnitude=magnitude, stored=stored), channels_last)


def _sample_call(d: Draw) -> Call:
    shape, points = d["shape"]
    size = (shape[0], *points, len(points))
    if d["points"] == "lattice":  # corners, edges, and the centres of some pixels
        grid = d.rng.integers(-10, 11, size) / 8
    else:
        grid = d.rng.uniform(-1, 1, size) * {"inside": 1, "around": 1.5, "far": 9}[d["points"]]
    inputs = {"x": d.tensor(shape), "grid": d.wrap(grid)}
    return Call(inputs, d.pick("mode", "padding_mode", "align_corners"))


def _padded(place: Any, length: int, padding_mode: str, align_corners: bool) -> Any:
    if padding_mode == "zeros":
        return place
    low, span = (0, length - 1) if align_corners else (-0.5, length)
    if padding_mode == "reflection" and span:
        turns = np.floor((place - low) / (2 * span))
        place = low + span - np.abs(place - low - turns * 2 * span - span)
    return np.where(place <= 0, 0, np.where(place >= length - 1, length - 1, place))


def _traced_interpolate(x: Any, case: Context, **attrs: Any) -> Near:
    """Weights that come from a rounded coordinate are off by as much as it is."""
    x.number.arithmetic.table_error = 8.0 * max(x.shape[1:]) * case.dtype.accumulator.eps
    return _interpolate(x, case=case, **attrs)


def _traced_grid_sample(x: Any, grid: Any, case: Context, **attrs: Any) -> Near:
    """Sampling has a kink wherever a point meets a pixel's centre or edge."""
    halves = (grid.number + 1) * (np.array(x.shape[:1:-1]) - attrs["align_corners"])
    doubt = 4 * halves.error + 4 * halves.arithmetic.dtype.eps
    on_kink = np.abs(halves.value - np.round(halves.value)) <= doubt
    return _grid_sample(x, unbounded_where(grid, on_kink), case=case, **attrs)


def _grid_sample(
    x: Any, grid: Any, mode: str, padding_mode: str, align_corners: bool, case: Context
) -> Near:
    lengths, axes = x.shape[2:], []
    reach: Any = 0
    undecided: Any = False
    for axis, length in enumerate(lengths):
        unit = grid[..., len(lengths) - 1 - axis]
        place = (unit + 1) * (length - 1) / 2 if align_corners else ((unit + 1) * length - 1) / 2
        place = _padded(place, length, padding_mode, align_corners)
        error = _COORDINATE_ROUNDINGS * (np.abs(unit) + 1) * length
        pixel, reach = np.floor(place + 0.5 * (mode == "nearest")), reach + error
        if mode == "nearest":
            gap = 0.5 - np.abs(place - pixel)
            undecided = undecided | (gap <= error * case.dtype.accumulator.eps)
        weights = (
            {0: np.ones(pixel.shape)} if mode == "nearest" else _weights(place - pixel, "linear")
        )
        axes.append([(pixel.astype(int) + offset, each) for offset, each in weights.items()])
    pixels = np.moveaxis(x, 1, -1)
    batch = np.arange(len(x)).reshape((-1,) + (1,) * len(lengths))
    exact: Any = 0
    for corner in product(*axes):
        index = [np.clip(at, 0, n - 1) for (at, _), n in zip(corner, lengths, strict=True)]
        weight: Any = math.prod(w * (at == i) for (at, w), i in zip(corner, index, strict=True))
        exact = exact + pixels[(batch, *index)] * weight[..., None]
    exact = np.moveaxis(exact, -1, 1)
    if mode == "nearest":
        return Near(exact, free=undecided[:, None], signed_zero=False)
    largest, span = _extent(x)
    steepness = span + largest * (padding_mode == "zeros")
    magnitude = reach[:, None] * steepness + 3 * len(lengths) * largest
    return Near(exact, magnitude=magnitude, stored=len(lengths) * largest)


_INTERPOLATE = Grid(
    _interpolate_call,
    where=_is_defined,
    values=_VALUES,
    shape=_IMAGES,
    layout=LAYOUTS,
    target=_TARGETS,
    mode=("nearest", "linear", "cubic"),
    align_corners=BOTH,
    channels_last=BOTH,
    call=("plain", "after"),
)
#: Every target in every mode, since each pair of them has its own formula for a coordinate.
_COORDINATES = Grid(
    _interpolate_call,
    where=_is_defined,
    dtypes=["float32"],
    full=True,
    shape={"odd": _IMAGES["odd"]},
    target=_TARGETS,
    mode=("nearest", "linear", "cubic"),
    align_corners=BOTH,
    channels_last=[False],
)
_LONG = Grid(
    _interpolate_call,
    dtypes=FLOATS[:3],
    shape={"long": (1, 1, 1, 32_771)},
    target={"double": {"scale": (1.0, 2.0)}},
    mode=("nearest", "linear"),
    align_corners=[False],
    channels_last=[False],
)
_SAMPLING: dict[str, Any] = {
    "mode": ("bilinear", "nearest"),
    "padding_mode": ("zeros", "border", "reflection"),
    "align_corners": BOTH,
}
_SAMPLED = {
    "empty-batch": ((0, 2, 4, 4), (3, 3)),
    "one-pixel": ((1, 2, 1, 1), (3, 5)),
    "square": ((1, 2, 8, 8), (8, 8)),
    "odd": ((2, 3, 5, 9), (7, 11)),
    "volume": ((2, 2, 3, 5, 4), (3, 4, 5)),
}
_SAMPLE = Grid(
    _sample_call,
    values=_VALUES,
    shape=_SAMPLED,
    layout=LAYOUTS,
    points=("inside", "around", "far", "lattice"),
    **_SAMPLING,
    call=("plain", "after"),
)
_BORDERS = Grid(
    _sample_call,
    dtypes=["float32"],
    full=True,
    shape={name: _SAMPLED[name] for name in ("odd", "volume")},
    points=["around"],
    **_SAMPLING,
)
_PLAIN: dict[str, Any] = {"mode": "bilinear", "padding_mode": "zeros", "align_corners": True}
_RESIZE: dict[str, Any] = {"scale": None, "align_corners": False, "channels_last": False}

OPS = [
    Op(
        "grid_sample",
        _grid_sample,
        FLOATS,
        [_SAMPLE, _BORDERS],
        refusals={
            "mismatched-batch": invalid((2, 1, 4, 4), (3, 2, 2, 2), **_PLAIN),
            "three-coordinates": invalid((1, 1, 4, 4), (1, 2, 2, 3), **_PLAIN),
        },
        gradient=Gradient(definition=_traced_grid_sample),
    ),
    Op(
        "interpolate",
        _interpolate,
        FLOATS,
        [_INTERPOLATE, _COORDINATES, _LONG],
        refusals={"wrong-rank": invalid((1, 1, 4, 4), size=[2, 2, 2], mode="linear", **_RESIZE)},
        gradient=Gradient(definition=_traced_interpolate),
    ),
]

SIGNATURES = {
    "grid_sample": Signature(
        image=lambda rows=2, channels=2, height=3, width=4, points=3: (
            (rows, channels, height, width),
            (points, points),
        ),
        lacks={**WHOLE_IMAGES, "empty-grid": "A point has two coordinates."},
    ),
    "interpolate": Signature(
        image=lambda rows=2, channels=2, height=3, width=4: (rows, channels, height, width),
        large={"target": "double"},
        lacks=WHOLE_IMAGES,
    ),
}
