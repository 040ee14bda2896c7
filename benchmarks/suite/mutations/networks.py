"""Faults in linear algebra, layers, losses, language-model ops, transforms and optimizers."""

import math

import torch
from torch import bfloat16, float16, float32, float64
from torch.nn import functional

from benchmarks.suite.mutations.mistakes import (
    formula,
    ignored_offset,
    ignored_strides,
    ignoring,
    rounded_to_tf32,
    short_output_index,
    through,
    when,
)
from benchmarks.suite.mutations.mutant import Mutant as M


def split_k(block: int, accumulator: torch.dtype):
    def kernel(true, x, y):
        if min(x.ndim, y.ndim) < 2 or x.shape[-1] <= block:
            return None
        total = 0
        for left, right in zip(x.split(block, -1), y.split(block, -2), strict=True):
            total = (total + true(left.float(), right.float())).to(accumulator)
        return total

    return kernel


def _of(dtype):
    return lambda x, *_, **__: x.dtype == dtype


def _short_k(true, x, y):
    whole = x.shape[-1] // 8 * 8
    return (
        true(x[..., :whole], y[..., :whole, :]) if min(x.ndim, y.ndim) > 1 and whole > 16 else None
    )


def layer_norm_with(deviation):
    """`deviation(x, centred, mean, eps)` is the divisor, where `mean` averages the right axes."""

    def compute(x, normalized_shape, weight=None, bias=None, eps=1e-5):
        def mean(values):
            return values.mean(list(range(-len(normalized_shape), 0)), keepdim=True)

        y = (x - mean(x)) / deviation(x, x - mean(x), mean, eps)
        return y * (1 if weight is None else weight) + (0 if bias is None else bias)

    return compute


def _half_rms_norm(_true, x, shape, weight=None, eps=None):
    if x.dtype != float16 or eps is None:
        return None
    squares = (x * x).float().mean(list(range(-len(shape), 0)), keepdim=True)
    return x.float() * (squares + eps).rsqrt() * (1 if weight is None else weight)


def _biased_running_variance(true, x, mean, variance, *args, **kwargs):
    count = x.numel() // max(x.shape[1], 1)
    if not kwargs.get("training") or variance is None or count < 2:
        return
    # The true kernel has already run once, and added the unbiased variance.
    unbiased = x.double().transpose(0, 1).flatten(1).var(1)
    variance -= (kwargs.get("momentum", 0.1) * unbiased / count).to(variance.dtype)
    return


def _zero_padded_max_pool(true, x, kernel_size, stride=None, padding=0, **kwargs):
    pads = [padding] * 2 if isinstance(padding, int) else list(padding)
    if kwargs.get("return_indices") or kwargs.get("ceil_mode") or len(pads) != 2:
        return None
    return true(functional.pad(x, [pads[1]] * 2 + [pads[0]] * 2), kernel_size, stride, **kwargs)


