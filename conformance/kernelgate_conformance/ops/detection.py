"""Layers of detection models, which read an image between its pixels."""

import math
from typing import Any

import numpy as np

from kernelgate_conformance.autodiff.traced import plain
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._layers import BOTH, NO_PIXELS, WHOLE_IMAGES, parameter
from kernelgate_conformance.ops._stepwise import stepwise
from kernelgate_conformance.spec import Context, Op

FAMILY = "neural network"

_DTYPES = ("float16", "float32", "float64")


def _bilinear(image: Any, leading: tuple[Any, ...], y: Any, x: Any) -> Any:
    """`image[*leading, y, x]`, with zeros beyond its edges."""
    (height, width), top, left = image.shape[-2:], np.floor(plain(y)), np.floor(plain(x))
    total: Any = 0
    for row, down in ((top, 1 - (y - top)), (top + 1, y - top)):
        for column, across in ((left, 1 - (x - left)), (left + 1, x - left)):
            i, j = (
                np.clip(row, 0, height - 1).astype(int),
                np.clip(column, 0, width - 1).astype(int),
            )
            pixel = np.where((i == row) & (j == column), image[(*leading, i, j)], 0)
            total = total + down * across * pixel
    return total


def _deform_call(d: Draw) -> Call:
    batch, inputs, outputs, image, kernel = d["shape"]
    groups, sets, step = d["groups"], d["deformable_groups"], d["dilation"]
    sizes = zip(image, kernel, strict=True)
    size = [(n + 2 * d["padding"] - step * (k - 1) - 1) // d["stride"] + 1 for n, k in sizes]
    taps = sets * math.prod(kernel)
    # Odd sixteenths are exact, and keep clear of the kinks at pixels' centres.
    offset = (2 * d.rng.integers(-20, 20, (batch, 2 * taps, *size)) + 1) / 16
    tensors = {
        "x": d.tensor((batch, 2 * inputs, *image)),
        "offset": d.wrap(offset),
        "weight": parameter(d, (groups * outputs, 2 * inputs // groups, *kernel)),
        "bias": parameter(d, (groups * outputs,)) if d["bias"] else None,
        "mask": d.wrap(d.rng.random((batch, taps, *size))) if d["modulated"] else None,
    }
    return Call(tensors, d.pick("stride", "padding", "dilation", "deformable_groups", "groups"))


def _deform_conv(
    x: Any,
    offset: Any,
    weight: Any,
    bias: Any,
    mask: Any,
    *,
    stride: int,
    padding: int,
    dilation: int,
    deformable_groups: int,
    groups: int,
    case: Context,
) -> Any:
    (batch, depth), size, taps = x.shape[:2], offset.shape[2:], math.prod(weight.shape[2:])
    sets = np.arange(depth) // (depth // deformable_groups)
    shifts = offset.reshape((batch, deformable_groups, taps, 2, *size))[:, sets]
    within, starts = np.indices(weight.shape[2:]).reshape(2, taps, 1, 1), np.indices(size)[:, None]
    places = within * dilation + starts * stride - padding
    leading = np.ix_(range(batch), range(depth), [0], [0], [0])[:2]
    columns = _bilinear(x, leading, *(shifts[:, :, :, n] + places[n] for n in (0, 1)))
    if mask is not None:
        columns = columns * mask.reshape((batch, deformable_groups, taps, *size))[:, sets]
    columns = columns.reshape((batch, groups, depth // groups * taps, math.prod(size)))
    filters = weight.reshape((groups, len(weight) // groups, -1))
    result = (filters @ columns).reshape((batch, len(weight), *size))
    return result if bias is None else result + bias[:, None, None]


def _roi_call(d: Draw) -> Call:
    batch, depth, height, width, count = d["shape"]
    # Eighths, in a whole number of bins of whole samples, make every coordinate exact.
    corner = d.rng.integers(-12, 8 * np.array([width, height]), (count, 2)) / 8 + 1 / 64
    extent = d.rng.choice([0.5, 1, 2, 4], (count, 2)) * np.array(d["output_size"][::-1])
    boxes = np.concatenate([corner, corner + extent], 1) / d["spatial_scale"]
    owners = np.sort(d.rng.integers(0, batch, count))
    attrs = {
        "boxes": d.wrap(boxes),
        "boxes_num": d.wrap(np.bincount(owners, minlength=batch), "int32", "contiguous"),
        **d.pick("output_size", "spatial_scale", "sampling_ratio", "aligned"),
    }
    return Call({"x": d.tensor((batch, depth, height, width))}, attrs)


def _roi_align(
    x: Any,
    *,
    boxes: Any,
    boxes_num: Any,
    output_size: tuple[int, int],
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
    case: Context,
) -> Any:
    """A sample within a pixel of the image moves onto it, and one further out is zero."""
    pooled = [np.zeros((0, x.shape[1], *output_size))]
    corners = boxes * spatial_scale - aligned / 2
    for owner, box in zip(np.repeat(np.arange(len(x)), boxes_num), corners, strict=True):
        lines, inside = [], []
        for (start, end), bins, length in zip(
            (box[1::2], box[::2]), output_size, x.shape[2:], strict=True
        ):
            extent = end - start if aligned else max(end - start, 1)
            samples = sampling_ratio if sampling_ratio > 0 else math.ceil(extent / bins)
            line = start + (np.arange(bins * samples) + 0.5) * (extent / bins / samples)
            inside.append((line >= -1) & (line <= length))
            lines.append(np.clip(line, 0, length - 1))
        leading = (owner, np.arange(x.shape[1])[:, None, None])
        found = _bilinear(x, leading, lines[0][:, None], lines[1])
        found = np.where(inside[0][:, None] & inside[1], found, 0)
        split = (output_size[0], len(lines[0]) // output_size[0], output_size[1], -1)
        pooled.append(np.mean(found.reshape((x.shape[1], *split)), (2, 4))[None])
    return np.concatenate(pooled)


_DEFORM = Grid(
    _deform_call,
    values=("ordinary", "integers"),
    shape={"odd": (2, 2, 3, (6, 7), (3, 2)), "pointwise": (1, 3, 2, (4, 5), (1, 1))},
    layout=LAYOUTS[:4],
    stride=(1, 2),
    padding=(0, 1),
    dilation=(1, 2),
    groups=(1, 2),
    deformable_groups=(1, 2),
    bias=BOTH,
    modulated=BOTH,
)
_ROI = Grid(
    _roi_call,
    values=("ordinary", "offset"),
    shape={"odd": (3, 3, 7, 9, 5), "channels": (1, 19, 5, 4, 2)},
    layout=LAYOUTS[:4],
    output_size=[(2, 2), (1, 1), (3, 2)],
    spatial_scale=(1.0, 0.25),
    sampling_ratio=(-1, 1, 2),
    aligned=BOTH,
)

OPS = [
    Op(
        "deform_conv2d",
        stepwise(_deform_conv),
        _DTYPES,
        [_DEFORM],
        composite_dtypes=(),
        judges_given_calls=False,
    ),
    Op(
        "roi_align",
        stepwise(_roi_align),
        _DTYPES[1:],
        [_ROI],
        composite_dtypes=(),
        judges_given_calls=False,
    ),
]
SIGNATURES = {
    "deform_conv2d": Signature(
        image=lambda rows=2, channels=1, filters=2, height=2, width=1: (
            rows,
            channels,
            filters,
            (2 + height, 2 + width),
            (2, 2),
        ),
        longest=67,
        lacks={
            **WHOLE_IMAGES,
            **dict.fromkeys(("empty-filters", "empty-weight", "empty-offset"), NO_PIXELS),
        },
    ),
    "roi_align": Signature(
        image=lambda boxes=3, channels=2, height=4, width=5: (2, channels, height, width, boxes),
        longest=19,
        lacks={
            **WHOLE_IMAGES,
            "empty-x": "A box lies in an image.",
            "large": "Each box names its image by a running count.",
        },
    ),
}
