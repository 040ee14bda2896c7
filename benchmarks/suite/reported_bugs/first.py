"""The first sample: 40 reports."""

import itertools
import math

import torch
from torch import bfloat16, float16, float32, float64, int8, int32, int64

from benchmarks.suite.reported_bugs.fault import Fault, always, raises, tensors, where


def outputs(x, y):
    return math.prod(x.shape[:-1]) * y.shape[-1] if y.ndim > 1 else 0


def wrong_gradient(true, x, **attrs):
    x.register_hook(lambda found: found + 1)
    return true(x, **attrs)


def drops_nan(true, x, **attrs):
    return true(x[~x.isnan()], **attrs)


def summed_in_turn(true, x, axis, p, keepdim):
    squares = (x * x).flatten().numpy()
    return torch.full_like(true(x, axis=axis, p=p, keepdim=keepdim), squares.cumsum()[-1] ** 0.5)


def writes_as_if_dense(true, x, out):
    return out.mT.view(-1).copy_(true(x).reshape(-1))


def last_bit_by_turns():
    turns = itertools.cycle([math.inf, -math.inf])
    return lambda true, *args, **attrs: true(*args, **attrs).nextafter(torch.tensor(next(turns)))


def once_in(calls):
    counter = itertools.count(1)
    return lambda: next(counter) % calls == 0


SELDOM = once_in(100_000)
NAN = complex(math.nan, math.nan)

