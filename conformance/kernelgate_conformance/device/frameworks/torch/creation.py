"""Tensors made from attributes or at random."""

from __future__ import annotations

from typing import Any

import torch

from kernelgate_conformance.device.attributes import constant, repeated
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls


def _eye(num_rows: Any, num_columns: Any, **options: Any) -> Any:
    sizes = [constant(each) for each in (num_rows, num_columns) if each is not None]
    return torch.eye(*sizes, **options)


def _dropout(x: Any, p: float, training: bool, mode: str) -> Any:
    if mode != "upscale_in_train":
        raise Unsupported("PyTorch scales only in training")
    return torch.nn.functional.dropout(x, p, training)


def _uniform(shape: Any, dtype: Any, min: float, max: float) -> Any:
    if (min, max) == (0, 1):
        return torch.rand(constant(shape), dtype=dtype)
    return torch.empty(constant(shape), dtype=dtype).uniform_(min, max)


def _normal(shape: Any, dtype: Any, mean: float, std: float) -> Any:
    if (mean, std) == (0, 1):
        return torch.randn(shape, dtype=dtype)
    return torch.normal(mean, std, shape, dtype=dtype)


CALLS: Calls = {
    "exponential": repeated(
        lambda shape, dtype, rate: torch.empty(shape, dtype=dtype).exponential_(rate)
    ),
    "logspace": lambda start, stop, num, **rest: torch.logspace(start, stop, num, **rest),
    "poisson": repeated(lambda x: torch.poisson(x)),
    "sequence_mask": lambda x, maxlen, dtype: (torch.arange(maxlen) < x[..., None]).to(dtype),
    "to_tensor": "torch.tensor",
    "arange": lambda start, end, step, **options: torch.arange(start, end, step, **options),
    "eye": _eye,
    "full": lambda shape, fill_value, **rest: torch.full(constant(shape), fill_value, **rest),
    "full_like": "torch.full_like",
    "linspace": lambda start, stop, num, **rest: torch.linspace(start, stop, constant(num), **rest),
    "bernoulli": repeated(lambda x: torch.bernoulli(x)),
    "dropout": repeated(_dropout),
    "normal": repeated(_normal),
    "randint": repeated(
        lambda shape, low, high, dtype: torch.randint(low, high, shape, dtype=dtype)
    ),
    "randperm": repeated(lambda n, dtype: torch.randperm(n, dtype=dtype)),
    "uniform": repeated(_uniform),
}
OUT = ["arange", "eye", "full", "linspace"]
