"""Faults that only one path of a kernel has: a range of sizes, an alignment, a launch limit.

They were written after the suite was tuned on the others.
"""

# ruff: noqa: E501, N817

import itertools
import math

import torch
from torch import bfloat16, float16, float32, float64, int8, int32, int64, uint8, where

from benchmarks.suite.mutations.mistakes import (
    axes_of,
    binary,
    by_rows,
    formula,
    ignored_strides,
    rounded_to_tf32,
    when,
    widened,
)
from benchmarks.suite.mutations.mutant import Mutant as M
from benchmarks.suite.mutations.networks import ATTENTION, split_k


def _unwritten(part):
    """`part` of the flattened output keeps what was there."""

    def kernel(true, *args, **kwargs):
        result = true(*args, **kwargs).clone(memory_format=torch.contiguous_format)
        result.view(-1)[part] = 0
        return result

    return kernel


def _after_the_end(x):
    """The element of the buffer that follows the view's last, if there is one."""
    end = x.storage_offset() + 1 + sum((n - 1) * x.stride(i) for i, n in enumerate(x.shape))
    inside = x.numel() and end < x.untyped_storage().nbytes() // x.element_size()
    return x.as_strided((), (), end) if inside else None


def _writes_past_the_end(_true, x, *_, **__):
    if (beyond := _after_the_end(x)) is not None:
        beyond.zero_()


def _reads_past_the_end(true, x, *args, **kwargs):
    """A padding lane is masked by multiplying it by zero."""
    beyond = _after_the_end(x)
    return None if beyond is None else true(x, *args, **kwargs) + 0 * beyond


def _now_and_then(period):
    calls = itertools.count(1)
    return when(lambda *_, **__: next(calls) % period == 0, _unwritten(slice(-1, None)))


def _number_through(narrow, dtype):
    def kernel(true, x, y, **kwargs):
        applies = isinstance(y, float) and x.dtype == dtype
        return true(x, torch.tensor(y, dtype=narrow).item(), **kwargs) if applies else None

    return kernel


