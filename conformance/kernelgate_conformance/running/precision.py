"""Measures how a device rounds the factors of its float32 products."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from kernelgate_conformance.device.messages import Array, Request, Tensor
from kernelgate_conformance.session import Session

OPS = ("matmul", "conv2d")
FIXED_POINT = "int16"
# Large enough for a library to choose its matrix units.
_SIZE = 64
_SMALL = 2.0**-8
_FORMATS = {24: "float32", 11: "tf32", 10: "tf32", 8: "bfloat16", 7: "bfloat16"}
_CONVOLUTION = {"stride": [1, 1], "padding": [0, 0], "dilation": [1, 1], "groups": 1}


def measure(session: Session) -> dict[str, str]:
    """By op. A product with the identity gives each factor back as the multiplier saw it."""
    small = np.indices((_SIZE, _SIZE)).sum(0) % 2 == 0
    x = np.random.default_rng(0).uniform(1, 2, small.shape) * np.where(small, _SMALL, 1)
    x, eye = x.astype(np.float32), np.eye(_SIZE, dtype=np.float32)
    image = [_tensor(x.reshape(1, _SIZE, 8, 8)), _tensor(eye.reshape(_SIZE, _SIZE, 1, 1)), None]
    requests = [
        Request("matmul", [_tensor(x), _tensor(eye)], twice=False),
        Request("conv2d", image, {**_CONVOLUTION, "channels_last": False}, twice=False),
    ]
    found = {}
    for op, response in zip(OPS, list(session.run(requests)), strict=True):
        if response.status == "ok" and [y.data.size for y in response.outputs] == [x.size]:
            with np.errstate(all="ignore"):
                errors = np.abs(response.outputs[0].data.reshape(x.shape).astype(float) / x - 1)
            found[op] = _format(_bits(errors[~small]), _bits(errors[small]))
    return found


def _tensor(data: Array) -> Tensor:
    return Tensor(data, "float32")


def _bits(errors: Array) -> int:
    worst = float(errors.max())
    return min(24, math.floor(-math.log2(worst or 2.0**-24))) if worst < 1 else 0


def _format(large: int, small: int) -> str:
    """In fixed point, a factor loses a bit for each halving from its tensor's largest."""
    if 13 <= large <= 16 and large - small >= 6:
        return FIXED_POINT
    return _FORMATS.get(min(large, small), f"{min(large, small)} bits")


def fitting(declared: Sequence[str], precision: Mapping[str, str]) -> tuple[str, ...]:
    """A device that has both modes gets only the allowance of the one that it was seen to use."""
    if FIXED_POINT not in declared:
        return tuple(declared)
    fixed = [name == FIXED_POINT for name in precision.values()]
    unused = FIXED_POINT if not any(fixed) else "tf32" if all(fixed) else None
    return tuple(name for name in declared if name != unused)
