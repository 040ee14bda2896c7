"""Unary ops."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

_IN_PLACE = """abs acos acosh asin asinh atan atanh ceil cos cosh digamma erfinv exp floor
    frac i0 lgamma log log10 log1p log2 logit reciprocal round rsqrt sin sinc sinh sqrt square tan
    tanh trunc"""

CALLS: Calls = named(
    "paddle", f"{_IN_PLACE} deg2rad erf expm1 i1 negative rad2deg sign signbit isfinite isinf isnan"
)
INPLACE: Calls = named("paddle.Tensor", _IN_PLACE, "_")