def _softmax_of_whole_warps(x, dim, dtype=None):
    if dtype or not (x.ndim and 128 < x.shape[dim] <= 1024):
        return None
    powers = (x - x.amax(dim, keepdim=True)).exp()
    return powers / powers.narrow(dim, 0, x.shape[dim] // 128 * 128).sum(dim, keepdim=True)


def _statistics_of_one_block(x, normalized_shape, weight=None, bias=None, eps=1e-5):
    if math.prod(normalized_shape) <= 4096:
        return None
    rows = x.flatten(-len(normalized_shape))
    variance, mean = torch.var_mean(rows[..., :4096], -1, correction=0, keepdim=True)
    y = ((rows - mean) * (variance + eps).rsqrt()).view(x.shape)
    return y * (1 if weight is None else weight) + (0 if bias is None else bias)


def _later_block_wins(rows):
    ties = rows == rows.amax(-1, keepdim=True)
    place = torch.arange(rows.shape[-1])
    rank = where(ties, place // 1024 * 2048 - place % 1024, -2048)
    return where(ties.any(-1), rank.argmax(-1), rows.argmax(-1))


def _unsorted_after_32(true, x, k, dim=-1, largest=True, sorted=True):
    if k < 34 or not sorted:
        return None
    order = torch.cat([torch.arange(32), torch.arange(k - 1, 31, -1)])
    return tuple(each.index_select(dim, order) for each in true(x, k, dim, largest, True))


def _operands_past(limit):
    return lambda true, xs, *a, **k: true([x * (i < limit) for i, x in enumerate(xs)], *a, **k)


def _without_rescaling(_true, q, k, v, attn_mask=None, is_causal=False, scale=None, **_):
    """An online softmax that forgets to rescale its first block of 64 keys."""
    if k.shape[-2] <= 64 or attn_mask is not None or is_causal or q.shape[1] != k.shape[1]:
        return None
    scores = widened(q) @ widened(k).mT * (scale or q.shape[-1] ** -0.5)
    first = scores[..., :64] - scores[..., :64].amax(-1, keepdim=True)
    powers = torch.cat([first, (scores - scores.amax(-1, keepdim=True))[..., 64:]], -1).exp()
    return powers / powers.sum(-1, keepdim=True) @ widened(v)


def _toward_zero(true, x, y):
    if not (torch.is_tensor(y) and x.dtype == y.dtype == float16):
        return None
    exact, nearest = true(x.float(), y.float()), true(x, y)
    return where(nearest.abs() > exact.abs(), nearest.nextafter(nearest * 0), nearest)


def _saturating(dtype):
    def kernel(true, x, y):
        if not (torch.is_tensor(y) and x.dtype == y.dtype == dtype):
            return None
        return true(x.int(), y.int()).clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max)

    return kernel


def _swapped(name, position):
    """A pair of attributes, for height and width, is read in the other order."""

    def kernel(true, *args, **kwargs):
        if position < len(args):
            return true(*args[:position], args[position][::-1], *args[position + 1 :], **kwargs)
        return true(*args, **{**kwargs, name: kwargs[name][::-1]})

    return kernel


def _tiles_of_16(x, y):
    sizes = (*x.shape[-2:], y.shape[-1]) if min(x.ndim, y.ndim) > 1 else (1,)
    return all(n and n % 16 == 0 for n in sizes)


def _depthwise_multiplier(x, w, *_, **__):
    return w.shape[1] == 1 < x.shape[-3] < w.shape[0]


def _channels_last(x, *_, **__):
    return x.ndim == 4 and x.is_contiguous(memory_format=torch.channels_last)


def _axes_apart(x, dim=None, *_, **__):
    axes = sorted(axes_of(x, dim))
    return len(axes) > 1 and axes[-1] - axes[0] >= len(axes)


# fmt: off
MUTANTS = [
    M("tanh", "skips the last block when 256 divides the size", when(lambda x: x.numel() % 256 == 0, _unwritten(slice(-256, None)))),
    M("sigmoid", "skips the elements before an aligned address", when(lambda x: x.is_contiguous() and x.storage_offset() % 4 and x.numel() > 64, _unwritten(slice(1)))),
    M("exp", "ignores strides past four axes", when(lambda x: x.ndim > 4, ignored_strides)),
    M("cos", "launches at most 1,024 blocks of 64", _unwritten(slice(2**16, None))),
    M("log", "one call in 50 loses an element", _now_and_then(50)),
    M("abs", "writes one element past its input", _writes_past_the_end),
    M("sum", "reads one element past its input", _reads_past_the_end),
    M("sin", "gives up on float64 arguments past 2**30", formula(lambda x: where(x.abs() > 2**30, x * 0, x.sin()), float64)),
    M("round", "adds a half to the last odd integers", formula(lambda x, **k: None if k else where(x.abs() < 2**23, x.round(), (x + 0.5).floor()), float32)),
    M("cast=", "to bool through an integer", lambda f, x, dtype: f(x.trunc(), dtype) if x.is_floating_point() and dtype == torch.bool else None),
    M("cast=", "to an integer by floor", lambda f, x, dtype: f(x.floor(), dtype) if x.is_floating_point() and dtype in (int32, int64) else None),
    M("cast=", "float16 saturates", lambda f, x, dtype: f(where(x.isinf(), x, x.clamp(-65504, 65504)), dtype) if (x.dtype, dtype) == (float32, float16) else None),

    M("multiply=mul", "float16 is rounded toward zero", _toward_zero),
    M("multiply=mul", "int8 saturates", _saturating(int8)),
    M("subtract=sub", "uint8 saturates", _saturating(uint8)),
    M("add", "bools wrap", lambda f, x, y, **k: x ^ y if x.dtype == torch.bool and torch.is_tensor(y) and not k else None),
    M("add", "one tensor given twice is read once", lambda f, x, y, **k: x.clone() if x is y else None),
    M("divide=div", "a Python divisor is rounded to bfloat16", lambda f, x, y, **k: f(x, torch.tensor(y).bfloat16().item(), **k) if isinstance(y, float) and x.dtype == bfloat16 else None),
    M("multiply=mul", "a Python factor goes through float32", _number_through(float32, float64)),
    M("divide=div", "a Python divisor goes through float16", _number_through(float16, float32)),
    M("add", "a Python integer goes through float64", lambda f, x, y, **k: f(x, int(float(y)), **k) if isinstance(y, int) else None),
    M("maximum", "takes an expanded operand for a scalar", when(lambda x, y: 0 in y.stride() and y.numel() > 1, lambda f, x, y: f(x, y.reshape(-1)[0].expand(y.shape)))),
    M("remainder", "adds a negative divisor to a remainder of 0", binary(lambda x, y: where((x % y == 0) & ((x < 0) != (y < 0)), y, x % y), integers=True)),
    M("pow", "1 to the power NaN is NaN", binary(lambda x, y: where(y.isnan(), y, x.pow(y)))),
    M("clip=clamp", "the lower bound wins when they cross", lambda f, x, min=None, max=None: None if min is None or max is None else f(f(x, max=max), min=min)),

    M("softmax", "rows of 129 to 1,024 lose their tail", formula(_softmax_of_whole_warps)),
    M("sum", "axes that are apart lose their last output", when(_axes_apart, _unwritten(slice(-1, None)))),
    M("mean", "0 when empty", lambda f, x, *a, **k: None if x.numel() else f(x, *a, **k).nan_to_num(0)),
    M("max=amax", "at most 2**15 rows", _unwritten(slice(2**15, None))),
    M("logsumexp", "at most 65,535 rows", _unwritten(slice(65_535, None))),
    M("argmax", "a later block wins a tie", by_rows(_later_block_wins)),
    M("topk", "only the first 32 are in order", _unsorted_after_32),
    M("concat=cat", "copies at most 64 operands", _operands_past(64)),
    M("stack", "copies at most 8 operands", _operands_past(8)),
    M("transpose=permute", "a tiled path skips the last tile", when(lambda x, dims: x.ndim > 1 and min(x.shape[-2:]) > 32, _unwritten(slice(-1, None)))),
    M("embedding=F.embedding", "copies at most 1,024 columns", lambda f, *a, **k: f(*a, **k) * (torch.arange(a[1].shape[-1]) < 1024)),

    M("matmul", "whole tiles of 16 get a float16 accumulator", when(lambda x, y: x.dtype == float16 and _tiles_of_16(x, y), split_k(16, float16))),
    M("matmul", "whole tiles of 16 get TF32", when(_tiles_of_16, rounded_to_tf32)),
    M("matmul", "a single row ignores strides", when(lambda x, y: x.ndim == y.ndim == 2 and len(x) == 1, ignored_strides)),
    M("bmm", "at most 1,024 matrices", lambda f, x, y: f(x, y) * (torch.arange(len(x)) < 1024).view(-1, 1, 1)),
    M("conv2d=F.conv2d", "swaps the two dilations", _swapped("dilation", 5)),
    M("conv2d=F.conv2d", "a depthwise multiplier's channels are reversed", when(_depthwise_multiplier, lambda f, x, w, *a, **k: f(x, w.flip(0), *a, **k))),
    M("conv2d=F.conv2d", "a 1x1 filter drops channels past 64", when(lambda x, w, *a, **k: w.shape[2:] == (1, 1), lambda f, x, w, *a, **k: f(x, w * (torch.arange(w.shape[1]) < 64).view(-1, 1, 1), *a, **k))),
    M("avg_pool2d=F.avg_pool2d", "swaps the two strides", _swapped("stride", 2)),
    M("group_norm=F.group_norm", "reads channels-last as dense", when(_channels_last, lambda f, x, *a, **k: ignored_strides(lambda y: f(y, *a, **k), x))),
    M("layer_norm=F.layer_norm", "statistics of the first 4,096 columns", formula(_statistics_of_one_block)),
    M("cross_entropy=F.cross_entropy", "15-bit labels", lambda f, x, y, **k: None if y.is_floating_point() else f(x, where(y > 0, y % 2**15, y), **k)),
    M(ATTENTION, "does not rescale after the first block of keys", _without_rescaling),
]
