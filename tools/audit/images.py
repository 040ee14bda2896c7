"""Convolution, pooling and resampling, one output pixel or one tap at a time."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from mpmath import mp

from tools.audit.elements import largest
from tools.audit.layers import by_channel, on_images

Ints = Sequence[int]


def _taps(kernel: Ints, counts: Ints, stride: Ints, dilation: Ints) -> Iterator[tuple[Any, Any]]:
    """Each tap of a kernel, with the pixels of the padded image that it meets."""
    for tap in np.ndindex(*kernel):
        parts = zip(tap, counts, stride, dilation, strict=True)
        yield tap, (..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in parts))


def _mixed(x: Any, matrix: Any) -> Any:
    """Channels times a matrix."""
    return np.moveaxis(np.moveaxis(x, 1, -1) @ matrix, -1, 1)


def _conv(
    x: Any, weight: Any, bias: Any, stride: Ints, padding: Any, dilation: Ints, groups: int
) -> Any:
    reach = [d * (k - 1) for d, k in zip(dilation, weight.shape[2:], strict=True)]
    totals = reach if padding == "same" else [2 * each for each in padding]
    x = np.pad(x, [(0, 0), (0, 0), *((n // 2, n - n // 2) for n in totals)])
    counts = [(n - r - 1) // s + 1 for n, r, s in zip(x.shape[2:], reach, stride, strict=True)]
    taps = list(_taps(weight.shape[2:], counts, stride, dilation))
    parts = [
        sum(_mixed(image[pixels], filters[(..., *tap)].T) for tap, pixels in taps)
        for image, filters in zip(np.split(x, groups, 1), np.split(weight, groups), strict=True)
    ]
    return np.concatenate(parts, 1) + by_channel(bias, x, 0)


def _conv_transpose(
    x: Any, weight: Any, bias: Any, stride: Ints, dilation: Ints, groups: int, **pads: Ints
) -> Any:
    sizes = zip(
        x.shape[2:], weight.shape[2:], stride, dilation, pads["output_padding"], strict=True
    )
    whole = [(n - 1) * s + (k - 1) * d + 1 + more for n, k, s, d, more in sizes]
    found = np.zeros((len(x), groups * weight.shape[1], *whole), object)
    parts = zip(
        np.split(x, groups, 1), np.split(weight, groups), np.split(found, groups, 1), strict=True
    )
    for image, filters, output in parts:
        for tap, pixels in _taps(weight.shape[2:], x.shape[2:], stride, dilation):
            output[pixels] += _mixed(image, filters[(..., *tap)])
    kept = (slice(p, n - p) for p, n in zip(pads["padding"], whole, strict=True))
    return found[(..., *kept)] + by_channel(bias, x, 0)


def _pooled(x: Any, rows: list[range], columns: list[range], pool: Callable[..., Any]) -> Any:
    """`pool` gets the pixels of a window that are in the image, and the window's two ranges."""
    found = np.empty((*x.shape[:2], len(rows), len(columns)), object)
    for n, c, i, j in np.ndindex(found.shape):
        inside = (slice(max(each.start, 0), each.stop) for each in (rows[i], columns[j]))
        found[n, c, i, j] = pool(list(x[(n, c, *inside)].flat), rows[i], columns[j])
    return found


def _windows(
    x: Any, declared: Mapping[str, Any], kernel: Ints, stride: Ints, padding: Ints, ceil_mode: bool
) -> Iterator[list[range]]:
    for n, k, s, p in zip(x.shape[2:], kernel, stride, padding, strict=True):
        starts = range(-p, n + p - k + (s if ceil_mode else 1), s)
        kept = [start for start in starts if start < n or declared.get("keeps_empty_window")]
        yield [range(start, min(start + k, n + p)) for start in kept]


def _avg_pool(
    x: Any, exclusive: bool, divisor: int | None, declared: Mapping[str, Any], **window: Any
) -> Any:
    def average(pixels: list[Any], rows: range, columns: range) -> Any:
        count = len(pixels) if exclusive else len(rows) * len(columns)
        return mp.fsum(pixels) / (divisor or count or 1)

    return _pooled(x, *_windows(x, declared, **window), average)


