"""Tensors made from attributes or at random."""

from __future__ import annotations

from typing import Any

import paddle
from kernelgate_conformance.device.attributes import repeated
from kernelgate_conformance.device.tables import Calls, named


def _normal(shape: Any, dtype: Any, mean: float, std: float) -> Any:
    """paddle.normal draws in the default dtype."""
    default = paddle.get_default_dtype()
    paddle.set_default_dtype(str(dtype).replace("paddle.", ""))
    try:
        return paddle.normal(mean, std, shape)
    finally:
        paddle.set_default_dtype(default)


CALLS: Calls = {
    **named("paddle", "logspace to_tensor"),
    "exponential": repeated(
        lambda shape, dtype, rate: paddle.empty(shape, dtype).exponential_(rate)
    ),
    "poisson": repeated(lambda x: paddle.poisson(x)),
    "sequence_mask": "paddle.nn.functional.sequence_mask",
    **named("paddle", "arange eye full full_like linspace"),
    "bernoulli": repeated(lambda x: paddle.bernoulli(x)),
    "dropout": repeated(lambda x, **attrs: paddle.nn.functional.dropout(x, **attrs)),
    "normal": repeated(_normal),
    "randint": repeated(lambda **attrs: paddle.randint(**attrs)),
    "randperm": repeated(lambda n, dtype: paddle.randperm(n, dtype)),
    "uniform": repeated(lambda **attrs: paddle.uniform(**attrs)),
}
