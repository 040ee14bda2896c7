"""Layers that move an image's pixels or channels about, or mix neighbouring channels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Build
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.inputs.values import MOVING
from kernelgate_conformance.ops._by_signature import FINITE, by_signature, taking
from kernelgate_conformance.ops._layers import (
    BOTH,
    WHOLE_IMAGES,
    channels,
    from_first,
    invalid,
    to_first,
)
from kernelgate_conformance.ops._stepwise import stepwise
from kernelgate_conformance.ops._windows import strided_windows
from kernelgate_conformance.ops._writing import assigned, combined, places_of
from kernelgate_conformance.spec import Context

FAMILY = "neural network"

Ints = Sequence[int]
_IMAGE = Signature(
    image=lambda rows=2, channels=1, height=1, width=2: (rows, channels, height, width),
    lacks=WHOLE_IMAGES,
)


def _divisible(name: str, axes: Sequence[int]) -> Build:
    """Those axes are multiples of the attribute `name`."""

    def build(d: Draw) -> Call:
        shape = [n * d[name] if axis in axes else n for axis, n in enumerate(d["shape"])]
        return Call(
            {"x": d.tensor(channels(shape, d["channels_last"]))}, d.pick(name, "channels_last")
        )

    return build


def _pixel_unshuffle(x: Any, factor: int, channels_last: bool) -> Near:
    x = to_first(x, channels_last)
    (batch, depth), (height, width) = x.shape[:2], (n // factor for n in x.shape[2:])
    blocks = np.transpose(
        x.reshape((batch, depth, height, factor, width, factor)), (0, 1, 3, 5, 2, 4)
    )
    return from_first(
        Near(blocks.reshape((batch, depth * factor**2, height, width))), channels_last
    )


def _channel_shuffle(x: Any, groups: int, channels_last: bool) -> Any:
    axis = -1 if channels_last else 1
    return np.take(x, np.arange(x.shape[axis]).reshape(groups, -1).T.ravel(), axis)


def _columns(d: Draw) -> Call:
    batch, depth, *spare = d["shape"]
    window = {name: list(d[name]) for name in ("kernel", "stride", "padding", "dilation")}
    size = [4 + n for n in spare]
    taps, places = strided_windows(size, **window).index.shape
    return Call({"x": d.tensor((batch, depth * taps, places))}, {"size": size, **window})


def _fold(x: Any, size: Ints, case: Context, **window: Ints) -> Near:
    taps = strided_windows(size, **window)
    depth = x.shape[1] // len(taps.index)
    image = np.zeros_like(x, shape=(len(x), depth, *size))
    targets = places_of(image).reshape((len(x), depth, math.prod(size)))[
        ..., taps.index[taps.inside]
    ]
    updates = x.reshape((len(x), depth, *taps.index.shape))[:, :, taps.inside]
    return combined(image, targets, updates, "add", case)


def _pooled(d: Draw) -> Call:
    """Each index names a pixel of its own 2 by 2 window."""
    shape = d["shape"]
    row, column = 2 * np.indices(shape)[2:] + d.rng.integers(0, 2, (2, *shape))
    return Call({"x": d.tensor(shape), "indices": d.wrap(row * 2 * shape[3] + column, "int64")})


def _max_unpool(x: Any, indices: Any) -> Any:
    image = np.zeros_like(x, shape=(*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3]))
    return assigned(image, places_of(image)[..., :1, :1] + indices, x)


def _local_response_norm(
    x: Any, size: int, alpha: float, beta: float, k: float, case: Context
) -> Any:
    squares = np.pad(x * x, [(0, 0), (size // 2, (size - 1) // 2), (0, 0), (0, 0)])
    total = np.sum(np.stack([squares[:, n : n + x.shape[1]] for n in range(size)]), 0)
    return x / (k + alpha * (total / size)) ** beta


def _transforms(d: Draw) -> Call:
    rows, *size = d["shape"]
    theta = d.tensor((rows, len(size), len(size) + 1))
    return Call(
        {"theta": theta}, {"size": [rows, 1, *(1 + n for n in size)], **d.pick("align_corners")}
    )


def _affine_grid(theta: Any, size: Ints, align_corners: bool, case: Context) -> Near:
    """A coordinate is from -1 to 1, and is off by a few roundings of 1 however small it is."""
    axes = [(2 * np.arange(n, dtype=theta.dtype) + 1 - n) / (n - align_corners) for n in size[2:]]
    grids = np.meshgrid(*axes, indexing="ij")
    points = np.stack([*grids[::-1], np.ones_like(grids[0])], -1).reshape((-1, len(axes) + 1))
    exact = np.matmul(points, np.swapaxes(theta, 1, 2)).reshape((len(theta), *size[2:], len(axes)))
    reach = np.sum(np.abs(theta), -1).reshape((len(theta), *[1] * len(axes), len(axes)))
    return Near(
        exact, stored=4 * reach + 4 * case.dtype.smallest_normal, products=reach, signed_zero=False
    )


def _traced_affine_grid(theta: Any, case: Context, **attrs: Any) -> Near:
    theta.number.arithmetic.table_error = 4 * case.dtype.eps
    return _affine_grid(theta, case=case, **attrs)


OPS = [
    by_signature(
        "affine_grid",
        _affine_grid,
        FLOATS[2:],
        _transforms,
        Signature(
            image=lambda rows=2, height=3, width=4: (rows, height, width),
            volume=lambda depth=1: (2, depth, 2, 3),
            lacks={
                **dict.fromkeys(("empty-rows", "empty-depth", *WHOLE_IMAGES), "A grid has points."),
                "empty-theta": "A transform has a row for each axis.",
            },
            longest=259,
        ),
        values=FINITE,
        align_corners=BOTH,
    ).with_gradient(definition=_traced_affine_grid),
    by_signature(
        "channel_shuffle",
        _channel_shuffle,
        FLOATS,
        _divisible("groups", [1]),
        _IMAGE,
        refusals={"indivisible-groups": invalid((1, 5, 2, 2), groups=2, channels_last=False)},
        values=MOVING,
        groups=(2, 1, 3),
        channels_last=BOTH,
    ),
    by_signature(
        "fold",
        _fold,
        FLOATS,
        _columns,
        _IMAGE.but(costly=True),
        values=("ordinary", "integers", "nan"),
        kernel=[(2, 3), (1, 1), (3, 3)],
        stride=[(1, 1), (2, 2), (3, 1)],
        padding=[(0, 0), (1, 1), (2, 0)],
        dilation=[(1, 1), (1, 2)],
    ).but(deterministic=False),
    by_signature(
        "local_response_norm",
        stepwise(_local_response_norm),
        FLOATS,
        taking("size", "alpha", "beta", "k"),
        _IMAGE.but(
            image=lambda rows=2, channels=3, height=1, width=2: (rows, channels, height, width)
        ),
        values=FINITE,
        size=(3, 2, 5),
        alpha=(0.5, 2.0**-13),
        beta=(0.75, 0.5),
        k=(1.0, 2.0),
    ),
    by_signature("max_unpool2d", _max_unpool, FLOATS, _pooled, _IMAGE, values=MOVING),
    by_signature(
        "pixel_unshuffle",
        _pixel_unshuffle,
        FLOATS,
        _divisible("factor", [2, 3]),
        _IMAGE,
        refusals={"indivisible-pixels": invalid((1, 1, 3, 4), factor=2, channels_last=False)},
        values=MOVING,
        factor=(2, 1, 3),
        channels_last=BOTH,
    ),
]
