"""Gradients, by mx.vjp."""

from __future__ import annotations

from typing import Any

import mlx.core as mx

from kernelgate_conformance.device.differentiating import function_of
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls


def gradient(call: Any, args: list[Any], attrs: dict[str, Any], **options: Any) -> list[Any]:
    function, inputs, cotangents = function_of(call, args, attrs, **options)
    try:
        return list(mx.vjp(function, inputs, cotangents)[1])
    except (ValueError, RuntimeError) as error:
        if "not implemented" in str(error).lower() or "Cannot calculate VJP" in str(error):
            raise Unsupported(f"MLX has no gradient here: {error}") from None
        raise


MODES: Calls = {"gradient": gradient}
