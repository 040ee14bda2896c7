"""Faults in unary ops, activations, binary ops and comparisons."""

import math

import torch
from torch import float16, float32, float64, int32, int64, where

from benchmarks.suite.mutations.mistakes import (
    binary,
    dropped_tail,
    flushed_inputs,
    formula,
    ignored_offset,
    ignored_strides,
    ignoring,
    overwritten_input,
    short_output_index,
    stale_cache,
    through,
    when,
)
from benchmarks.suite.mutations.mutant import Mutant as M


def _erf_polynomial(x):
    """Abramowitz and Stegun 7.1.26: an absolute error of 1.5e-7, and no relative bound."""
    t = 1 / (1 + 0.3275911 * x.abs())
    terms = 0.254829592 + t * (
        -0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))
    )
    return (1 - t * terms * (-x * x).exp()).copysign(x)


def _is_real_tensor_pair(x, y, **_):
    return torch.is_tensor(x) and torch.is_tensor(y) and not (x.is_complex() or y.is_complex())


def _tiled_broadcast(true, x, y, **kwargs):
    """The smaller operand is indexed modulo its size, which is right only for leading axes."""
    shape = torch.broadcast_shapes(x.shape, y.shape)
    if not 0 < y.numel() < math.prod(shape):
        return None
    return true(x, y.reshape(-1)[torch.arange(math.prod(shape)) % y.numel()].view(shape), **kwargs)


def _empty_maximum(_true, x, dim, **_):
    """The running maximum starts at 0 and not at minus infinity."""
    if not (x.is_floating_point() and x.numel()):
        return None
    wide = x.double() if x.dtype == float64 else x.float()
    powers = (wide - wide.amax(dim, keepdim=True).clamp(min=0)).exp()
    return powers / powers.sum(dim, keepdim=True)


