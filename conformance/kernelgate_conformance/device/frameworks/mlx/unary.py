"""Unary ops."""

from __future__ import annotations

from typing import Any

import mlx.core as mx

from kernelgate_conformance.device.tables import Calls, named


def _scale(x: Any, scale: float, bias: float, bias_after_scale: bool) -> Any:
    if mx.issubdtype(x.dtype, mx.integer):
        scale, bias = int(scale), int(bias)
    # The framework has no such op, and rounding twice to 16 bits would be our fault.
    wide = x.astype(mx.float32) if x.itemsize == 2 else x
    return (wide * scale + bias if bias_after_scale else (wide + bias) * scale).astype(x.dtype)


_SAME = """abs ceil cos cosh erf erfinv exp expm1 floor log log10 log1p log2 nan_to_num negative
    reciprocal round rsqrt sign sin sinh sqrt square tan tanh trunc isfinite isinf isnan"""

CALLS: Calls = {
    **named("mlx.core", _SAME),
    **{name: f"mlx.core.arc{name[1:]}" for name in ("acos", "asin", "atan")},
    **{name: f"mlx.core.arc{name[1:]}" for name in ("acosh", "asinh", "atanh")},
    "cast": lambda x, dtype: x.astype(dtype),
    "clip": lambda x, min, max: mx.clip(x, min, max),
    "deg2rad": "mlx.core.radians",
    "rad2deg": "mlx.core.degrees",
    "scale": _scale,
}
CONVENTIONS = {"sign": {"nan": "zero"}}
