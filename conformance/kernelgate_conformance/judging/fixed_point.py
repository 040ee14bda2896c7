"""The error of products whose factors are scaled to int16 by their tensor's largest element.

A factor a is then off by at most one step p, and b by q, so ab is off by (|a| + p)(|b| + q) - |ab|.
A reference sums its products' sizes already, so the allowance is the growth of that sum.
"""

from dataclasses import replace

import numpy as np

from kernelgate_conformance.answers import Near, Shaped
from kernelgate_conformance.device.messages import Tensor
from kernelgate_conformance.dtypes import quietly

_STEPS = 2**15 - 1


@quietly
def one_step_wider(tensor: Tensor) -> Tensor:
    if tensor.dtype not in ("float16", "float32"):
        return tensor
    data = tensor.data.astype(np.float64)
    step = np.max(np.abs(data), where=np.isfinite(data), initial=0) / _STEPS
    return replace(tensor, data=data + np.copysign(step, data))


@quietly
def with_int16_factors(want: Near, wider: Near | Shaped) -> Near:
    if not isinstance(wider, Near) or np.shape(wider.products) != np.shape(want.products):
        return want
    growth = np.fmax(np.abs(wider.products) - np.abs(want.products), 0)
    return replace(want, absolute=growth + (0 if want.absolute is None else want.absolute))
