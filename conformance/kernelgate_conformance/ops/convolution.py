"""Convolutions, and the rearrangements of images that go with them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.inputs.values import MOVING
from kernelgate_conformance.ops._by_signature import by_signature
from kernelgate_conformance.ops._layers import (
    BOTH,
    NO_PIXELS,
    PRODUCT_VALUES,
    WHOLE_IMAGES,
    channels,
    from_first,
    in_float32,
    invalid,
    parameter,
    product,
    to_first,
)
from kernelgate_conformance.ops._windows import Windows, strided_windows, windows
from kernelgate_conformance.spec import Context, Op

FAMILY = "neural network"

Ints = Sequence[int]

#: Batch, input and output channels of each group, image, kernel.
_SHAPES: dict[int, dict[str, Any]] = {
    1: {
        "empty-batch": (0, 2, 3, (9,), (3,)),
        "pointwise": (2, 5, 3, (17,), (1,)),
        "depthwise": (2, 1, 1, (35,), (4,)),
        "odd": (2, 3, 5, (37,), (5,)),
        "deep": (1, 347, 2, (7,), (3,)),
    },
    2: {
        "empty-batch": (0, 2, 3, (7, 7), (3, 3)),
        "pointwise": (2, 5, 3, (5, 7), (1, 1)),
        "depthwise": (2, 1, 1, (9, 9), (3, 3)),
        "multiplier": (1, 1, 2, (11, 10), (5, 4)),
        "odd": (2, 3, 5, (9, 11), (3, 2)),
        "blocks": (2, 16, 8, (8, 8), (3, 3)),
        "deep": (1, 131, 2, (5, 5), (3, 3)),
    },
    3: {
        "empty-batch": (0, 2, 3, (5, 5, 5), (2, 2, 2)),
        "pointwise": (2, 5, 3, (3, 4, 5), (1, 1, 1)),
        "depthwise": (1, 1, 1, (5, 5, 5), (3, 3, 3)),
        "odd": (2, 3, 2, (5, 6, 7), (2, 3, 2)),
        "deep": (1, 67, 2, (3, 3, 4), (2, 2, 2)),
    },
}
_LARGE = {1: (1, 1, 1, (65_539,), (2,)), 2: (1, 1, 1, (259, 257), (2, 2))}
_STRIDES = {"1": (1, 1, 1), "2": (2, 2, 2), "uneven": (3, 1, 2)}
_PADDINGS = {"0": (0, 0, 0), "1": (1, 1, 1), "uneven": (2, 0, 1)}
_DILATIONS = {"1": (1, 1, 1), "2": (2, 2, 2), "uneven": (1, 2, 1)}


def _conv_call(d: Draw) -> Call:
    batch, inputs, outputs, image, kernel = d["shape"]
    groups, transposed = d["groups"], "output_padding" in d.row
    attrs = d.pick("stride", "padding", "dilation", "groups", "channels_last")
    for name in ("stride", "padding", "dilation"):
        attrs[name] = attrs[name] if attrs[name] == "same" else list(attrs[name][: len(image)])
    if transposed:
        attrs["output_padding"] = [(step - 1) * d["output_padding"] for step in attrs["stride"]]
    x = d.tensor(channels((batch, groups * inputs, *image), d["channels_last"]))
    filters = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    weight = parameter(d, (*filters, *kernel))
    bias = parameter(d, (groups * outputs,)) if d["bias"] else None
    return Call({"x": x, "weight": weight, "bias": bias}, attrs)


def _correlate(x: Any, filters: Any, bias: Any, taps: Windows, case: Context) -> Near:
    """`filters` is (groups, outputs of each, inputs of each times taps)."""
    groups, outputs, count = filters.shape
    patches = taps.read(x).reshape((len(x), groups, count, math.prod(taps.shape)))
    shape = (len(x), groups * outputs, *taps.shape)
    exact = np.matmul(filters, patches).reshape(shape)
    size = np.matmul(np.abs(filters), np.abs(patches)).reshape(shape)
    bias = None if bias is None else bias.reshape((-1,) + (1,) * len(taps.shape))
    return product(case, exact, size, count, bias)


def _conv(
    x: Any,
    weight: Any,
    bias: Any,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    groups: int,
    channels_last: bool,
    case: Context,
) -> Near:
    x = to_first(x, channels_last)
    taps = strided_windows(x.shape[2:], weight.shape[2:], stride, padding, dilation)
    filters = weight.reshape((groups, len(weight) // groups, -1))
    return from_first(_correlate(x, filters, bias, taps, case), channels_last)


def _conv_transpose(
    x: Any,
    weight: Any,
    bias: Any,
    stride: Ints,
    padding: Ints,
    output_padding: Ints,
    dilation: Ints,
    groups: int,
    channels_last: bool,
    case: Context,
) -> Near:
    x, places = to_first(x, channels_last), []
    for axis, (size, kernel) in enumerate(zip(x.shape[2:], weight.shape[2:], strict=True)):
        offsets = np.arange(kernel)[:, None] * dilation[axis] - padding[axis]
        count = (size - 1) * stride[axis] + offsets[-1, 0] - padding[axis] + 1
        source, rest = np.divmod(np.arange(count + output_padding[axis]) - offsets, stride[axis])
        places.append(np.where(rest == 0, source, -1))
    outputs = weight.shape[1]
    grouped = weight.reshape((groups, len(weight) // groups, outputs, -1))
    filters = np.swapaxes(grouped, 1, 2).reshape((groups, outputs, -1))
    near = _correlate(x, filters, bias, windows(places, x.shape[2:]), case)
    return from_first(near, channels_last)


def _refusals(rank: int, **more: Any) -> Mapping[str, Build]:
    ones, image, kernel = [1] * rank, (5,) * rank, (3,) * rank
    attrs = {"stride": ones, "padding": [0] * rank, "dilation": ones, "groups": 1, **more}
    attrs["channels_last"] = False
    x, weight = (1, 4, *image), (4, 4, *kernel)
    found = {
        "mismatched-channels": invalid((1, 3, *image), weight, None, **attrs),
        "mismatched-bias": invalid(x, weight, (3,), **attrs),
        "indivisible-groups": invalid(x, (4, 1, *kernel), None, **attrs | {"groups": 3}),
        "zero-stride": invalid(x, weight, None, **attrs | {"stride": [0] * rank}),
    }
    if not more:
        found["kernel-too-large"] = invalid(x, (4, 4, *(8,) * rank), None, **attrs)
        # Each side of the kernel is longer than the image's, but not than the count of channels.
        last = attrs | {"channels_last": True, "dilation": [3] * rank}
        found["kernel-too-large-channels-last"] = invalid(
            (1, *image, 9), (4, 9, *kernel), None, **last
        )
    return found


def _conv_grid(rank: int) -> Grid:
    return Grid(
        _conv_call,
        where=lambda row: row["padding"] != "same" or row["stride"] == _STRIDES["1"],
        values=PRODUCT_VALUES,
        shape=_SHAPES[rank],
        layout=LAYOUTS,
        stride=_STRIDES,
        padding={**_PADDINGS, "same": "same"},
        dilation=_DILATIONS if rank > 1 else {name: _DILATIONS[name] for name in "12"},
        groups=(1, 2, 3),
        bias=BOTH,
        channels_last=BOTH,
        call=("plain", "after"),
    )


#: From real models: a level of `shape`, the stride, the padding and the count of groups.
_LAYERS: dict[int, dict[str, Any]] = {
    1: {
        "waveform": ((1, 1, 512, (400,), (10,)), 5, 0, 1),
        "filter-bank": ((1, 1, 2, (1024,), (511,)), 1, 0, 1),
        "positions": ((1, 8, 8, (49,), (128,)), 1, 64, 4),
    },
    2: {
        "stem": ((1, 3, 64, (32, 32), (7, 7)), 2, 3, 1),
        "patches": ((1, 3, 96, (48, 32), (16, 16)), 16, 0, 1),
        "spectrogram-patches": ((1, 1, 768, (26, 36), (16, 16)), 10, 0, 1),
        "large-depthwise": ((1, 1, 1, (14, 14), (31, 31)), 1, 15, 8),
        "whole-image": ((1, 1, 2, (191, 191), (191, 191)), 1, 0, 1),
    },
    3: {
        "tubelets": ((1, 3, 32, (4, 16, 32), (2, 16, 16)), 2, 0, 1),
        "temporal": ((1, 256, 64, (4, 3, 3), (3, 1, 1)), 1, 0, 1),
    },
}


def _real_layers(rank: int) -> Grid:
    def build(d: Draw) -> Call:
        shape, stride, padding, groups = d["layer"]
        window = {"stride": [stride] * rank, "padding": [padding] * rank, "dilation": [1] * rank}
        return _conv_call(d.but(shape=shape, groups=groups, bias=True, **window))

    return Grid(build, dtypes=FLOATS[:3], depth="standard", layer=_LAYERS[rank], channels_last=BOTH)


def _convolution(rank: int) -> Op:
    grids = [_conv_grid(rank), in_float32(_conv_grid(rank))]
    if rank in _LARGE:
        plain: dict[str, Any] = {name: {"1": (1, 1)} for name in ("stride", "padding", "dilation")}
        plain |= {"groups": [1], "bias": [True], "channels_last": [False]}
        grids.append(Grid(_conv_call, dtypes=FLOATS[:3], shape={"long": _LARGE[rank]}, **plain))
        # A 1x1 filter becomes a matrix product, with its own tiles of channels.
        channelled = {"pointwise-deep": (2, 131, 67, (3,) * rank, (1,) * rank)}
        grids.append(Grid(_conv_call, dtypes=FLOATS[:3], shape=channelled, **plain))
    grids.append(_real_layers(rank))
    return Op(f"conv{rank}d", _conv, FLOATS, grids, refusals=_refusals(rank))


def _unfold_call(d: Draw) -> Call:
    attrs = {name: list(d[name][:2]) for name in ("kernel", "stride", "padding", "dilation")}
    return Call({"x": d.tensor(d["shape"])}, attrs)


def _unfold(x: Any, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints) -> Any:
    taps = strided_windows(x.shape[2:], kernel, stride, padding, dilation)
    return taps.read(x).reshape((len(x), x.shape[1] * len(taps.index), math.prod(taps.shape)))


def _shuffle_call(d: Draw) -> Call:
    batch, depth, *image = d["shape"]
    shape = channels((batch, depth * d["factor"] ** 2, *image), d["channels_last"])
    return Call({"x": d.tensor(shape)}, d.pick("factor", "channels_last"))


def _pixel_shuffle(x: Any, factor: int, channels_last: bool) -> Near:
    x = to_first(x, channels_last)
    batch, depth, height, width = x.shape
    depth //= factor**2
    blocks = x.reshape((batch, depth, factor, factor, height, width))
    shape = (batch, depth, height * factor, width * factor)
    return from_first(Near(np.transpose(blocks, (0, 1, 4, 2, 5, 3)).reshape(shape)), channels_last)


_IMAGES = {"empty-batch": (0, 2, 5, 5), "square": (1, 1, 8, 8), "odd": (2, 3, 7, 9)}
_TRANSPOSED = _conv_grid(2).but(padding=_PADDINGS, output_padding=BOTH)
_UNFOLD = Grid(
    _unfold_call,
    values=MOVING,
    shape=_IMAGES,
    layout=LAYOUTS,
    kernel=[(1, 1), (3, 3), (2, 3)],
    stride=_STRIDES,
    padding=_PADDINGS,
    dilation=_DILATIONS,
    call=("plain", "after"),
)
_SHUFFLE = Grid(
    _shuffle_call,
    values=MOVING,
    shape=_IMAGES,
    layout=LAYOUTS,
    factor=(1, 2, 3),
    channels_last=BOTH,
)

OPS = [
    *map(_convolution, (1, 2, 3)),
    Op(
        "conv2d_transpose",
        _conv_transpose,
        FLOATS,
        [_TRANSPOSED, in_float32(_TRANSPOSED)],
        refusals=_refusals(2, output_padding=[0, 0]),
    ),
    Op(
        "pixel_shuffle",
        _pixel_shuffle,
        FLOATS,
        [
            _SHUFFLE,
            _SHUFFLE.but(values=["ordinary"], shape={"long": (1, 1, 131, 127)}, layout=None).but(
                factor=[2]
            ),
        ],
        refusals={"indivisible-channels": invalid((1, 6, 2, 2), factor=2, channels_last=False)},
    ),
    Op(
        "unfold",
        _unfold,
        FLOATS,
        [_UNFOLD, in_float32(_UNFOLD)],
        refusals={
            "kernel-too-large": invalid(
                (1, 1, 3, 3), kernel=[6, 6], stride=[1, 1], padding=[0, 0], dilation=[1, 1]
            )
        },
    ),
]

# Each axis of an image has room for the dilated filter, and `height` and `width` more.
_CONVOLVED = {
    **dict.fromkeys(
        ("empty-channels", "empty-filters"), "Frameworks refuse a layer with no weights."
    ),
    **dict.fromkeys(("empty-height", "empty-width", "empty-weight"), NO_PIXELS),
}
_CONV2D = Signature(
    image=lambda rows=2, channels=3, filters=2, height=2, width=3: (
        rows,
        channels,
        filters,
        (4 + height, 4 + width),
        (3, 3),
    ),
    depthwise_5x5=lambda width=2: (2, 1, 1, (9, 8 + width), (5, 5)),
    depthwise_7x7=lambda width=2: (2, 1, 1, (13, 12 + width), (7, 7)),
    pointwise=lambda channels=3, height=2, width=3: (2, channels, 2, (height, width), (1, 1)),
    lacks=_CONVOLVED,
)
_IMAGE = Signature(
    image=lambda rows=2, channels=3, height=2, width=3: (rows, channels, height, width),
    lacks=WHOLE_IMAGES,
)
SIGNATURES = {
    "conv1d": Signature(
        line=lambda rows=2, channels=3, filters=2, width=3: (
            rows,
            channels,
            filters,
            (4 + width,),
            (3,),
        ),
        lacks=_CONVOLVED,
    ),
    "conv2d": _CONV2D.but(
        models={"resnet": {"rows": 33, "channels": 64, "filters": 64, "height": 24, "width": 24}}
    ),
    "conv2d_transpose": _CONV2D.but(axes={"padding": ["0"]}, costly=True),
    "conv3d": Signature(
        volume=lambda rows=2, channels=2, filters=3, width=1: (
            rows,
            channels,
            filters,
            (3, 3, 2 + width),
            (2, 2, 2),
        ),
        lacks={**_CONVOLVED, "empty-x": NO_PIXELS},
    ),
    "pixel_shuffle": _IMAGE,
    "unfold": _IMAGE.but(
        costly=True,
        image=lambda rows=2, channels=3, height=2, width=3: (rows, channels, 4 + height, 4 + width),
    ),
}


def _transposed(rank: int) -> Op:
    axes = _conv_grid(rank).but(shape=None, call=None, output_padding=BOTH).axes
    axes["padding"] = {name: _PADDINGS[name] for name in "01"}
    signature = SIGNATURES[f"conv{rank}d"].but(costly=True)
    refusals = _refusals(rank, output_padding=[0] * rank)
    name = f"conv{rank}d_transpose"
    return by_signature(
        name, _conv_transpose, FLOATS, _conv_call, signature, where=None, refusals=refusals, **axes
    )


OPS += map(_transposed, (1, 3))