def _max_pool(x: Any, indices: bool, declared: Mapping[str, Any], **window: Any) -> Any:
    def place(pixels: list[Any], rows: range, columns: range) -> int:
        """Of the first NaN, or else of the first of the largest."""
        height, width = x.shape[2:]
        inside = [
            i * width + j for i in rows for j in columns if 0 <= i < height and 0 <= j < width
        ]
        best = largest(-mp.inf, *pixels)
        return next((at for at, v in zip(inside, pixels, strict=True) if v == best or v != v), -1)

    windows = list(_windows(x, declared, **window))
    found = _pooled(x, *windows, lambda pixels, *_: largest(-mp.inf, *pixels))
    return [found, _pooled(x, *windows, place)] if indices else found


def _adaptive_avg_pool(x: Any, size: Ints) -> Any:
    rows, columns = (
        [range(i * n // count, -(-(i + 1) * n // count)) for i in range(count)]
        for n, count in zip(x.shape[2:], size, strict=True)
    )
    return _pooled(x, rows, columns, lambda pixels, *_: mp.fsum(pixels) / len(pixels))


def _cubic(distance: Any) -> Any:
    """Keys's kernel, with a = -3/4."""
    t = abs(distance)
    return (5 * t**3 - 9 * t**2 + 4) / 4 if t <= 1 else -3 * (t - 1) * (t - 2) ** 2 / 4


def _neighbours(place: Any, mode: str) -> list[tuple[int, Any]]:
    first = int(mp.floor(place))
    if mode == "cubic":
        return [(pixel, _cubic(place - pixel)) for pixel in range(first - 1, first + 3)]
    return [(pixel, 1 - abs(place - pixel)) for pixel in (first, first + 1)]


def _interpolate(
    x: Any, size: Any, scale: Any, mode: str, align_corners: bool, declared: Mapping[str, Any]
) -> Any:
    for axis, n in enumerate(x.shape[2:]):
        count = size[axis] if size else int(n * scale[axis])
        factor = (
            scale[axis] if scale and not declared.get("recomputes_scale") else mp.mpf(count) / n
        )
        pixels, lines = np.moveaxis(x, axis + 2, 0), []
        for i in range(count):
            place = (
                mp.mpf(i * (n - 1)) / max(count - 1, 1)
                if align_corners
                else (i + 0.5) / factor - 0.5
            )
            taps = _neighbours(place, mode)
            if mode == "nearest":
                centre = 0.5 if declared.get("nearest_from_centres") else 0
                taps = [(int((i + centre) / factor + mp.eps * n), 1)]
            lines.append(sum(pixels[min(max(at, 0), n - 1)] * weight for at, weight in taps))
        x = np.moveaxis(np.stack(lines), 0, axis + 2)
    return x


def _sampled(unit: Any, n: int, mode: str, padding_mode: str, align_corners: bool) -> Any:
    """The pixels along one axis that a coordinate in [-1, 1] reads, with their weights."""
    while padding_mode == "reflection" and abs(unit) > 1:
        unit = 2 * mp.sign(unit) - unit
    place = (n - 1 + unit * (n - align_corners)) / 2
    if padding_mode != "zeros":
        place = min(max(place, 0), n - 1)
    taps = [(int(mp.nint(place)), 1)] if mode == "nearest" else _neighbours(place, mode)
    return [(pixel, weight) for pixel, weight in taps if 0 <= pixel < n]


def _grid_sample(x: Any, grid: Any, **how: Any) -> Any:
    found = np.zeros((*grid.shape[:-1], x.shape[1]), object)
    for point in np.ndindex(grid.shape[:-1]):
        axes = [_sampled(u, n, **how) for u, n in zip(grid[point][::-1], x.shape[2:], strict=True)]
        for corner in itertools.product(*axes):
            pixel, weights = zip(*corner, strict=True)
            found[point] += x[(point[0], ..., *pixel)] * math.prod(weights)
    return np.moveaxis(found, -1, 1)


IMAGES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("conv1d", "conv2d", "conv3d"), on_images(_conv)),
    "conv2d_transpose": on_images(_conv_transpose),
    "adaptive_avg_pool2d": on_images(_adaptive_avg_pool),
    "avg_pool2d": on_images(_avg_pool),
    "max_pool2d": on_images(_max_pool),
    "grid_sample": _grid_sample,
    "interpolate": on_images(_interpolate),
}
