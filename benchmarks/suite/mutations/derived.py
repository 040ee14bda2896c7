"""Faults in gradients, composite rules and fused kernels."""

import torch
from torch import float16, float32, float64, where
from torch.nn import functional

from benchmarks.suite.mutations.mistakes import (
    dropped_tail,
    formula,
    ignoring,
    rounded_to_tf32,
    through,
    widened,
)
from benchmarks.suite.mutations.mutant import Mutant
from benchmarks.suite.mutations.networks import layer_norm_with


class _Rewired(torch.autograd.Function):
    """Gives `value`, and sends `change(cotangent)` back through `carrier`."""

    @staticmethod
    def forward(context, carrier, value, change):
        context.change, context.dtype = change, carrier.dtype
        return value.clone()

    @staticmethod
    def backward(context, cotangent):
        return context.change(cotangent).to(context.dtype), None, None


def backward(names, mistake, rule, correct=False):
    """For an op of one tensor: `rule(cotangent, x, y, *attributes)` is the gradient of x."""

    def kernel(true, x, *args, **kwargs):
        if not (x.requires_grad and x.is_floating_point()):
            return None
        y = true(x.detach(), *args, **kwargs)
        rule(widened(y), widened(x.detach()), widened(y), *args, **kwargs)  # A slip shows now.
        return _Rewired.apply(
            x, y, lambda g: rule(widened(g), widened(x.detach()), widened(y), *args, **kwargs)
        )

    return Mutant(names, mistake, kernel, "gradient", correct)


def as_if(names, mistake, surrogate, change=lambda cotangent: cotangent):
    """The value is right, and the gradient is that of the kernel `surrogate`."""

    def kernel(true, *args, **kwargs):
        value, carrier = true(*args, **kwargs), surrogate(true, *args, **kwargs)
        if not (
            torch.is_tensor(carrier) and carrier.requires_grad and carrier.shape == value.shape
        ):
            return None
        return _Rewired.apply(carrier, value.detach(), change)

    return Mutant(names, mistake, kernel, "gradient")


def rule(names, mistake, kernel):
    return Mutant(names, mistake, kernel, "composite")


def fused(name, mistake, kernel):
    return Mutant(f"{name}=", mistake, kernel, "fusion")


def _itself(true, *args, **kwargs):
    return true(*args, **kwargs)


def _unreduced_broadcast(true, x, y, **kwargs):
    """A broadcast operand gets the mean of its copies' gradients, not the sum."""
    return true(x, y * (y.numel() / max(true(x, y, **kwargs).numel(), 1)), **kwargs)


def _first_use_only(true, x, dim, index):
    seen = (
        (index.reshape(-1, 1) == index.reshape(1, -1)).tril(-1).any(1)
        if len(index) < 2000
        else None
    )
    shape = [-1 if axis == dim % x.ndim else 1 for axis in range(x.ndim)]
    return None if seen is None else true(x, dim, index) * ~seen.view(shape)


def _constant_statistics(x, normalized_shape, weight=None, bias=None, eps=1e-5):
    frozen = layer_norm_with(lambda x, c, mean, eps: (mean(c * c) + eps).sqrt().detach())
    return frozen(x, normalized_shape, weight, bias, eps)


def _summed_over_all(true, x, target, **kwargs):
    if kwargs.get("reduction", "mean") != "mean" or target.is_floating_point():
        return None
    return true(x, target, **{**kwargs, "reduction": "sum"}) / target.numel()


def _residual_after_activation(true, x, residual, **attributes):
    return None if residual is None else true(x, None, **attributes) + residual


def _one_pass_add_norm(true, x, residual, weight, bias, epsilon):
    total = true(x, residual, weight, bias, epsilon)[1]
    one_pass = layer_norm_with(lambda x, c, mean, eps: (mean(x * x) - mean(x) ** 2 + eps).sqrt())
    return one_pass(widened(total), x.shape[-1:], weight, bias, epsilon).to(x.dtype), total


def _unshifted_attention(_true, query, key, value, mask, scale):
    weights = (widened(query) @ widened(key).mT * scale + mask).exp()
    return weights / weights.sum(-1, keepdim=True) @ widened(value)


