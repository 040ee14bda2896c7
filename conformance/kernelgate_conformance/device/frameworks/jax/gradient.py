"""Gradients, by jax.vjp. Each is compiled whole, which is three times quicker than op by op."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from kernelgate_conformance.device.differentiating import function_of
from kernelgate_conformance.device.messages import leaves, map_leaves
from kernelgate_conformance.device.tables import Calls

#: The latest call and its compiled form, by its arguments other than tensors.
_LATEST: dict[tuple[Any, str], Any] = {}


def gradient(call: Any, args: list[Any], attrs: dict[str, Any], **options: Any) -> list[Any]:
    given = (args, attrs, options)
    skeleton = map_leaves(lambda x: jax.Array if isinstance(x, jax.Array) else x, given)

    def of_tensors(tensors: list[Any]) -> list[Any]:
        stream = iter(tensors)
        return pulled_back(
            call, *map_leaves(lambda x: next(stream) if x is jax.Array else x, skeleton)
        )

    key = (call, repr(skeleton))
    if key not in _LATEST:
        _LATEST.clear()
        _LATEST[key] = jax.jit(of_tensors)
    try:
        return list(_LATEST[key]([x for x in leaves(given) if isinstance(x, jax.Array)]))
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):  # a shape depends on values
        return pulled_back(call, *given)


def pulled_back(call: Any, args: Any, attrs: Any, options: dict[str, Any]) -> list[Any]:
    function, inputs, cotangents = function_of(call, args, attrs, **options)
    _, pull_back = jax.vjp(function, *inputs)
    # JAX's complex gradient is the conjugate of the other frameworks'.
    return [conjugate(each) for each in pull_back([conjugate(each) for each in cotangents])]


def conjugate(tensor: Any) -> Any:
    return jnp.conj(tensor) if jnp.iscomplexobj(tensor) else tensor


# An embedding is a plain lookup, with no padding row to freeze.
CONVENTIONS = {"embedding": {"trains_padding": True}}
MODES: Calls = {"gradient": gradient}
