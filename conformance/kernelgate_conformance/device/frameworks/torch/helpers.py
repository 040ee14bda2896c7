"""The kernels that move or make data for other kernels."""

from __future__ import annotations

from typing import Any

from kernelgate_conformance.device.tables import Calls


def _strided_copy(x: Any, source: Any, index: Any) -> Any:
    x[index].copy_(source)
    return x


CALLS: Calls = {
    "assign": lambda x: x.clone(),
    "contiguous": lambda x: x.contiguous(),
    "fill": lambda x, value: x.fill_(value),
    "memcpy": lambda x: x,
    "strided_copy": _strided_copy,
}
HELPERS = {
    "memcpy": "memcpy",
    "copy_": "assign",
    "fill_": "fill",
    **dict.fromkeys(("_local_scalar_dense", "empty", "empty_strided", "resize_", "zero_"), ""),
}
