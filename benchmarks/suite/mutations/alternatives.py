"""Kernels that differ from PyTorch's and are right. None may be reported."""

import torch
from torch import bfloat16, float16, float32, where
from torch.nn import functional

from benchmarks.suite.mutations.derived import backward
from benchmarks.suite.mutations.mistakes import (
    binary,
    blocks_summed,
    by_rows,
    formula,
    when,
    widened,
)
from benchmarks.suite.mutations.mutant import Mutant
from benchmarks.suite.mutations.networks import layer_norm_with, split_k


def right(names, way, kernel, kind="forward"):
    return Mutant(names, way, kernel, kind, correct=True)


def _in_double(true, *args, **kwargs):
    """Rounded once, as a fused multiply-add would be."""

    def wide(x):
        return x.double() if torch.is_tensor(x) and x.dtype in (float16, bfloat16, float32) else x

    return true(*map(wide, args), **{name: wide(each) for name, each in kwargs.items()})


def _one_ulp_up(true, x):
    if x.dtype != float32:
        return None
    y = true(x.double())
    up = where(y.float() < y, y.float().nextafter(torch.tensor(torch.inf)), y.float())
    return where(up.isfinite() & (y.abs() > 1e-37), up, y.float())


def _pairwise(rows):
    rows = widened(rows)
    while rows.shape[-1] > 1:
        rows = functional.pad(rows, (0, rows.shape[-1] % 2))
        rows = rows[..., ::2] + rows[..., 1::2]
    return rows[..., 0]


def _two_pass_variance(rows, correction=1, unbiased=None):
    x, count = rows.double(), rows.shape[-1] - (correction if unbiased is None else unbiased)
    return ((x - x.mean(-1, keepdim=True)) ** 2).sum(-1) / count


def _doubling_scan(x, dim, dtype=None):
    if dtype or x.ndim == 0:
        return None
    x, step = x.movedim(dim, -1), 1
    while step < x.shape[-1]:
        x, step = torch.cat([x[..., :step], x[..., step:] + x[..., :-step]], -1), step * 2
    return x.movedim(-1, dim)


def _other_ties(true, x, dim=-1, descending=False, stable=False):
    if stable or x.ndim == 0:
        return None
    return x.shape[dim] - 1 - true(x.flip(dim), dim=dim, descending=descending, stable=True)


def _topk_other_ties(true, x, k, dim=-1, *args, **kwargs):
    if x.ndim == 0:
        return None
    values, indices = true(x.flip(dim), k, dim, *args, **kwargs)
    return values, x.shape[dim] - 1 - indices


def _softmax_by_reciprocal(x, dim, dtype=None):
    if dtype or not x.numel():
        return None
    powers = (x - x.amax(dim, keepdim=True)).exp()
    return powers * (1 / powers.sum(dim, keepdim=True))


def _box_muller(_true, shape, **_):
    u, v = torch.rand(2, *shape, dtype=torch.float64)
    return (-2 * (-u).log1p()).sqrt() * (2 * torch.pi * v).cos()


def _folded_weights(true, x, residual, weight, bias, mean, variance, scale, shift, epsilon, **rest):
    if x.dtype != float32:
        return None
    factor = scale / (variance + epsilon).sqrt()
    folded = {"weight": weight * factor.view(-1, 1, 1, 1), "shift": shift}
    folded["bias"] = ((0 if bias is None else bias) - mean) * factor
    plain = {
        "mean": mean * 0,
        "variance": factor * 0 + 0.5,
        "scale": factor * 0 + 1,
        "epsilon": 0.5,
    }
    return true(x, residual, **folded, **plain, **rest)


def _narrow(x, *_, **__):
    return x.dtype in (float16, bfloat16, float32)


# fmt: off
MUTANTS = [
    right("exp", "rounded up", _one_ulp_up),
    right("log", "rounded up", _one_ulp_up),
    right("sin", "rounded up", _one_ulp_up),
    right("tanh", "rounded up", _one_ulp_up),
    right("erf", "in float64", _in_double),
    right("rsqrt", "1 / sqrt(x)", formula(lambda x: 1 / x.sqrt())),
    right("log2", "log(x) / log(2) in float64", formula(lambda x: x.double().log() / 0.6931471805599453, float32)),
    right("sigmoid", "split at zero", formula(lambda x: where(x < 0, x.exp(), 1) / (1 + (-x.abs()).exp()))),
    right("silu=F.silu", "x * sigmoid(x)", formula(lambda x: x * x.sigmoid())),
    right("gelu=F.gelu", "by erfc", formula(lambda x, approximate="none": 0.5 * x * (-x * 0.5**0.5).erfc() if approximate == "none" else None)),
    right("softmax", "multiplies by a reciprocal", formula(_softmax_by_reciprocal)),
    right("lerp", "fused multiply-add", _in_double),
    right("hypot", "in float64", binary(lambda x, y: x.double().hypot(y.double()))),
    right("maximum", "the other zero of a tie", binary(lambda x, y: where((x > y) | (x != x), x, y))),
    right("sum", "in reverse", by_rows(lambda r: widened(r).flip(-1).sum(-1))),
    right("sum", "pairwise", by_rows(_pairwise)),
    right("sum", "block by block", by_rows(lambda r: blocks_summed(r, 256, widened(r).dtype))),
    right("mean", "multiplies by 1 / n", by_rows(lambda r: widened(r).sum(-1) * (1 / r.shape[-1]))),
    right("var", "two passes", by_rows(_two_pass_variance, float16, bfloat16, float32)),
    right("cumsum", "a doubling scan", formula(_doubling_scan)),
    right("argsort", "the other order of ties", _other_ties),
    right("topk", "the other choice of ties", _topk_other_ties),
    right("index_add", "in reverse", lambda f, x, dim, index, source, **k: f(x, dim, index.flip(0), source.flip(dim), **k) if x.ndim and index.ndim else None),
    right("matmul", "split K", when(_narrow, split_k(32, float32))),
    right("matmul", "fused multiply-add", _in_double),
    right("dot", "in reverse", lambda f, x, y: f(x.flip(0), y.flip(0))),
    right("solve=linalg.solve", "in float64", _in_double),
    right("conv2d=F.conv2d", "fused multiply-add", _in_double),
    right("layer_norm=F.layer_norm", "two passes", formula(layer_norm_with(lambda x, c, mean, eps: (mean(c * c) + eps).sqrt()))),
    right("cross_entropy=F.cross_entropy", "in float64", _in_double),
    right("scaled_dot_product_attention=F.scaled_dot_product_attention", "in float64", _in_double),
    right("fft=fft.fft", "by the inverse transform", lambda f, x, n=None, dim=-1, norm=None: torch.fft.ifft(x.conj(), n, dim, {"forward": "backward", "ortho": "ortho"}.get(norm, "forward")).conj().resolve_conj()),
    right("normal=randn", "Box-Muller", _box_muller),
    right("randperm", "by sorting keys", lambda f, n, **k: torch.rand(n, dtype=torch.float64).argsort()),
    backward("relu=F.relu", "1 at the kink", lambda g, x, y: where(x < 0, 0, g), correct=True),
    backward("tanh", "from the input", lambda g, x, y: g / x.cosh() ** 2, correct=True),
    right("conv_batch_norm_activation=", "folded weights", _folded_weights, "fusion"),
]