# fmt: off
MUTANTS = [
    M("abs", "keeps the sign of -0", formula(lambda x: where(x < 0, -x, x))),
    M("abs", "complex modulus overflows", lambda f, x: (x.real**2 + x.imag**2).sqrt() if x.is_complex() else None),
    M("acosh", "squares its input", formula(lambda x: (x + (x * x - 1).sqrt()).log())),
    M("asinh", "cancels for negative inputs", formula(lambda x: (x + (x * x + 1).sqrt()).log())),
    M("atanh", "cancels near zero", formula(lambda x: 0.5 * ((1 + x) / (1 - x)).log())),
    M("ceil", "through int32", formula(lambda x: where(x.isfinite(), x.ceil().to(int32).to(x.dtype).copysign(x), x))),
    M("cos", "reduces its argument with a rounded pi", formula(lambda x: torch.fmod(x, 2 * math.pi).cos(), float32)),
    M("cosh", "overflows early", formula(lambda x: (x.exp() + (-x).exp()) / 2)),
    M("deg2rad", "a six-digit constant", formula(lambda x: x * 0.0174533, float64)),
    M("digamma", "no reflection for negative inputs", formula(lambda x: where(x < 0, math.nan, x.digamma()))),
    M("erf", "a polynomial with only an absolute bound", formula(_erf_polynomial, float32)),
    M("erfinv", "finite at 1", formula(lambda x: where(x.abs() == 1, x * 5.4, x.erfinv()))),
    M("exp", "float64 through float32", through(float32, float64)),
    M("exp", "clamps its input to 88", formula(lambda x: x.clamp(max=88).exp(), float32)),
    M("exp", "drops the tail of a 64-wide block", dropped_tail(64)),
    M("expm1", "exp(x) - 1", formula(lambda x: x.exp() - 1)),
    M("floor", "truncates tiny negative inputs", formula(lambda x: where(x.abs() < 1e-6, x * 0, x.floor()))),
    M("frac", "x - floor(x)", formula(lambda x: x - x.floor())),
    M("log", "flushes subnormal inputs", flushed_inputs),
    M("log1p", "log(1 + x)", formula(lambda x: (1 + x).log())),
    M("log2", "a float32 constant in float64", formula(lambda x: x.log() * 1.4426950216293335, float64)),
    M("logit", "ignores eps", ignoring("eps", 1, None)),
    M("negative=neg", "0 - x loses the sign of zero", formula(lambda x: 0 - x)),
    M("reciprocal", "a 12-bit estimate", formula(lambda x: ((1 / x).view(int32) & -0x800).view(float32), float32)),
    M("round", "halves away from zero", formula(lambda x, **k: None if k else where(x.frac().abs() == 0.5, x + x.sign() / 2, x.round()))),
    M("rsqrt", "a Newton step gives NaN at 0", formula(lambda x: x.rsqrt() * (1.5 - 0.5 * x * x.rsqrt() * x.rsqrt()))),
    M("sign", "zero is positive", formula(lambda x: where(x == 0, 1, x.sign()))),
    M("signbit", "x < 0", formula(lambda x: x < 0)),
    M("sin", "a 16-bit index", short_output_index),
    M("sinc", "0/0 at zero", formula(lambda x: where(x == 0, math.nan, x.sinc()))),
    M("sinh", "cancels near zero", formula(lambda x: (x.exp() - (-x).exp()) / 2)),
    M("sqrt", "ignores the storage offset", ignored_offset),
    M("square", "int64 through float64", through(float64, int64)),
    M("tanh", "inf/inf for large inputs", formula(lambda x: (2 * x).expm1() / ((2 * x).expm1() + 2))),
    M("tanh", "ignores strides", ignored_strides),
    M("trunc", "overwrites its input", overwritten_input),
    M("clip=clamp", "turns NaN into a bound", formula(lambda x, *a, **k: x.nan_to_num(-math.inf, math.inf, -math.inf).clamp(*a, **k))),
    M("nan_to_num", "ignores neginf", ignoring("neginf", 3, None)),
    M("isinf", "misses minus infinity", formula(lambda x: x == math.inf)),
    M("isfinite", "float64 through float32", through(float32, float64)),
    M("cast=", "int64 through float32", lambda f, x, dtype: f(x.float(), dtype) if (x.dtype, dtype) == (int64, float64) else None),
    M("cast=", "truncates to bfloat16", lambda f, x, dtype: f((x.view(int32) & -0x10000).view(float32), dtype) if (x.dtype, dtype) == (float32, torch.bfloat16) else None),
    M("scale=", "always adds the bias last", ignoring("bias_after_scale", 3, True)),

    M("celu=F.celu", "is elu", formula(lambda x, alpha=1.0: torch.nn.functional.elu(x, alpha))),
    M("elu=F.elu", "exp(x) - 1", formula(lambda x, alpha=1.0: where(x > 0, x, alpha * (x.exp() - 1)))),
    M("gelu=F.gelu", "always the tanh form", lambda f, x, **k: f(x, approximate="tanh")),
    M("glu=F.glu", "swaps its halves", formula(lambda x, dim=-1: x.chunk(2, dim)[1] * x.chunk(2, dim)[0].sigmoid())),
    M("hardshrink=F.hardshrink", "keeps the threshold itself", formula(lambda x, lambd=0.5: where(x.abs() < lambd, 0, x))),
    M("hardsigmoid=F.hardsigmoid", "a slope of 0.1667", formula(lambda x: (x * 0.1667 + 0.5).clamp(0, 1))),
    M("hardswish=F.hardswish", "overflows before dividing", lambda f, x: x * (x + 3).clamp(0, 6) / 6 if x.dtype == float16 else None),
    M("leaky_relu=F.leaky_relu", "max(x, slope * x)", formula(lambda x, negative_slope=0.01: torch.maximum(x, x * negative_slope))),
    M("leaky_relu=F.leaky_relu", "a cache that leaves out the slope", stale_cache(1)),
    M("log_sigmoid=F.logsigmoid", "log(sigmoid(x))", formula(lambda x: x.sigmoid().log())),
    M("log_softmax", "log(softmax(x))", formula(lambda x, dim, dtype=None: None if dtype else x.softmax(dim).log())),
    M("mish=F.mish", "log(1 + exp(x))", formula(lambda x: x * (1 + x.exp()).log().tanh())),
    M("prelu=F.prelu", "one weight for all channels", lambda f, x, weight: f(x, weight.reshape(-1)[:1])),
    M("relu=F.relu", "turns NaN into 0", formula(lambda x: where(x > 0, x, 0))),
    M("selu=F.selu", "five-digit constants", formula(lambda x: 1.0507 * where(x > 0, x, 1.6733 * x.expm1()))),
    M("sigmoid", "exp(x) / (1 + exp(x))", formula(lambda x: x.exp() / (1 + x.exp()))),
    M("silu=F.silu", "a float16 sigmoid", formula(lambda x: x * x.half().sigmoid(), float32)),
    M("softmax", "does not subtract the maximum", formula(lambda x, dim, dtype=None: None if dtype else x.exp() / x.exp().sum(dim, keepdim=True))),
    M("softmax", "its maximum starts at 0", _empty_maximum),
    M("softplus=F.softplus", "ignores the threshold", formula(lambda x, beta=1, threshold=20: (x * beta).exp().log1p() / beta)),
    M("thresholded_relu=F.threshold", ">= for >", formula(lambda x, threshold, value: where(x < threshold, value, x))),

    M("add", "broadcasts by modulo", when(_is_real_tensor_pair, _tiled_broadcast)),
    M("add", "int64 through float64", through(float64, int64)),
    M("add", "drops the tail of a 1024-wide block", dropped_tail(1024)),
    M("atan2", "ignores the sign of zero", binary(lambda y, x: (y + 0.0).atan2(x + 0.0))),
    M("copysign", "tests y < 0", binary(lambda x, y: where(y < 0, -x.abs(), x.abs()))),
    M("divide=div", "multiplies by the reciprocal", binary(lambda x, y: x * (1 / y))),
    M("floor_divide", "truncates integers", binary(lambda x, y: x.div(y, rounding_mode="trunc"), integers=True)),
    M("floor_divide", "floor(x / y)", binary(lambda x, y: (x / y).floor())),
    M("fmax", "propagates NaN", binary(torch.maximum)),
    M("fmin", "ignores only a NaN on the left", binary(lambda x, y: where(x < y, x, y))),
    M("gcd", "can be negative", binary(lambda x, y: where(y == 0, x, x.gcd(y)), integers=True)),
    M("heaviside", "1 at zero", binary(lambda x, y: x.heaviside(torch.ones_like(y)))),
    M("hypot", "overflows", binary(lambda x, y: (x * x + y * y).sqrt())),
    M("lcm", "multiplies before dividing", binary(lambda x, y: (x * y).abs() // x.gcd(y).clamp(min=1), integers=True)),
    M("logaddexp", "NaN for two equal infinities", binary(lambda x, y: torch.maximum(x, y) + (-(x - y).abs()).exp().log1p())),
    M("maximum", "drops a NaN on the left", binary(lambda x, y: where(x > y, x, y))),
    M("minimum", "int32 through float32", through(float32, int32)),
    M("multiply=mul", "ignores strides", ignored_strides),
    M("multiply=mul", "a 16-bit index", short_output_index),
    M("nextafter", "half precision through float32", binary(torch.nextafter)),
    M("pow", "NaN for a negative base", binary(lambda x, y: where(x < 0, math.nan, x.pow(y)))),
    M("pow", "integers through float32", through(float32, int32)),
    M("pow", "a scalar exponent of 2 takes a half-precision path", when(lambda x, y: isinstance(y, int | float) and y == 2, through(float16, float32))),
    M("remainder", "takes the dividend's sign", binary(torch.fmod, integers=True)),
    M("remainder", "x - floor(x / y) * y", binary(lambda x, y: x - (x / y).floor() * y)),
    M("subtract=sub", "overwrites its input", overwritten_input),
    M("subtract=sub", "swaps a 0-d left operand", binary(lambda x, y: y - x if x.ndim == 0 < y.ndim else None)),
    M("where", "blends by multiplying", lambda f, c, x, y: c * x + ~c * y if torch.is_tensor(x) and x.is_floating_point() else None),

    M("equal=eq", "int64 through float64", through(float64, int64)),
    M("equal=eq", "tests x - y == 0", binary(lambda x, y: x - y == 0)),
    M("not_equal=ne", "false for NaN", binary(lambda x, y: (x < y) | (x > y))),
    M("greater_equal=ge", "is not(x < y)", binary(lambda x, y: ~(x < y))),
    M("less_than=lt", "tests an integer x - y < 0", binary(lambda x, y: x - y < 0, integers=True)),
    M("less_equal=le", "uint8 read as int8", through(torch.int8, torch.uint8)),
    M("isclose", "scales by the wrong operand", lambda f, x, y, **k: f(y, x, **k)),
    M("logical_and", "truncates floats to integers", binary(lambda x, y: (x.trunc() != 0) & (y.trunc() != 0))),
    M("logical_xor", "xors the bits", binary(lambda x, y: (x ^ y) != 0, integers=True)),
    M("bitwise_not", "a bool stays true", lambda f, x: torch.ones_like(x) if x.dtype == torch.bool else None),
    M("bitwise_left_shift", "int64 in 32 bits", through(int32, int64)),
    M("bitwise_right_shift", "rounds toward zero", binary(lambda x, y: where(x < 0, -(-x >> y), x >> y), integers=True)),
]
