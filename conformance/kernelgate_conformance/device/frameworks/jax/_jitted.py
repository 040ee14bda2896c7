"""Runs a call of several steps as one compiled function, as JAX's users do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

COMPILED: dict[Any, Callable[..., Any]] = {}


def jitted(function: Callable[..., Any], *args: Any, **attrs: Any) -> Any:
    arrays = {name: each for name, each in attrs.items() if isinstance(each, jax.Array)}
    static = {name: each for name, each in attrs.items() if name not in arrays}
    key = (function, repr(static))
    if key not in COMPILED:
        COMPILED[key] = jax.jit(lambda args, arrays: function(*args, **arrays, **static))
    return COMPILED[key](args, arrays)
