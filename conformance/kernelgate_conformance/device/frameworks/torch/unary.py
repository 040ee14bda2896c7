"""Unary ops."""

from __future__ import annotations

from typing import Any

import torch

from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls, named

_METHODS = """abs acos acosh asin asinh atan atanh ceil cos cosh deg2rad digamma erf erfc erfinv
    exp exp2 expm1 floor frac i0 lgamma log log10 log1p log2 logit rad2deg reciprocal round rsqrt
    sign sin sinc sinh sqrt square tan tanh trunc"""


def _scale(x: Any, scale: float, bias: float, bias_after_scale: bool) -> Any:
    if not x.is_floating_point():
        scale, bias = int(scale), int(bias)
    shift = torch.full((), bias if bias_after_scale else bias * scale, dtype=x.dtype)
    if x.element_size() == 2 and not bias_after_scale and shift.item() != bias * scale:
        raise Unsupported("PyTorch has no such op, and rounding bias * scale would be our fault")
    return torch.add(shift, x, alpha=scale)


CALLS: Calls = {
    **named("torch", "angle complex imag real"),
    **named("torch.special", "i0e i1e"),
    "as_complex": "torch.view_as_complex",
    "as_real": "torch.view_as_real",
    "conj": "torch.conj_physical",
    **named("torch", f"{_METHODS} signbit isfinite isinf isnan isneginf isposinf"),
    "i1": "torch.special.i1",
    "negative": "torch.neg",
    "cast": lambda x, dtype: x.to(dtype),
    "clip": "torch.clamp",
    "nan_to_num": "torch.nan_to_num",
    "scale": _scale,
}
INPLACE: Calls = {
    **named("torch.Tensor", f"{_METHODS} clip nan_to_num", "_"),
    "negative": "torch.Tensor.neg_",
}
OUT = f"{_METHODS} clip i1 nan_to_num negative signbit".split()
CONVENTIONS = {"sign": {"nan": "zero"}}