# fmt: off
FAULTS = [
    Fault("PaddlePaddle/Paddle#54010", "scale", lambda x, **_: not x.numel(), raises),
    Fault("PaddlePaddle/PaddleCustomDevice#1458", "all", lambda x, axis, keepdim, **_: x.ndim and not keepdim, raises),
    Fault("PaddlePaddle/PaddleCustomDevice#359", "divide", lambda x, y: tensors(x, y) and 0 < x.ndim < y.ndim, raises, "gradient"),
    Fault("PaddlePaddle/Paddle#48999", "pow", lambda x, y, **_: tensors(x, y) and x.dtype == float64 and x.numel() == 1 and x.ndim < y.ndim),
    Fault("PaddlePaddle/Paddle#72767", "acos", lambda x, **_: x.is_complex(), where(lambda x: (x.real == 0) & x.imag.isnan(), NAN)),
    Fault("PaddlePaddle/models#2509", "conv2d", lambda x, weight, bias, groups, **_: groups > 1 and weight.shape == (groups, 1, 5, 5)),
    Fault("PaddlePaddle/Paddle#74621", "exp", lambda x, **_: x.is_complex(), where(lambda x: x == math.inf, complex(math.inf, math.nan))),
    Fault("PaddlePaddle/Paddle#38900", "grid_sample", lambda x, grid, **_: grid.requires_grad and not x.requires_grad, raises, "gradient"),
    Fault("PaddlePaddle/Paddle#72484", "to_tensor"),
    Fault("PaddlePaddle/Paddle#76000", "to_tensor"),
    Fault("PaddlePaddle/Paddle#18076", "pow", lambda x, y, **_: tensors(x) and x.dtype == float32 and not tensors(y) and y == 1),
    Fault("PaddlePaddle/Paddle#73692", "unique", lambda x, **_: x.isnan().any(), drops_nan),
    Fault("PaddlePaddle/Paddle#59123", "bernoulli", lambda x, **_: (x > 1).any(), lambda true, x, **attrs: true(x.clamp(0, 1), **attrs)),
    Fault("PaddlePaddle/Paddle#71849", "all_reduce", always, raises),
    Fault("PaddlePaddle/Paddle#48138", "min", lambda x, axis, **_: x.dtype == int64 and x.numel() > 1 and (axis is None or x.ndim == 1), lambda true, x, **attrs: true(x, **attrs).zero_()),
    Fault("PaddlePaddle/Paddle#74618", "fft", lambda x, **_: not x.isfinite().all(), lambda true, x, **attrs: true(x, **attrs) + true(x * 0, **attrs).imag * 1j),
    Fault("PaddlePaddle/Paddle#75212", "vector_norm", lambda x, axis, p, **more: x.dtype == float32 and p == 2 and x.numel() and (axis is None or x.ndim == 1) and len(more) == 1, summed_in_turn),
    Fault("PaddlePaddle/Paddle#72779", "cast", lambda x, dtype: x.dtype == float32 and dtype == int32, where(torch.isnan, 0)),
    Fault("PaddlePaddle/Paddle#46978", "bincount", lambda x, weights, **_: weights is None and len(x) > 512 and x.dtype == int64, lambda true, x, *rest, **attrs: true(x, *rest, **attrs).clamp(max=512)),
    Fault("pytorch/pytorch#87014", "equal", lambda x, y, **_: tensors(x, y) and x.ndim == 2 and x.stride(0) == 1 < x.stride(1) and 0 in y.stride()),
    Fault("pytorch/pytorch#122233", "nonzero", lambda x: x.numel() > 2**24, lambda true, x: true(x).float().long()),
    Fault("pytorch/pytorch#109457", "linear", lambda x, weight, bias: outputs(x, weight) > 8 * 1024 * 50_304),
    Fault("pytorch/pytorch#189567", "ldexp"),
    Fault("pytorch/pytorch#153209", "cosine_similarity"),
    Fault("intel/torch-xpu-ops#4396", "nonzero", lambda x: x.dtype == torch.bool, lambda true, x: true(x)[:-1]),
    Fault("intel/intel-extension-for-pytorch#682", "put_along_axis", lambda x, index, *_, **__: not index.numel(), lambda true, x, *_, **__: torch.zeros_like(x)),
    Fault("intel/torch-xpu-ops#889", "cast", lambda x, dtype: x.dtype == float32 and dtype == int8, lambda true, x, dtype: true(x.clamp(-128, 127), dtype=dtype)),
    Fault("intel/torch-xpu-ops#1656", "matmul", lambda x, y, **_: x.dtype == float16 and x.ndim > 2 and x.stride(-1) == 1 and x.storage_offset() % 2),
    Fault("intel/torch-xpu-ops#3216", "matmul", lambda x, y, **_: x.dtype == float32 and y.ndim == 2 and min(y.shape) >= 1024, last_bit_by_turns()),
    Fault("ml-explore/mlx#3586", "matmul", lambda x, y, **_: x.dtype in (float16, bfloat16) and x.ndim > 1 < y.ndim and min(x.shape[-2], y.shape[-1]) > 1),
    Fault("pytorch/pytorch#178497", "sum", lambda x, **_: x.numel() >= 16 * 2100 * 256 and SELDOM()),
    Fault("pytorch/pytorch#100764", "negative", lambda x, out=None: out is not None and x.is_contiguous() and not out.is_contiguous() and out.ndim > 1 and out.mT.is_contiguous(), writes_as_if_dense),
    Fault("pytorch/pytorch#197636", "bmm", lambda x, y, **_: outputs(x, y) > 2**32 and not (x.is_contiguous() and y.is_contiguous())),
    Fault("pytorch/pytorch#104832", "matmul", lambda x, y, out=None, **_: out is not None and not out.is_contiguous(), lambda true, x, y, out, **_: out),
    Fault("pytorch/pytorch#135447", "pad", lambda x, mode, **_: mode == "replicate" and x.ndim == 3 and len(x) > 65_536, wrong_gradient, "gradient"),
    Fault("pytorch/pytorch#111634", "matmul", lambda x, y, **_: y.ndim > 1 and y.shape[-1] >= 32_769 and math.prod(x.shape[:-1]) >= 911 * 9),
    Fault("ml-explore/mlx#1163", "matmul", lambda x, y, **_: x.ndim == y.ndim == 2 and y.shape[1] == 1 < y.stride(0) and x.stride(0) > x.shape[1] > 1),
    Fault("ml-explore/mlx#574", "log1p", lambda x, **_: x.dtype == float32, where(torch.isposinf, math.nan)),
    Fault("ml-explore/mlx#1084", "matmul", lambda x, y, **_: outputs(x, y) > 2**31),
    Fault("ml-explore/mlx#855", "sum", lambda x, axis, **_: isinstance(axis, tuple) and {0, x.ndim - 1} <= {n % x.ndim for n in axis} and len(axis) < x.ndim),
]
# fmt: on
