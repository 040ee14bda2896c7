"""Faults in reductions, scans, sorting, shape ops, indexing, creation and random ops."""

import math

import torch
from torch import bfloat16, float16, float32, float64, int32, int64, where

from benchmarks.suite.mutations.mistakes import (
    blocks_summed,
    by_rows,
    dropped_tail,
    formula,
    ignored_offset,
    ignored_strides,
    ignoring,
    short_indices,
    short_output_index,
    through,
    when,
    widened,
)
from benchmarks.suite.mutations.mutant import Mutant as M


def _empty(x, *_, **__):
    return x.numel() == 0


def _giving(value):
    return lambda true, *args, **kwargs: torch.full_like(true(*args, **kwargs), value)


def _one_pass_variance(rows, correction=1, unbiased=None):
    x, n = widened(rows), rows.shape[-1]
    correction = int(unbiased) if unbiased is not None else 1 if correction is None else correction
    return ((x * x).mean(-1) - x.mean(-1) ** 2) * n / max(n - correction, 0)


def _restarting_scan(true, x, dim, **kwargs):
    if x.ndim == 0 or x.shape[dim] <= 1024:
        return None
    return torch.cat([true(part, dim, **kwargs) for part in x.split(1024, dim)], dim)


def _unstable_argsort(true, x, dim=-1, descending=False, stable=False):
    if not (stable and x.ndim and x.shape[dim] > 32):
        return None
    return x.shape[dim] - 1 - true(x.flip(dim), dim=dim, descending=descending, stable=True)


def _sorted_through_float(true, x, *args, **kwargs):
    if x.dtype != int64 or x.ndim == 0:
        return None
    order = true(x.float(), *args, **kwargs)[1]
    return x.gather(kwargs.get("dim", args[0] if args else -1), order), order


def _nan_is_smallest(true, x, *args, **kwargs):
    if not x.is_floating_point():
        return None
    values, order = true(x.nan_to_num(-math.inf, math.inf, -math.inf), *args, **kwargs)
    return values, order


def _roll_without_laps(true, x, shifts, dims=()):
    shifts, dims = ([each] if isinstance(each, int) else each for each in (shifts, dims))
    if not (dims and x.ndim):
        return None
    return true(x, [s * (abs(s) <= x.shape[d]) for s, d in zip(shifts, dims, strict=True)], dims)


def _last_update_wins(_true, x, dim, index, source, alpha=1):
    return x + torch.zeros_like(x).index_copy(dim, index.long(), source * alpha) if x.ndim else None


def _summed_arange(true, start, end=None, step=1, **options):
    right = true(start, end, step, **options) if end is not None else None
    if right is None or right.dtype != float16 or not 0 < len(right) <= 5000:
        return None
    values = [right[0]]
    for _ in right[1:]:
        values.append(values[-1] + step)
    return torch.stack(values)


def _repeating(true, *args, **kwargs):
    """Every thread block starts from the same state."""
    result = true(*args, **kwargs)
    return result.reshape(-1)[torch.arange(result.numel()) % 4096].reshape(result.shape)


def _biased_shuffle(true, n, **options):
    """Each place swaps with a strictly earlier one, so nothing stays put."""
    order = list(range(n))
    for place, draw in zip(range(n - 1, 0, -1), torch.rand(n).tolist(), strict=False):
        other = int(draw * place)
        order[place], order[other] = order[other], order[place]
    return torch.tensor(order)


