"""What a device must be able to do before any kernel is judged."""

from __future__ import annotations

import numpy as np

from kernelgate_conformance.device.executor import Executor

# Not a multiple of any vector's width.
_ELEMENTS = 1021


def round_trip(executor: Executor, dtype: str) -> str | None:
    """What changed in a tensor on its way to the device and back."""
    counted = np.arange(_ELEMENTS) % 127
    data = counted.astype("uint16" if dtype == "bfloat16" else dtype)
    if data.dtype.kind in "fc":
        data = (data / 3).astype(dtype)
    elif data.dtype.kind == "i":
        data = np.iinfo(data.dtype).max - data
    back, name = executor.adapter.download(executor.adapter.upload(data, dtype))
    if (name, back.shape) != (dtype, data.shape):
        return f"{_ELEMENTS} elements came back as {name}{list(back.shape)}"
    wrong = np.flatnonzero(back != data)
    return f"{wrong.size} of {_ELEMENTS} changed, from [{wrong[0]}] on" if wrong.size else None


def synchronize(executor: Executor) -> None:
    executor.adapter.synchronize(executor.adapter.upload(np.ones(1, np.float32), "float32"))
