"""Tensors made from attributes or at random."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from kernelgate_conformance.device.attributes import constant
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls


def _keyed(draw: Any) -> Any:
    def call(*args: Any, draws: int, seed: int, **attrs: Any) -> Any:
        return [draw(key, *args, **attrs) for key in jax.random.split(jax.random.key(seed), draws)]

    return call


def _uniform(key: Any, shape: Any, dtype: Any, min: float, max: float) -> Any:
    return jax.random.uniform(key, constant(shape), dtype, min, max)


def _normal(key: Any, shape: Any, dtype: Any, mean: float, std: float) -> Any:
    return mean + std * jax.random.normal(key, shape, dtype)


def _randint(key: Any, shape: Any, dtype: Any, low: int, high: int) -> Any:
    return jax.random.randint(key, shape, low, high, dtype)


def _dropout(key: Any, x: Any, p: float, training: bool, mode: str) -> Any:
    if not training or mode != "upscale_in_train" or not 0 <= p < 1:
        raise Unsupported("JAX has no dropout; models write only its training step, for p below 1")
    return jnp.where(jax.random.bernoulli(key, 1 - p, x.shape), x / (1 - p), 0)


def _eye(num_rows: Any, num_columns: Any, dtype: Any) -> Any:
    return jnp.eye(constant(num_rows), constant(num_columns), dtype=dtype)


CALLS: Calls = {
    "arange": lambda start, end, step, dtype: jnp.arange(start, end, step, dtype),
    "eye": _eye,
    "full": lambda shape, fill_value, dtype: jnp.full(constant(shape), fill_value, dtype),
    "full_like": "jax.numpy.full_like",
    "linspace": lambda start, stop, num, dtype: jnp.linspace(start, stop, int(num), dtype=dtype),
    "bernoulli": _keyed(lambda key, x: jax.random.bernoulli(key, x)),
    "dropout": _keyed(_dropout),
    "normal": _keyed(_normal),
    "randint": _keyed(_randint),
    "randperm": _keyed(lambda key, n, dtype: jax.random.permutation(key, n).astype(dtype)),
    "uniform": _keyed(_uniform),
}
# JAX documents the bias of both.
CONVENTIONS = {
    "bernoulli": {"result": "bool", "draws_in_dtype": True},
    "randint": {"takes_modulus": True},
}
ACCEPTS = {
    "bernoulli": dict.fromkeys(
        ("chance-too-large", "chance-negative"),
        "the chances are an array, on whose values JAX never raises",
    ),
    "randint": {"reversed-range": "the bounds are arrays, on whose values JAX never raises"},
}
