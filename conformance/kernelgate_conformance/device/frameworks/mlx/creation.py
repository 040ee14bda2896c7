"""Tensors made from attributes or at random."""

from __future__ import annotations

from typing import Any

import mlx.core as mx

from kernelgate_conformance.device.attributes import constant, repeated
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls, resolve


def _dropout(x: Any, p: float, training: bool, mode: str) -> Any:
    if mode != "upscale_in_train" or p == 1:
        raise Unsupported("MLX scales only in training, and takes no p of 1")
    return resolve("mlx.nn.Dropout")(p).train(training)(x)


def _arange(start: Any, end: Any, step: Any, dtype: Any) -> Any:
    return mx.arange(constant(start), constant(end), constant(step), dtype)


def _linspace(start: Any, stop: Any, num: Any, dtype: Any) -> Any:
    return mx.linspace(constant(start), constant(stop), constant(num), dtype=dtype)


def _eye(num_rows: Any, num_columns: Any, dtype: Any) -> Any:
    return mx.eye(constant(num_rows), constant(num_columns), dtype=dtype)


def _randint(shape: Any, dtype: Any, low: int, high: int) -> Any:
    if max(-low, high, high - low) > 2**24:
        raise Unsupported("MLX documents that randint has only the resolution of float32")
    return mx.random.randint(low, high, shape, dtype)


def _uniform(shape: Any, dtype: Any, min: float, max: float) -> Any:
    return mx.random.uniform(min, max, constant(shape), dtype)


CALLS: Calls = {
    "arange": _arange,
    "eye": _eye,
    "full": lambda shape, fill_value, dtype: mx.full(constant(shape), fill_value, dtype),
    "full_like": lambda x, fill_value, dtype: mx.full_like(x, fill_value, dtype),
    "linspace": _linspace,
    "bernoulli": repeated(lambda x: mx.random.bernoulli(x)),
    "dropout": repeated(_dropout),
    "normal": repeated(lambda shape, dtype, mean, std: mx.random.normal(shape, dtype, mean, std)),
    "randint": repeated(_randint),
    "randperm": repeated(lambda n, dtype: mx.random.permutation(n).astype(dtype)),
    "uniform": repeated(_uniform),
}
CONVENTIONS: dict[str, dict[str, Any]] = {
    "arange": {"step_from_second_value": True},
    "bernoulli": {"result": "bool"},
}
ACCEPTS = {
    "bernoulli": dict.fromkeys(
        ("chance-too-large", "chance-negative"),
        "the chances are an array, on whose values MLX never raises",
    )
}
