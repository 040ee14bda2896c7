"""Unary ops."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

_METHODS = """abs acos acosh asin asinh atan atanh ceil cos cosh deg2rad digamma erf erfinv exp
    expm1 floor frac i0 lgamma log log10 log1p log2 logit rad2deg reciprocal round rsqrt sign sin
    sinc sinh sqrt square tan tanh trunc"""

CALLS: Calls = {
    **named("torch", f"{_METHODS} signbit isfinite isinf isnan"),
    "i1": "torch.special.i1",
    "negative": "torch.neg",
}
INPLACE: Calls = {**named("torch.Tensor", _METHODS, "_"), "negative": "torch.Tensor.neg_"}
OUT = f"{_METHODS} i1 negative signbit".split()