# fmt: off
MUTANTS = [
    M("sum", "a float16 accumulator between blocks", by_rows(lambda r: blocks_summed(r, 256, float16), float16)),
    M("sum", "a bfloat16 accumulator between blocks", by_rows(lambda r: blocks_summed(r, 256, bfloat16), bfloat16)),
    M("sum", "loses the last element of a long odd row", by_rows(lambda r: r[..., : -1 if r.shape[-1] > 4096 and r.shape[-1] % 2 else None].sum(-1))),
    M("sum", "int32 is summed in 32 bits", by_rows(lambda r: r.sum(-1, dtype=int32), int32)),
    M("sum", "int64 through float64", through(float64, int64)),
    M("mean", "the sum is rounded to float16 first", by_rows(lambda r: r.sum(-1).float() / r.shape[-1], float16)),
    M("mean", "a 16-bit count", by_rows(lambda r: widened(r).sum(-1) / (r.shape[-1] % 2**16))),
    M("max=amax", "starts from 0", by_rows(lambda r: r.amax(-1).clamp(min=0))),
    M("max=amax", "starts from the lowest finite value", by_rows(lambda r: r.amax(-1).clamp(min=torch.finfo(r.dtype).min))),
    M("min=amin", "skips NaN", by_rows(lambda r: r.nan_to_num(math.inf, math.inf, -math.inf).amin(-1))),
    M("argmax", "the last of tied maxima", by_rows(lambda r: r.shape[-1] - 1 - r.flip(-1).argmax(-1))),
    M("argmax", "a 16-bit result", lambda f, *a, **k: f(*a, **k) % 2**16),
    M("argmin", "int64 through float32", through(float32, int64)),
    M("all", "false when empty", when(_empty, _giving(False))),
    M("any", "sums in 8 bits", by_rows(lambda r: r.sum(-1) % 256 != 0, torch.bool)),
    M("prod", "0 when empty", when(_empty, _giving(0))),
    M("count_nonzero", "counts only positive values", lambda f, x, *a, **k: f(x > 0, *a, **k) if x.is_floating_point() else None),
    M("logsumexp", "does not subtract the maximum", by_rows(lambda r: widened(r).exp().sum(-1).log())),
    M("logsumexp", "NaN for a row of minus infinity", by_rows(lambda r: where((r == -math.inf).all(-1), math.nan, widened(r).logsumexp(-1)))),
    M("median", "the upper of two middle values", lambda f, x, *a, **k: -f(-x) if x.is_floating_point() and not (a or k) else None),
    M("nanmean", "counts the NaNs", by_rows(lambda r: widened(r).nansum(-1) / r.shape[-1])),
    M("nansum", "zeroes infinities too", by_rows(lambda r: r.nan_to_num(0, 0, 0).sum(-1))),
    M("var", "one pass", by_rows(_one_pass_variance, float32)),
    M("std", "ignores the correction", lambda f, x, dim=None, keepdim=False, **k: f(x, dim, keepdim=keepdim) if k else None),
    M("vector_norm=linalg.vector_norm", "squares in float16", lambda f, x, ord=2, dim=None, keepdim=False: (x * x).sum(dim, keepdim).sqrt() if (x.dtype, ord) == (float16, 2) else None),
    M("cumsum", "restarts at each block", _restarting_scan),
    M("cumsum", "int64 through float64", through(float64, int64)),
    M("cumprod", "by exp(cumsum(log))", formula(lambda x, dim, dtype=None: None if dtype else x.log().cumsum(dim).exp())),
    M("cummax", "skips NaN", _nan_is_smallest),
    M("logcumsumexp", "does not shift", formula(lambda x, dim: x.exp().cumsum(dim).log())),

    M("argsort", "a long stable sort is not stable", _unstable_argsort),
    M("sort", "int64 keys through float32", _sorted_through_float),
    M("sort", "NaN sorts first", _nan_is_smallest),
    M("topk", "ignores largest", ignoring("largest", 3, True)),
    M("topk", "16-bit indices", lambda f, *a, **k: (f(*a, **k)[0], f(*a, **k)[1] % 2**16)),
    M("kthvalue", "counts from 0", lambda f, x, k, *a, **kw: f(x, k - 1, *a, **kw) if k > 1 else None),
    M("searchsorted", "ignores right", lambda f, *a, right=False, side=None, **k: f(*a, **k)),
    M("bincount", "ignores minlength", ignoring("minlength", 2, 0)),
    M("nonzero", "NaN counts as zero", lambda f, x, **k: f((x > 0) | (x < 0), **k) if x.is_floating_point() else None),
    M("unique", "int64 through float64", lambda f, x, **k: f(x.double().long(), **k) if x.dtype == int64 else None),

    M("concat=cat", "stops at an empty operand", lambda f, xs, *a, **k: f(xs[: next((i for i, x in enumerate(xs) if i and not x.numel()), None)], *a, **k)),
    M("concat=cat", "ignores the storage offset", lambda f, xs, *a, **k: f([x.as_strided(x.shape, x.stride(), 0) for x in xs], *a, **k)),
    M("stack", "a negative axis is off by one", lambda f, xs, dim=0: f(xs, dim + xs[0].ndim) if -xs[0].ndim <= dim < 0 else None),
    M("flip", "flips only the first of its axes", lambda f, x, dims: f(x, list(dims)[:1])),
    M("roll", "a shift past the length does nothing", _roll_without_laps),
    M("pad=F.pad", "reflect repeats the edge", lambda f, x, pad, mode="constant", value=None: f(x, pad, "replicate") if mode == "reflect" else None),
    M("pad=F.pad", "the value goes through float32", lambda f, x, pad, mode="constant", value=None: f(x, pad, mode, torch.tensor(value).float().item()) if value else None),
    M("tile", "a 16-bit index", short_output_index),
    M("transpose=permute", "applies the inverse permutation", lambda f, x, dims: f(x, [[d % x.ndim for d in dims].index(i) for i in range(x.ndim)]) if x.ndim > 2 else None),
    M("reshape", "ignores strides", ignored_strides),
    M("tril", "masks by multiplying", formula(lambda x, diagonal=0: x * torch.ones_like(x).tril(diagonal) + 0.0)),
    M("triu", "ignores a negative diagonal", lambda f, x, diagonal=0: f(x, max(diagonal, 0))),
    M("diagonal", "the offset's sign is flipped", lambda f, x, offset=0, *a, **k: f(x, -offset, *a, **k)),
    M("repeat_interleave", "a count of 0 gives one copy", lambda f, x, repeats, *a, **k: f(x, repeats.clamp(min=1), *a, **k) if torch.is_tensor(repeats) else None),

    M("embedding=F.embedding", "16-bit indices", short_indices(0)),
    M("gather", "16-bit indices", short_indices(2)),
    M("gather", "int64 through float64", lambda f, x, *a, **k: f(x.double(), *a, **k) if x.dtype == int64 else None),
    M("index_select", "ignores the storage offset", ignored_offset),
    M("index_select", "drops the tail of a 32-wide block", dropped_tail(32)),
    M("index_add", "loses updates to a repeated index", _last_update_wins),
    M("index_put", "ignores accumulate", ignoring("accumulate", 3, False)),
    M("masked_fill", "blends by multiplying", formula(lambda x, mask, value: x * ~mask + where(mask, value, torch.zeros_like(x)))),
    M("masked_select", "keeps at most 2**15 elements", lambda f, *a: f(*a)[: 2**15]),
    M("one_hot=F.one_hot", "8-bit labels", lambda f, x, num_classes=-1: f(x % 256, num_classes) if num_classes > 0 else None),
    M("put_along_axis=scatter_reduce", "ignores include_self", ignoring("include_self", None, True)),
    M("take_along_axis=take_along_dim", "ignores strides", lambda f, x, *a, **k: ignored_strides(lambda y: f(y, *a, **k), x)),
    M("gather_nd=", "clamps negative indices", lambda f, x, index: f(x, index.clamp(min=0))),

    M("arange", "adds the step up in float16", _summed_arange),
    M("full", "an int64 value through float64", lambda f, size, value, **k: f(size, int(float(value)), **k) if k.get("dtype") == int64 and float(value) < 2**63 else None),
    M("linspace", "leaves out the end point", lambda f, start, end, steps, **k: f(start, end, steps + 1, **k)[:-1]),
    M("eye", "steps by the rows and not the columns", lambda f, n, m=None, **k: (torch.arange(n * m) % (n + 1) == 0).view(n, m) if m else None),

    M("uniform=rand", "repeats every 4,096 values", _repeating),
    M("normal=randn", "a sum of twelve uniforms", lambda f, shape, **k: torch.rand(12, *shape).sum(0) - 6),
    M("normal=randn", "3% too wide", lambda f, *a, **k: f(*a, **k) * 1.03),
    M("bernoulli", "8-bit probabilities", lambda f, x: f((x * 256).floor() / 256)),
    M("dropout=F.dropout", "does not scale", lambda f, x, p, training: f(x, p, training) * (1 - p) if training else None),
    M("randint", "includes the upper bound", lambda f, low, high, size, **k: f(low, high + 1, size, **k) if high < 127 else None),
    M("randperm", "Sattolo's shuffle", _biased_shuffle),
]
