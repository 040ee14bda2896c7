"""Unary ops."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax.scipy import special

from kernelgate_conformance.device.tables import Calls, named


def _scale(x: Any, scale: float, bias: float, bias_after_scale: bool) -> Any:
    if jnp.issubdtype(x.dtype, jnp.integer):
        scale, bias = int(scale), int(bias)
    # The framework has no such op, and rounding twice to 16 bits would be our fault.
    wide = x.astype(jnp.float32) if x.itemsize == 2 else x
    return (wide * scale + bias if bias_after_scale else (wide + bias) * scale).astype(x.dtype)


_NUMPY = """abs acos acosh asin asinh atan atanh ceil clip cos cosh deg2rad exp expm1 floor log
    log10 log1p log2 nan_to_num negative rad2deg reciprocal round sign signbit sin sinc sinh sqrt
    square tan tanh trunc isfinite isinf isnan"""

CALLS: Calls = {
    **named("jax.numpy", _NUMPY),
    **named("jax.scipy.special", "digamma erf erfinv i0 i1"),
    **named("jax.lax", "lgamma rsqrt"),
    "cast": lambda x, dtype: jnp.astype(x, dtype),
    "frac": lambda x: jnp.modf(x)[0],
    "logit": lambda x, eps: special.logit(x if eps is None else jnp.clip(x, eps, 1 - eps)),
    "scale": _scale,
}