def _even_windows(true, x, size):
    sizes = [size] * 2 if isinstance(size, int) else size
    if None in sizes or not all(0 < n <= m for n, m in zip(sizes, x.shape[-2:], strict=True)):
        return None
    return true(
        x[..., : x.shape[-2] // sizes[0] * sizes[0], : x.shape[-1] // sizes[1] * sizes[1]], size
    )


def _mean_over_all(true, x, target, **kwargs):
    if kwargs.get("reduction", "mean") != "mean" or target.is_floating_point():
        return None
    return true(x, target, **{**kwargs, "reduction": "sum"}) / target.numel()


def _finite_mask(true, q, k, v, attn_mask=None, **kwargs):
    if attn_mask is None or attn_mask.dtype != torch.bool:
        return None
    return true(q, k, v, attn_mask=torch.where(attn_mask, 0, -1e4).to(q.dtype), **kwargs)


def _cycled_heads(true, q, k, v, **kwargs):
    if not kwargs.get("enable_gqa"):
        return None
    return true(q, *(x.repeat(1, q.shape[1] // x.shape[1], 1, 1) for x in (k, v)), **kwargs)


def _bottom_right_causal(true, q, k, v, is_causal=False, attn_mask=None, **kwargs):
    if not is_causal:
        return None
    rows, columns = q.shape[-2], k.shape[-2]
    mask = torch.ones(rows, columns, dtype=torch.bool).tril(columns - rows)
    return true(q, k, v, attn_mask=mask, **kwargs)


def _unpivoted_solve(_true, a, b):
    if a.shape[-1] > 40 or not a.numel() or b.ndim != a.ndim or a.shape[:-2] != b.shape[:-2]:
        return None
    both = torch.cat([a, b], -1)
    for i in range(a.shape[-1]):
        row = both[..., i : i + 1, :] / both[..., i : i + 1, i : i + 1]
        both = both - both[..., :, i : i + 1] * row
        both[..., i : i + 1, :] = row
    return both[..., a.shape[-1] :]


ATTENTION = "scaled_dot_product_attention=F.scaled_dot_product_attention"
_BCE = "binary_cross_entropy_with_logits=F.binary_cross_entropy_with_logits"

# fmt: off
MUTANTS = [
    M("matmul", "TF32 by default", rounded_to_tf32),
    M("matmul", "a float16 accumulator between blocks", when(_of(float16), split_k(32, float16))),
    M("matmul", "a bfloat16 accumulator between blocks", when(_of(bfloat16), split_k(128, bfloat16))),
    M("matmul", "drops the tail of a long inner axis", _short_k),
    M("matmul", "an empty inner axis leaves the output unwritten", lambda f, x, y: f(x, y) + 1 if x.shape[-1] == 0 else None),
    M("matmul", "int64 through float64", through(float64, torch.int64)),
    M("bmm", "ignores strides", ignored_strides),
    M("addmm", "ignores beta", ignoring("beta", None, 1)),
    M("dot", "conjugates its first operand", lambda f, x, y: f(x.conj(), y)),
    M("mv", "ignores the storage offset", ignored_offset),
    M("outer", "a 16-bit index", short_output_index),
    M("kron", "swaps its operands", lambda f, x, y: f(y, x) if x.ndim == y.ndim else None),
    M("linear=F.linear", "float64 through float32", through(float32, float64)),
    M("cross=linalg.cross", "takes the first axis of length 3", lambda f, x, y, dim=-1: f(x, y, dim=x.shape.index(3))),
    M("cholesky=linalg.cholesky", "leaves the other triangle as it was", lambda f, x, upper=False: f(x, upper=upper) + (x.tril(-1) if upper else x.triu(1))),
    M("det=linalg.det", "loses the permutation's sign", formula(lambda x: torch.linalg.lu_factor_ex(x)[0].diagonal(0, -2, -1).prod(-1))),
    M("inv=linalg.inv", "float64 through float32", through(float32, float64)),
    M("solve=linalg.solve", "does not pivot", _unpivoted_solve),
    M("triangular_solve=linalg.solve_triangular", "ignores unitriangular", ignoring("unitriangular", None, False)),

    M("conv2d=F.conv2d", "TF32 by default", rounded_to_tf32),
    M("conv2d=F.conv2d", "ignores strides", ignored_strides),
    M("conv2d=F.conv2d", "a depthwise kernel drops the bias", when(lambda x, w, *a, **k: w.shape[1] == 1 < x.shape[-3], ignoring("bias", 2, None))),
    M("conv1d=F.conv1d", "a 16-bit index", short_output_index),
    M("conv3d=F.conv3d", "flips its filter in depth", lambda f, x, w, *a, **k: f(x, w.flip(2), *a, **k)),
    M("conv2d_transpose=F.conv_transpose2d", "ignores output_padding", ignoring("output_padding", 5, 0)),
    M("avg_pool2d=F.avg_pool2d", "always counts the padding", ignoring("count_include_pad", 5, True)),
    M("avg_pool2d=F.avg_pool2d", "ignores ceil_mode", ignoring("ceil_mode", 4, False)),
    M("max_pool2d=F.max_pool2d", "pads with zeros", _zero_padded_max_pool),
    M("max_pool2d=F.max_pool2d", "skips NaN", lambda f, x, *a, **k: f(x.nan_to_num(-math.inf, math.inf, -math.inf), *a, **k)),
    M("adaptive_avg_pool2d=F.adaptive_avg_pool2d", "assumes even windows", _even_windows),
    M("batch_norm=F.batch_norm", "a biased running variance", _biased_running_variance),
    M("layer_norm=F.layer_norm", "one pass", formula(layer_norm_with(lambda x, c, mean, eps: ((mean(x * x) - mean(x) ** 2).clamp(min=0) + eps).sqrt()), float32)),
    M("layer_norm=F.layer_norm", "eps outside the root", formula(layer_norm_with(lambda x, c, mean, eps: mean(c * c).sqrt() + eps))),
    M("group_norm=F.group_norm", "ignores eps", ignoring("eps", 4, 1e-5)),
    M("instance_norm=F.instance_norm", "ignores strides", ignored_strides),
    M("rms_norm=F.rms_norm", "squares in float16", _half_rms_norm),
    M("normalize=F.normalize", "adds eps to the norm", formula(lambda x, p=2, dim=1, eps=1e-12: x / (x.norm(p, dim, keepdim=True) + eps))),
    M("interpolate=F.interpolate", "ignores align_corners", lambda f, *a, **k: f(*a, **{**k, "align_corners": False}) if k.get("align_corners") else None),
    M("interpolate=F.interpolate", "nearest rounds and does not floor", lambda f, x, size=None, scale_factor=None, mode="nearest", **k: f(x, size, scale_factor, "nearest-exact", **k) if mode == "nearest" else None),
    M("grid_sample=F.grid_sample", "reflection is border", lambda f, *a, **k: f(*a, **{**k, "padding_mode": "border"}) if k.get("padding_mode") == "reflection" else None),
    M("pixel_shuffle=F.pixel_shuffle", "the other channel order", lambda f, x, upscale_factor: f(x.unflatten(-3, (upscale_factor**2, -1)).transpose(-4, -3).flatten(-4, -3), upscale_factor) if x.numel() else None),
    M("unfold=F.unfold", "ignores dilation", ignoring("dilation", 2, 1)),

    M(_BCE, "takes the log of a sigmoid", formula(lambda x, y, pos_weight=None, **k: None if pos_weight is not None else functional.binary_cross_entropy(x.sigmoid(), y, **k), float32)),
    M(_BCE, "ignores pos_weight", ignoring("pos_weight", None, None)),
    M("cross_entropy=F.cross_entropy", "the mean counts ignored labels", _mean_over_all),
    M("cross_entropy=F.cross_entropy", "ignores label_smoothing", ignoring("label_smoothing", None, 0.0)),
    M("nll_loss=F.nll_loss", "ignores weights in the divisor", when(lambda *a, **k: k.get("weight") is not None, _mean_over_all)),
    M("kl_div=F.kl_div", "NaN for a target of 0", lambda f, x, y, **k: None if k.get("log_target") else f(x, y.log(), **{**k, "log_target": True})),
    M("mse_loss=F.mse_loss", "the sum is rounded to float16 first", lambda f, x, y, reduction="mean": f(x, y, reduction="sum").float() / x.numel() if (x.dtype, reduction) == (float16, "mean") else None),
    M("smooth_l1_loss=F.smooth_l1_loss", "ignores beta", ignoring("beta", None, 1.0)),

    M(ATTENTION, "ignores scale", ignoring("scale", None, None)),
    M(ATTENTION, "masks with -10,000", _finite_mask),
    M(ATTENTION, "pairs grouped heads wrongly", _cycled_heads),
    M(ATTENTION, "aligns the causal mask at the bottom right", _bottom_right_causal),
    M("rotary_embedding=", "ignores the offset", ignoring("offset", None, 0)),
    M("rotary_embedding=", "always splits in halves", ignoring("interleaved", None, False)),
    M("weight_quantize=", "truncates and does not round", lambda f, x, **k: ((x.float() / f(x, **k)[1].float().repeat_interleave(len(x) // len(f(x, **k)[1]), 0)).to(torch.int8), f(x, **k)[1])),
    M("weight_only_linear=", "every group has the first one's scale", lambda f, x, weight, scale, **k: f(x, weight, scale[:1], **k)),
    M("moe_dispatch_combine=", "does not renormalise", ignoring("renormalize", None, False)),

    M("fft=fft.fft", "ignores norm", ignoring("norm", 3, None)),
    M("ifft=fft.ifft", "complex128 through complex64", through(torch.complex64, torch.complex128)),
    M("rfft=fft.rfft", "ignores strides", ignored_strides),
    M("irfft=fft.irfft", "takes an odd length as even", lambda f, x, n=None, *a, **k: f(x, n + 1, *a, **k).narrow(a[0] if a else k.get("dim", -1), 0, n) if n and n % 2 else None),

    M("sgd=", "ignores weight decay", ignoring("weight_decay", None, 0.0)),
    M("momentum=", "ignores Nesterov", ignoring("use_nesterov", None, False)),
    M("adam=", "its bias correction is a step late", lambda f, *a, step, **k: f(*a, step=step + 1, **k)),
    M("adam=", "epsilon is always 1e-8", ignoring("epsilon", None, 1e-8)),
    M("adamw=", "decays without the learning rate", lambda f, *a, weight_decay, **k: f(*a, weight_decay=weight_decay / (k["learning_rate"] or 1), **k)),
]
