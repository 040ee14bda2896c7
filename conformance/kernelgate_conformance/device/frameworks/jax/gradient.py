"""Gradients, by jax.vjp."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from kernelgate_conformance.device.differentiating import function_of
from kernelgate_conformance.device.tables import Calls


def gradient(call: Any, args: list[Any], attrs: dict[str, Any], **options: Any) -> list[Any]:
    function, inputs, cotangents = function_of(call, args, attrs, **options)
    _, pull_back = jax.vjp(function, *inputs)
    # JAX's complex gradient is the conjugate of the other frameworks'.
    return [conjugate(each) for each in pull_back([conjugate(each) for each in cotangents])]


def conjugate(tensor: Any) -> Any:
    return jnp.conj(tensor) if jnp.iscomplexobj(tensor) else tensor


# An embedding is a plain lookup, with no padding row to freeze.
CONVENTIONS = {"embedding": {"trains_padding": True}}
MODES: Calls = {"gradient": gradient}
