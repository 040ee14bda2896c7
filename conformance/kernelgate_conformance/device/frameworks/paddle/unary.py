"""Unary ops."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

_IN_PLACE = """abs acos acosh asin asinh atan atanh ceil clip cos cosh digamma erfinv exp floor frac
    i0 lgamma log log10 log1p log2 logit nan_to_num reciprocal round rsqrt scale sin sinc sinh sqrt
    square tan tanh trunc"""
_OTHERS = """angle as_complex as_real cast complex conj deg2rad erf expm1 i0e i1 i1e imag negative
    rad2deg real sign signbit isfinite isinf isnan isneginf isposinf"""

CALLS: Calls = named("paddle", f"{_IN_PLACE} {_OTHERS}")
INPLACE: Calls = {**named("paddle.Tensor", _IN_PLACE, "_"), "negative": "paddle.Tensor.neg_"}
LACKS = {"nan_to_num": "float16 bfloat16"}
CONVENTIONS = {"clip": {"ordered_bounds": True}}