_CONV, _MATMUL = "conv_batch_norm_activation", "matmul_bias_activation"

# fmt: off
MUTANTS = [
    backward("sqrt", "adds an epsilon to the divisor", lambda g, x, y: g / (2 * y + 1e-6)),
    backward("rsqrt", "loses its sign", lambda g, x, y: 0.5 * g * y**3),
    backward("tanh", "forgets the cotangent", lambda g, x, y: 1 - y * y),
    backward("exp", "uses the input for the output", lambda g, x, y: g * x),
    backward("log2", "forgets ln 2", lambda g, x, y: g / x),
    backward("erf", "a float32 constant in float64", lambda g, x, y: g * 1.1283791065216064 * (-x * x).exp()),
    backward("abs", "x / |x| at zero", lambda g, x, y: g * x / y),
    backward("sigmoid", "inf/inf for large negative inputs", lambda g, x, y: g * (-x).exp() / (1 + (-x).exp()) ** 2),
    backward("atan", "1 - x*x", lambda g, x, y: g / (1 - x * x)),
    backward("relu=F.relu", "tests the cotangent's sign", lambda g, x, y: where(g > 0, g, 0)),
    backward("relu6=F.relu6", "no upper limit", lambda g, x, y: where(x > 0, g, 0)),
    backward("silu=F.silu", "drops the second term", lambda g, x, y: g * x.sigmoid()),
    backward("elu=F.elu", "ignores alpha", lambda g, x, y, alpha=1.0: g * where(x > 0, 1, y + 1)),
    backward("softmax", "always sums the last axis", lambda g, x, y, dim, **k: y * (g - (g * y).sum(-1, keepdim=True))),
    backward("log_softmax", "forgets the exponential", lambda g, x, y, dim, **k: g - y * g.sum(dim, keepdim=True)),
    backward("cumsum", "is not reversed", lambda g, x, y, dim, **k: g.cumsum(dim)),
    backward("cumprod", "divides by a zero input", lambda g, x, y, dim, **k: (g * y).flip(dim).cumsum(dim).flip(dim) / x),
    backward("roll", "rolls the same way", lambda g, x, y, shifts, dims=(): g.roll(shifts, dims)),
    backward("tril", "ignores the diagonal", lambda g, x, y, diagonal=0: g.tril()),
    as_if("gelu=F.gelu", "always the tanh form", lambda f, x, **k: f(x, approximate="tanh")),
    as_if("sin", "float64 through float32", through(float32, float64)),
    as_if("cos", "drops the tail of a 16-wide block", _itself, lambda g: dropped_tail(16)(torch.clone, g)),
    as_if("add", "averages over a broadcast", lambda f, x, y, **k: _unreduced_broadcast(f, x, y, **k) if torch.is_tensor(y) else None),
    as_if("multiply=mul", "wrong when only the second needs a gradient", lambda f, x, y: y.expand_as(f(x, y)) if torch.is_tensor(y) and not x.requires_grad else None),
    as_if("divide=div", "the divisor's gradient loses its sign", lambda f, x, y, **k: f(x, 2 * y.detach() - y, **k) if torch.is_tensor(y) else None),
    as_if("subtract=sub", "a 0-d operand gets none", lambda f, x, y, **k: f(x, y.detach() + 0 * y, **k) if torch.is_tensor(y) and y.ndim == 0 else None),
    as_if("maximum", "both tied operands get it all", lambda f, x, y: where(x >= y, x, 0) + where(y >= x, y, 0)),
    as_if("pow", "y * out / x at zero", lambda f, x, y: f(x.detach(), y) * (1 + (x - x.detach()) * y / x.detach()) if not torch.is_tensor(y) else None),
    as_if("remainder", "the divisor's is truncated", lambda f, x, y: x.fmod(y)),
    as_if("mean", "divides by all the elements", lambda f, x, *a, **k: x.sum(*a, **k) / x.numel()),
    as_if("max=amax", "every tied maximum gets it all", lambda f, x, dim=(), keepdim=False: where(x == f(x, dim, True), x, 0).sum(dim or None, keepdim)),
    as_if("var", "ignores the correction", lambda f, x, dim=None, keepdim=False, **k: f(x, dim, keepdim=keepdim, correction=0)),
    as_if("index_select", "loses repeated indices", lambda f, x, dim, index: _first_use_only(f, x, dim, index) if x.ndim and index.ndim else None),
    as_if("pad=F.pad", "crops and does not fold back", lambda f, x, pad, *a, **k: f(x, pad)),
    as_if("matmul", "TF32 by default", _itself, lambda g: rounded_to_tf32(torch.clone, g)),
    as_if("conv2d=F.conv2d", "the input's uses a flipped filter", lambda f, x, w, *a, **k: f(x, w.detach().flip(-1, -2) + w - w.detach(), *a, **k)),
    as_if("avg_pool2d=F.avg_pool2d", "always counts the padding", ignoring("count_include_pad", 5, True)),
    as_if("layer_norm=F.layer_norm", "holds the variance constant", formula(_constant_statistics)),
    as_if("cross_entropy=F.cross_entropy", "the mean counts ignored labels", _summed_over_all),
    as_if("scaled_dot_product_attention=F.scaled_dot_product_attention", "ignores the causal mask", ignoring("is_causal", None, False)),

    rule("erf", "float64 through float32", through(float32, float64)),
    rule("softmax", "0 for a 0-d tensor", lambda f, x, *a, **k: x * 0 if x.ndim == 0 else None),
    rule("softmax", "does not subtract the maximum", formula(lambda x, dim, **k: x.exp() / x.exp().sum(dim, keepdim=True))),
    rule("silu=F.silu", "x * exp(x) / (1 + exp(x))", formula(lambda x: x * x.exp() / (1 + x.exp()))),
    rule("gelu=F.gelu", "a seven-digit root of 2", formula(lambda x, approximate="none": 0.5 * x * (1 + (x / 1.414214).erf()) if approximate == "none" else None, float64)),
    rule("sqrt", "exp(log(x) / 2)", formula(lambda x: (x.log() / 2).exp())),
    rule("log_sigmoid=F.logsigmoid", "-log(1 + exp(-x))", formula(lambda x: -(1 + (-x).exp()).log())),
    rule("layer_norm=F.layer_norm", "not widened from float16", lambda f, x, *a, **k: layer_norm_with(lambda x, c, mean, eps: (mean(c * c) + eps).sqrt())(x, *a, **k) if x.dtype == float16 else None),
    rule("stack", "a negative axis is off by one", lambda f, xs, dim=0: f(xs, dim + xs[0].ndim) if -xs[0].ndim <= dim < 0 else None),
    rule("pad=F.pad", "ignores the value", ignoring("value", 3, None)),
    rule("mse_loss=F.mse_loss", "sums for mean", lambda f, x, y, reduction="mean": f(x, y, reduction="sum") if reduction == "mean" else None),

    fused(_CONV, "folds the weights without epsilon", ignoring("epsilon", None, 1e-30)),
    fused(_CONV, "drops the convolution's bias", ignoring("bias", None, None)),
    fused(_CONV, "adds the residual after the activation", _residual_after_activation),
    fused(_CONV, "folds the absolute scale", lambda f, *a, scale, **k: f(*a, scale=scale.abs(), **k)),
    fused(_MATMUL, "gelu is the tanh form", lambda f, x, weight, bias, activation: functional.gelu(x @ weight + bias, approximate="tanh") if activation == "gelu" else None),
    fused(_MATMUL, "adds the bias after the activation", lambda f, x, weight, bias, activation: f(x, weight, bias * 0, activation) + bias),
    fused(_MATMUL, "TF32 by default", rounded_to_tf32),
    fused("add_layer_norm", "one pass", _one_pass_add_norm),
    fused("add_rms_norm", "returns the input for the sum", lambda f, x, *a, **k: (f(x, *a, **k)[0], x)),
    fused("masked_attention", "scales the mask too", lambda f, q, k, v, mask, scale: f(q, k, v, mask * scale, scale)),
    fused("masked_attention", "does not subtract the maximum", _unshifted_attention),
    fused("widening_matmul", "rounds to the inputs' dtype first", lambda f, x, y, dtype: f(x, y, dtype).to(x.dtype)),
]
